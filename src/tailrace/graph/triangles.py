"""Triangles, and how near each vertex's neighbours come to all knowing each other."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tailrace.dsl.aggregates import count
from tailrace.dsl.expr import col, lit, when
from tailrace.dsl.functions import greatest, least, list_of, record
from tailrace.dsl.pipe import Pipe
from tailrace.frozen import frozen
from tailrace.graph.piped import Piped, both_ways
from tailrace.graph.running import Algorithm
from tailrace.graph.shape import Shape
from tailrace.graph.workspace import attach
from tailrace.plan import types as t
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.graph.interned import Interned


@frozen
class Triangles(Algorithm):
    """Each pair of neighbours is one arc, towards the one with more neighbours, so that no vertex has many arcs.

    An arc's `ways` is in how many directions edges join its ends: always two unless `directed`.
    """

    directed: bool

    def fields(self, shape: Shape) -> Fields:
        return shape.family.naming() + {"triangles": t.INT64, "clustering": t.FLOAT64}

    def with_pipes(self, graph: Piped, *given: Pipe) -> Pipe:
        graph = graph.with_integer_vertices()
        work, src, dst = graph.work, col("src"), col("dst")
        one_way = col("rising").any() == col("rising").all()
        pairs = work.keep(
            graph.edges.filter(src != dst)
            .select(src=least(src, dst), dst=greatest(src, dst), rising=src < dst)
            .group_by("src", "dst")
            .agg(ways=when(one_way & self.directed, 1.0).otherwise(2.0))
        )
        degrees = work.keep(both_ways(pairs).group_by("src").agg(degree=count()).rename({"src": "vertex"}))
        compared = attach(attach(pairs, degrees, "src", at_src="degree"), degrees, "dst", at_dst="degree")
        turn = col("at_src") > col("at_dst")
        arcs = work.renew(
            pairs, compared.select("ways", src=when(turn, dst).otherwise(src), dst=when(turn, src).otherwise(dst))
        )

        def side(a: str, b: str) -> Pipe:
            return arcs.select(**{a: src, b: dst, a + b: col("ways")})

        found = side("a", "b").join(side("b", "c"), on="b").join(side("a", "c"), on=["a", "c"])
        corners = (
            record(vertex=col(at), ways=col(opposite)) for at, opposite in (("a", "bc"), ("b", "ac"), ("c", "ab"))
        )
        counted = (
            found.select(corner=list_of(*corners))
            .explode("corner")
            .select(vertex=col("corner").field("vertex"), ways=col("corner").field("ways"))
            .group_by("vertex")
            .agg(triangles=count(), ways=col("ways").sum())
        )
        degree = col("degree").cast(float)
        shares = attach(counted, degrees, "vertex", degree="degree").assign(share=col("ways") / (degree * (degree - 1)))
        every = graph.vertices.select("vertex").join(shares, on="vertex", how="left")
        return graph.result(
            every.select("vertex", triangles=col("triangles").fill_null(0), clustering=col("share").fill_null(lit(0.0)))
        )

    def with_kernels(self, graph: Interned, *given: Pipe) -> pa.Table:
        import numpy as np

        from tailrace.kernels.neighbourhoods import triangles

        degree, found, ways = triangles(graph.size, graph.edges, self.directed, graph.threads)
        return graph.result(triangles=found, clustering=ways / np.maximum(degree * (degree - 1.0), 1))
