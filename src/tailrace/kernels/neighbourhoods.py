"""Sums over each vertex's neighbours: a round of PageRank, and triangles."""

import numpy as np
from numpy.typing import NDArray

from tailrace.kernels.adjacency import AHEAD, Adjacency, adjacency, in_parallel, real_weight
from tailrace.kernels.declaring import kernel
from tailrace.kernels.edges import Edges, totals
from tailrace.kernels.interning import Int32s, Int64s
from tailrace.kernels.memory import prefetch
from tailrace.kernels.traversal import Floats


def weighted_sums(graph: Adjacency, values: Floats, threads: int) -> Floats:
    """For each vertex, the sum over its links of the weight times the neighbour's value."""
    sums = np.zeros(len(values))
    in_parallel(lambda first, last: _gather(*graph, values, first, last, sums), graph.ranges(4 * threads), threads)
    return sums


def is_next_to(graph: Adjacency, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether each vertex has a link to a marked one."""
    found = np.zeros(len(marked), np.bool_)
    _find_marked(*graph, marked, found)
    return found


def triangles(size: int, edges: Edges, directed: bool, threads: int) -> tuple[Int64s, Int64s, Int64s]:
    """Each vertex's number of neighbours, of triangles, and of directions in which the sides opposite it run."""
    tails, heads, _ = Edges(edges.tails, edges.heads).between()
    keys = np.minimum(tails, heads).astype(np.int64) << 32 | np.maximum(tails, heads).astype(np.int64) << 1
    keys |= tails < heads
    keys.sort()
    firsts = np.flatnonzero(np.diff(keys >> 1, prepend=-1))
    lasts = np.append(firsts, len(keys))[1:] - 1
    ways = np.where(directed & (keys[firsts] == keys[lasts]), np.int32(1), np.int32(2))
    low, high = (keys[firsts] >> 32).astype(np.int32), (keys[firsts] >> 1 & 0x7FFFFFFF).astype(np.int32)
    degrees = totals(size, low, None) + totals(size, high, None)
    turn = degrees[low] > degrees[high]
    graph = adjacency(size, Edges(np.where(turn, high, low), np.where(turn, low, high), ways), "out", threads)

    def count(thread: int) -> NDArray[np.int64]:
        counts = np.zeros((size, 2), np.int64)
        _triangles(graph.offsets, graph.links, thread, threads, np.zeros(size, np.int8), counts)
        return counts

    counts = np.sum(in_parallel(count, [(thread,) for thread in range(threads)], threads), axis=0)
    return degrees, counts[:, 0], counts[:, 1]


@kernel
def _find_marked(
    offsets: Int64s, links: Int32s, width: int, marked: NDArray[np.bool_], found: NDArray[np.bool_]
) -> None:
    for vertex in range(len(found)):
        for link in range(offsets[vertex], offsets[vertex + 1], width):
            found[vertex] |= marked[np.uint32(links[link])]


@kernel
def _gather(offsets: Int64s, links: Int32s, width: int, values: Floats, first: int, last: int, sums: Floats) -> None:
    for vertex in range(first, last):
        link, total = offsets[vertex], 0.0
        while link < offsets[vertex + 1]:
            prefetch(values, links[link + AHEAD])
            total += values[links[link]] * real_weight(links, link, width)
            link += width
        sums[vertex] = total


@kernel
def _triangles(
    offsets: Int64s, links: Int32s, thread: int, threads: int, marks: NDArray[np.int8], counts: NDArray[np.int64]
) -> None:
    for a in range(thread, len(marks), threads):
        for ac in range(offsets[a], offsets[a + 1], 2):
            marks[links[ac]] = links[ac + 1]
            prefetch(links, offsets[links[ac]])
        for ab in range(offsets[a], offsets[a + 1], 2):
            b = links[ab]
            for bc in range(offsets[b], offsets[b + 1], 2):
                c = links[bc]
                if marks[c]:
                    counts[a, 0] += 1
                    counts[a, 1] += links[bc + 1]
                    counts[b, 0] += 1
                    counts[b, 1] += marks[c]
                    counts[c, 0] += 1
                    counts[c, 1] += links[ab + 1]
        for ac in range(offsets[a], offsets[a + 1], 2):
            marks[links[ac]] = 0
