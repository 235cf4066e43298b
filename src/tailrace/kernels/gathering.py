"""Takes rows of text in any order, and sorts rows within groups."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.compiling import helper, kernel
from tailrace.kernels.memory import copy_bytes, load32, prefetch
from tailrace.kernels.threads import map_ahead

Int64s = NDArray[np.int64]

_AHEAD = 8  # rows whose cache misses overlap
_SHORT = 32  # a copy of this fixed length needs no branch, so short values are copied with what follows them
_LONG = 255  # in place of a one-byte length: four more bytes hold it
_ORIGIN = np.zeros(1, np.uint8)  # a kernel reaches any number of Arrow's buffers by their distance from this one
_ORIGIN_ADDRESS = _ORIGIN.ctypes.data


class PackedTexts:
    """Text or binary columns, laid out row by row: a row then costs one run of cache misses, and not two a column.

    Nulls are the caller's business; what lies under them is kept.
    """

    def __init__(self, columns: Sequence[Sequence[pa.Array]], threads: int) -> None:
        chunks = list(zip(*columns, strict=True))
        tables = [np.array([_describe(array) for array in chunk], np.int64) for chunk in chunks]
        first_rows = [0, *accumulate(len(chunk[0]) for chunk in chunks)]
        contents = [int((table[:, 2] - table[:, 3]).sum()) for table in tables]
        sizes = (
            size + 4 * size // _LONG + len(c) * len(c[0]) + _SHORT for size, c in zip(contents, chunks, strict=True)
        )
        regions = [0, *accumulate(sizes)]
        self._width, self._reach = len(columns), min(regions[-1] // first_rows[-1] + 64, 512)
        self._bytes, self._starts = np.empty(regions[-1], np.uint8), np.empty(first_rows[-1], np.int64)

        def pack(index: int) -> None:
            starts = self._starts[first_rows[index] : first_rows[index + 1]]
            _pack(_ORIGIN, tables[index], self._bytes, regions[index], starts)

        list(map_ahead(pack, range(len(chunks)), threads))

    def take(self, rows: Int64s) -> list[tuple[pa.Buffer, pa.Buffer]]:
        """Each column's offsets and data."""
        starts, sizes = self._starts.take(rows), np.zeros(self._width, np.int64)
        offsets = np.empty((self._width, len(rows) + 1), np.int32)
        _measure(self._bytes, starts, self._reach, sizes, offsets)
        if sizes.max() >= 2**31:
            raise OverflowError("a column's values take more than 2 GiB")
        places = np.cumsum(sizes + _SHORT) - sizes - _SHORT
        data = pa.allocate_buffer(int(sizes.sum()) + _SHORT * self._width)
        _unpack(self._bytes, starts, self._reach, places.copy(), np.frombuffer(data, np.uint8))
        return [(pa.py_buffer(own), data.slice(at, size)) for own, at, size in zip(offsets, places, sizes, strict=True)]


def prefixes(texts: pa.Array) -> Int64s:
    """Numbers that are in the order of each value's first eight bytes."""
    numbers = np.empty(len(texts), np.int64)
    _prefixes(_offsets(texts), np.frombuffer(memoryview(texts.buffers()[2] or b"").toreadonly(), np.uint8), numbers)
    return numbers


def _offsets(texts: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(memoryview(texts.buffers()[1]).toreadonly(), np.int32, len(texts) + 1, 4 * texts.offset)


def _describe(texts: pa.Array) -> tuple[int, int, int, int]:
    """The distances of the offsets and of the data, and where in the data the values end and start."""
    (_, offsets, data), bounds, origin = texts.buffers(), _offsets(texts), _ORIGIN_ADDRESS
    return offsets.address + 4 * texts.offset - origin, (data.address if data else 0) - origin, bounds[-1], bounds[0]


@kernel
def _pack(origin: Any, columns: Any, packed: Any, at: int, starts: Any) -> None:
    for row in range(len(starts)):
        starts[row] = at
        for column in range(len(columns)):
            start = np.int64(load32(origin, columns[column, 0] + 4 * row))
            length = np.int64(load32(origin, columns[column, 0] + 4 * row + 4)) - start
            packed[np.uint64(at)] = min(length, _LONG)
            at += 1
            if length >= _LONG:
                for place in range(4):
                    packed[at + place] = length >> (8 * place)
                at += 4
            if length <= _SHORT and start + _SHORT <= columns[column, 2]:
                copy_bytes(packed, at, origin, columns[column, 1] + start, _SHORT)
            else:
                copy_bytes(packed, at, origin, columns[column, 1] + start, length)
            at += int(length)


@helper
def _value_at(packed: Any, at: int) -> tuple[int, Any]:
    """Where a value's bytes start, and their number."""
    length = np.int64(packed[np.uint64(at)])
    return (at + 1, length) if length < _LONG else (at + 5, np.int64(load32(packed, at + 1)))


@helper
def _fetch_ahead(packed: Any, starts: Any, row: int, reach: int) -> None:
    start = starts[min(row + _AHEAD, len(starts) - 1)]
    for at in range(start, start + reach, 64):
        prefetch(packed, at)


@kernel
def _measure(packed: Any, starts: Any, reach: int, sizes: Any, offsets: Any) -> None:
    for column in range(len(sizes)):
        offsets[column, 0] = 0
    for row in range(len(starts)):
        _fetch_ahead(packed, starts, row, reach)
        at = starts[row]
        for column in range(len(sizes)):
            at, length = _value_at(packed, at)
            at += length
            sizes[column] += length
            offsets[column, row + 1] = sizes[column]


@kernel
def _unpack(packed: Any, starts: Any, reach: int, places: Any, data: Any) -> None:
    for row in range(len(starts)):
        _fetch_ahead(packed, starts, row, reach)
        at = starts[row]
        for column in range(len(places)):
            at, length = _value_at(packed, at)
            if length <= _SHORT:
                copy_bytes(data, places[column], packed, at, _SHORT)
            else:
                copy_bytes(data, places[column], packed, at, length)
            at += length
            places[column] += length


@kernel
def _prefixes(offsets: Any, data: Any, numbers: Any) -> None:
    for i in range(len(numbers)):
        number = 0
        for at in range(offsets[i], offsets[i] + 8):
            number = (number << 8) | (data[at] if at < offsets[i + 1] else 0)
        numbers[i] = number ^ (-1 << 63)


@kernel
def sort_groups(keys: Int64s, rows: Int64s, offsets: Int64s) -> None:
    """Shell sort, in place, of the keys between each offset and the next. `rows` move with their keys."""
    for group in range(len(offsets) - 1):
        first, last = offsets[group], offsets[group + 1]
        gap = last - first
        while gap > 1:
            gap = 1 if gap < 12 else (gap * 5 // 11) | 1
            for i in range(first + gap, last):
                key, row, at = keys[i], rows[i], i
                while at - gap >= first and keys[at - gap] > key:
                    keys[at], rows[at] = keys[at - gap], rows[at - gap]
                    at -= gap
                keys[at], rows[at] = key, row
