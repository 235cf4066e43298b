"""Counts the pieces that separator bytes cut texts into."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import as_arrow, as_numpy
from tailrace.kernels.compiling import kernel
from tailrace.kernels.interning import Bytes, Int32s, Int64s, Interner, read_only

_CHUNK_BYTES = 1 << 18  # a chunk's pieces stay in the cache between the passes over them


class PieceCounter:
    """One thread uses it at a time."""

    def __init__(self, separators: bytes) -> None:
        self._in_piece = np.ones(256, np.uint8)
        self._in_piece[list(separators)] = 0
        self._pieces = Interner(pa.string())
        self._counts: Int64s = np.zeros(0, np.int64)

    @property
    def nbytes(self) -> int:
        return self._pieces.nbytes + self._counts.nbytes

    def add(self, texts: pa.Array) -> None:
        texts = texts.drop_null() if texts.null_count else texts
        offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, texts.offset * 4)
        data = read_only(np.frombuffer(texts.buffers()[2] or b"", np.uint8))
        first = 0
        while first < len(texts):
            last = max(first + 1, int(np.searchsorted(offsets, int(offsets[first]) + _CHUNK_BYTES, "right")) - 1)
            start, end = int(offsets[first]), int(offsets[last])
            edges = np.empty(end - start + last - first + 2, np.int32)
            found = _find_edges(data[start:end], offsets[first : last + 1] - start, self._in_piece, edges)
            codes = self._pieces.add_slices(data[start:end], edges[0:found:2].copy(), edges[1:found:2].copy())
            self._add_counts(codes, np.ones(0, np.int64))
            first = last

    def merge(self, other: "PieceCounter") -> None:
        for batch in other.result().to_batches():
            self._add_counts(self._pieces.add(batch[0]), as_numpy(batch[1]).copy())

    def result(self) -> pa.Table:
        """Each distinct piece, and how often it occurs."""
        return pa.Table.from_arrays(
            [self._pieces.keys(), as_arrow(self._counts[: len(self._pieces)])], ["piece", "count"]
        )

    def _add_counts(self, codes: Int32s, amounts: Int64s) -> None:
        if len(self._pieces) > len(self._counts):
            larger = np.zeros(2 * len(self._pieces), np.int64)
            larger[: len(self._counts)] = self._counts
            self._counts = larger
        _tally(codes, amounts, self._counts)


@kernel
def _find_edges(data: Bytes, offsets: Int32s, in_piece: NDArray[np.uint8], edges: Int32s) -> int:
    """Where pieces start and end, in turn. Every position is written and only an edge is kept, to spare a branch."""
    found = np.uint64(0)
    for text in range(len(offsets) - 1):
        inside = np.uint64(0)
        for at in range(np.uint64(offsets[text]), np.uint64(offsets[text + 1])):
            now = np.uint64(in_piece[data[at]])
            edges[found] = at
            found += now ^ inside
            inside = now
        edges[found] = offsets[text + 1]
        found += inside
    return int(found)


@kernel
def _tally(codes: Int32s, amounts: Int64s, counts: Int64s) -> None:
    """Add each code's amount, or 1 if there are no amounts."""
    for position in range(len(codes)):
        counts[np.uint64(codes[position])] += amounts[position] if len(amounts) else 1
