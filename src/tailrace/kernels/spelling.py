"""Numbers as text, and rows of text joined into lines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tailrace.kernels.arrays import ORIGIN, as_numpy, validity
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.memory import SHORT
from tailrace.kernels.texts import content_size, describe, is_null, put, put_value, value_at

_MINUS, _POINT, _ZERO = b"-.0"
_LONGEST = 20
_POWERS_OF_TEN = 10 ** np.arange(20, dtype=np.uint64)
_EXACT_DIGITS = 15  # no two decimals that are this short are the same float
_SMALLEST_PLAIN = 1e-4  # Python writes a smaller float with an exponent


def number_texts(values: pa.Array) -> pa.Array | None:
    """int64 or float64 as Python spells them, or None if a float has many digits or needs an exponent."""
    numbers = as_numpy(values)
    numbers = np.where(validity(values), numbers, 0) if values.null_count else numbers
    data, offsets = pa.allocate_buffer(_LONGEST * len(values)), np.zeros(len(values) + 1, np.int32)
    spell = _spell_floats if pa.types.is_floating(values.type) else _spell_integers
    if not spell(numbers, np.frombuffer(data, np.uint8), offsets):
        return None
    present = pa.concat_arrays([values]).buffers()[0] if values.null_count else None
    return pa.Array.from_buffers(pa.string(), len(values), [present, pa.py_buffer(offsets), data])


def joined(columns: Sequence[pa.Array], between: Sequence[bytes], null: bytes) -> pa.Array:
    """Each row's values, with a constant before each and one after the last."""
    rows, constants = len(columns[0]), [*between, null]
    bounds = np.cumsum([0, *map(len, constants)])
    table = describe(columns)
    content = content_size(table) + len(null) * sum(column.null_count for column in columns)
    if (size := content + rows * int(bounds[-2])) >= 2**31:
        raise pa.ArrowCapacityError("the lines take more than 2 GiB")
    data, offsets = pa.allocate_buffer(size + SHORT), np.zeros(rows + 1, np.int32)
    padded = np.frombuffer(b"".join(constants) + bytes(SHORT), np.uint8)
    _join(ORIGIN, table, padded, bounds, np.frombuffer(data, np.uint8), offsets)
    return pa.Array.from_buffers(pa.string(), rows, [None, pa.py_buffer(offsets), data])


@kernel
def _join(origin: Any, columns: Any, constants: Any, bounds: Any, data: Any, offsets: Any) -> None:
    at, last = 0, len(columns)
    for row in range(len(offsets) - 1):
        for column in range(last):
            at = put(data, at, constants, bounds[column], bounds[column + 1] - bounds[column], True)
            if is_null(origin, columns, column, row):
                at = put(data, at, constants, bounds[last + 1], bounds[last + 2] - bounds[last + 1], True)
            else:
                start, length = value_at(origin, columns, column, row)
                at = put_value(data, at, origin, columns, column, start, length)
        at = put(data, at, constants, bounds[last], bounds[last + 1] - bounds[last], True)
        offsets[row + 1] = at


@kernel
def _spell_integers(numbers: Any, data: Any, offsets: Any) -> bool:
    at = 0
    for row in range(len(numbers)):
        data[np.uint64(at)] = _MINUS
        magnitude = np.uint64(0) - np.uint64(numbers[row]) if numbers[row] < 0 else np.uint64(numbers[row])
        at = offsets[row + 1] = _put_digits(data, at + (numbers[row] < 0), magnitude, 1)
    return True


@kernel
def _spell_floats(numbers: Any, data: Any, offsets: Any) -> bool:
    """A decimal of few digits that gives the float back is its shortest spelling."""
    at, places = 0, 1
    for row in range(len(numbers)):
        magnitude = abs(numbers[row])
        while True:
            scale = np.float64(_POWERS_OF_TEN[places])
            scaled = np.rint(magnitude * scale)
            if not scaled < 10.0**_EXACT_DIGITS or places > _EXACT_DIGITS or 0 < magnitude < _SMALLEST_PLAIN:
                return False
            if scaled / scale == magnitude:
                break
            places += 1
        data[np.uint64(at)] = _MINUS
        whole = np.uint64(magnitude)
        point = _put_digits(data, at + np.signbit(numbers[row]), whole, 1)
        data[np.uint64(point)] = _POINT
        at = _put_digits(data, point + 1, np.uint64(scaled) - whole * _POWERS_OF_TEN[places], places)
        while at > point + 2 and data[np.uint64(at - 1)] == _ZERO:
            at -= 1
        offsets[row + 1] = at
    return True


@helper
def _put_digits(data: Any, at: int, number: Any, digits: int) -> int:
    """Write a number with at least so many digits."""
    while digits < len(_POWERS_OF_TEN) and number >= _POWERS_OF_TEN[np.uint64(digits)]:
        digits += 1
    for place in range(at + digits - 1, at - 1, -1):
        data[np.uint64(place)] = np.uint64(_ZERO) + number % np.uint64(10)
        number //= np.uint64(10)
    return at + digits
