"""Edge lists as compressed rows, and work on ranges of vertices shared between threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tailrace.kernels.compiling import helper, kernel
from tailrace.kernels.edges import Edges, totals
from tailrace.kernels.interning import Int32s, Int64s
from tailrace.kernels.memory import load64, prefetch

T = TypeVar("T")

AHEAD = 96  # how far past a link kernels look, to prefetch; whole links, whatever their width


class Adjacency(NamedTuple):
    """The links of vertex `v` are `links[offsets[v] : offsets[v + 1]]`.

    A link is `width` numbers: the neighbour, then a weight of 0, 32 or 64 bits. Side by side, they cost one cache miss.
    """

    offsets: Int64s
    links: Int32s
    width: int

    def ranges(self, count: int) -> list[tuple[int, int]]:
        """Cut the vertices into ranges with about as many links each."""
        return _ranges(self.offsets, count)


def adjacency(size: int, edges: Edges, heading: str, threads: int) -> Adjacency:
    """Give each vertex a link for each edge that may be followed from it; see `Edges.turns`."""
    words = np.empty(0, np.int32) if edges.weights is None else edges.weights.view(np.int32)
    width = 1 if edges.weights is None else 1 + edges.weights.itemsize // 4
    turns, offsets = edges.turns(heading), np.zeros(size + 1, np.int64)
    for counts in in_parallel(totals, [(size, turn.tails, None) for turn in turns], threads):
        offsets[1:] += counts
    offsets *= width
    np.cumsum(offsets, out=offsets)
    links, cursors = np.zeros(offsets[-1] + AHEAD, np.int32), offsets.copy()

    def fill(first: int, last: int) -> None:
        for turn in turns:
            _fill(turn.tails, turn.heads, words, width, first, last, cursors, links)

    in_parallel(fill, _ranges(offsets, threads), threads)
    return Adjacency(offsets, links, width)


def in_parallel(work: Callable[..., T], tasks: Sequence[tuple[Any, ...]], threads: int) -> list[T]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda task: work(*task), tasks))


def _ranges(offsets: Int64s, count: int) -> list[tuple[int, int]]:
    cuts = np.searchsorted(offsets, np.arange(1, count) * (offsets[-1] // count)).tolist()
    return [(first, last) for first, last in zip([0, *cuts], [*cuts, len(offsets) - 1], strict=True) if first < last]


@helper
def whole_weight(links: Int32s, link: int, width: int) -> Any:
    """A link's weight, where the weights are int32 or int64."""
    if width == 3:
        return np.int64(load64(links, link + 1))
    return np.int64(links[link + 1] if width == 2 else 1)


@helper
def real_weight(links: Int32s, link: int, width: int) -> Any:
    """A link's weight, where the weights are int32 or float64."""
    weight = np.int64(whole_weight(links, link, width))
    return weight.view(np.float64) if width == 3 else np.float64(weight)


@kernel
def _fill(
    tails: Int32s, heads: Int32s, words: Int32s, width: int, first: int, last: int, cursors: Int64s, links: Int32s
) -> None:
    for edge in range(len(tails)):
        if edge + 16 < len(tails) and first <= tails[edge + 16] < last:
            prefetch(cursors, tails[edge + 16])
        tail = tails[edge]
        if first <= tail < last:
            link = cursors[tail]
            cursors[tail] = link + width
            links[link] = heads[edge]
            if width > 1:
                links[link + 1] = words[edge * (width - 1)]
            if width > 2:
                links[link + 2] = words[edge * 2 + 1]
