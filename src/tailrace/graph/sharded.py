"""Kernels on a cluster. The edges stay on the executors, and the driver holds a few numbers for each vertex."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from tailrace.dsl.pipe import Pipe
from tailrace.graph.parcels import PARCEL, Batches, dealt, joined, opened, parcel
from tailrace.graph.piped import Piped
from tailrace.graph.shape import Direction
from tailrace.graph.workspace import through
from tailrace.kernels.adjacency import Adjacency, adjacency
from tailrace.kernels.arrays import as_arrow, as_numpy
from tailrace.kernels.edges import Edges, narrow
from tailrace.kernels.interning import Int32s, Int64s, Interner
from tailrace.kernels.traversal import roots
from tailrace.plan.arrow import fields_of
from tailrace.plan.nodes import Table
from tailrace.schemes.binary.arrays import Array
from tailrace.schemes.scheme import gathered

Kernel = Callable[[Adjacency, Array], Array]

_EDGES_AT_ONCE, _BYTES_AT_ONCE = 1 << 21, 64 << 20
_LINKS_A_SHARD = 1 << 22


class Sharded:
    """A graph whose vertices are integers, each with a code from 0. If `in_order`, the codes rise with the ids."""

    def __init__(self, graph: Piped, *, in_order: bool) -> None:
        self.graph, self.runner = graph, graph.work.runner
        if graph.held.hashed and not in_order:
            self._vertices = graph.held.hashed.vertices()
        else:
            listed = graph.vertices.sort("key" if "key" in graph.vertices.fields else "vertex").select("vertex")
            self._vertices = as_numpy(self.runner.collect(listed.node)["vertex"].combine_chunks())
        self.size, self._shards = len(self._vertices), 2 * graph.held.most_edges // _LINKS_A_SHARD + 1

    def find(self, rows: Pipe) -> tuple[Int32s, pa.Table]:
        """The vertices that rows name, each of which must be in the graph, and the rows."""
        table = self.runner.collect(self.graph.find(rows).node)
        return _codes(self._vertices).find(table["vertex"].combine_chunks()), table

    def roots(self) -> Int32s:
        """The first vertex of each one's component. Each task joins up its own edges, and the driver their results."""
        forests = through(self.graph.edges.select("src", "dst"), partial(_forests, self._vertices), PARCEL)
        found = np.arange(self.size, dtype=np.int32)
        for _, (tails, heads) in opened(self.runner.batches(forests.node)):
            found = roots(Edges(tails, heads), found)
        return found

    def links(self, edges: Pipe, heading: Direction) -> Pipe:
        """An `Adjacency` for each shard of the vertices, kept."""
        edges = edges if self.graph.shape.weighted else edges.drop("weight")
        parcels = through(edges, partial(_deal, self._vertices, self._shards, heading), PARCEL)
        return self.graph.work.keep(through(parcels, partial(_link, self.size, self._shards), PARCEL, keys=("shard",)))

    def around(self, links: Pipe, kernel: Kernel, values: Array, unlinked: Array) -> Array:
        """What a kernel makes of the values around each vertex. A shard with no link gets those of `unlinked`."""
        results, shares = unlinked.copy(), through(links, partial(_around, self._shards, kernel, values), PARCEL)
        for shard, [own] in opened(self.runner.collect(shares.node).to_batches()):
            results[shard :: self._shards] = own
        return results

    def rows(self, **columns: Array) -> Pipe:
        """Each `vertex` with its values, as `Piped.result` takes them."""
        table = pa.table({name: as_arrow(values) for name, values in columns.items()})
        if hashed := self.graph.held.hashed:
            return self.graph.held.keyed(hashed.names(partial(_beside, self._vertices, table), fields_of(table.schema)))
        return Pipe(Table(self.graph.edges.node.step, (), table.append_column("vertex", as_arrow(self._vertices))))

    def naming(self, name: str, codes: Int32s) -> Pipe:
        """A result whose field `name` names the vertices that have these codes."""
        return self.graph.result(self.rows(**{name: self._vertices[codes]}), name)


def _forests(vertices: Int64s, batches: Batches) -> Batches:
    found = np.arange(len(vertices), dtype=np.int32)
    for edges in _coded(vertices, batches):
        found = roots(edges, found)
    moved = np.flatnonzero(found != np.arange(len(found))).astype(np.int32)
    yield parcel(0, moved, found[moved])


def _deal(vertices: Int64s, shards: int, heading: Direction, batches: Batches) -> Batches:
    for turn in (turn for edges in _coded(vertices, batches) for turn in edges.turns(heading)):
        for shard, own in dealt(turn.tails, shards):
            yield parcel(shard, *(column[own] for column in turn if column is not None))


def _link(size: int, shards: int, batches: Batches) -> Batches:
    for shard, columns in joined(batches):
        offsets, links, width = adjacency(size, Edges(*columns), "out", 1)
        yield parcel(shard, narrow(np.diff(offsets)[shard::shards]), links, np.array([width]))


def _around(shards: int, kernel: Kernel, values: Array, batches: Batches) -> Batches:
    for shard, (lengths, links, [width]) in opened(batches):
        offsets = np.zeros(len(values) + 1, np.int64)
        offsets[shard + 1 :: shards] = lengths
        yield parcel(shard, kernel(Adjacency(offsets.cumsum(), links, int(width)), values)[shard::shards])


def _beside(vertices: Int64s, table: pa.Table, batches: Batches) -> Batches:
    codes = _codes(vertices)
    for batch in batches:
        values = table.take(as_arrow(codes.find(batch["vertex"])))
        columns = [*batch.columns, *(column.combine_chunks() for column in values.columns)]
        yield pa.RecordBatch.from_arrays(columns, batch.schema.names + values.column_names)


def _coded(vertices: Int64s, batches: Batches) -> Iterator[Edges]:
    codes = _codes(vertices)
    for rows in map(pa.concat_batches, gathered(batches, _EDGES_AT_ONCE, _BYTES_AT_ONCE)):
        weights = narrow(as_numpy(rows["weight"])) if "weight" in rows.schema.names else None
        yield Edges(codes.find(rows["src"]), codes.find(rows["dst"]), weights)


def _codes(vertices: Int64s) -> Interner:
    codes = Interner(pa.from_numpy_dtype(vertices.dtype))
    codes.add(as_arrow(vertices))
    return codes
