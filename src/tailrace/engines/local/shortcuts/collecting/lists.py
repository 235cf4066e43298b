"""Builds the lists of a `collect`: sorted by its order and then by value, with a null as the smallest value."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import EngineError
from tailrace.kernels.arrays import as_arrow, as_numpy, validity
from tailrace.kernels.gathering import PackedTexts, prefixes, sort_groups
from tailrace.plan.arrow import arrow_type
from tailrace.plan.expressions import AggregateCall, Column
from tailrace.plan.functions.aggregates import Settings
from tailrace.schemes.binary.arrays import Array

_TEXTS = (pa.string(), pa.binary())
_SMALLEST = np.iinfo(np.int64).min


class _Store:
    """A column from which rows can be taken in any order, once it is finished."""

    def __init__(self, kind: pa.DataType) -> None:
        self.shape, self._texts = _Shape(kind), PackedTexts()

    def add(self, values: pa.Array) -> None:
        if texts := self.shape.add(values):
            self._texts.add(texts)

    def finish(self) -> None:
        self.shape.finish()
        if self.shape.has_text:
            self._texts.finish()

    def take(self, rows: Array) -> pa.Array:
        return self.shape.take(rows, iter(self._texts.take(rows) if self.shape.has_text else ()))


class _Shape:
    """All of a column but its text."""

    def __init__(self, kind: pa.DataType) -> None:
        self._kind = kind
        self._members = [_Shape(member.type) for member in kind] if pa.types.is_struct(kind) else []
        self.has_text: bool = kind in _TEXTS or any(member.has_text for member in self._members)
        self.present: Array | None = None
        self._rows = 0
        self._validities: dict[int, Array] = {}  # of the batches that hold a null, by their first row
        self._values: list[pa.Array] = []  # of fixed width

    def add(self, values: pa.Array) -> list[pa.Array]:
        """Returns the text and bytes in them."""
        if values.null_count:
            self._validities[self._rows] = validity(values)
        self._rows += len(values)
        if self._members:
            inner = zip(self._members, values.flatten(), strict=True)
            return [texts for member, each in inner for texts in member.add(each)]
        if not self.has_text:
            self._values.append(values)
        return [values] if self.has_text else []

    def finish(self) -> None:
        for member in self._members:
            member.finish()
        self._values = [pa.concat_arrays(self._values)] if self._values else []
        if self._validities:
            self.present = np.ones(self._rows, np.bool_)
            for first, present in self._validities.items():
                self.present[first : first + len(present)] = present

    def take(self, rows: Array, texts: Iterator[tuple[pa.Buffer, pa.Buffer]]) -> pa.Array:
        if self._values:
            return self._values[0].take(as_arrow(rows))
        present = None if self.present is None else as_arrow(self.present[rows]).buffers()[1]
        members = [member.take(rows, texts) for member in self._members]
        buffers = [present] if members else [present, *next(texts)]
        return pa.Array.from_buffers(self._kind, len(rows), buffers, children=members or None)


class Lists:
    def __init__(self, call: AggregateCall) -> None:
        [settings] = call.options
        assert isinstance(settings, Settings)
        self._names = [part.name for part in call.arguments if isinstance(part, Column)]
        self._stores = self._value, *keys = [_Store(arrow_type(part.type)) for part in call.arguments]
        self._order = list(zip(keys, settings.descending, strict=True))
        self._drops_nulls = call.function == "collect"
        self._rough_parts: list[Array] = []

    def add(self, batch: pa.RecordBatch) -> None:
        """Copy what is needed of a batch, whose memory can then be used again."""
        for name, store in zip(self._names, self._stores, strict=True):
            store.add(batch[name])
        rough = _rough_order(batch[self._names[1 if self._order else 0]])
        self._rough_parts.append(~rough if self._order and self._order[0][1] else rough)

    def finish(self) -> None:
        for store in self._stores:
            store.finish()
        self._kept = self._value.shape.present if self._drops_nulls else None
        self._rough, self._rough_parts = np.concatenate(self._rough_parts), []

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
    return as_numpy(pc.sort_indices(batch, list(zip(batch.schema.names, directions, strict=True))), np.int64)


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
        return as_numpy(values).astype(np.int64)
    floats = _without_signed_zero(values)
    bits = np.where(np.isnan(floats), np.nan, floats).astype(np.float64).view(np.int64)
    return bits ^ ((bits >> 63) & ~_SMALLEST)


def _without_signed_zero(values: pa.Array) -> Array:
    floats = as_numpy(values)
    return np.where(floats == 0, 0, floats)
