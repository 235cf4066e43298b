"""Connected components, whichever way the edges point."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tailrace.dsl.expr import col
from tailrace.dsl.functions import greatest, least
from tailrace.dsl.pipe import Pipe
from tailrace.frozen import frozen
from tailrace.graph.piped import Piped
from tailrace.graph.running import Algorithm
from tailrace.graph.shape import Shape
from tailrace.graph.workspace import Workspace, attach, size
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.graph.interned import Interned


@frozen
class Components(Algorithm):
    def fields(self, shape: Shape) -> Fields:
        return shape.family.naming() + shape.family.naming("component")

    def with_pipes(self, graph: Piped, *given: Pipe) -> Pipe:
        """Merge each vertex into its smallest neighbour, until no edge is left.

        A vertex that neither merges nor is merged into has only smaller neighbours in the next round. So two rounds
        at least halve the vertices that have an edge.
        """
        if sharded := graph.sharded(in_order=True):
            return sharded.naming("component", sharded.roots())
        graph = graph.in_order().with_integer_vertices()
        work, edges = graph.work, _downward(graph.edges)
        merges: list[Pipe] = []
        while not merges or size(edges):
            work.start_round()
            roots = _roots(work, edges.group_by("src").agg(root=col("dst").min()).rename({"src": "vertex"}))
            merged = _downward(_follow(_follow(edges, roots, "src"), roots, "dst")).distinct()
            edges = work.renew(edges, merged) if merges else work.keep(merged)
            merges.append(roots)
        vertices = graph.vertices.select("vertex", component=col("vertex"))
        for roots in merges:
            vertices = _follow(vertices, roots, "component")
        return graph.result(vertices, "component")

    def with_kernels(self, graph: Interned, *given: Pipe) -> pa.Table:
        import numpy as np

        from tailrace.kernels.traversal import roots

        found = roots(graph.edges, np.arange(graph.size, dtype=np.int32))
        return graph.result(**graph.held.naming("component", graph.smallest_members(found)))


def _downward(edges: Pipe) -> Pipe:
    src, dst = col("src"), col("dst")
    return edges.filter(src != dst).select(src=greatest(src, dst), dst=least(src, dst))


def _follow(rows: Pipe, roots: Pipe, name: str) -> Pipe:
    """Replace the vertices in a field by their roots, where they have one."""
    return (
        attach(rows, roots, name, "left", next="root").assign(**{name: col("next").fill_null(col(name))}).drop("next")
    )


def _roots(work: Workspace, parents: Pipe) -> Pipe:
    """Point each `vertex` of a forest at its `root`. Each query makes a pointer reach four times as far."""
    roots = work.keep(parents)
    while work.runner.collect(attach(roots, roots, "root", "semi").limit(1).node).num_rows:
        roots = work.renew(roots, _follow(_follow(_follow(roots, roots, "root"), roots, "root"), roots, "root"))
    return roots
