"""Lets a kernel read any number of Arrow's text columns, through a table that says where their buffers are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import distance_to, offsets_of
from tailrace.kernels.declaring import helper
from tailrace.kernels.memory import SHORT, copy_bytes, copy_short, load32

_OFFSETS, _DATA, _START, _END, _BITMAP, _FIRST_BIT = range(6)
_NO_NULLS = -1  # in place of the first bit


def describe(columns: Sequence[pa.Array]) -> NDArray[np.int64]:
    rows = []
    for texts in columns:
        (present, offsets, data), bounds = texts.buffers(), offsets_of(texts)
        nulls = distance_to(present), texts.offset if texts.null_count else _NO_NULLS
        rows.append((distance_to(offsets) + 4 * texts.offset, distance_to(data), bounds[0], bounds[-1], *nulls))
    return np.array(rows, np.int64)


def content_size(columns: NDArray[np.int64]) -> int:
    return int((columns[:, _END] - columns[:, _START]).sum())


@helper
def is_null(origin: Any, columns: Any, column: int, row: int) -> bool:
    if columns[column, _FIRST_BIT] == _NO_NULLS:
        return False
    bit = columns[column, _FIRST_BIT] + row
    return not origin[np.uint64(columns[column, _BITMAP] + (bit >> 3))] >> (bit & 7) & 1


@helper
def value_at(origin: Any, columns: Any, column: int, row: int) -> tuple[Any, Any]:
    """Where a value starts in its column's data, and its length."""
    start = np.int64(load32(origin, columns[column, _OFFSETS] + 4 * row))
    return start, np.int64(load32(origin, columns[column, _OFFSETS] + 4 * row + 4)) - start


@helper
def put_value(target: Any, at: int, origin: Any, columns: Any, column: int, start: Any, length: Any) -> int:
    return put(target, at, origin, columns[column, _DATA] + start, length, start + SHORT <= columns[column, _END])


@helper
def put(target: Any, at: int, source: Any, start: Any, length: Any, padded: Any) -> int:
    """Copy bytes to a target that has `SHORT` to spare, as a `padded` source has. Returns the position after them."""
    if length <= SHORT and padded:
        copy_short(target, at, source, start)
    else:
        copy_bytes(target, at, source, start, length)
    return at + int(length)
