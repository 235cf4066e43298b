"""Whether this process handles enough text to repay loading Numba. Many files of middling size add up."""

import sys

KERNEL_BYTES = 64 << 20, 16 << 20  # the second holds once Numba is loaded

_SMALLEST_SHARE = 256  # a kernel gains nothing on a piece that is a smaller part of that
_bytes_seen = 0


def is_much(size: int) -> bool:
    return size >= KERNEL_BYTES["numba" in sys.modules]


def worth_a_kernel(piece: int, whole: int = 0) -> bool:
    """Count a piece of text, which belongs to a `whole` of at least that size."""
    global _bytes_seen
    _bytes_seen += piece
    return is_much(max(whole, _bytes_seen)) and piece * _SMALLEST_SHARE >= min(KERNEL_BYTES)
