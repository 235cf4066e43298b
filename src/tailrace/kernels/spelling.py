"""Numbers as text, as Python spells them."""

from typing import Any

import numpy as np
import pyarrow as pa

from tailrace.kernels.arrays import as_numpy
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.memory import copy_bytes
from tailrace.kernels.shortest import shortest_decimal

_MINUS, _PLUS, _POINT, _ZERO, _E = b"-+.0e"
_NAN, _INF, _NOUGHT = (np.frombuffer(word, np.uint8) for word in (b"nan", b"inf", b"0.0"))
_PAIRS = np.frombuffer("".join(f"{pair:02}" for pair in range(100)).encode(), np.uint8)
_POWERS_OF_TEN = 10 ** np.arange(20, dtype=np.uint64)
_LONGEST = 24
_INFINITY = 0x7FF << 52
_PLAIN_FROM, _PLAIN_TO = -3, 16  # how many digits before the point a float may have without an exponent


def number_texts(values: pa.Array) -> pa.Array:
    """Of int64 or float64."""
    data, offsets = pa.allocate_buffer(_LONGEST * len(values)), np.zeros(len(values) + 1, np.int32)
    spell = _spell_floats if pa.types.is_floating(values.type) else _spell_integers
    spell(as_numpy(values, np.int64), np.frombuffer(data, np.uint8), offsets)
    present = pa.concat_arrays([values]).buffers()[0] if values.null_count else None
    return pa.Array.from_buffers(pa.string(), len(values), [present, pa.py_buffer(offsets), data])


@kernel
def _spell_integers(numbers: Any, data: Any, offsets: Any) -> None:
    at = 0
    for row in range(len(numbers)):
        data[np.uint64(at)] = _MINUS
        magnitude = np.uint64(0) - np.uint64(numbers[row]) if numbers[row] < 0 else np.uint64(numbers[row])
        at = offsets[row + 1] = _put_digits(data, at + (numbers[row] < 0), magnitude, _count_digits(magnitude))


@kernel
def _spell_floats(bits: Any, data: Any, offsets: Any) -> None:
    at = 0
    for row in range(len(bits)):
        magnitude = bits[row] & ~(-1 << 63)
        data[np.uint64(at)] = _MINUS
        at += bits[row] < 0 and magnitude <= _INFINITY
        number = np.int64(magnitude).view(np.float64)
        millionths = np.rint(number * 1e6)
        if 1e-4 <= number < 1e9 and millionths / 1e6 == number:  # no two decimals of 15 digits are the same float
            at = _put_millionths(data, at, np.uint64(number), np.uint64(millionths))
        elif 0 < magnitude < _INFINITY:
            digits, exponent = shortest_decimal(magnitude)
            at = _put_decimal(data, at, digits, exponent)
        else:
            copy_bytes(data, at, _NAN if magnitude > _INFINITY else _INF if magnitude else _NOUGHT, 0, 3)
            at += 3
        offsets[row + 1] = at


@helper
def _put_millionths(data: Any, at: int, whole: Any, millionths: Any) -> int:
    """The way for prices and measurements, which is twice as fast."""
    point, fraction = _put_digits(data, at, whole, _count_digits(whole)), millionths - whole * _POWERS_OF_TEN[6]
    data[np.uint64(point)] = _POINT
    end = _put_digits(data, point + 1, fraction, 6)
    for power in range(1, 6):
        end -= fraction % _POWERS_OF_TEN[power] == 0
    return end


@helper
def _put_decimal(data: Any, at: int, digits: Any, exponent: int) -> int:
    count = _count_digits(digits)
    whole = count + exponent
    if not _PLAIN_FROM <= whole <= _PLAIN_TO:
        at = _put_with_point(data, at, digits, count, 1) if count > 1 else _put_digits(data, at, digits, 1)
        data[at], data[at + 1], power = _E, _PLUS if whole > 0 else _MINUS, np.uint64(abs(whole - 1))
        return _put_digits(data, at + 2, power, max(2, _count_digits(power)))
    if exponent >= 0:
        digits, count = digits * _POWERS_OF_TEN[np.uint64(exponent + 1)], whole + 1
    return _put_with_point(data, at, digits, count + max(1 - whole, 0), max(whole, 1))


@helper
def _put_with_point(data: Any, at: int, digits: Any, count: int, whole: int) -> int:
    end = _put_digits(data, at + 1, digits, count)
    place, following = at, data[np.uint64(at + 1)]
    while place < at + whole:  # carrying each byte keeps this from becoming a call of memmove
        data[np.uint64(place)], following = following, data[np.uint64(place + 2)]
        place += 1
    data[np.uint64(place)] = _POINT
    return end


@helper
def _count_digits(number: Any) -> int:
    count = 1
    while count < len(_POWERS_OF_TEN) and number >= _POWERS_OF_TEN[np.uint64(count)]:
        count += 1
    return count


@helper
def _put_digits(data: Any, at: int, number: Any, count: int) -> int:
    """Write a number with zeros before it, as so many digits."""
    place = at + count - 2
    while place >= at:
        copy_bytes(data, place, _PAIRS, np.uint64(2) * (number % np.uint64(100)), 2)
        number //= np.uint64(100)
        place -= 2
    if count & 1:
        data[np.uint64(at)] = np.uint64(_ZERO) + number
    return at + count
