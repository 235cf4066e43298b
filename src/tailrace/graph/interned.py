"""A graph as arrays in this process."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.dsl.pipe import Pipe
from tailrace.frozen import frozen
from tailrace.graph.shape import Direction, Family, Shape, UnknownVertex, flag_field, side_field
from tailrace.graph.weights import LARGEST_TOTAL, whole_scale
from tailrace.kernels.adjacency import Adjacency, adjacency, in_parallel
from tailrace.kernels.arrays import as_arrow, as_numpy
from tailrace.kernels.edges import Edges, narrow, smallest_alike
from tailrace.kernels.interning import ABSENT, Int32s, Interner
from tailrace.plan.arrow import arrow_type
from tailrace.plan.nodes import Table
from tailrace.plan.runtime import Runner
from tailrace.plan.steps import Step
from tailrace.schemes.text.arrays import text_array

# The most that any algorithm holds at once, which is Louvain as it merges its first communities.
_BYTES_AN_EDGE, _BYTES_A_VERTEX = 96, 96
_IDS_AT_ONCE = 1 << 18


class InternedFamily:
    """A family's edges, with a code from 0 for each vertex. A bipartite graph's second side follows its first."""

    def __init__(self, runner: Runner, family: Family) -> None:
        self._runner, self._family = runner, family
        self._sides = [Interner(arrow_type(family.id_type)) for _ in range(1 + family.bipartite)]
        self._pieces: dict[str, list[NDArray[Any]]] = {}
        self._edges = 0
        self.columns: dict[str, NDArray[Any]] = {}

    def add(self, batch: pa.RecordBatch) -> None:
        """Take in edges or, before any edge, the listed vertices."""
        if "id" in batch.schema.names:
            self._sides[0].add(batch["id"])
            return
        code = Interner.find if self._family.listed else Interner.add
        columns = {"dst": code(self._sides[-1], batch["dst"]), "src": code(self._sides[0], batch["src"])}
        columns |= {name: narrow(as_numpy(batch[name])) for name in batch.schema.names if name not in columns}
        inside = (columns["src"] != ABSENT) & (columns["dst"] != ABSENT) if self._family.listed else slice(None)
        for name, values in columns.items():
            self._pieces.setdefault(name, []).append(values[inside])
        self._edges += len(self._pieces["src"][-1])

    @property
    def nbytes(self) -> int:
        """The most memory that working on the rows so far may take."""
        return sum(side.nbytes for side in self._sides) + self.size * _BYTES_A_VERTEX + self._edges * _BYTES_AN_EDGE

    @property
    def size(self) -> int:
        return sum(map(len, self._sides))

    def finish(self) -> bool:
        """Join up the pieces, and say whether kernels can take them: they do not check for overflow."""
        self.columns = {name: np.concatenate(self._pieces.pop(name)) for name in list(self._pieces)}
        if not 0 < self._edges < 2**31 or self.ids.nbytes >= 2**31:
            return False
        if self._family.bipartite:
            self.columns["dst"] += len(self._sides[0])
        return not self._family.whole_weights or int(self.columns["weight"].max()) * self._edges < LARGEST_TOTAL

    def codes(self, rows: pa.Table) -> Int32s:
        """The vertex that each row names by `id` and, if it has one, `side`."""
        ids = rows["id"].combine_chunks()
        codes = self._sides[0].find(ids)
        if "side" in rows.schema.names:
            second = self._sides[1].find(ids)
            second[second != ABSENT] += len(self._sides[0])
            on_first = np.array([side == self._family.src for side in rows["side"].to_pylist()], np.bool_)
            codes = np.where(on_first, codes, second)
        if (codes == ABSENT).any():
            raise UnknownVertex(min(ids.filter(as_arrow(codes == ABSENT)).to_pylist()))
        return codes

    @cached_property
    def ids(self) -> pa.ChunkedArray:
        chunks = [chunk for side in self._sides for chunk in side.keys().chunks]
        return pa.chunked_array(chunks, arrow_type(self._family.id_type))

    def ids_of(self, codes: Int32s) -> pa.ChunkedArray:
        ids = self.ids.chunk(0) if self.ids.num_chunks == 1 else self.ids.combine_chunks()
        parts = [(as_arrow(part),) for part in np.array_split(codes, len(codes) // _IDS_AT_ONCE + 1)]
        return pa.chunked_array(in_parallel(ids.take, parts, self._runner.threads))

    def naming(self, name: str, codes: Int32s | None) -> dict[str, Any]:
        """The columns of `Family.naming`, for some vertices or for all."""
        columns = {name: self.ids if codes is None else self.ids_of(codes)}
        if self._family.bipartite:
            columns[side_field(name)] = text_array(self._family.sides).take(as_arrow(self._side_numbers(codes)))
        return columns

    @cached_property
    def in_order(self) -> Int32s:
        """The codes in the order of their sides, and then ids. The engine sorts faster than Arrow does."""
        keys = ({"side": as_arrow(self._side_numbers(None))} if self._family.bipartite else {}) | {"id": self.ids}
        vertices = pa.table({**keys, "code": as_arrow(np.arange(self.size, dtype=np.int32))})
        ordered = Pipe(Table(Step("order the vertices"), (), vertices)).sort(*keys).select("code")
        return as_numpy(self._runner.collect(ordered.node)["code"].combine_chunks())

    @cached_property
    def ranks(self) -> Int32s:
        """Each vertex's place in that order."""
        ranks = np.empty(self.size, np.int32)
        ranks[self.in_order] = np.arange(self.size, dtype=np.int32)
        return ranks

    def _side_numbers(self, codes: Int32s | None) -> Int32s:
        if codes is None:
            return np.repeat(np.arange(2, dtype=np.int32), [len(side) for side in self._sides])
        return (codes >= len(self._sides[0])).astype(np.int32)


