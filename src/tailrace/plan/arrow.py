"""Our types as Arrow's, and back. Every batch that crosses a layer has exactly these Arrow types."""

from collections.abc import Iterable

import pyarrow as pa

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.declared import MAX_NESTING
from tailrace.plan.types import Fields, Type

BEYOND_YEARS = "holds a date or time outside the years 1 to 9999"

_DAYS = range(-719_162, 2_932_897)  # of those years, from 1970
_MICROSECONDS_A_DAY = 86_400_000_000
_PRIMITIVES: dict[Type, pa.DataType] = {
    t.NULL: pa.null(),
    t.BOOL: pa.bool_(),
    t.INT32: pa.int32(),
    t.INT64: pa.int64(),
    t.FLOAT32: pa.float32(),
    t.FLOAT64: pa.float64(),
    t.TEXT: pa.string(),
    t.BYTES: pa.binary(),
    t.DATE: pa.date32(),
    t.TIMESTAMP: pa.timestamp("us"),
    t.INSTANT: pa.timestamp("us", "UTC"),
}
# Arrow's other types, each with the narrowest of ours that holds all its values.
_HOLDERS: dict[pa.DataType, Type] = {
    **{arrow: ours for ours, arrow in _PRIMITIVES.items()},
    **dict.fromkeys([pa.int8(), pa.int16(), pa.uint8(), pa.uint16()], t.INT32),
    **dict.fromkeys([pa.null(), pa.large_string(), pa.string_view()], t.TEXT),
    **dict.fromkeys([pa.large_binary(), pa.binary_view()], t.BYTES),
    pa.uint32(): t.INT64,
    pa.uint64(): t.Decimal(20, 0),
    pa.float16(): t.FLOAT32,
    pa.date64(): t.DATE,
}


def arrow_type(kind: Type) -> pa.DataType:
    match kind:
        case t.Decimal(precision, scale):
            return pa.decimal128(precision, scale)
        case t.List(item):
            return pa.list_(arrow_type(item))
        case t.Map(key, value):
            return pa.map_(arrow_type(key), arrow_type(value))
        case t.Record(fields):
            return pa.struct(arrow_schema(fields))
    return _PRIMITIVES[kind]


def arrow_schema(fields: Fields) -> pa.Schema:
    return pa.schema([(name, arrow_type(kind)) for name, kind in fields.items()])


def table_of(batches: Iterable[pa.RecordBatch], fields: Fields) -> pa.Table:
    return pa.Table.from_batches(batches, arrow_schema(fields))


def fields_of(schema: pa.Schema | pa.StructType, depth: int = 0) -> Fields:
    return Fields((field.name, type_of(field.type, field.name, depth)) for field in schema)


def type_of(arrow: pa.DataType, name: str, depth: int = 0) -> Type:
    """The type of ours that holds the values of the field `name`."""
    if depth > MAX_NESTING:
        raise PlanError(f'the field "{name}" nests more than {MAX_NESTING} levels deep')
    if isinstance(arrow, pa.BaseExtensionType):
        return type_of(arrow.storage_type, name, depth)
    if arrow in _HOLDERS:
        return _HOLDERS[arrow]
    if pa.types.is_timestamp(arrow):
        return t.INSTANT if arrow.tz else t.TIMESTAMP
    if pa.types.is_decimal(arrow) and 0 <= arrow.scale <= arrow.precision <= t.MAX_PRECISION:
        return t.Decimal(arrow.precision, arrow.scale)
    if pa.types.is_fixed_size_binary(arrow):
        return t.BYTES
    if pa.types.is_dictionary(arrow):
        return type_of(arrow.value_type, name, depth)
    if pa.types.is_map(arrow):
        return t.Map(type_of(arrow.key_type, name, depth + 1), type_of(arrow.item_type, name, depth + 1))
    if pa.types.is_struct(arrow):
        return t.Record(fields_of(arrow, depth + 1))
    if pa.types.is_list(arrow) or pa.types.is_large_list(arrow) or pa.types.is_fixed_size_list(arrow):
        return t.List(type_of(arrow.value_type, name, depth + 1))
    raise PlanError(f'the field "{name}" has the Arrow type {arrow}, which no type of Tailrace holds')


def flaw_in(rows: pa.RecordBatch | pa.Table) -> str | None:
    """What is wrong with Arrow data from a user, if it has a value that its field's type does not hold."""
    for name, values in zip(rows.schema.names, rows.columns, strict=True):
        try:
            values.validate(full=True)
        except pa.ArrowInvalid as error:
            return f'the field "{name}" holds an invalid value: {error}'
    return f'the field "{beyond}" {BEYOND_YEARS}' if (beyond := field_beyond_years(rows)) else None


def field_beyond_years(rows: pa.RecordBatch | pa.Table) -> str | None:
    """The first field that holds a date or a timestamp outside the years 1 to 9999, which Arrow allows."""
    named = zip(rows.schema.names, rows.columns, strict=True)
    return next((name for name, values in named if _is_beyond_years(values)), None)


def _is_beyond_years(values: pa.Array | pa.ChunkedArray) -> bool:
    if isinstance(values, pa.ChunkedArray):
        return any(map(_is_beyond_years, values.chunks))
    if pa.types.is_struct(values.type):
        return any(map(_is_beyond_years, values.flatten()))
    if values.type.num_fields:
        entries = values.view(pa.list_(values.type.field(0))) if pa.types.is_map(values.type) else values
        return _holds_times(values.type) and _is_beyond_years(entries.flatten())
    if not _holds_times(values.type) or values.null_count == len(values):
        return False
    import pyarrow.compute as pc

    a_day = 1 if values.type == pa.date32() else _MICROSECONDS_A_DAY
    least, most = (bound.value // a_day for bound in pc.min_max(values).values())
    return not (least in _DAYS and most in _DAYS)


def _holds_times(kind: pa.DataType) -> bool:
    inner = (kind.field(place).type for place in range(kind.num_fields))
    return kind == pa.date32() or pa.types.is_timestamp(kind) or any(map(_holds_times, inner))


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Give a batch the schema's names and types, by position. A cast that would lose data raises."""
    renamed = batch.rename_columns(schema.names)
    return renamed if renamed.schema == schema else renamed.cast(schema)


def detached(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A batch to keep for long: a copy, if its columns are slices that would keep more memory alive."""
    pinned = any(
        buffer is not None and buffer.parent is not None for each in batch.columns for buffer in each.buffers()
    )
    return pa.concat_batches([batch]) if pinned else batch
