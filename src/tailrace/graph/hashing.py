"""Text ids as 64-bit hashes, which a cluster joins and groups several times as fast.

Kernels on the executors hash the edges and gather each distinct id into a shard of a dictionary. Two ids with one hash
meet there, and the graph is then left with its text. A hash's lowest bit is its side in a bipartite graph.
"""

import secrets
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.dsl.expr import col
from tailrace.dsl.pipe import Pipe
from tailrace.graph.parcels import PARCEL, Batches, dealt, joined, opened, parcel
from tailrace.graph.workspace import Workspace, size, through
from tailrace.kernels.arrays import as_arrow
from tailrace.kernels.interning import Int64s, Interner, hashes
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_schema
from tailrace.schemes.binary.arrays import from_slices, to_slices

_MOST_REMEMBERED_BYTES = 128 << 20
_BYTES_A_SHARD = 64 << 20  # of the edges
_CLASH = -1  # in place of a shard
_NAMES = t.Fields({"vertex": t.INT64, "id": t.TEXT})


class Hashed:
    def __init__(self, work: Workspace, edges: Pipe, bipartite: bool, edge_bytes: int) -> None:
        fields = t.Fields({**edges.fields, "src": t.INT64, "dst": t.INT64})
        task = partial(_hash_ends, fields + PARCEL, secrets.randbits(62), bipartite, edge_bytes // _BYTES_A_SHARD + 8)
        self._work, self._rows = work, work.keep(through(edges, task, fields + PARCEL))
        ids = self._rows.filter(col("shard").is_not_null()).select(*PARCEL)
        self._dictionary = work.keep(through(ids, _distinct, PARCEL, keys=("shard",)))
        self._hashes = self._dictionary.select("shard", arrays=col("arrays").list.slice(0, 1))
        length = col("arrays").list.get(0).bytes.len()
        lowest, total = work.totals(self._hashes, lowest=col("shard").min(), total=((length - 1) // 8).sum())
        self.has_clash, self.size = lowest == _CLASH, int(total or 0)
        self.edges, self.most_edges = self._rows.filter(col("shard").is_null()).select(*fields), size(self._rows)

    def release(self) -> None:
        self._work.release(self._rows, self._dictionary)

    def vertices(self) -> Int64s:
        return np.concatenate([own for _, [own] in opened(self._work.runner.collect(self._hashes.node).to_batches())])

    def names(self, change: Callable[[Batches], Batches] = iter, added: t.Fields | None = None) -> Pipe:
        """Each `vertex` and its `id`, after a task that may drop rows or add fields."""
        return through(self._dictionary, partial(_names, change), _NAMES + (added or {}))

    def names_among(self, ids: Pipe) -> Pipe:
        return self.names(partial(_among, self._work.runner.collect(ids.node)["id"].combine_chunks()))


def _hash_ends(fields: t.Fields, seed: int, bipartite: bool, shards: int, batches: Batches) -> Batches:
    """Rows that are either an edge, or a parcel of the ids that this task has met."""
    schema, sides = arrow_schema(fields), range(1 + bipartite)

    def padded(rows: pa.RecordBatch, **columns: pa.Array) -> pa.RecordBatch:
        columns = dict(zip(rows.schema.names, rows.columns, strict=True)) | columns
        arrays = [columns[each.name] if each.name in columns else pa.nulls(len(rows), each.type) for each in schema]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    def hashed(ids: pa.Array, side: int) -> Int64s:
        return hashes(ids, seed) & ~1 | side

    def parcels(met: list[Interner]) -> Batches:
        for side in sides:
            for ids in met[side].keys().chunks:
                vertices = hashed(ids, side)
                for shard, own in dealt(vertices >> 1, shards):
                    yield padded(parcel(shard, vertices[own], *to_slices(ids.take(as_arrow(own)))))

    met = [Interner(pa.string()) for _ in sides]
    for batch in batches:
        met[0].add(batch["src"])
        met[-1].add(batch["dst"])
        yield padded(batch, src=as_arrow(hashed(batch["src"], 0)), dst=as_arrow(hashed(batch["dst"], sides[-1])))
        if sum(side.nbytes for side in met) > _MOST_REMEMBERED_BYTES:
            yield from parcels(met)
            met = [Interner(pa.string()) for _ in sides]
    yield from parcels(met)


def _distinct(batches: Batches) -> Batches:
    for shard, (vertices, lengths, content) in joined(batches):
        ids, codes = from_slices(lengths, content), Interner(pa.int64()).add(as_arrow(vertices))
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        distinct = ids.take(as_arrow(firsts))
        yield parcel(shard if distinct.take(as_arrow(codes)) == ids else _CLASH, vertices[firsts], *to_slices(distinct))


def _names(change: Callable[[Batches], Batches], batches: Batches) -> Batches:
    return change(
        pa.RecordBatch.from_arrays([as_arrow(vertices), from_slices(lengths, content, pa.string())], list(_NAMES))
        for _, (vertices, lengths, content) in opened(batches)
    )


def _among(ids: pa.Array, batches: Batches) -> Batches:
    return (batch.filter(pc.is_in(batch["id"], ids)) for batch in batches)
