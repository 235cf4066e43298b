"""Label propagation and Louvain. Both move vertices between labels, in rounds that every engine can repeat exactly.

If all vertices moved at once, neighbours would swap labels for ever. So in even rounds a vertex may only take a
smaller label, and in odd rounds only a larger one. The labels have settled when no vertex would rather have another.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING

from tailrace.dsl.aggregates import count
from tailrace.dsl.expr import Expr, Ordering, col, lit, when
from tailrace.dsl.functions import greatest, least
from tailrace.dsl.pipe import Pipe
from tailrace.frozen import frozen
from tailrace.graph.piped import Piped, both_ways, ends
from tailrace.graph.running import Algorithm
from tailrace.graph.shape import Shape
from tailrace.graph.workspace import Workspace, attach, size
from tailrace.plan import types as t
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.graph.interned import Interned
    from tailrace.graph.sharded import Sharded
    from tailrace.kernels.interning import Int32s


class _Communities(Algorithm):
    def fields(self, shape: Shape) -> Fields:
        return shape.family.naming() + shape.family.naming("community") + {"settled": t.BOOL}


@frozen
class LabelPropagation(_Communities):
    rounds: int
    synchronous: bool

    def with_pipes(self, graph: Piped, *given: Pipe) -> Pipe:
        if sharded := graph.sharded(in_order=True):
            return self._with_shards(sharded)
        graph = graph.numbered()
        work, edges = graph.work, graph.whole_edges().filter(col("src") != col("dst"))
        # The window leaves each vertex's links together, so Spark adds up most votes before it shuffles them.
        links = work.keep(both_ways(edges).assign(volume=col("weight").sum().over("src")))
        [most] = work.totals(links, most=col("volume").max())
        heaviest = partial(self._heaviest, links, most or 0, size(graph.vertices))
        start = links.select(vertex=col("src")).distinct().assign(label=col("vertex"))
        labels, settled = _settle(work, start, heaviest, self.rounds, in_turn=not self.synchronous)
        work.release(links)
        return _piped_result(graph, labels if self.synchronous else _named_by_smallest(work, labels), settled)

    def _heaviest(self, links: Pipe, most_votes: float, vertices: int, labels: Pipe) -> Pipe:
        votes, loyal = _votes(links, labels), lit(False) if self.synchronous else col("own").is_not_null()
        if (2 * most_votes + 2) * vertices >= 2**53:
            return _choose(votes, [col("weight").desc(), loyal.desc()])
        # The same order as one exact float. Spark finds the least of those by hashing, and of records by sorting.
        merit = col("weight").cast(float) * 2.0 + when(loyal, 1.0).otherwise(0.0)
        first = (col("label").cast(float) - merit * float(vertices)).min()
        return votes.group_by("vertex").agg(wanted=first.cast(int) % max(vertices, 1), label=col("own").max())

    def _with_shards(self, sharded: Sharded) -> Pipe:
        import numpy as np

        from tailrace.kernels.communities import heaviest_labels, settle
        from tailrace.kernels.edges import smallest_alike

        edges = sharded.graph.whole_edges().filter(col("src") != col("dst")).cast(weight=int)
        votes, start = sharded.links(edges, "both"), np.arange(sharded.size, dtype=np.int32)
        kernel = partial(heaviest_labels, loyal=not self.synchronous)

        def heaviest(labels: Int32s) -> Int32s:
            return sharded.around(votes, kernel, labels, unlinked=labels)

        labels, settled = settle(start, heaviest, self.rounds, not self.synchronous, sharded.runner.report_round)
        sharded.graph.work.release(votes)
        named = labels if self.synchronous else smallest_alike(labels, start)
        return sharded.naming("community", named).assign(settled=lit(settled))

    def with_kernels(self, graph: Interned, *given: Pipe) -> pa.Table:
        from tailrace.kernels.communities import Voting, settle

        heaviest = Voting(graph.votes(), loyal=not self.synchronous, threads=graph.threads)
        labels, settled = settle(
            graph.held.ranks, heaviest, self.rounds, not self.synchronous, graph.runner.report_round
        )
        named = graph.held.in_order[labels] if self.synchronous else graph.smallest_members(labels)
        return _kernel_result(graph, named, settled)


@frozen
class Louvain(_Communities):
    """Move vertices to raise modularity, merge each community into one vertex, and go on while that helps.

    Vertices that move at once can overshoot together, so a level that does not raise modularity is undone.
    """

    rounds: int
    resolution: float

    def with_pipes(self, graph: Piped, *given: Pipe) -> Pipe:
        graph = graph.numbered()
        work, edges, vertices = graph.work, graph.whole_edges(), size(graph.vertices)

        def scrambled(name: str) -> Expr:
            return col(name) * _stride(vertices) % max(vertices, 1)

        members = work.keep(ends(edges).distinct().assign(label=scrambled("vertex")))
        links = work.keep(both_ways(edges.assign(src=scrambled("src"), dst=scrambled("dst"))))
        volumes, total, score = self._survey(work, links)
        while True:
            most_modular = partial(self._most_modular, links, volumes, self.resolution / float(total or 1))
            start = volumes.select("vertex", label=col("vertex"))
            labels, settled = _settle(work, start, most_modular, self.rounds, in_turn=True)
            merged = attach(attach(links, labels, "src", a="label"), labels, "dst", b="label")
            merged = merged.group_by("a", "b").agg(weight=col("weight").sum()).rename({"a": "src", "b": "dst"})
            links, before = work.renew(links, merged), score
            work.release(volumes)
            volumes, _, score = self._survey(work, links)
            if score <= before:
                return _piped_result(graph, _named_by_smallest(work, members), settled)
            moved = attach(members, labels, "label", new="label").select("vertex", label=col("new"))
            members = work.renew(members, moved)
            work.release(labels)

    def _survey(self, work: Workspace, links: Pipe) -> tuple[Pipe, int, Fraction]:
        """Each vertex's `volume`, their total, and the score of taking each vertex as a community."""
        leaving = when(col("src") != col("dst"), col("weight")).sum()
        volumes = links.group_by("src").agg(volume=col("weight").sum(), leaving=leaving).rename({"src": "vertex"})
        volumes, wide = work.keep(volumes), col("volume").cast(int).cast("decimal(19,0)")
        sums = work.totals(volumes, total=wide.sum(), leaving=col("leaving").sum(), squares=(wide * wide).sum())
        total, between, squares = (int(each or 0) for each in sums)
        return volumes, total, self._score(total, between, squares)

    def _score(self, total: int, between: int, squares: int) -> Fraction:
        """Rises with modularity, and is exact. The weight `between` communities counts each edge both ways."""
        return -total * between - Fraction(self.resolution) * squares

    @staticmethod
    def _most_modular(links: Pipe, volumes: Pipe, scale: float, labels: Pipe) -> Pipe:
        totals = attach(labels, volumes, "vertex", volume="volume").group_by("label").agg(total=col("volume").sum())
        votes = _votes(links.filter(col("src") != col("dst")), labels)
        votes = attach(votes.join(totals, on="label"), volumes, "vertex", volume="volume")
        others = when(col("own").is_null(), col("total")).otherwise(col("total") - col("volume"))
        loss = col("volume").cast(float) * scale * others.cast(float) - col("weight").cast(float)
        return _choose(votes.assign(loss=loss), ["loss", col("own").is_null()])

    def with_kernels(self, graph: Interned, *given: Pipe) -> pa.Table:
        import numpy as np

        from tailrace.kernels.adjacency import adjacency
        from tailrace.kernels.communities import most_modular_labels, settle
        from tailrace.kernels.edges import Edges, totals

        edges, links = graph.whole_edges(), graph.votes()
        volumes = totals(graph.size, edges.tails, edges.weights) + totals(graph.size, edges.heads, edges.weights)
        total, edges = int(volumes.sum()), edges.between()
        scale = self.resolution / float(total or 1)

        def score() -> Fraction:
            between = len(edges.tails) if edges.weights is None else int(edges.weights.sum())
            return self._score(total, 2 * between, sum(volume * volume for volume in volumes.tolist()))

        members = np.arange(graph.size, dtype=np.int32)
        start = (graph.held.ranks.astype(np.int64) * _stride(graph.size) % graph.size).astype(np.int32)
        best = score()
        while True:
            most_modular = partial(most_modular_labels, links, volumes=volumes, scale=scale, threads=graph.threads)
            labels, settled = settle(start, most_modular, self.rounds, True, graph.runner.report_round)
            in_use = totals(len(labels), labels, None) > 0
            labels = (np.cumsum(in_use, dtype=np.int32) - 1)[labels]  # from 0 again, in the same order
            start = np.arange(in_use.sum(), dtype=np.int32)
            volumes = totals(len(start), labels, volumes)
            edges = Edges(labels[edges.tails], labels[edges.heads], edges.weights).between().merged()
            before, best = best, score()
            if best <= before:
                return _kernel_result(graph, graph.smallest_members(members), settled)
            members, links = labels[members], adjacency(len(start), edges, "both", graph.threads)


