"""Finds the rows' groups and their order from the keys alone, and then makes the result a batch at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.engines.local.shortcuts.collecting.lists import Lists
from tailrace.frozen import frozen
from tailrace.kernels.arrays import as_arrow, as_numpy, validity
from tailrace.kernels.threads import map_ahead
from tailrace.plan import nodes as n
from tailrace.plan.arrow import arrow_schema, detached
from tailrace.plan.expressions import SortKey
from tailrace.schemes.binary.arrays import Array

_BATCH_BYTES = 6 << 20  # enough to hide Python's share of each
_MOST_CODES = 2**31 - 2


@frozen
class _Codes:
    """Numbers from 0 to below `limit` that stand for values, in their order."""

    codes: Array
    limit: int

    def reversed(self) -> _Codes:
        return _Codes(self.limit - 1 - self.codes, self.limit)


class Groups:
    def __init__(self, aggregate: n.Aggregate, threads: int) -> None:
        self._schema, self._threads, self._key_names = arrow_schema(aggregate.fields), threads, aggregate.keys
        self._lists = {name: Lists(call) for name, call in aggregate.calls.items() if call.arguments}
        self._key_batches: list[pa.RecordBatch] = []

    def add(self, batch: pa.RecordBatch) -> None:
        self._key_batches.append(detached(batch.select(self._key_names)))
        for lists in self._lists.values():
            lists.add(batch)

    def finish(self, order: Sequence[SortKey], size: int) -> None:
        """`size` is that of all the batches, in bytes."""
        keys, self._key_batches = pa.Table.from_batches(self._key_batches), []
        self._batch_rows = max(1, _BATCH_BYTES * len(keys) // max(size, 1))
        with ThreadPoolExecutor(1, "tailrace-group") as pool:
            found = pool.submit(self._find, keys, order)
            for lists in self._lists.values():
                lists.finish()
            found.result()

    def _find(self, keys: pa.Table, order: Sequence[SortKey]) -> None:
        self._keys = dict(zip(keys.column_names, map_ahead(_ranked, keys.columns, self._threads), strict=True))
        self._rows, combined = _sorted([codes for codes, _ in self._keys.values()])
        starts = np.flatnonzero(np.r_[True, combined[1:] != combined[:-1]])
        sizes = np.diff(starts, append=len(keys))
        places = _sorted([self._sort_codes(key, starts, sizes) for key in order])[0] if order else slice(None)
        self._starts, self._sizes = starts[places], sizes[places]

    def __len__(self) -> int:
        return len(self._sizes)

    def batches(self) -> Iterator[pa.RecordBatch]:
        ends = np.cumsum(self._sizes)
        cuts = np.searchsorted(ends, np.arange(self._batch_rows, ends[-1], self._batch_rows)) + 1
        ranges = [slice(*bounds) for bounds in pairwise(sorted({0, *cuts.tolist(), len(ends)}))]
        return map_ahead(self._batch, ranges, self._threads)

    def _sort_codes(self, key: SortKey, starts: Array, sizes: Array) -> _Codes:
        codes = _Codes(sizes, int(sizes.max()) + 1)
        if key.name in self._keys:
            of_rows = self._keys[key.name][0]
            codes = _Codes(of_rows.codes[self._rows[starts]], of_rows.limit)
        return codes.reversed() if key.descending else codes

    def _batch(self, groups: slice) -> pa.RecordBatch:
        starts, sizes = self._starts[groups], self._sizes[groups]
        offsets = np.r_[0, np.cumsum(sizes)]
        rows = self._rows[np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])]
        columns = {name: lists.take(rows, offsets) for name, lists in self._lists.items()}
        for name, (of_rows, values) in self._keys.items():
            columns[name] = values.take(as_arrow(of_rows.codes[rows[offsets[:-1]]]))
        arrays = [columns.get(name, as_arrow(sizes)) for name in self._schema.names]
        return pa.RecordBatch.from_arrays(arrays, schema=self._schema)


def _ranked(column: pa.ChunkedArray) -> tuple[_Codes, pa.Array]:
    """A code for each row, and the value of each code."""
    if pa.types.is_integer(column.type) and column.null_count < len(column):
        least, most = pc.min_max(column).as_py().values()
        if most - least < min(len(column), _MOST_CODES):
            return _ranked_by_distance(column, least, most - least + 1)
    chunks = pc.dictionary_encode(column, null_encoding="encode").chunks
    values = chunks[0].dictionary
    order = pc.array_sort_indices(values, null_placement="at_start")
    ranks = np.empty(len(values), np.int32)
    ranks[as_numpy(order, np.int64)] = np.arange(len(values))
    codes = np.concatenate([ranks.take(as_numpy(chunk.indices, np.int32)) for chunk in chunks])
    return _Codes(codes, len(values)), values.take(order)


def _ranked_by_distance(column: pa.ChunkedArray, least: int, span: int) -> tuple[_Codes, pa.Array]:
    """Integers that lie close together, as most ids do, need no hash table. Code 0 is null."""
    codes = [
        ((as_numpy(chunk).astype(np.int64, copy=False) - least + 1) * validity(chunk)).astype(np.int32)
        for chunk in column.chunks
    ]
    values = pa.concat_arrays([pa.nulls(1, column.type), as_arrow(np.arange(span) + least).cast(column.type)])
    return _Codes(np.concatenate(codes), span + 1), values


def _sorted(columns: Sequence[_Codes]) -> tuple[Array, Array]:
    """The rows in the columns' order, and for each a number that is equal where all the columns are.

    The codes and the row's number are packed in one integer, because NumPy sorts those ten times as fast as indices.
    """
    count = len(columns[0].codes)
    bits = count.bit_length()
    packed, limit = columns[0].codes.astype(np.int64), columns[0].limit
    for column in [*columns[1:], _Codes(np.arange(count, dtype=np.min_scalar_type(count)), 1 << bits)]:
        if limit * column.limit >= 2**63:
            distinct, packed = np.unique(packed, return_inverse=True)
            limit = len(distinct)
        packed *= column.limit
        packed += column.codes
        limit *= column.limit
    packed.sort()
    return packed & ((1 << bits) - 1), np.right_shift(packed, bits, out=packed)