@frozen
class Interned:
    """One graph."""

    shape: Shape
    held: InternedFamily
    runner: Runner

    @property
    def size(self) -> int:
        return self.held.size

    @property
    def threads(self) -> int:
        return self.runner.threads

    @property
    def edges(self) -> Edges:
        def column(name: str) -> NDArray[Any]:
            values = self.held.columns[name]
            if self.shape.condition is None:
                return values
            passes = self.held.columns[flag_field(self.shape.condition)]
            kept: NDArray[Any] = self.runner.once((self.held, self.shape.condition, name), lambda: values[passes])
            return kept

        return Edges(column("src"), column("dst"), column("weight") if self.shape.weighted else None)

    def arcs(self, direction: Direction) -> Adjacency:
        """The links that may be followed from each vertex. Weights are for `real_weight`."""
        heading = self.shape.heading(direction)
        return self._once(heading, lambda: adjacency(self.size, self.edges.real(), heading, self.threads))

    def whole_edges(self) -> Edges:
        """The edges that weigh something, with weights that add up exactly."""
        edges = self.edges
        if edges.weights is None:
            return edges
        scale = whole_scale(self.shape.family.weight_type, edges.weights.max(initial=0).item(), len(edges.weights))
        edges = edges.where(edges.weights > 0)
        if scale is None or edges.weights is None:
            return edges
        return edges._replace(weights=np.maximum(np.floor(edges.weights * scale + 0.5), 1).astype(np.int64))

    def votes(self) -> Adjacency:
        """Both ways of `whole_edges`, less loops. Weights are for `whole_weight`."""
        return self._once("votes", lambda: adjacency(self.size, self.whole_edges().between(), "both", self.threads))

    def find(self, rows: Pipe) -> tuple[Int32s, pa.Table]:
        """The vertices that rows name, each of which must be in the graph, and the rows."""
        table = self.runner.collect(rows.node)
        return self.held.codes(table), table

    def smallest_members(self, groups: Int32s) -> Int32s:
        """For each vertex, the first in order of those in its group. Groups are numbered below `size`."""
        return self.held.in_order[smallest_alike(groups, self.held.ranks)]

    def result(self, vertices: Int32s | None = None, /, **columns: Any) -> pa.Table:
        """A row for some vertices or for all. A column is an array of NumPy's or of Arrow's."""
        converted = {name: as_arrow(each) if isinstance(each, np.ndarray) else each for name, each in columns.items()}
        return pa.table(self.held.naming("id", vertices) | converted)

    def _once[T](self, name: Hashable, compute: Callable[[], T]) -> T:
        return self.runner.once((self.held, self.shape, name), compute)
