"""Builds the lists of a `collect`: sorted by its order and then by value, with a null as the smallest value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import EngineError
from tailrace.kernels.gathering import Texts, prefixes, sort_groups
from tailrace.plan.expressions import AggregateCall, Column
from tailrace.plan.functions.aggregates import Settings
from tailrace.schemes.binary.arrays import Array, from_numpy, to_numpy, validity

_SMALLEST = np.iinfo(np.int64).min


@dataclass(frozen=True)
class _Rows:
    """Rows of a table, also as a chunk and a place in it."""

    numbers: Array
    chunks: Array
    places: Array


class _Store:
    """A column from which rows can be taken in any order."""

    def __init__(self, chunks: Sequence[pa.Array]) -> None:
        self._kind = kind = chunks[0].type
        self.present = np.concatenate([validity(c) for c in chunks]) if any(c.null_count for c in chunks) else None
        self._members = [_Store(member) for member in zip(*map(_members, chunks), strict=True)]
        self._texts = Texts(chunks) if kind in (pa.string(), pa.binary()) else None
        self._values = None if self._members or self._texts else pa.concat_arrays(chunks)

    def take(self, rows: _Rows) -> pa.Array:
        if self._values is not None:
            return self._values.take(from_numpy(rows.numbers))
        present = None if self.present is None else from_numpy(self.present[rows.numbers]).buffers()[1]
        buffers = self._texts.take(rows.chunks, rows.places) if self._texts else ()
        members = [member.take(rows) for member in self._members] or None
        return pa.Array.from_buffers(self._kind, len(rows.numbers), [present, *buffers], children=members)

    def rough_order(self, rows: _Rows) -> Array:
        """Numbers that never contradict the values' order, but may tie where the values do not."""
        if self._members:
            return self._members[0].rough_order(rows)
        if self._texts:
            numbers = prefixes(*self._texts.take(rows.chunks, rows.places))
        elif pa.types.is_decimal(self._kind):
            numbers = np.zeros(len(rows.numbers), np.int64)
        else:
            numbers = _as_integers(self.take(rows))
        return numbers if self.present is None else np.where(self.present[rows.numbers], numbers, _SMALLEST)


class Lists:
    def __init__(self, table: pa.Table, call: AggregateCall) -> None:
        [settings], batches = call.options, table.to_batches()
        assert isinstance(settings, Settings)
        names = [argument.name for argument in call.arguments if isinstance(argument, Column)]
        self._value, *keys = (_Store([batch[name] for batch in batches]) for name in names)
        self._order = list(zip(keys, settings.descending, strict=True))
        self._skips_nulls = call.function == "collect" and self._value.present is not None
        sizes = [len(batch) for batch in batches]
        self._chunk_starts = np.cumsum([0, *sizes])
        self._chunk_of = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)

    def take(self, rows: Array, offsets: Array) -> pa.Array:
        """A list for the rows between each offset and the next."""
        if self._skips_nulls and self._value.present is not None:
            kept = self._value.present[rows]
            rows, offsets = rows[kept], np.r_[0, np.cumsum(kept)][offsets]
        try:
            values = self._sorted(rows.copy(), offsets)
        except OverflowError:
            raise EngineError("a collected list holds more than 2 GiB of text in one field") from None
        if pa.types.is_floating(values.type):
            values = from_numpy(_without_signed_zero(values), valid=validity(values))
        return pa.ListArray.from_arrays(from_numpy(offsets.astype(np.int32)), values)

    def _sorted(self, rows: Array, offsets: Array) -> pa.Array:
        """A kernel sorts by one number a row, which mostly settles it. Arrow sorts the rows that still tie."""
        first, descending = self._order[0] if self._order else (self._value, False)
        rough = first.rough_order(self._located(rows))
        rough = ~rough if descending else rough
        sort_groups(rough, rows, offsets)
        values = self._value.take(self._located(rows))

        starts_run = np.r_[True, rough[1:] != rough[:-1], True][: len(rows) + 1]
        starts_run[offsets] = True
        tied = np.flatnonzero(~(starts_run[:-1] & starts_run[1:]))
        if not len(tied):
            return values
        keys = [(from_numpy(np.cumsum(starts_run)[tied]), False)]
        keys += [(store.take(self._located(rows[tied])), descending) for store, descending in self._order]
        places = np.arange(len(rows))
        places[tied] = tied[_sort_indices([*keys, (values.take(from_numpy(tied)), False)])]
        return values.take(from_numpy(places))

    def _located(self, rows: Array) -> _Rows:
        chunks = self._chunk_of.take(rows).astype(np.int64)
        return _Rows(rows, chunks, rows - self._chunk_starts.take(chunks))


def _members(values: pa.Array) -> list[pa.Array]:
    return values.flatten() if pa.types.is_struct(values.type) else []


def _sort_indices(keys: Sequence[tuple[pa.Array, bool]]) -> Array:
    flat = [(column, descending) for values, descending in keys for column in _sortable(values)]
    batch = pa.RecordBatch.from_arrays([column for column, _ in flat], [f"key{place}" for place in range(len(flat))])
    directions = ["descending" if descending else "ascending" for _, descending in flat]
    return to_numpy(pc.sort_indices(batch, list(zip(batch.schema.names, directions, strict=True))), np.int64)


def _sortable(values: pa.Array) -> Iterator[pa.Array]:
    """Columns that Arrow sorts as we sort these values. Its own places for null and NaN are not ours."""
    if values.null_count:
        yield values.is_valid()
    if pa.types.is_struct(values.type):
        for member in values.flatten():
            yield from _sortable(member)
    elif pa.types.is_floating(values.type):
        yield from_numpy(_as_integers(values), valid=validity(values))
    else:
        yield values


def _as_integers(values: pa.Array) -> Array:
    """Integers in the order of values of fixed width. NaN is the largest float."""
    if not pa.types.is_floating(values.type):
        return to_numpy(values, f"i{max(values.type.bit_width // 8, 1)}").astype(np.int64)
    floats = _without_signed_zero(values)
    bits = np.where(np.isnan(floats), np.nan, floats).astype(np.float64).view(np.int64)
    return bits ^ ((bits >> 63) & ~_SMALLEST)


def _without_signed_zero(values: pa.Array) -> Array:
    floats = to_numpy(values, f"f{values.type.byte_width}")
    return np.where(floats == 0, 0, floats)
