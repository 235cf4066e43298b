"""The shortest decimal that reads back as a given float, by Raffaello Giulietti's method, Schubfach."""

from typing import Any

import numpy as np

from tailrace.kernels.declaring import helper
from tailrace.kernels.memory import high_product

_LEAST_POWER, _MOST_POWER = -292, 324
_HIDDEN_BIT, _BIAS = 1 << 52, 1075


def _leading_bits(power: int) -> tuple[int, int]:
    """The first 128 bits of a power of ten, rounded up, as two words."""
    tens: int = 10 ** abs(power)
    above, below = (tens << 128, 1 << tens.bit_length()) if power >= 0 else (1 << (127 + tens.bit_length()), tens)
    return divmod(-(-above // below), 1 << 64)


_POWERS = np.array([_leading_bits(power) for power in range(_LEAST_POWER, _MOST_POWER + 1)], np.uint64)


@helper
def shortest_decimal(bits: int) -> tuple[Any, int]:
    """For the bits of a positive finite float, digits that do not end in 0, and the power of ten that they count."""
    fraction, biased = bits & (_HIDDEN_BIT - 1), bits >> 52
    significand, twos = fraction | (_HIDDEN_BIT if biased else 0), max(biased, 1) - _BIAS
    lopsided = fraction == 0 and biased > 1  # the float below is nearer than the one above
    tens = (twos * 1262611 - lopsided * 524031) >> 22  # log10 of the gap between floats, in fixed point
    shift = twos + (-tens * 1741647 >> 19) + 1

    # The float and the ends of the range that reads back as it, in quarters of 10**tens.
    value = _scaled(4 * significand << shift, -tens)
    low = _scaled(4 * significand - 2 + lopsided << shift, -tens) + (significand & 1)
    high = _scaled(4 * significand + 2 << shift, -tens) - (significand & 1)

    below = value >> 2
    round_below = np.int64(np.uint64(below) // np.uint64(10)) * 10
    if below >= 10 and (low <= 4 * round_below) != (4 * round_below + 40 <= high):
        digits = round_below + 10 * (low > 4 * round_below)
    elif (low <= 4 * below) != (4 * below + 4 <= high):
        digits = below + (low > 4 * below)
    else:
        digits = below + ((value & 3) + (below & 1) > 2)
    return _without_zeros(np.uint64(digits), tens)


@helper
def _scaled(number: int, power: int) -> Any:
    """The top word of the product with a power's leading bits. It is made odd if anything is lost."""
    factor, row = np.uint64(number), np.uint64(power - _LEAST_POWER)
    carried = high_product(_POWERS[row, 1], factor)
    middle = _POWERS[row, 0] * factor + carried
    return np.int64(high_product(_POWERS[row, 0], factor)) + (middle < carried) | (middle > np.uint64(1))


@helper
def _without_zeros(digits: Any, tens: int) -> tuple[Any, int]:
    while digits % np.uint64(10_000) == 0:
        digits, tens = digits // np.uint64(10_000), tens + 4
    if digits % np.uint64(100) == 0:
        digits, tens = digits // np.uint64(100), tens + 2
    if digits % np.uint64(10) == 0:
        digits, tens = digits // np.uint64(10), tens + 1
    return digits, tens
