"""The share of its time that a random walk spends at each vertex."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from tailrace.dsl.expr import col, lit, when
from tailrace.dsl.pipe import Pipe
from tailrace.errors import RowError
from tailrace.frozen import frozen
from tailrace.graph.piped import Piped
from tailrace.graph.running import Algorithm
from tailrace.graph.shape import Shape
from tailrace.graph.workspace import attach, size
from tailrace.plan import types as t
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.graph.interned import Interned
    from tailrace.graph.sharded import Sharded
    from tailrace.kernels.traversal import Floats


@frozen
class PageRank(Algorithm):
    """Optionally given the vertices at which the walk restarts, each with a `weight`: their `home` share."""

    damping: float
    rounds: int | None
    tolerance: float

    def fields(self, shape: Shape) -> Fields:
        return shape.family.naming() + {"rank": t.FLOAT64}

    def with_pipes(self, graph: Piped, *given: Pipe) -> Pipe:
        if sharded := graph.sharded(in_order=False):
            return self._with_shards(sharded, *given)
        graph = graph.with_integer_vertices()
        work, rank = graph.work, col("rank")
        arcs = graph.arcs("out").assign(weight=col("weight").cast(float))
        outflows = arcs.group_by("src").agg(outflow=col("weight").sum()).rename({"src": "vertex"})
        homes = _homes(graph, *given).join(outflows.filter(col("outflow") > 0), on="vertex", how="left")
        state = work.keep(homes.assign(rank=col("home"), change=lit(1.0)))
        for _ in self._rounds():
            stuck, change = work.totals(
                state, stuck=when(col("outflow").is_null(), rank).sum(), change=col("change").sum()
            )
            if self._has_converged(change or 0):
                break
            work.start_round()
            flows = attach(arcs, state, "src", share=(rank / col("outflow")).or_null())
            inflows = flows.group_by("dst").agg(inflow=(col("share") * col("weight")).sum()).rename({"dst": "vertex"})
            new = col("inflow").fill_null(0.0) * self.damping + col("home") * self._restarting(stuck or 0)
            joined = state.join(inflows, on="vertex", how="left")
            state = work.renew(state, joined.select("vertex", "home", "outflow", rank=new, change=(new - rank).abs()))
        return graph.result(state.select("vertex", "rank"))

    def with_kernels(self, graph: Interned, *given: Pipe) -> pa.Table:
        import numpy as np

        from tailrace.kernels.edges import totals
        from tailrace.kernels.neighbourhoods import weighted_sums

        turns = graph.edges.real().turns(graph.shape.heading("out"))
        outflow = np.sum([totals(graph.size, turn.tails, turn.weights) for turn in turns], axis=0)
        inflow = partial(weighted_sums, graph.arcs("in"), threads=graph.threads)
        return graph.result(rank=self._ranks(graph, outflow, inflow, *given))

    def _with_shards(self, sharded: Sharded, *given: Pipe) -> Pipe:
        import numpy as np

        from tailrace.kernels.neighbourhoods import weighted_sums

        graph, sums = sharded.graph, partial(weighted_sums, threads=1)
        edges, nothing = graph.edges.cast(weight=float), np.zeros(sharded.size)
        links = sharded.links(edges, graph.shape.heading("out"))
        outflow = sharded.around(links, sums, nothing + 1, nothing)
        if graph.shape.directed:
            graph.work.release(links)
            links = sharded.links(edges, "in")
        ranks = self._ranks(sharded, outflow, partial(sharded.around, links, sums, unlinked=nothing), *given)
        graph.work.release(links)
        return graph.result(sharded.rows(rank=ranks))

    def _ranks(
        self, graph: Interned | Sharded, outflow: Floats, inflow: Callable[[Floats], Floats], *given: Pipe
    ) -> Floats:
        import numpy as np

        from tailrace.kernels.arrays import as_numpy
        from tailrace.kernels.edges import totals

        home = np.full(graph.size, 1 / graph.size)
        if given:
            vertices, rows = graph.find(*given)
            home = totals(graph.size, vertices, as_numpy(rows["weight"].combine_chunks()))
            home /= _require_positive(home.sum())
        stuck, divisor = np.flatnonzero(outflow == 0), np.where(outflow == 0, 1.0, outflow)
        rank, change = home, 1.0
        for number in self._rounds():
            if self._has_converged(change):
                break
            graph.runner.report_round(number)
            new = inflow(rank / divisor) * self.damping + home * self._restarting(rank[stuck].sum())
            rank, change = new, np.abs(new - rank).sum()
        return rank

    def _rounds(self) -> Iterable[int]:
        return count(1) if self.rounds is None else range(1, self.rounds + 1)

    def _has_converged(self, change: float) -> bool:
        return self.rounds is None and not change >= self.tolerance

    def _restarting(self, stuck: float) -> float:
        """The share of walks that restart: by chance, or because no edge leads on."""
        return 1 - self.damping + self.damping * stuck


def _homes(graph: Piped, restarts: Pipe | None = None) -> Pipe:
    vertices = graph.vertices.select("vertex")
    if restarts is None:
        return vertices.assign(home=lit(1 / max(size(graph.vertices), 1)))
    weights = graph.find(restarts).group_by("vertex").agg(weight=col("weight").sum())
    [total] = graph.work.totals(weights, total=col("weight").sum())
    shares = weights.select("vertex", home=col("weight") / _require_positive(total or 0))
    return vertices.join(shares, on="vertex", how="left").assign(home=col("home").fill_null(0.0))


def _require_positive(total: float) -> float:
    if not total:
        raise RowError("pagerank: personalize needs a vertex whose weight is above 0")
    return total
