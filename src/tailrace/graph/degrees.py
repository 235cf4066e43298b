"""How many edges each vertex has, and what they weigh."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tailrace.dsl.expr import col, lit, when
from tailrace.dsl.pipe import Pipe
from tailrace.frozen import frozen
from tailrace.graph.piped import Piped
from tailrace.graph.running import Algorithm
from tailrace.graph.shape import Shape
from tailrace.plan import types as t
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.graph.interned import Interned


@frozen
class Degrees(Algorithm):
    def fields(self, shape: Shape) -> Fields:
        names = ("in_degree", "out_degree", "degree") if shape.directed else ("degree",)
        total = t.INT64 if shape.family.whole_weights else t.FLOAT64
        weighted = {f"weighted_{name}": total for name in names if shape.weighted}
        return shape.family.naming() + dict.fromkeys(names, t.INT64) + weighted

    def with_pipes(self, graph: Piped, *given: Pipe) -> Pipe:
        edges = graph.edges
        zero = lit(0, edges.fields["weight"])
        ends = edges.select("weight", vertex=col("dst"), inward=lit(True)).union(
            edges.select("weight", vertex=col("src"), inward=lit(False))
        )
        if graph.shape.family.listed or graph.shape.condition is not None:  # some vertices may have no edge
            ends = ends.union(graph.vertices.select(weight=zero, vertex=col("vertex"), inward=lit(None, bool)))
        inward, outward = col("inward"), ~col("inward")
        degrees = ends.group_by("vertex").agg(
            in_degree=when(inward, True).count(),
            out_degree=when(outward, True).count(),
            degree=inward.count(),
            weighted_in_degree=when(inward, col("weight")).otherwise(zero).sum(),
            weighted_out_degree=when(outward, col("weight")).otherwise(zero).sum(),
            weighted_degree=col("weight").sum(),
        )
        return graph.result(degrees)

    def with_kernels(self, graph: Interned, *given: Pipe) -> pa.Table:
        from tailrace.kernels.adjacency import in_parallel
        from tailrace.kernels.edges import totals

        edges = graph.edges
        measures = {"": None, "weighted_": edges.weights} if graph.shape.weighted else {"": None}
        columns: dict[str, object] = {}
        for prefix, weights in measures.items():
            sums = [(graph.size, ends, weights) for ends in (edges.heads, edges.tails)]
            inward, outward = in_parallel(totals, sums, graph.threads)
            if graph.shape.directed:
                columns |= {f"{prefix}in_degree": inward, f"{prefix}out_degree": outward}
            columns[f"{prefix}degree"] = inward + outward
        return graph.result(**columns)
