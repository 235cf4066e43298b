"""Arrow data as Python values. Its own conversion is slow for times, decimals and nested values."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from tailrace.kernels.arrays import as_numpy, items_of, offsets_of, validity

Row = dict[str, Any]

_FEW = 64  # values, which Arrow converts sooner


def as_rows(batch: pa.RecordBatch | pa.Table) -> list[Row]:
    return _dicts(batch.schema.names, batch.columns, batch.num_rows)


def as_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    kind = column.type
    if not (kind.num_fields or pa.types.is_temporal(kind) or pa.types.is_decimal(kind)):
        return column.to_pylist()  # type: ignore[no-any-return]
    if isinstance(column, pa.ChunkedArray):
        return list(chain.from_iterable(map(as_values, column.chunks)))
    if len(column) - column.null_count <= _FEW:
        return column.to_pylist(maps_as_pydicts="lossy")  # type: ignore[no-any-return]
    if not column.null_count:
        return list(_without_nulls(column))
    present = iter(_without_nulls(column.drop_null()))
    return [next(present) if is_valid else None for is_valid in validity(column).tolist()]


def _without_nulls(column: pa.Array) -> Iterable[Any]:
    kind = column.type
    if pa.types.is_struct(kind):
        return _dicts(kind.names, column.flatten(), len(column))
    if pa.types.is_map(kind):
        return map(dict, _runs(column, zip(*map(as_values, items_of(column).flatten()), strict=True)))
    if pa.types.is_list(kind):
        return map(list, _runs(column, iter(as_values(items_of(column)))))
    if pa.types.is_decimal(kind):
        return map(Decimal, column.cast(pa.string()).to_pylist())
    if pa.types.is_date(kind):
        return list(as_numpy(column).astype("M8[D]").tolist())
    epoch: datetime.datetime = pa.arange(0, 1).view(kind)[0].as_py()  # with the zone that Arrow would give
    return map(epoch.__add__, as_numpy(column, "m8[us]").tolist())


def _runs(lists: pa.Array, items: Iterator[Any]) -> Iterator[Iterator[Any]]:
    return map(islice, repeat(items), np.diff(offsets_of(lists)).tolist())


def _dicts(names: Sequence[str], columns: Sequence[pa.Array], count: int) -> list[Row]:
    """Filling copies of one dict, a field at a time, is twice as fast as making each from pairs."""
    rows: list[Row] = list(map(dict.copy, repeat(dict.fromkeys(names), count)))
    for name, column in zip(names, columns, strict=True):
        for row, value in zip(rows, as_values(column), strict=True):
            row[name] = value
    return rows
