"""Edges as parallel arrays."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import as_arrow, as_numpy
from tailrace.kernels.declaring import kernel
from tailrace.kernels.interning import Int32s, Interner

_PAIRS_AT_ONCE = 1 << 20


class Edges(NamedTuple):
    tails: Int32s
    heads: Int32s
    weights: NDArray[Any] | None = None

    def where(self, wanted: NDArray[np.bool_]) -> Edges:
        if wanted.all():
            return self
        return Edges(self.tails[wanted], self.heads[wanted], None if self.weights is None else self.weights[wanted])

    def between(self) -> Edges:
        """Those that join two different vertices."""
        return self.where(self.tails != self.heads)

    def real(self) -> Edges:
        """With weights that are int32 or float64."""
        wide = self.weights is not None and self.weights.dtype == np.int64
        return self._replace(weights=np.asarray(self.weights, np.float64)) if wide else self

    def turns(self, heading: str) -> list[Edges]:
        """The edges as they are followed: `out` of their tails, `in` to them, or `both` ways."""
        flipped = Edges(self.heads, self.tails, self.weights)
        return {"out": [self], "in": [flipped], "both": [self, flipped]}[heading]

    def merged(self) -> Edges:
        """One edge for each pair of neighbours, from the smaller, that weighs as much as all between them."""
        pairs, codes = Interner(pa.int64()), np.empty(len(self.tails), np.int32)
        for first in range(0, len(codes), _PAIRS_AT_ONCE):
            tails, heads = self.tails[first : first + _PAIRS_AT_ONCE], self.heads[first : first + _PAIRS_AT_ONCE]
            keys = np.minimum(tails, heads).astype(np.int64) << 32 | np.maximum(tails, heads)
            codes[first : first + _PAIRS_AT_ONCE] = pairs.add(as_arrow(keys))
        keys = as_numpy(pairs.keys().chunk(0))
        return Edges((keys >> 32).astype(np.int32), keys.astype(np.int32), totals(len(keys), codes, self.weights))


def narrow(values: NDArray[Any]) -> NDArray[Any]:
    """Most whole weights fit in half the memory. Joining the pieces widens them again if some do not."""
    return values.astype(np.int32) if values.dtype == np.int64 and values.max(initial=0) < 2**31 else values.copy()


def smallest_alike(groups: Int32s, values: Int32s) -> Int32s:
    """For each vertex, the smallest value in its group. Groups and values are below the number of vertices."""
    smallest = np.full(len(groups), len(groups) - 1, np.int32)
    np.minimum.at(smallest, groups, values)
    return smallest[groups]


def totals(size: int, codes: Int32s, weights: NDArray[Any] | None) -> NDArray[Any]:
    """For each code below `size`, how often it occurs or what it weighs: as int64 or float64."""
    if weights is None:
        return occurrences(size, codes).astype(np.int64)
    sums = np.zeros(size, np.float64 if weights.dtype == np.float64 else np.int64)
    np.add.at(sums, codes, weights.astype(sums.dtype, copy=False))
    return sums


def occurrences(size: int, codes: Int32s) -> NDArray[np.uint32]:
    """Unlike `np.bincount`, this copies nothing and lets other threads run."""
    counts, low = np.zeros(size, np.uint32), np.zeros(size, np.uint8)
    _count(codes, low, counts)
    counts += low
    return counts


@kernel
def _count(codes: Int32s, low: NDArray[np.uint8], carried: NDArray[np.uint32]) -> None:
    """Counters of one byte stay in the cache for four times as many codes."""
    for code in codes:
        low[code] += 1
        if not low[code]:
            carried[code] += 256
