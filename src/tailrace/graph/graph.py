"""Graph analytics on any pipe."""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

from tailrace.dsl.expr import Expr, as_condition, col, lit, when
from tailrace.dsl.pipe import Pipe
from tailrace.errors import PlanError, listing
from tailrace.graph import inputs
from tailrace.graph.communities import LabelPropagation, Louvain
from tailrace.graph.components import Components
from tailrace.graph.degrees import Degrees
from tailrace.graph.distances import Distances
from tailrace.graph.inputs import Id, Vertices
from tailrace.graph.modularity import Modularity
from tailrace.graph.pagerank import PageRank
from tailrace.graph.running import Algorithm, Run
from tailrace.graph.shape import Direction, Family, Shape, bound
from tailrace.graph.triangles import Triangles
from tailrace.plan.expressions import Call, Column, Literal, parts
from tailrace.plan.functions import can_fail
from tailrace.plan.nodes import HIDDEN, Routine, require_condition
from tailrace.plan.steps import Step, building

_HOW = "a kernel on the local engine, if the graph is large and fits in memory; otherwise rounds of SQL"


class Graph:
    """Each row of `edges` joins the vertex `src` to the vertex `dst`. Ids are integers or text.

    Every algorithm returns a pipe, and uses the `weight` field if there is one. Parallel edges add up. A null id, or
    a weight that is null, NaN, infinite or negative, is a row failure.

    The vertices are the ends of the edges, unless `vertices` lists them by `id`: then some may have no edge, and an
    edge with an end that is not listed is dropped. In a `bipartite` graph a `src` and a `dst` are different vertices
    even when their ids are equal, and results tell them apart by `side`.

        tr.Graph(flights, src="origin", dst="destination", weight="miles").distances("OSL")
    """

    def __init__(
        self,
        edges: Pipe,
        src: str = "src",
        dst: str = "dst",
        weight: str | None = None,
        vertices: Pipe | None = None,
        directed: bool = True,
        *,
        bipartite: bool = False,
    ) -> None:
        with building("Graph"):
            inputs.require_pipe("edges", edges)
            if src == dst:
                raise PlanError(f'src and dst are both "{src}"')
            if bipartite and vertices is not None:
                raise PlanError("a bipartite graph takes its vertices from its edges; filter those")
        with edges._step("Graph"):
            self._listed = None if vertices is None else inputs.listed_vertices(vertices)
            kind = inputs.id_type((edges, src), (edges, dst), *([] if self._listed is None else [(self._listed, "id")]))
            self._rows = inputs.with_ids(edges if weight is None else inputs.with_weights(edges, weight), src, dst)
            weight_type = None if weight is None else edges.fields[weight]
            family = Family(src, dst, kind, weight, weight_type, bipartite, listed=vertices is not None)
            self._shape = Shape(family, directed, weighted=weight is not None)

    @property
    def vertices(self) -> Pipe:
        """The pipe that lists the vertices, or else the `id` of each end of an edge, once."""
        if self._listed is not None:
            return self._listed
        family = self._shape.family
        sides = [{"id": col(name).cast(family.id_type), "side": lit(name)} for name in family.sides]
        with self._rows._step("vertices"):
            return Pipe.union(*(self._rows.select(**side) for side in sides)).select(*family.naming()).distinct()

    @property
    def edges(self) -> Pipe:
        """The rows that are edges of this graph, with all their fields."""
        with self._rows._step("edges"):
            edges = self._rows if self._shape.condition is None else self._rows.filter(self._condition())
            for end in self._shape.family.sides if self._listed is not None else ():
                edges = edges.join(self.vertices, left_on=end, right_on="id", how="semi")
            return edges.select(*(name for name in edges.fields if not name.startswith(HIDDEN)))

    def filter_edges(self, condition: Expr | str) -> Graph:
        """Keep the edges for which a condition on their fields is true, and every vertex."""
        with self._rows._step("filter_edges"):
            test, narrowed = as_condition(condition), copy.copy(self)
            if self._shape.condition is not None:
                test = when(self._condition(), test)
            family, expression = self._shape.family, test.bind(self._rows.fields)
            require_condition(expression)
            if can_fail(expression) or not all(isinstance(part, Column | Literal | Call) for part in parts(expression)):
                # A family evaluates all its conditions as it reads, and this one must only run if it is used.
                flag = f"{HIDDEN}passes {len(self._rows.fields)}"
                narrowed._rows = self._rows.assign(**{flag: test})
                family, expression = replace(family, conditions=[]), col(flag).bind(narrowed._rows.fields)
            family.conditions.append(expression)
            narrowed._shape = replace(self._shape, family=family, condition=len(family.conditions) - 1)
            return narrowed

    def filter_vertices(self, condition: Expr | str) -> Graph:
        """Keep the vertices for which a condition on the fields of `vertices` is true, and the edges between them."""
        with self._rows._step("filter_vertices"):
            if self._shape.family.bipartite:
                raise PlanError("a bipartite graph takes its vertices from its edges; filter those")
            family, narrowed = self._shape.family, copy.copy(self)
            narrowed._listed = self.vertices.filter(condition)
            narrowed._shape = replace(self._shape, family=replace(family, listed=True, conditions=[*family.conditions]))
            return narrowed

    def unweighted(self) -> Graph:
        """The same graph, with every edge counting 1."""
        plain = copy.copy(self)
        plain._shape = replace(self._shape, weighted=False)
        return plain

    def degrees(self) -> Pipe:
        """`id`, `in_degree`, `out_degree` and their sum `degree`; with weights, also `weighted_degree` and so on.

        An undirected graph has only the sums. A loop counts twice.
        """
        with self._rows._step("degrees") as step:
            return self._run(step, Degrees())

    def distances(
        self,
        start: Vertices,
        *,
        to: Vertices | None = None,
        direction: Direction = "out",
        limit: float | None = None,
        path: bool = False,
        keep_unreached: bool = False,
    ) -> Pipe:
        """`id` and `distance` from the nearest start: the fewest edges or, with weights, the least total, as a float.

        `start` and `to` are an id, several, or a pipe of `id`; `to` picks the rows wanted. `direction` is "out" along
        the edges, "in" against them, or "both". Vertices that cannot be reached within `limit` are left out, or have
        nulls with `keep_unreached`. `path` adds the list of ids from the start. An id that is not in the graph raises
        `UnknownVertex`. On Spark, it takes a round for each edge of the longest path.
        """
        with self._rows._step("distances") as step:
            if direction not in get_args(Direction):
                raise PlanError(f"no direction {direction!r}. Directions: {listing(get_args(Direction))}")
            if limit is not None:
                inputs.require_number("limit", limit, 0)
            named = {"start": start} if to is None else {"start": start, "to": to}
            given = (inputs.some_vertices(self._shape.family, name, ids) for name, ids in named.items())
            farthest = math.inf if limit is None else float(limit)
            search = Distances(direction, farthest, path, keep_unreached, targeted=to is not None)
            return self._run(step, search, *given)

    def components(self) -> Pipe:
        """`id` and `component`: the smallest id that it is connected to, whichever way the edges point."""
        with self._rows._step("components") as step:
            return self._run(step, Components())

    def pagerank(
        self,
        damping: float = 0.85,
        *,
        personalize: Vertices | Mapping[Id, float] | None = None,
        rounds: int | None = None,
        tolerance: float = 1e-8,
    ) -> Pipe:
        """`id` and `rank`: the share of its time that a walk spends there. The ranks add up to 1.

        The walk follows an edge with the chance `damping`. Otherwise, or at a dead end, it restarts: anywhere, or at
        the vertices of `personalize`, which a dict or a pipe's `weight` may weigh. It runs until a round moves less
        than `tolerance` in all, or for exactly `rounds`.
        """
        with self._rows._step("pagerank") as step:
            inputs.require_number("damping", damping, 0, 1)
            inputs.require_number("tolerance", tolerance, 1e-14, 1)
            if rounds is not None:
                inputs.require_rounds(rounds)
            family, walk = self._shape.family, PageRank(float(damping), rounds, tolerance)
            if personalize is None:
                return self._run(step, walk)
            return self._run(step, walk, inputs.weighted_vertices(family, "personalize", personalize))

    def triangles(self, *, directed: bool = False) -> Pipe:
        """`id`, the `triangles` that it is in, and `clustering`: the share of pairs of its neighbours that are joined.

        Weights, loops and parallel edges are ignored, and so is direction. With `directed`, as Graphalytics has it,
        neighbours joined only one way count half towards `clustering`.
        """
        with self._rows._step("triangles") as step:
            return self._run(step, Triangles(directed and self._shape.directed))

    def label_propagation(self, rounds: int = 10, *, synchronous: bool = False) -> Pipe:
        """`id`, `community` (its smallest id) and whether the labels `settled` within `rounds`.

        Each vertex takes the label that weighs most among its neighbours, whichever way the edges point. It is quick,
        but on a dense graph one label floods all the rest: use `louvain` there. `synchronous` is Graphalytics' rule,
        in which every vertex moves in every round, `community` is the label itself, and labels may swap for ever.
        """
        with self._rows._step("label_propagation") as step:
            inputs.require_rounds(rounds)
            return self._run(step, LabelPropagation(rounds, synchronous))

    def louvain(self, rounds: int = 10, *, resolution: float = 1.0) -> Pipe:
        """`id`, `community` (its smallest id) and whether the last level `settled`.

        It seeks high `modularity`, at several times the cost of `label_propagation`: each level has up to `rounds`.
        A higher `resolution` gives smaller communities.
        """
        with self._rows._step("louvain") as step:
            inputs.require_rounds(rounds)
            inputs.require_number("resolution", resolution, 0)
            return self._run(step, Louvain(rounds, float(resolution)))

    def modularity(self, communities: Pipe, field: str = "community", *, resolution: float = 1.0) -> Pipe:
        """One row, with the `modularity` of a pipe that gives each vertex's `id` one community. Direction is ignored.

        About 0 is no better than chance, and the most is 1. It is null if the edges weigh nothing.
        """
        with self._rows._step("modularity") as step:
            inputs.require_number("resolution", resolution, 0)
            return self._run(
                step, Modularity(float(resolution)), inputs.members(self._shape.family, communities, field)
            )

    def _condition(self) -> Expr:
        assert self._shape.condition is not None
        return bound(self._shape.family.conditions[self._shape.condition])

    def _run(self, step: Step, algorithm: Algorithm, *given: Pipe) -> Pipe:
        pipes = (self._rows, *([] if self._listed is None else [self._listed]), *given)
        run, fields = Run(step, self._shape, algorithm), algorithm.fields(self._shape)
        nodes = tuple(pipe.node for pipe in pipes)
        family = self._shape.family
        keys = frozenset(["id"] if algorithm.gives_every_vertex and not family.bipartite else [])
        return self._rows._then(Routine(step, nodes, run, fields, _HOW, family, keys))
