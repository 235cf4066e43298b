"""Hops, shortest distances and connected components."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailrace.kernels.adjacency import Adjacency, real_weight
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.edges import Edges
from tailrace.kernels.interning import Int32s, Int64s
from tailrace.kernels.memory import prefetch

Floats = NDArray[np.float64]

UNREACHED = -1


def hops(graph: Adjacency, starts: Int32s, limit: float) -> Int32s:
    """The fewest links from any of the distinct starts, up to a limit, or `UNREACHED`."""
    size = len(graph.offsets) - 1
    found, queue = np.full(size, UNREACHED, np.int32), np.empty(size, np.int32)
    seen = np.zeros(size // 8 + 1, np.uint8)  # bits, which stay in the cache where `found` would not
    found[starts], queue[: len(starts)] = 0, starts
    np.bitwise_or.at(seen, starts >> 3, (1 << (starts & 7)).astype(np.uint8))
    _search(*graph, int(min(limit, size)), queue, len(starts), seen, found)
    return found


def lengths(graph: Adjacency, starts: Int32s, limit: float) -> Floats:
    """The least total weight from any of the distinct starts, up to a limit, or `UNREACHED`."""
    size = len(graph.offsets) - 1
    found, heap, places = np.full(size, UNREACHED, np.float64), np.empty(size, np.int32), np.empty(size, np.int32)
    found[starts], heap[: len(starts)], places[starts] = 0, starts, np.arange(len(starts))
    _dijkstra(*graph, float(limit), heap, np.zeros(size), len(starts), places, found)
    return found


def shortest_arcs(turns: Sequence[Edges], found: NDArray[Any]) -> Edges:
    """The arcs that lie on a shortest path, without their weights."""
    tails, heads = [], []
    for turn in turns:
        before = found[turn.tails]
        shortest = (before != UNREACHED) & (before + (1 if turn.weights is None else turn.weights) == found[turn.heads])
        tails.append(turn.tails[shortest])
        heads.append(turn.heads[shortest])
    return Edges(np.concatenate(tails), np.concatenate(heads))


def paths(arcs: Edges, found: Int32s, ranks: Int32s, in_order: Int32s, ends: NDArray[Any]) -> tuple[Int32s, Int32s]:
    """The offsets and the vertices of the path to each end. Each step back takes the arc whose tail ranks first."""
    parent_ranks = np.full(len(found), len(found) - 1, np.int32)
    np.minimum.at(parent_ranks, arcs.heads, ranks[arcs.tails])
    offsets = np.concatenate([[0], np.cumsum(found[ends] + 1)])
    if offsets[-1] >= 2**31:
        raise MemoryError(f"the paths have {offsets[-1]:,} steps in all; ask for fewer with to= or limit=")
    steps, reached = np.empty(offsets[-1], np.int32), found[ends] != UNREACHED
    walkers, places = ends[reached], offsets[1:][reached] - 1
    while len(walkers):
        steps[places] = walkers
        going = found[walkers] > 0
        walkers, places = in_order[parent_ranks[walkers[going]]], places[going] - 1
    return offsets.astype(np.int32), steps


def roots(edges: Edges, before: Int32s) -> Int32s:
    """For each vertex, the first of its component, once these edges join the components that it had `before`."""
    parents = before.copy()
    _unite(edges.tails, edges.heads, parents)
    return parents


@kernel
def _search(
    offsets: Int64s, links: Int32s, width: int, limit: int,
    queue: Int32s, queued: int, seen: NDArray[np.uint8], found: Int32s,
) -> None:  # fmt: skip
    place, level_end, level = 0, queued, 1
    while place < queued and level <= limit:
        if place + 16 < queued:
            prefetch(offsets, queue[place + 16])
            prefetch(links, offsets[queue[place + 8]])
        link, end = offsets[queue[place]], offsets[queue[place] + 1]
        while link < end:
            head = links[link]
            if not seen[head >> 3] & (1 << (head & 7)):
                seen[head >> 3] |= 1 << (head & 7)
                found[head], queue[queued] = level, head
                queued += 1
            link += width
        place += 1
        if place == level_end:
            level_end, level = queued, level + 1


@helper
def _sift(heap: Int32s, keys: Floats, count: int, places: Int32s, place: Any, vertex: Any, key: float) -> None:
    """Put a vertex in a binary heap, moving it up or down from a free place."""
    while True:
        other = (place - 1) >> 1
        if place == 0 or keys[other] <= key:
            other = 2 * place + 1
            other += other + 1 < count and keys[other + 1] < keys[other]
            if other >= count or keys[other] >= key:
                break
        heap[place], keys[place] = heap[other], keys[other]
        places[heap[place]] = place
        place = other
    heap[place], keys[place], places[vertex] = vertex, key, place


@kernel
def _dijkstra(
    offsets: Int64s, links: Int32s, width: int, limit: float,
    heap: Int32s, keys: Floats, count: int, places: Int32s, found: Floats,
) -> None:  # fmt: skip
    while count:
        tail, so_far = heap[0], keys[0]
        count -= 1
        _sift(heap, keys, count, places, np.int64(0), heap[count], keys[count])
        link = offsets[tail]
        while link < offsets[tail + 1]:
            head, length = links[link], so_far + real_weight(links, link, width)
            if length <= limit and (found[head] == UNREACHED or length < found[head]):
                if found[head] == UNREACHED:
                    places[head] = count
                    count += 1
                found[head] = length
                _sift(heap, keys, count, places, np.int64(places[head]), head, length)
            link += width


@helper
def _root(parents: Int32s, vertex: Any) -> Any:
    while parents[vertex] != vertex:
        parents[vertex] = parents[parents[vertex]]
        vertex = parents[vertex]
    return vertex


@kernel
def _unite(tails: Int32s, heads: Int32s, parents: Int32s) -> None:
    for edge in range(len(tails)):
        if edge + 16 < len(tails):
            prefetch(parents, tails[edge + 16])
            prefetch(parents, heads[edge + 16])
        first, second = _root(parents, tails[edge]), _root(parents, heads[edge])
        if first < second:
            parents[second] = first
        elif second < first:
            parents[first] = second
    for vertex in range(len(parents)):  # a parent comes before its children, so it already names the root
        parents[vertex] = parents[parents[vertex]]
