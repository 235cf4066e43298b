"""Numba functions: arrays in, arrays out. They import nothing else of ours."""
