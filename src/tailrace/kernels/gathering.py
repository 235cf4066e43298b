"""Takes rows of text in any order, and sorts rows within groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import ORIGIN, distance_to, offsets_of, scratch
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.memory import SHORT, copy_bytes, load32, prefetch
from tailrace.kernels.texts import content_size, describe, put, put_value, value_at

Int64s = NDArray[np.int64]

_AHEAD = 8  # rows whose cache misses overlap
_LINE = 64  # of the cache
_LONG = 255  # in place of a one-byte length: four bytes before the value hold it
_LARGE_GROUP = 256  # NumPy sorts this many faster, also with the cost of a call


class PackedTexts:
    """Text or binary columns, laid out row by row: a row then costs one run of cache misses, and not two a column.

    A row is a byte for each value's length, and then the values. Nulls are the caller's business.
    """

    def __init__(self) -> None:
        self._width = 0
        self._chunks: list[NDArray[np.uint8]] = []
        self._bounds: list[Int64s] = []

    def add(self, columns: Sequence[pa.Array]) -> None:
        table, rows = describe(columns), len(columns[0])
        content = content_size(table)
        self._chunks.append(np.empty(content + 4 * content // _LONG + len(columns) * rows + SHORT, np.uint8))
        self._bounds.append(np.empty((rows, 2), np.int64))
        _pack(ORIGIN, table, distance_to(pa.py_buffer(self._chunks[-1])), self._bounds[-1])
        self._width = len(columns)

    def finish(self) -> None:
        self._bounds = [np.concatenate(self._bounds)]

    def take(self, rows: Int64s) -> list[tuple[pa.Buffer, pa.Buffer]]:
        """Each column's offsets and data."""
        [bounds] = self._bounds
        starts, ends = bounds.take(rows, axis=0).T.copy()
        near = scratch((ends - starts).sum() + SHORT, np.uint8)
        sizes, offsets = np.zeros(self._width, np.int64), np.zeros((self._width, len(rows) + 1), np.int32)
        _gather(ORIGIN, starts, ends, near, sizes, offsets)
        if sizes.max() >= 2**31:
            raise OverflowError("a column's values take more than 2 GiB")
        places = np.cumsum(sizes + SHORT) - sizes - SHORT
        data = pa.allocate_buffer(int(sizes.sum()) + SHORT * self._width)
        _unpack(near, len(rows), places.copy(), np.frombuffer(data, np.uint8))
        return [(pa.py_buffer(own), data.slice(at, size)) for own, at, size in zip(offsets, places, sizes, strict=True)]


def prefixes(texts: pa.Array) -> Int64s:
    """Numbers that are in the order of each value's first eight bytes."""
    numbers = np.empty(len(texts), np.int64)
    _prefixes(offsets_of(texts), np.frombuffer(texts.buffers()[2] or b"", np.uint8), numbers)
    return numbers


def sort_groups(keys: Int64s, rows: Int64s, offsets: Int64s) -> None:
    """Sort, in place, the keys between each offset and the next. `rows` move with their keys."""
    _shell_sort(keys, rows, offsets)
    for group in np.flatnonzero(np.diff(offsets) >= _LARGE_GROUP).tolist():
        span = slice(offsets[group], offsets[group + 1])
        order = keys[span].argsort()
        keys[span], rows[span] = keys[span][order], rows[span][order]


@kernel
def _pack(origin: Any, columns: Any, at: int, bounds: Any) -> None:
    for row in range(len(bounds)):
        bounds[row, 0] = start_of_row = at
        at += len(columns)
        for column in range(len(columns)):
            start, length = value_at(origin, columns, column, row)
            origin[np.uint64(start_of_row + column)] = min(length, _LONG)
            if length >= _LONG:
                for place in range(4):
                    origin[np.uint64(at + place)] = length >> (8 * place)
                at += 4
            at = put_value(origin, at, origin, columns, column, start, length)
        bounds[row, 1] = at


@helper
def _packed_at(packed: Any, header: int, at: int) -> tuple[int, Any]:
    """Where a value's bytes start, and their number."""
    length = np.int64(packed[np.uint64(header)])
    if length < _LONG:
        return at, length
    return at + 4, np.int64(load32(packed, at))


@kernel
def _gather(packed: Any, starts: Any, ends: Any, near: Any, sizes: Any, offsets: Any) -> None:
    """Copy rows end to end into `near`, and measure their columns."""
    at = 0
    for row in range(len(starts)):
        ahead = min(row + _AHEAD, len(starts) - 1)
        for line in range(starts[ahead] & -_LINE, min(ends[ahead], starts[ahead] + 8 * _LINE), _LINE):
            prefetch(packed, line)
        copy_bytes(near, at, packed, starts[row], ends[row] - starts[row])
        start, at = at, at + len(sizes)
        for column in range(len(sizes)):
            at, length = _packed_at(near, start + column, at)
            at += length
            sizes[column] += length
            offsets[column, row + 1] = sizes[column]


@kernel
def _unpack(near: Any, rows: int, places: Any, data: Any) -> None:
    at = 0
    for _ in range(rows):
        start, at = at, at + len(places)
        for column in range(len(places)):
            at, length = _packed_at(near, start + column, at)
            places[column] = put(data, places[column], near, at, length, True)
            at += length


@kernel
def _prefixes(offsets: Any, data: Any, numbers: Any) -> None:
    for i in range(len(numbers)):
        number = 0
        for at in range(offsets[i], offsets[i] + 8):
            number = (number << 8) | (data[at] if at < offsets[i + 1] else 0)
        numbers[i] = number ^ (-1 << 63)


@kernel
def _shell_sort(keys: Int64s, rows: Int64s, offsets: Int64s) -> None:
    for group in range(len(offsets) - 1):
        first, last = offsets[group], offsets[group + 1]
        gap = last - first if last - first < _LARGE_GROUP else 0
        while gap > 1:
            gap = 1 if gap < 12 else (gap * 5 // 11) | 1
            for i in range(first + gap, last):
                key, row, at = keys[i], rows[i], i
                while at - gap >= first and keys[at - gap] > key:
                    keys[at], rows[at] = keys[at - gap], rows[at - gap]
                    at -= gap
                keys[at], rows[at] = key, row
