"""Numbers distinct keys from 0 in order of first appearance, batch by batch, straight from Arrow's buffers."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import as_numpy, offsets_of
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.memory import copy_bytes, load32, load64, prefetch

Bytes = NDArray[np.uint8]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Words = NDArray[np.uint64]

MAX_KEYS = 2**31 - 2
ABSENT = -1

_BLOCK = 128  # keys whose cache misses overlap
_HALF = np.uint64(32)
_LOW = np.uint64(0xFFFFFFFF)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_REPEAT = np.uint64(1)  # in place of a tag: the key equals the one before it


class Interner:
    """A growing set of text, bytes or fixed-width keys. One thread uses it at a time.

    A slot of the table holds the top half of a key's hash and its code plus one. The hash's top bits also choose the
    slot, so the table doubles without reading a key.
    """

    def __init__(self, kind: pa.DataType) -> None:
        self._kind = kind
        self._count = 0
        self._slots: Words = np.zeros(1024, np.uint64)
        self._offsets: Int64s = np.zeros(1024, np.int64)
        self._heap: Bytes = np.empty(1024, np.uint8)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._offsets.nbytes + self._heap.nbytes

    def add(self, keys: pa.Array) -> Int32s:
        """The code of each key; new keys get the next codes. A null is `ABSENT`."""
        return self._codes_of(keys, adding=True)

    def find(self, keys: pa.Array) -> Int32s:
        """The code of each key, or `ABSENT`."""
        return self._codes_of(keys, adding=False)

    def add_slices(self, data: Bytes, starts: Int32s, ends: Int32s) -> Int32s:
        """As `add`, for the keys `data[starts[i] : ends[i]]`, which do not overlap."""
        return self._look_up(data, starts, ends, adding=True)

    def keys(self) -> pa.ChunkedArray:
        """Every key, in the order of the codes. The bytes are shared, not copied."""
        if not _varies_in_width(self._kind):
            return pa.chunked_array([pa.Array.from_buffers(self._kind, self._count, [None, pa.py_buffer(self._heap)])])
        chunks, first, offsets = [], 0, self._offsets[: self._count + 1]
        while first < self._count:  # Arrow's offsets have 32 bits
            last = int(np.searchsorted(offsets, offsets[first] + 2**31 - 1, side="right")) - 1
            narrow = (offsets[first : last + 1] - offsets[first]).astype(np.int32)
            buffers = [None, pa.py_buffer(narrow), pa.py_buffer(self._heap[offsets[first] : offsets[last]])]
            chunks.append(pa.Array.from_buffers(self._kind, last - first, buffers))
            first = last
        return pa.chunked_array(chunks, self._kind)

    def _codes_of(self, keys: pa.Array, adding: bool) -> Int32s:
        if keys.null_count:
            codes = np.full(len(keys), ABSENT, np.int32)
            codes[as_numpy(keys.is_valid())] = self._codes_of(keys.drop_null(), adding)
            return codes
        if not len(keys):
            return np.empty(0, np.int32)
        first, last = keys.offset, keys.offset + len(keys)
        if _varies_in_width(self._kind):
            offsets = np.frombuffer(keys.buffers()[1], np.int32, last + 1)[first:]
            data = np.frombuffer(keys.buffers()[2] or b"", np.uint8)[: offsets[-1]]
        else:
            width = self._kind.byte_width
            offsets = np.arange(0, (len(keys) + 1) * width, width, dtype=np.int32)
            data = np.frombuffer(keys.buffers()[1], np.uint8)[first * width : last * width]
        return self._look_up(data, offsets[:-1], offsets[1:], adding)

    def _look_up(self, data: Bytes, starts: Int32s, ends: Int32s, adding: bool) -> Int32s:
        if adding:
            self._reserve(len(starts), len(data))
        codes = np.empty(len(starts), np.int32)
        table = (self._slots, _shift(self._slots), self._offsets, self._heap)
        self._count = _intern(data, starts, ends, *table, self._count, adding, np.empty(_BLOCK, np.uint64), codes)
        return codes

    def _reserve(self, keys: int, size: int) -> None:
        most = self._count + keys
        if most > MAX_KEYS:
            raise OverflowError(f"more than {MAX_KEYS} distinct keys")
        used = int(self._offsets[self._count])
        self._offsets = _with_room(self._offsets, self._count + 1, most + 1)
        self._heap = _with_room(self._heap, used, used + size)
        if most * 3 > len(self._slots) * 2:
            larger = np.zeros(1 << (most * 3 // 2).bit_length(), np.uint64)
            _rehash(self._slots, larger, _shift(larger))
            self._slots = larger


def hashes(keys: pa.Array, seed: int) -> Int64s:
    """Of text or bytes that hold no null."""
    found, data = np.empty(len(keys), np.int64), np.frombuffer(keys.buffers()[2] or b"", np.uint8)
    _hashes(data, offsets_of(keys), np.uint64(seed), found)
    return found


def _varies_in_width(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.binary())


def _shift(slots: Words) -> np.uint64:
    return np.uint64(65 - len(slots).bit_length())


def _with_room(array: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    if needed <= len(array):
        return array
    larger = np.empty(max(needed, 2 * len(array)), array.dtype)
    larger[:used] = array[:used]
    return larger


@helper
def _mix(state: Any, word: Any) -> Any:
    state = (state ^ word) * _ODD
    return state ^ (state >> _HALF)


@helper
def _last_word(data: Bytes, start: Any, size: Any) -> Any:
    """The last eight bytes of a key, or all of a shorter one."""
    if size >= 8:
        return load64(data, start + size - 8)
    if size >= 4:
        return load32(data, start) | (load32(data, start + size - 4) << _HALF)
    if size:
        return np.uint64(data[start] | (data[start + size // 2] << 8) | (data[start + size - 1] << 16))
    return np.uint64(0)


@helper
def _hash(data: Bytes, start: Any, size: Any, state: Any) -> Any:
    at = 0
    while at < size - 8:
        state = _mix(state, load64(data, start + at))
        at += 8
    return _mix(state, _last_word(data, start, size)) * _ODD


@helper
def _tag(data: Bytes, start: Any, size: Any) -> Any:
    return _hash(data, start, size, np.uint64(size) * _ODD) & ~_LOW


@kernel
def _hashes(data: Bytes, offsets: Int32s, seed: Any, found: Int64s) -> None:
    for key in range(len(found)):
        start = np.int64(offsets[key])
        size = offsets[key + 1] - start
        found[key] = _hash(data, start, size, _mix(_mix(seed, _ODD), np.uint64(size)))


@helper
def _same(data: Bytes, start: Any, other: Bytes, other_start: Any, size: Any) -> Any:
    difference = _last_word(data, start, size) ^ _last_word(other, other_start, size)
    at = 0
    while at < size - 8:
        difference |= load64(data, start + at) ^ load64(other, other_start + at)
        at += 8
    return difference == 0


@helper
def _probe(slots: Words, slot: Any, tag: Any) -> Any:
    """The first slot from this one that is empty or has the tag."""
    mask = np.uint64(len(slots) - 1)
    while slots[slot & mask] and (slots[slot & mask] & ~_LOW) != tag:
        slot += np.uint64(1)
    return slot & mask


@kernel
def _intern(
    data: Bytes, starts: Int32s, ends: Int32s,
    slots: Words, shift: Any, offsets: Int64s, heap: Bytes, count: int,
    adding: bool, tags: Words, codes: Int32s,
) -> int:  # fmt: skip
    """A look-up reads a slot, an offset and a key, each far from the cache. Three passes fetch them for a fourth."""
    before, before_size, before_tag = np.int64(0), np.int64(-1), _REPEAT
    for first in range(0, len(starts), _BLOCK):
        block = min(_BLOCK, len(starts) - first)
        for i in range(block):
            start = np.int64(starts[first + i])
            size = ends[first + i] - start
            tags[i] = tag = _tag(data, start, size)
            if tag == before_tag and size == before_size and _same(data, start, data, before, size):
                tags[i] = _REPEAT
            prefetch(slots, tag >> shift)
            before, before_size, before_tag = start, size, tag
        for i in range(block):
            codes[first + i] = 0
            if tags[i] != _REPEAT:
                likely = np.int64(slots[_probe(slots, tags[i] >> shift, tags[i])] & _LOW)
                codes[first + i] = likely - (likely > 0)
                prefetch(offsets, codes[first + i])
        for i in range(block):
            prefetch(heap, offsets[codes[first + i]])
        for i in range(block):
            tag, start = tags[i], np.int64(starts[first + i])
            if tag == _REPEAT:
                codes[first + i] = codes[first + i - 1]
                continue
            size = ends[first + i] - start
            slot = tag >> shift
            while True:
                slot = _probe(slots, slot, tag)
                code = np.int64(slots[slot] & _LOW) - 1
                if code == ABSENT:
                    break
                if offsets[code + 1] - offsets[code] == size and _same(data, start, heap, offsets[code], size):
                    break
                slot += np.uint64(1)
            if code == ABSENT and adding:
                code = np.int64(count)
                count += 1
                slots[slot] = tag | np.uint64(count)
                copy_bytes(heap, offsets[code], data, start, size)
                offsets[count] = offsets[code] + size
            codes[first + i] = code
    return count


@kernel
def _rehash(slots: Words, larger: Words, shift: Any) -> None:
    for entry in slots:
        if entry:
            larger[_probe(larger, entry >> shift, _REPEAT)] = entry
