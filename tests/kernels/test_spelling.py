import numpy as np
import pyarrow as pa

from tailrace.kernels.spelling import number_texts


def assert_spelt_as_python_does(numbers):
    assert number_texts(pa.array(numbers)).to_pylist() == list(map(repr, numbers.tolist()))


def test_integers():
    chance, tens = np.random.default_rng(1), 10 ** np.arange(19)
    mixed = chance.integers(-(2**63), 2**63, 5_000) >> chance.integers(64, size=5_000)
    assert_spelt_as_python_does(np.r_[mixed, tens, tens - 1, -tens, 2**63 - 1, -(2**63)])


def test_floats_of_any_bits_and_those_with_few_digits():
    chance = np.random.default_rng(2)
    assert_spelt_as_python_does(chance.integers(-(2**63), 2**63, 100_000).view(np.float64))
    digits = chance.integers(10**17, size=100_000) // 10 ** chance.integers(17, size=100_000)
    assert_spelt_as_python_does(digits * 10.0 ** chance.integers(-22, 6, 100_000))
    assert_spelt_as_python_does(digits / 2.0 ** chance.integers(12, size=100_000))  # some lie halfway between decimals


def test_floats_at_the_edges():
    twos, tens = 2.0 ** np.arange(-1074, 1024), np.array([float(f"1e{power}") for power in range(-323, 309)])
    edges = np.r_[twos, tens, 0.0, np.inf, np.nan, np.arange(200).view(np.float64)]
    assert_spelt_as_python_does(np.r_[edges, -edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)])
