"""The rounds of label propagation and of Louvain."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tailrace.kernels.adjacency import AHEAD, Adjacency, in_parallel, whole_weight
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.edges import totals
from tailrace.kernels.interning import Int32s, Int64s
from tailrace.kernels.memory import prefetch

MOST_MOVED = 0.2  # of the vertices; after more moves, counting all votes again is quicker than following each

_LABEL, _VOTES, _USED = 0, 1, 2  # the columns of a tally: a small hash table, and a list of its slots in use


def settle(
    labels: Int32s, choose: Callable[[Int32s], Int32s], rounds: int, in_turn: bool, report: Callable[[int], None]
) -> tuple[Int32s, bool]:
    """Move vertices to the labels that they choose: at once, or to smaller and to larger ones in turn."""
    for number in range(rounds):
        report(number + 1)
        wanted = choose(labels)
        if np.array_equal(wanted, labels):
            return labels, True
        labels = (np.maximum if number % 2 else np.minimum)(labels, wanted) if in_turn else wanted
    return labels, False


class Voting:
    """Finds the label with most weight among each vertex's neighbours. Ties go to its own if `loyal`, else the least.

    From round to round, a vertex's votes are counted again only once moves around it have used up its winner's lead.
    """

    def __init__(self, graph: Adjacency, loyal: bool, threads: int) -> None:
        self._graph, self._loyal, self._threads = graph, loyal, threads
        self._wanted = np.empty(len(graph.offsets) - 1, np.int32)
        self._slack = np.empty(len(self._wanted), np.int64)
        self._labels: Int32s | None = None

    def __call__(self, labels: Int32s) -> Int32s:
        graph, moved = self._graph, None if self._labels is None else np.flatnonzero(labels != self._labels)
        if moved is None or len(moved) > MOST_MOVED * len(labels):
            self._slack[:] = -1
        else:
            _use_up(*graph, moved, self._slack)
        self._labels = labels

        def count(first: int, last: int) -> None:
            _heaviest(
                *graph, labels, self._loyal, first, last, _new_tally(graph, first, last), self._slack, self._wanted
            )

        in_parallel(count, graph.ranges(8 * self._threads), self._threads)
        return self._wanted.copy()


def heaviest_labels(graph: Adjacency, labels: Int32s, loyal: bool) -> Int32s:
    """A single round of `Voting`."""
    return Voting(graph, loyal, 1)(labels)


def most_modular_labels(graph: Adjacency, labels: Int32s, volumes: Int64s, scale: float, threads: int) -> Int32s:
    """The label that raises modularity most. Ties go to a vertex's own, then to the smallest.

    `volumes` is each vertex's weighted degree, and `scale` the resolution over their sum.
    """
    wanted = labels.copy()
    model = (volumes, totals(len(labels), labels, volumes), scale)
    in_parallel(
        lambda first, last: _most_modular(*graph, labels, *model, first, last, _new_tally(graph, first, last), wanted),
        graph.ranges(8 * threads),
        threads,
    )
    return wanted


def _new_tally(graph: Adjacency, first: int, last: int) -> NDArray[np.int64]:
    degree = int(np.diff(graph.offsets[first : last + 1]).max()) // graph.width
    return np.zeros((max(64, 4 << degree.bit_length()), 3), np.int64)


@helper
def _tally(links: Int32s, start: int, end: int, width: int, labels: Int32s, own: int, tally: Any) -> Any:
    """Sum the weight of each label but `own`. Return how many there are, and the weight of `own`."""
    mask = 63
    while mask * width < 2 * (end - start):
        mask = 2 * mask + 1
    used, own_votes, link = 0, 0, start
    while link < end:
        prefetch(labels, links[link + AHEAD])
        label, weight = labels[np.uint32(links[link])], whole_weight(links, link, width)
        link += width
        if label == own:
            own_votes += weight
            continue
        slot = np.uint64(((label * 0x9E3779B1) >> 24) & mask)
        while tally[slot, _VOTES] and tally[slot, _LABEL] != label:
            slot = np.uint64((np.int64(slot) + 1) & mask)
        tally[np.uint64(used), _USED] = slot
        used += tally[slot, _VOTES] == 0  # weights are positive
        tally[slot, _LABEL] = label
        tally[slot, _VOTES] += weight
    return used, own_votes


@kernel
def _heaviest(
    offsets: Int64s, links: Int32s, width: int, labels: Int32s, loyal: bool,
    first: int, last: int, tally: Any, slack: Int64s, wanted: Int32s,
) -> None:  # fmt: skip
    for vertex in range(first, last):
        if slack[vertex] >= 0:
            continue
        own = labels[vertex]
        used, most = _tally(links, offsets[vertex], offsets[vertex + 1], width, labels, own, tally)
        best, second = -1 if loyal else own, 0
        for i in range(used):
            slot = np.uint64(tally[i, _USED])
            label, votes = tally[slot, _LABEL], tally[slot, _VOTES]
            tally[slot, _VOTES] = 0
            second = max(second, min(most, votes))
            if (votes > most) | ((votes == most) & (label < best)):
                best, most = label, votes
        wanted[vertex], slack[vertex] = best if best >= 0 else own, max(most - second - 1, 0)


@kernel
def _use_up(offsets: Int64s, links: Int32s, width: int, moved: Int64s, slack: Int64s) -> None:
    """A neighbour that moves may take its weight from the winner to a rival. A vertex's own move only settles ties."""
    for place in range(len(moved)):
        if place + 16 < len(moved):
            prefetch(offsets, moved[place + 16])
            prefetch(links, offsets[moved[place + 8]])
        vertex = moved[place]
        slack[vertex] -= 1
        for link in range(offsets[vertex], offsets[vertex + 1], width):
            slack[np.uint32(links[link])] -= 2 * whole_weight(links, link, width)


@kernel
def _most_modular(
    offsets: Int64s, links: Int32s, width: int, labels: Int32s, volumes: Int64s, sums: Int64s, scale: float,
    first: int, last: int, tally: Any, wanted: Int32s,
) -> None:  # fmt: skip
    for vertex in range(first, last):
        own, volume = labels[vertex], volumes[vertex]
        used, own_votes = _tally(links, offsets[vertex], offsets[vertex + 1], width, labels, own, tally)
        share = np.float64(volume) * scale
        best, most = -1, np.float64(own_votes) - share * np.float64(sums[own] - volume)
        for i in range(used):
            slot = np.uint64(tally[i, _USED])
            label, votes = tally[slot, _LABEL], np.float64(tally[slot, _VOTES])
            tally[slot, _VOTES] = 0
            if votes >= most:  # otherwise it cannot win, and its total need not be fetched
                gain = votes - share * np.float64(sums[label])
                if gain > most or (gain == most and label < best):
                    best, most = label, gain
        if best >= 0:
            wanted[vertex] = best
