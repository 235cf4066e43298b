"""Builds the lists of a `collect`: sorted by its order and then by value, with a null as the smallest value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import EngineError
from tailrace.kernels.arrays import as_arrow
from tailrace.kernels.gathering import PackedTexts, prefixes, sort_groups
from tailrace.plan.expressions import AggregateCall, Column
from tailrace.plan.functions.aggregates import Settings
from tailrace.schemes.binary.arrays import Array, to_numpy, validity

_TEXTS = (pa.string(), pa.binary())
_SMALLEST = np.iinfo(np.int64).min


class _Store:
    """A column from which rows can be taken in any order."""

    def __init__(self, chunks: Sequence[pa.Array], threads: int) -> None:
        texts: list[Sequence[pa.Array]] = []
        self._shape = _shape_of(chunks, texts)
        self._texts = PackedTexts(texts, threads) if texts else None
        self.present = self._shape.present

    def take(self, rows: Array) -> pa.Array:
        return self._shape.take(rows, iter(self._texts.take(rows) if self._texts else ()))


@dataclass(frozen=True)
class _Shape:
    """All of a column but its text."""

    kind: pa.DataType
    present: Array | None
    members: list["_Shape"]
    values: pa.Array | None  # of fixed width

    def take(self, rows: Array, texts: Iterator[tuple[pa.Buffer, pa.Buffer]]) -> pa.Array:
        if self.values is not None:
            return self.values.take(as_arrow(rows))
        present = None if self.present is None else as_arrow(self.present[rows]).buffers()[1]
        members = [member.take(rows, texts) for member in self.members]
        buffers = [present] if members else [present, *next(texts)]
        return pa.Array.from_buffers(self.kind, len(rows), buffers, children=members or None)


def _shape_of(chunks: Sequence[pa.Array], texts: list[Sequence[pa.Array]]) -> _Shape:
    """Appends the column's text and bytes to `texts`."""
    kind = chunks[0].type
    present = np.concatenate([validity(c) for c in chunks]) if any(c.null_count for c in chunks) else None
    if kind in _TEXTS:
        texts.append(chunks)
        return _Shape(kind, present, [], None)
    if pa.types.is_struct(kind):
        members = zip(*(chunk.flatten() for chunk in chunks), strict=True)
        return _Shape(kind, present, [_shape_of(member, texts) for member in members], None)
    return _Shape(kind, present, [], pa.concat_arrays(chunks))


class Lists:
    def __init__(self, table: pa.Table, call: AggregateCall, threads: int) -> None:
        [settings] = call.options
        assert isinstance(settings, Settings)
        value, *keys = (table[part.name].chunks for part in call.arguments if isinstance(part, Column))
        self._value = _Store(value, threads)
        self._order = [(_Store(key, threads), flag) for key, flag in zip(keys, settings.descending, strict=True)]
        self._kept = self._value.present if call.function == "collect" else None
        self._rough = np.concatenate([_rough_order(chunk) for chunk in (keys[0] if keys else value)])
        if keys and settings.descending[0]:
            np.invert(self._rough, out=self._rough)

    def take(self, rows: Array, offsets: Array) -> pa.Array:
        """A list for the rows between each offset and the next."""
        if self._kept is not None:
            kept = self._kept[rows]
            rows, offsets = rows[kept], np.r_[0, np.cumsum(kept)][offsets]
        try:
            values = self._sorted(rows.copy(), offsets)
        except OverflowError:
            raise EngineError("a collected list holds more than 2 GiB of text in one field") from None
        if pa.types.is_floating(values.type):
            values = as_arrow(_without_signed_zero(values), present=validity(values))
        return pa.ListArray.from_arrays(as_arrow(offsets.astype(np.int32)), values)

    def _sorted(self, rows: Array, offsets: Array) -> pa.Array:
        """A kernel sorts by one number a row, which mostly settles it. Arrow sorts the rows that still tie."""
        rough = self._rough.take(rows)
        sort_groups(rough, rows, offsets)
        values = self._value.take(rows)

        starts_run = np.r_[True, rough[1:] != rough[:-1], True][: len(rows) + 1]
        starts_run[offsets] = True
        tied = np.flatnonzero(~(starts_run[:-1] & starts_run[1:]))
        if not len(tied):
            return values
        keys = [(as_arrow(np.cumsum(starts_run)[tied]), False)]
        keys += [(store.take(rows[tied]), descending) for store, descending in self._order]
        places = np.arange(len(rows))
        places[tied] = tied[_sort_indices([*keys, (values.take(as_arrow(tied)), False)])]
        return values.take(as_arrow(places))


def _rough_order(values: pa.Array) -> Array:
    """Numbers that never contradict the values' order, but may tie where the values do not."""
    if pa.types.is_struct(values.type):
        numbers = _rough_order(values.field(0))
    elif pa.types.is_decimal(values.type):
        numbers = np.zeros(len(values), np.int64)
    else:
        numbers = prefixes(values) if values.type in _TEXTS else _as_integers(values)
    return np.where(validity(values), numbers, _SMALLEST) if values.null_count else numbers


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
        yield as_arrow(_as_integers(values), present=validity(values))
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
