"""How much more of the weight lies inside communities than chance would put there."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tailrace.dsl.aggregates import count
from tailrace.dsl.expr import col, lit, when
from tailrace.dsl.pipe import Pipe
from tailrace.errors import RowError
from tailrace.frozen import frozen
from tailrace.graph.piped import Piped, both_ways
from tailrace.graph.running import Algorithm
from tailrace.graph.shape import Shape
from tailrace.graph.workspace import attach, size
from tailrace.plan import types as t
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.graph.interned import Interned


@frozen
class Modularity(Algorithm):
    """Given each vertex's `community`."""

    resolution: float

    @property
    def gives_every_vertex(self) -> bool:
        return False

    def fields(self, shape: Shape) -> Fields:
        return Fields({"modularity": t.FLOAT64})

    def with_pipes(self, graph: Piped, *given: Pipe) -> Pipe:
        members = graph.find(*given)
        [named] = graph.work.totals(members.select("vertex").distinct(), named=count())
        _require_one_row_each(size(members), named, size(graph.vertices))
        edges = attach(attach(graph.edges, members, "src", a="community"), members, "dst", b="community")
        links = both_ways(edges.select(src=col("a"), dst=col("b"), weight=col("weight").cast(float)))
        inside = when(col("src") == col("dst"), col("weight")).otherwise(lit(0.0))
        communities = links.group_by("src").agg(inside=inside.sum(), volume=col("weight").sum())
        total = col("volume").sum().null_if(0.0)
        expected = (col("volume") * col("volume")).sum() / total / total
        return communities.agg(modularity=col("inside").sum() / total - expected * self.resolution)

    def with_kernels(self, graph: Interned, *given: Pipe) -> pa.Table:
        import numpy as np
        import pyarrow as pa

        from tailrace.kernels.arrays import as_arrow, as_numpy
        from tailrace.kernels.edges import totals

        vertices, rows = graph.find(*given)
        _require_one_row_each(len(vertices), int(np.count_nonzero(totals(graph.size, vertices, None))), graph.size)
        community = np.empty(graph.size, np.int32)
        community[vertices] = as_numpy(rows["community"].combine_chunks().dictionary_encode().indices)
        tails, heads, weights = graph.edges
        a, b, weights = community[tails], community[heads], np.ones(len(tails)) if weights is None else weights * 1.0
        volumes = totals(graph.size, a, weights) + totals(graph.size, b, weights)
        total = volumes.sum(keepdims=True)
        divisor = np.where(total > 0, total, 1)
        modularity = 2 * weights[a == b].sum() / divisor - np.square(volumes / divisor).sum() * self.resolution
        return pa.table({"modularity": as_arrow(modularity, total > 0)})


def _require_one_row_each(rows: int, named: int, vertices: int) -> None:
    if not rows == named == vertices:
        raise RowError(
            f"modularity: the communities need one row for each of the graph's {vertices:,} vertices, "
            f"and they have {rows:,} rows for {named:,} of them"
        )
