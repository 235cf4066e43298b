"""Takes text from many Arrow arrays in any order, without first joining them, and sorts rows within groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.compiling import kernel
from tailrace.kernels.memory import copy_bytes, load32, prefetch

Int64s = NDArray[np.int64]

_AHEAD = 24  # values whose cache misses overlap
_ORIGIN = np.zeros(1, np.uint8)  # kernels reach every array's memory by its distance from this one


class Texts:
    """The values of some text or binary arrays, whatever lies under their nulls."""

    def __init__(self, chunks: Sequence[pa.Array]) -> None:
        self._chunks = chunks  # keeps the addresses alive
        self._lengths = np.array([len(chunk) for chunk in chunks], np.int64)
        buffers = [(chunk.buffers(), chunk.offset) for chunk in chunks]
        addresses = [(offsets.address + 4 * skip, data.address if data else 0) for (_, offsets, data), skip in buffers]
        self._distances = np.array(addresses, np.int64) - _ORIGIN.ctypes.data

    def take(self, chunks: Int64s, places: Int64s) -> tuple[pa.Buffer, pa.Buffer]:
        """The offsets and the data of the values at these places in these chunks."""
        starts, offsets = np.empty(len(places), np.int64), np.empty(len(places) + 1, np.int32)
        size = _measure(_ORIGIN, self._distances, self._lengths, chunks, places, starts, offsets)
        if size < 0:
            raise IndexError("a place is outside its chunk")
        if size >= 2**31:
            raise OverflowError("the values take more than 2 GiB")
        data = pa.allocate_buffer(size)
        _copy(_ORIGIN, starts, offsets, np.frombuffer(data, np.uint8))
        return pa.py_buffer(offsets), data


def prefixes(offsets: pa.Buffer, data: pa.Buffer) -> Int64s:
    """For what `Texts.take` gave: numbers that are in the order of each value's first eight bytes."""
    bounds = np.frombuffer(offsets, np.int32)
    numbers = np.empty(len(bounds) - 1, np.int64)
    _prefixes(bounds, np.frombuffer(data, np.uint8), numbers)
    return numbers


@kernel
def _measure(
    origin: Any, distances: Any, lengths: Any, chunks: Any, places: Any, starts: Any, offsets: Any
) -> int:  # fmt: skip
    for i in range(len(places)):
        if not (0 <= chunks[i] < len(lengths) and 0 <= places[i] < lengths[chunks[i]]):
            return -1
        starts[i] = distances[chunks[i], 0] + 4 * places[i]
    size = offsets[0] = np.int64(0)
    for i in range(len(places)):
        prefetch(origin, starts[min(i + _AHEAD, len(places) - 1)])
        start = np.int64(load32(origin, starts[i]))
        size += np.int64(load32(origin, starts[i] + 4)) - start
        starts[i] = distances[chunks[i], 1] + start
        offsets[i + 1] = size
    return int(size)


@kernel
def _copy(origin: Any, starts: Any, offsets: Any, data: Any) -> None:
    for i in range(len(starts)):
        ahead = min(i + _AHEAD, len(starts) - 1)
        prefetch(origin, starts[ahead])
        prefetch(origin, starts[ahead] + offsets[ahead + 1] - offsets[ahead])
        copy_bytes(data, offsets[i], origin, starts[i], offsets[i + 1] - offsets[i])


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
