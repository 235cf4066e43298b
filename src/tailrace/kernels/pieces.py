"""Counts the pieces that separator bytes cut UTF-8 texts into.

An entry of the table is a piece, padded to three words, and its count. Unlike the interner's, a look-up thus touches
one line of the cache, which makes it twice as fast. A piece too long for an entry is handed back uncounted.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import as_arrow, offsets_of
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.memory import copy_bytes, load64, prefetch

Bytes = NDArray[np.uint8]
Positions = NDArray[np.int32]
Entries = NDArray[np.uint64]  # four words each

_LONGEST = 24
_GAP = 0xFF  # no UTF-8 text holds this byte
_FOLLOWS, _STARTS = 1 << 8, 1 << 9  # beside a byte in its translation
_CHUNK_BYTES = 1 << 17  # a chunk's pieces stay in the cache between the passes over them
_AHEAD = 16  # look-ups whose cache misses overlap
_ODD = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)
# For each length, the words that turn the bytes after a piece into gaps.
_PADDING = np.where(np.arange(_LONGEST) < np.arange(_LONGEST + 1)[:, None], 0, _GAP).astype(np.uint8).view(np.uint64)


class PieceCounter:
    """One thread uses it at a time. `followers` are bytes that do not end a piece, but do not start one either."""

    def __init__(self, separators: bytes, followers: bytes, *, fold_case: bool) -> None:
        every_byte = bytes(range(256))
        folded = np.frombuffer(every_byte.lower() if fold_case else every_byte, np.uint8)
        roles = np.where(np.isin(folded, list(followers)), _FOLLOWS, _FOLLOWS | _STARTS)
        roles[list(separators)] = 0
        self._translation = (folded | roles).astype(np.uint16)
        self._table, self._used = _empty_table(1 << 10), 0

    @property
    def nbytes(self) -> int:
        return self._table.nbytes

    def add(self, texts: pa.Array) -> list[pa.Array]:
        """Count the pieces of the texts, and return those that are too long."""
        too_long = []
        for data, offsets in _chunks(texts.drop_null() if texts.null_count else texts):
            marked = np.empty(len(data) + _LONGEST, np.uint8)
            edges = np.empty(len(data) + len(offsets) + 1, np.int32)
            edges = edges[: _find_edges(data, offsets, self._translation, marked, edges)]
            entries, rest = np.empty(2 * len(edges), np.uint64), np.empty(len(data), np.uint8)
            ends = np.zeros(len(data) // _LONGEST + 1, np.int32)
            long = _make_entries(marked, edges, entries, rest, ends)
            self._insert(entries[: 2 * len(edges) - 4 * long])
            if long:
                too_long.append(_as_text(ends[: long + 1], rest[: ends[long]].copy()))
        return too_long

    def merge(self, other: PieceCounter) -> None:
        self._insert(other._table, other._used)

    def result(self) -> tuple[pa.Array, pa.Array]:
        """Each distinct piece, and how often it occurs."""
        data, ends = np.empty(self._used * _LONGEST, np.uint8), np.zeros(self._used + 1, np.int32)
        counts = np.empty(self._used, np.int64)
        _unpack(self._table, self._table.view(np.uint8), data, ends, counts)
        return _as_text(ends, data), as_arrow(counts)

    def _insert(self, entries: Entries, distinct: int | None = None) -> None:
        most = self._used + (len(entries) // 4 if distinct is None else distinct)
        if most * 6 > len(self._table):  # two thirds full
            smaller, self._table = self._table, _empty_table(1 << (most * 3 // 2).bit_length())
            _add_entries(smaller, self._table)
        self._used += _add_entries(entries, self._table)


def _empty_table(entries: int) -> Entries:
    words = np.zeros(4 * entries + 4, np.uint64)
    start = -words.ctypes.data % 32 // 8  # so that no entry straddles two lines of the cache
    return words[start : start + 4 * entries]


def _chunks(texts: pa.Array) -> Iterator[tuple[Bytes, Positions]]:
    offsets = offsets_of(texts)
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    first = 0
    while first < len(texts):
        limit = np.int32(min(int(offsets[first]) + _CHUNK_BYTES, int(offsets[-1])))  # or NumPy would widen them all
        last = max(first + 1, int(np.searchsorted(offsets, limit, "right")) - 1)
        yield data[offsets[first] : offsets[last]], offsets[first : last + 1] - offsets[first]
        first = last


def _as_text(offsets: Positions, data: Bytes) -> pa.Array:
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


@kernel
def _find_edges(data: Bytes, offsets: Positions, translation: Any, marked: Bytes, edges: Positions) -> int:
    """Where pieces start and end, in turn. Every position is written and only an edge is kept, to spare a branch."""
    found = np.uint64(0)
    for text in range(len(offsets) - 1):
        inside = np.uint64(0)
        for at in range(np.uint64(offsets[text]), np.uint64(offsets[text + 1])):
            marked[at] = byte = np.uint64(translation[data[at]])
            now = byte >> np.uint64(9) | byte >> np.uint64(8) & inside
            edges[found] = at
            found += now ^ inside
            inside = now
        edges[found] = offsets[text + 1]
        found += inside
    return np.int64(found)  # type: ignore[return-value]


@kernel
def _make_entries(marked: Bytes, edges: Positions, entries: Entries, rest: Bytes, ends: Positions) -> int:
    """An entry for each short piece. The long ones are copied to `rest`, and their number is returned."""
    long, at = 0, np.uint64(0)
    for piece in range(len(edges) // 2):
        start = edges[2 * piece]
        size = np.uint64(edges[2 * piece + 1] - start)
        if size > _LONGEST:
            copy_bytes(rest, ends[long], marked, start, size)
            ends[long + 1] = ends[long] + size
            long += 1
            continue
        for word in range(3):
            entries[at + np.uint64(word)] = load64(marked, start + 8 * word) | _PADDING[size, word]
        entries[at + np.uint64(3)] = 1
        at += np.uint64(4)
    return long


@helper
def _home(entries: Entries, at: int, mask: Any) -> Any:
    state = entries[at] * _ODD[0]
    state = (state ^ (state >> np.uint64(32)) ^ entries[at + 1]) * _ODD[1]
    state = (state ^ (state >> np.uint64(32)) ^ entries[at + 2]) * _ODD[2]
    return ((state >> np.uint64(32)) << np.uint64(2)) & mask


@kernel
def _add_entries(entries: Entries, table: Entries) -> int:
    """Add each entry's count to that of its piece, and return how many pieces are new."""
    mask, new = np.uint64(len(table) - 1), 0
    for at in range(0, len(entries), 4):
        if at + 4 * _AHEAD < len(entries):
            prefetch(table, _home(entries, at + 4 * _AHEAD, mask))
        if not entries[at + 3]:
            continue
        slot = np.int64(_home(entries, at, mask))
        while (table[slot] ^ entries[at]) | (table[slot + 1] ^ entries[at + 1]) | (table[slot + 2] ^ entries[at + 2]):
            if not table[slot + 3]:
                for word in range(3):
                    table[slot + word] = entries[at + word]
                break
            slot = (slot + 4) & np.int64(mask)
        new += table[slot + 3] == 0
        table[slot + 3] += entries[at + 3]
    return new


@kernel
def _unpack(table: Entries, table_bytes: Bytes, data: Bytes, ends: Positions, counts: NDArray[np.int64]) -> None:
    piece = 0
    for slot in range(0, len(table), 4):
        if table[slot + 3]:
            size = 0
            for at in range(_LONGEST):
                size += table_bytes[8 * slot + at] != _GAP
            copy_bytes(data, ends[piece], table_bytes, 8 * slot, size)
            ends[piece + 1], counts[piece] = ends[piece] + size, table[slot + 3]
            piece += 1
