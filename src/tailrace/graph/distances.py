"""How far each vertex is from the nearest start, and by which path."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from tailrace.dsl.expr import col, lit
from tailrace.dsl.pipe import Pipe
from tailrace.frozen import frozen
from tailrace.graph.piped import Piped, flipped
from tailrace.graph.running import Algorithm
from tailrace.graph.shape import Direction, Shape
from tailrace.graph.workspace import attach, size
from tailrace.plan import types as t
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

    from tailrace.graph.interned import Interned
    from tailrace.graph.sharded import Sharded
    from tailrace.kernels.interning import Int32s

_OPPOSITE: dict[Direction, Direction] = {"out": "in", "in": "out", "both": "both"}
_PIECES_APART = 16  # more kept levels than this are stored as one


@frozen
class Distances(Algorithm):
    """Given the starts and, if `targeted`, the only vertices to report.

    Of the shortest paths, the one reported has the fewest edges, and then the smallest id at each step back.
    """

    direction: Direction
    limit: float
    path: bool
    keep_unreached: bool
    targeted: bool

    is_search = True

    @property
    def gives_every_vertex(self) -> bool:
        return self.keep_unreached and not self.targeted

    def fields(self, shape: Shape) -> Fields:
        path = {"path": t.List(shape.family.id_type)} if self.path else {}
        return shape.family.naming() + {"distance": t.FLOAT64 if shape.weighted else t.INT64} + path

    def with_pipes(self, graph: Piped, *given: Pipe) -> Pipe:
        if not (graph.shape.weighted or self.path) and (sharded := graph.sharded(in_order=False)):
            return self._with_shards(sharded, *given)
        graph = graph.in_order() if self.path else graph
        starts, *targets = (graph.find(pipe.distinct()) for pipe in given)
        if graph.shape.weighted:
            tree = reached = self._lengths(graph, starts)
            if self.path:
                tree = self._tree(graph, starts, [self._shortest_arcs(graph, reached)], math.inf, symmetric=False)
        else:
            symmetric = graph.shape.heading(self.direction) == "both"
            # A search of a bipartite graph crosses back and forth, so a round need only read the edges one way.
            in_turn = symmetric and graph.shape.family.bipartite
            arcs = [graph.edges, flipped(graph.edges)] if in_turn else [graph.arcs(self.direction)]
            tree = self._tree(graph, starts, arcs, self.limit, symmetric)
            reached = tree.select("vertex", distance=col("hops"))
        shown = reached = attach(reached, targets[0], "vertex", "semi") if targets else reached
        if self.keep_unreached:
            unknown = lit(None, reached.fields["distance"])
            wanted = (targets[0] if targets else graph.mentions).select("vertex", distance=unknown)
            shown = reached.union(wanted).group_by("vertex").agg(distance=col("distance").min())
        if self.path:
            shown = shown.join(_paths(graph, tree, reached.select("vertex")), on="vertex", how="left")
        return graph.result(shown)

    def _with_shards(self, sharded: Sharded, starts: Pipe, targets: Pipe | None = None) -> Pipe:
        import numpy as np

        from tailrace.kernels.neighbourhoods import is_next_to
        from tailrace.kernels.traversal import UNREACHED

        graph, found, hops = sharded.graph, np.full(sharded.size, UNREACHED, np.int64), 0
        found[sharded.find(starts.distinct())[0]] = 0
        wanted = None if targets is None else graph.find(targets.distinct())
        backwards = sharded.links(graph.edges, _OPPOSITE[graph.shape.heading(self.direction)])
        while (last := found == hops).any() and (hops := hops + 1) <= self.limit:
            graph.work.start_round()
            found[sharded.around(backwards, is_next_to, last, np.zeros_like(last)) & (found == UNREACHED)] = hops
        graph.work.release(backwards)
        shown = sharded.rows(distance=found).assign(distance=col("distance").null_if(UNREACHED))
        shown = shown if wanted is None else attach(shown, wanted, "vertex", "semi")
        return graph.result(shown if self.keep_unreached else shown.filter(col("distance").is_not_null()))

    def _tree(self, graph: Piped, starts: Pipe, arcs: list[Pipe], limit: float, symmetric: bool) -> Pipe:
        """Search breadth first, for each `vertex`, its `hops` and, if paths are wanted, its `parent`."""
        work, hops = graph.work, 0
        parent = {"parent": col("src").min()} if self.path else {}
        levels = [work.keep(starts.assign(**dict.fromkeys(parent, col("vertex")), hops=lit(0, int)))]
        while size(levels[-1]) and (hops := hops + 1) <= limit:
            work.start_round()
            leaving = attach(arcs[(hops - 1) % len(arcs)], levels[-1], "src", "semi").rename({"dst": "vertex"})
            fresh = leaving.group_by("vertex").agg(**parent) if parent else leaving.select("vertex").distinct()
            if symmetric:  # no edge skips a level, and in a bipartite graph none stays within one
                for recent in levels[-2:-1] if graph.shape.family.bipartite else levels[-2:]:
                    fresh = attach(fresh, recent, "vertex", "anti")
            else:
                fresh = fresh.join(Pipe.union(*levels).select("vertex"), on="vertex", how="anti")
            levels.append(work.keep(fresh.assign(hops=lit(hops, int))))
            if len(levels) > _PIECES_APART:
                older, levels = levels[:-2], [work.keep(Pipe.union(*levels[:-2])), *levels[-2:]]
                work.release(*older)
        return Pipe.union(*levels)

    def _lengths(self, graph: Piped, starts: Pipe) -> Pipe:
        """Bellman and Ford's method: in each round, the vertices that came nearer make offers to their neighbours."""
        work = graph.work
        best, nearer = (work.keep(starts.assign(distance=lit(0.0))) for _ in range(2))
        while size(nearer):
            work.start_round()
            offers = (
                attach(graph.arcs(self.direction), nearer, "src", so_far="distance")
                .select(vertex=col("dst"), distance=col("so_far") + col("weight").cast(float))
                .filter(col("distance") <= self.limit)
                .group_by("vertex")
                .agg(distance=col("distance").min())
            )
            compared = attach(offers, best, "vertex", "left", known="distance")
            nearer = work.renew(nearer, compared.filter((col("distance") < col("known")).fill_null(True)).drop("known"))
            best = work.renew(best, attach(best, nearer, "vertex", "anti").union(nearer))
        return best

    def _shortest_arcs(self, graph: Piped, reached: Pipe) -> Pipe:
        arcs = attach(
            attach(graph.arcs(self.direction), reached, "src", before="distance"), reached, "dst", after="distance"
        )
        return graph.work.keep(
            arcs.filter(col("before") + col("weight").cast(float) == col("after")).select("src", "dst")
        )

    def with_kernels(self, graph: Interned, *given: Pipe) -> pa.Table:
        import numpy as np

        from tailrace.kernels.arrays import as_arrow
        from tailrace.kernels.traversal import UNREACHED, hops, lengths

        starts, *targets = (np.unique(graph.find(pipe)[0]) for pipe in given)
        search = lengths if graph.shape.weighted else hops
        found: NDArray[Any] = search(graph.arcs(self.direction), starts, self.limit)
        shown = targets[0] if targets else None
        if not self.keep_unreached:
            shown = (
                np.flatnonzero(found != UNREACHED).astype(np.int32)
                if shown is None
                else shown[found[shown] != UNREACHED]
            )
        distance = (found if shown is None else found[shown]).astype(np.float64 if graph.shape.weighted else np.int64)
        columns = {"distance": as_arrow(distance, distance != UNREACHED)}
        if self.path:
            columns["path"] = self._kernel_paths(
                graph, starts, found, np.arange(graph.size) if shown is None else shown
            )
        return graph.result(shown, **columns)

    def _kernel_paths(self, graph: Interned, starts: Int32s, found: NDArray[Any], ends: NDArray[Any]) -> pa.Array:
        import pyarrow as pa

        from tailrace.kernels.adjacency import adjacency
        from tailrace.kernels.arrays import as_arrow
        from tailrace.kernels.traversal import UNREACHED, hops, paths, shortest_arcs

        arcs = graph.edges.real().turns(graph.shape.heading(self.direction))
        if graph.shape.weighted:
            arcs = [shortest_arcs(arcs, found)]
            found = hops(adjacency(graph.size, arcs[0], "out", graph.threads), starts, math.inf)
        offsets, steps = paths(shortest_arcs(arcs, found), found, graph.held.ranks, graph.held.in_order, ends)
        ids = graph.held.ids_of(steps).combine_chunks()
        return pa.ListArray.from_arrays(as_arrow(offsets), ids, mask=as_arrow(found[ends] == UNREACHED))


def _paths(graph: Piped, tree: Pipe, ends: Pipe) -> Pipe:
    """The `path` to each `vertex` of the ends, found by walking back up the tree."""
    work = graph.work
    tree = work.keep(tree)
    walkers = work.keep(attach(ends, tree, "vertex", step="vertex", hops="hops"))
    steps = [walkers]
    while size(walkers):
        work.start_round()
        moved = attach(walkers.filter(col("hops") > 0), tree, "step", parent="parent")
        walkers = work.keep(moved.select("vertex", step=col("parent"), hops=col("hops") - 1))
        steps.append(walkers)
    path = graph.held.id_of(col("step")).collect(order_by="hops")
    return graph.with_keys(Pipe.union(*steps), "step").group_by("vertex").agg(path=path)
