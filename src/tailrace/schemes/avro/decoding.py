"""From the columns that the kernel finds under a writer's schema to Arrow arrays under a reader's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tailrace.errors import listing
from tailrace.frozen import frozen
from tailrace.kernels.arrays import as_arrow, offsets_from
from tailrace.kernels.records import CONSTANT, ZIGZAG
from tailrace.plan.arrow import arrow_type
from tailrace.schemes.avro.defaults import stored_default
from tailrace.schemes.avro.logical import interpreted
from tailrace.schemes.avro.schema import NO_DEFAULT, Field, Schema
from tailrace.schemes.avro.types import members, type_of
from tailrace.schemes.binary import arrays
from tailrace.schemes.binary.framing import Damaged
from tailrace.schemes.binary.layout import Bytes, Choice, Decoder, Layout, Number, Part, Repeat

STRING = Schema("string")
FIXED_WIDTH: dict[str, np.dtype] = {"boolean": np.dtype("u1"), "float": np.dtype("<f4"), "double": np.dtype("<f8")}

_PROMOTIONS = {
    "int": ("long", "float", "double"),
    "long": ("float", "double"),
    "float": ("double",),
    "string": ("bytes",),
    "bytes": ("string",),
}


class Mismatch(Exception):
    """The file is sound, but the reader's schema cannot take what it holds."""


def layout_of(schema: Schema) -> Layout:
    match schema.kind:
        case "null" | "record":
            return tuple(layout_of(field.schema) for field in schema.fields)
        case "int" | "long" | "enum":
            return Number(ZIGZAG)
        case "bytes" | "string":
            return Bytes(ZIGZAG)
        case "array":
            return Repeat(ZIGZAG, layout_of(schema.inner[0]))
        case "map":
            return Repeat(ZIGZAG, (Bytes(ZIGZAG), layout_of(schema.inner[0])))
        case "union":
            return Choice(ZIGZAG, dict(enumerate(map(layout_of, schema.inner))))
    return Bytes(CONSTANT, schema.size if schema.kind == "fixed" else FIXED_WIDTH[schema.kind].itemsize)


def default_column(field: Field, count: int) -> pa.Array:
    data, layout = stored_default(field), layout_of(field.schema)
    Decoder(layout).decode(data, [0], [len(data)], [1])
    value = Resolver(declared=True).values(field.schema, field.schema, layout, 1, field.name)
    return value.take(as_arrow(np.zeros(count, np.int32)))


@frozen
class Resolver:
    """Follows the specification's schema resolution.

    A reader's schema that was not `declared` is merely the first file's, so it may not drop or reinterpret anything.
    """

    declared: bool

    def match(self, writer: Schema, reader: Schema, path: str) -> dict[str, int | None]:
        """For each of the reader's fields, the position of the writer's; None where the default stands in."""
        positions = {field.name: position for position, field in enumerate(writer.fields)}
        matches: dict[str, int | None] = {}
        for field in reader.fields:
            matches[field.name] = next((positions[n] for n in (field.name, *field.aliases) if n in positions), None)
            if matches[field.name] is None and field.default is NO_DEFAULT:
                raise Mismatch(f'it lacks "{path}{field.name}", which has no default. It has: {listing(positions)}')
        used = set(matches.values())
        if not self.declared and (extra := [path + name for name, place in positions.items() if place not in used]):
            raise Mismatch(f"it has fields that would be lost: {listing(extra)}")
        return matches

    def columns(
        self, writer: Schema, wanted: Sequence[tuple[Field, int | None]], layout: Layout, count: int, path: str
    ) -> list[pa.Array]:
        """Some fields of a record, each given with the position that `match` found for it."""
        assert isinstance(layout, tuple)
        return [
            default_column(field, count)
            if position is None
            else self.values(writer.fields[position].schema, field.schema, layout[position], count, path + field.name)
            for field, position in wanted
        ]

    def values(self, writer: Schema, reader: Schema, layout: Layout, count: int, path: str) -> pa.Array:
        if isinstance(layout, Choice):
            return self._branches(writer, reader, layout, path)
        if reader.kind == "union" and (branch := _branch_for(writer, reader)):
            return _as_branch(self.values(writer, branch, layout, count, path), branch, reader)
        if not _resolves(writer, reader):
            raise Mismatch(f'"{path}" holds {writer} where {reader} is expected')
        if writer.kind == "null":
            return pa.nulls(count, pa.string())
        if isinstance(layout, tuple):
            return self._records(writer, reader, layout, count, path)
        if isinstance(layout, Repeat):
            return self._collections(writer, reader, layout, path)
        if writer.kind == "enum":
            return self._symbols(writer, reader, layout, path)
        try:
            return self._scalars(writer, reader, layout, path)
        except ValueError as error:
            raise Damaged(f'a value of "{path}" is not a valid {reader}: {error}') from error

    def _branches(self, writer: Schema, reader: Schema, layout: Choice, path: str) -> pa.Array:
        """A branch that the reader cannot take matters only if a value uses it."""
        by_branch = {
            index: self.values(branch, reader, layout.cases[index], count, path)
            for index, branch in enumerate(writer.inner)
            if (count := int(np.count_nonzero(layout.numbers == index)))
        }
        return arrays.weave(layout.numbers, by_branch, arrow_type(type_of(reader)))

    def _records(self, writer: Schema, reader: Schema, layout: Layout, count: int, path: str) -> pa.Array:
        matches = self.match(writer, reader, f"{path}.")
        if not reader.fields:
            return as_arrow(np.ones(count, np.bool_))
        wanted = [(field, matches[field.name]) for field in reader.fields]
        return pa.StructArray.from_arrays(self.columns(writer, wanted, layout, count, f"{path}."), list(matches))

    def _collections(self, writer: Schema, reader: Schema, layout: Repeat, path: str) -> pa.Array:
        offsets = offsets_from(layout.numbers)
        starts, count = as_arrow(offsets), int(offsets[-1])
        if writer.kind == "array":
            items = self.values(writer.inner[0], reader.inner[0], layout.item, count, path)
            return pa.ListArray.from_arrays(starts, items)
        assert isinstance(layout.item, tuple)
        keys = self.values(STRING, STRING, layout.item[0], count, path)
        items = self.values(writer.inner[0], reader.inner[0], layout.item[1], count, path)
        return pa.MapArray.from_arrays(starts, keys, items)

    def _symbols(self, writer: Schema, reader: Schema, layout: Part, path: str) -> pa.Array:
        codes = layout.numbers
        if len(codes) and not 0 <= codes.min() <= codes.max() < len(writer.symbols):
            raise Damaged(f'a value of "{path}" is not among the symbols of its enum')
        known, symbols = set(reader.symbols), list(writer.symbols)
        for code, symbol in enumerate(symbols):
            if self.declared and symbol not in known:
                if reader.default_symbol is None and code in codes:
                    raise Mismatch(f'"{path}" holds "{symbol}", which is not among {listing(reader.symbols)}')
                symbols[code] = reader.default_symbol or ""
        return arrays.from_bytes([symbol.encode() for symbol in symbols], pa.string()).take(as_arrow(codes))

    def _scalars(self, writer: Schema, reader: Schema, layout: Part, path: str) -> pa.Array:
        if (writer.logical and reader.logical) or not self.declared:
            same_form = type_of(writer) == type_of(reader) and pa.types.is_temporal(arrow_type(type_of(reader)))
            if writer.logical != reader.logical and not same_form:
                raise Mismatch(f'"{path}" holds {writer} where {reader} is expected')
            if writer.logical:
                return _widened(interpreted(_stored(writer, writer, layout), writer), writer, reader, path)
        return interpreted(_stored(writer, reader, layout), reader)


