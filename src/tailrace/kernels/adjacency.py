"""Edge lists as compressed rows, and work on ranges of vertices shared between threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.edges import Edges, occurrences
from tailrace.kernels.interning import Int32s, Int64s
from tailrace.kernels.memory import load64

AHEAD = 96  # how far past a link kernels look, to prefetch; whole links, whatever their width
_BLOCK = 512
_SAMPLED = 997  # one edge in this many shows how to share the work


class Adjacency(NamedTuple):
    """The links of vertex `v` are `links[offsets[v] : offsets[v + 1]]`.

    A link is `width` numbers: the neighbour, then a weight of 0, 32 or 64 bits. Side by side, they cost one cache miss.
    """

    offsets: Int64s
    links: Int32s
    width: int

    def ranges(self, count: int) -> list[tuple[int, int]]:
        """Cut the vertices into ranges with about as many links each."""
        shares = np.arange(count) * (self.offsets[-1] // count)
        return _ranges(np.searchsorted(self.offsets, shares), len(self.offsets) - 1, count)


def adjacency(size: int, edges: Edges, heading: str, threads: int) -> Adjacency:
    """Give each vertex a link for each edge that may be followed from it; see `Edges.turns`."""
    words = np.empty(0, np.int32) if edges.weights is None else edges.weights.view(np.int32)
    width = 1 if edges.weights is None else 1 + edges.weights.itemsize // 4
    turns = edges.turns(heading)
    degrees = reduce(np.add, in_parallel(occurrences, [(size, turn.tails) for turn in turns], threads))
    # Each vertex's start is at first one place late. There it serves as its cursor, and ends as the next one's start.
    offsets = np.zeros(size + 2, np.int64)
    np.multiply(degrees, width, out=offsets[2:], dtype=np.int64)
    np.cumsum(offsets, out=offsets)
    links = np.zeros(offsets[-1] + AHEAD, np.int32)
    for turn in turns:
        fill = partial(_fill, turn.tails, turn.heads, words, width, offsets[1:], links)
        shares = _ranges(np.sort(turn.tails[::_SAMPLED]), size, threads)
        in_parallel(fill, [(*share, np.empty(_BLOCK, np.int64)) for share in shares], threads)
    return Adjacency(offsets[:-1], links, width)


def in_parallel[T](work: Callable[..., T], tasks: Sequence[tuple[Any, ...]], threads: int) -> list[T]:
    if threads == 1:
        return [work(*task) for task in tasks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda task: work(*task), tasks))


def _ranges(sample: NDArray[Any], size: int, count: int) -> list[tuple[int, int]]:
    """Cut the vertices below `size` so that each range has as many of a sorted sample."""
    cuts = [int(part[0]) for part in np.array_split(sample, count)[1:] if len(part)]
    return [(first, last) for first, last in pairwise([0, *cuts, size]) if first < last]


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
    tails: Int32s, heads: Int32s, words: Int32s, width: int, cursors: Int64s, links: Int32s,
    first: int, last: int, picked: Int64s,
) -> None:  # fmt: skip
    """Write the links of one range of vertices. Picking out its edges a block at a time needs no branch."""
    for block in range(0, len(tails), _BLOCK):
        count = 0
        for edge in range(block, block + _BLOCK if block + _BLOCK < len(tails) else len(tails)):
            picked[count] = edge
            count += (first <= tails[edge]) & (tails[edge] < last)
        for i in range(count):
            edge = picked[i]
            link = cursors[tails[edge]]
            cursors[tails[edge]] = link + width
            links[link] = heads[edge]
            if width > 1:
                links[link + 1] = words[edge * (width - 1)]
            if width > 2:
                links[link + 2] = words[edge * 2 + 1]
