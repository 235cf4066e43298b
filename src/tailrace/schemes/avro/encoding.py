"""From Arrow arrays to the columns that the kernel writes under a schema."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import OutputError, listing
from tailrace.kernels.arrays import as_numpy, items_of, offsets_of, validity
from tailrace.kernels.records import CONSTANT, ZIGZAG
from tailrace.plan import arrow
from tailrace.schemes.avro.decoding import FIXED_WIDTH, STRING, default_column
from tailrace.schemes.avro.fitting import branch_for, is_spelt_out
from tailrace.schemes.avro.logical import stored
from tailrace.schemes.avro.schema import Schema
from tailrace.schemes.avro.types import members
from tailrace.schemes.binary import arrays
from tailrace.schemes.binary.layout import Bytes, Choice, Layout, Number, Repeat


def record_layout(columns: dict[str, pa.Array], count: int, schema: Schema, path: str = "") -> Layout:
    """The columns must have passed `fitting.require_fields_fit`."""
    return tuple(
        _layout(
            columns[field.name] if field.name in columns else default_column(field, count),
            field.schema,
            path + field.name,
        )
        for field in schema.fields
    )


def _layout(values: pa.Array, schema: Schema, path: str) -> Layout:
    if schema.kind == "union":
        return _choice(values, schema, path)
    if schema.kind == "null":
        if values.null_count < len(values):
            raise _refusal(path, schema, "it holds a value")
        return ()
    if values.null_count:
        raise _refusal(path, schema, "it holds a null. Fill it, or declare a union with null")
    if schema.kind == "record":
        columns = dict(zip(values.type.names, values.flatten(), strict=True)) if schema.fields else {}
        return record_layout(columns, len(values), schema, f"{path}.")
    if schema.kind in ("array", "map"):
        return _repeat(values, schema, path)
    try:
        return _scalars(stored(values, schema), schema)
    except ValueError as error:
        raise _refusal(path, schema, str(error)) from None


def _repeat(values: pa.Array, schema: Schema, path: str) -> Repeat:
    items = items_of(values)
    if schema.kind == "array":
        item = _layout(items, schema.inner[0], path)
    else:
        item = (_layout(items.field(0), STRING, path), _layout(items.field(1), schema.inner[0], path))
    return Repeat(ZIGZAG, item, numbers=np.diff(offsets_of(values)))


def _choice(values: pa.Array, union: Schema, path: str) -> Choice:
    null = next((index for index, branch in enumerate(union.inner) if branch.kind == "null"), None)
    choices, present = np.full(len(values), null or 0, np.int32), np.zeros(len(values), np.bool_)
    cases: dict[int | None, Layout] = dict.fromkeys(range(len(union.inner)), ())
    for branch, column in _by_branch(values, union, path).items():
        chosen, index = validity(column), union.inner.index(branch)
        if (present & chosen).any():
            raise _refusal(path, union, "more than one of its fields is set")
        present |= chosen
        choices += chosen * np.int32(index - (null or 0))  # many times as fast as assigning through a mask
        cases[index] = _layout(arrays.pick(column, chosen), branch, path)
    if null is None and not present.all():
        raise _refusal(path, union, "it holds a null")
    return Choice(ZIGZAG, cases, numbers=choices)


def _by_branch(values: pa.Array, union: Schema, path: str) -> dict[Schema, pa.Array]:
    if values.null_count == len(values):
        return {}
    kind = arrow.type_of(values.type, path)
    if is_spelt_out(kind, union):
        by_name = members(union)
        return {by_name[name]: column for name, column in zip(values.type.names, values.flatten(), strict=True)}
    return {branch_for(kind, union, path): values}


def _scalars(values: pa.Array, schema: Schema) -> Layout:
    if schema.kind in ("int", "long"):
        values = values.cast(pa.int32()) if schema.kind == "int" else values
        return Number(ZIGZAG, numbers=as_numpy(values))
    if schema.kind == "enum":
        codes = pc.index_in(values, arrays.from_bytes([symbol.encode() for symbol in schema.symbols], pa.string()))
        if codes.null_count:
            raise ValueError(f"{values.filter(codes.is_null())[0].as_py()!r} is not among {listing(schema.symbols)}")
        return Number(ZIGZAG, numbers=as_numpy(codes, np.int32))
    if schema.kind in FIXED_WIDTH:
        values = values if schema.kind == "boolean" else _floats(values, pa.from_numpy_dtype(FIXED_WIDTH[schema.kind]))
        return Bytes(CONSTANT, FIXED_WIDTH[schema.kind].itemsize, content=as_numpy(values, np.uint8))
    lengths, content = arrays.to_slices(values)
    if schema.kind != "fixed":
        return Bytes(ZIGZAG, numbers=lengths, content=content)
    if len(wrong := lengths[lengths != schema.size]):
        raise ValueError(f"a value has {wrong[0]} bytes, not {schema.size}")
    return Bytes(CONSTANT, schema.size, content=content)


def _floats(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type == kind:
        return values
    floats = values.cast(kind)
    if overflowed := values.filter(pc.and_(pc.is_inf(floats), pc.is_finite(values))):
        raise ValueError(f"{overflowed[0].as_py()} is too large")
    return floats


def _refusal(path: str, schema: Schema, reason: str) -> OutputError:
    return OutputError(f'cannot write "{path}" as the Avro type {schema}: {reason}')