def _stride(vertices: int) -> int:
    """A factor that shuffles the numbers below `vertices`. With labels in order, a chain or a grid would only shift."""
    return next(each for each in range(vertices * 618 // 1000, vertices + 2) if math.gcd(each, vertices) == 1)


def _votes(links: Pipe, labels: Pipe) -> Pipe:
    """The `weight` of each `label` around each `vertex`. The vertex's own is always there, and is also in `own`."""
    nobody = lit(None, labels.fields["label"])
    around = attach(links, labels, "dst", label="label").select("label", "weight", vertex=col("src"), own=nobody)
    own = labels.select("label", weight=lit(0, links.fields["weight"]), vertex=col("vertex"), own=col("label"))
    return around.union(own).group_by("vertex", "label").agg(weight=col("weight").sum(), own=col("own").max())


def _choose(votes: Pipe, order: Sequence[str | Expr | Ordering]) -> Pipe:
    """Each vertex's label, and the one that it has `wanted`: the first in an order, and then the smallest."""
    return votes.group_by("vertex").agg(wanted=col("label").first(order_by=order), label=col("own").max())


def _settle(
    work: Workspace, start: Pipe, choose: Callable[[Pipe], Pipe], rounds: int, in_turn: bool
) -> tuple[Pipe, bool]:
    labels, label, wanted = work.keep(start), col("label"), col("wanted")
    for number in range(rounds):
        work.start_round()
        moved = (greatest if number % 2 else least)(label, wanted) if in_turn else wanted
        labels = work.renew(labels, choose(labels).select("vertex", label=moved, restless=label != wanted))
        if work.totals(labels.filter(col("restless")), restless=count()) == [0]:
            return labels, True
    return labels, False


def _named_by_smallest(work: Workspace, labels: Pipe) -> Pipe:
    smallest = labels.group_by("label").agg(smallest=col("vertex").min())
    return work.renew(labels, labels.join(smallest, on="label").select("vertex", label=col("smallest")))


def _piped_result(graph: Piped, labels: Pipe, settled: bool) -> Pipe:
    every = attach(graph.vertices.select("vertex"), labels, "vertex", "left", label="label")
    communities = every.select("vertex", community=col("label").fill_null(col("vertex")), settled=lit(settled))
    return graph.result(communities, "community")


def _kernel_result(graph: Interned, communities: Int32s, settled: bool) -> pa.Table:
    import numpy as np

    return graph.result(**graph.held.naming("community", communities), settled=np.full(graph.size, settled))