def _stored(writer: Schema, reader: Schema, layout: Part) -> pa.Array:
    if writer.kind in ("bytes", "string", "fixed"):
        return arrays.from_slices(layout.numbers, layout.content, pa.string() if reader.kind == "string" else None)
    values = layout.content.view(FIXED_WIDTH[writer.kind]) if writer.kind in FIXED_WIDTH else layout.numbers
    if writer.kind in ("boolean", "int") and len(values):
        lowest, highest = (0, 1) if writer.kind == "boolean" else (-(2**31), 2**31 - 1)
        if not lowest <= values.min() <= values.max() <= highest:
            raise ValueError("it is out of range")
    with np.errstate(invalid="ignore"):  # a signalling NaN
        kind = {"boolean": "?", "int": "i4", "long": "i8", "float": "f4", "double": "f8"}[reader.kind]
        return as_arrow(values.astype(kind))


def _widened(values: pa.Array, writer: Schema, reader: Schema, path: str) -> pa.Array:
    """Only decimals can differ here. Reading the digits at another scale would change the value, so cast."""
    kind = arrow_type(type_of(reader))
    if values.type == kind and writer.scale == reader.scale:
        return values
    if pa.types.is_decimal(values.type) and pa.types.is_decimal(kind):
        try:
            return values.cast(kind)
        except pa.ArrowInvalid:
            pass
    raise Mismatch(f'"{path}" holds a {writer} that does not fit {reader}')


def _resolves(writer: Schema, reader: Schema) -> bool:
    same = writer.kind == reader.kind and writer.size == reader.size
    return same or reader.kind in _PROMOTIONS.get(writer.kind, ())


def _branch_for(writer: Schema, union: Schema) -> Schema | None:
    """The branch of the same name, else one of the same kind, else the first to which the value can be promoted."""

    def distance(branch: Schema) -> tuple[bool, bool, bool]:
        names = [replace(branch, name=name).short_name for name in (branch.name, *branch.aliases)]
        return branch.kind != writer.kind, branch.name != writer.name, writer.short_name not in names

    return min((branch for branch in union.inner if _resolves(writer, branch)), key=distance, default=None)


def _as_branch(values: pa.Array, branch: Schema, union: Schema) -> pa.Array:
    kind = arrow_type(type_of(union))
    if branch.kind == "null":
        return pa.nulls(len(values), kind)
    if not (by_name := members(union)):
        return values if values.type == kind else values.cast(kind)
    columns = [values if by_name[field.name] is branch else pa.nulls(len(values), field.type) for field in kind]
    return pa.StructArray.from_arrays(columns, fields=list(kind))
