"""Avro's logical types, between the values that a file stores and those that a pipe holds.

Both directions raise ValueError, which ArrowInvalid is too, for a value that does not fit.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.kernels.arrays import as_arrow, as_numpy
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_type
from tailrace.schemes.avro.schema import Schema
from tailrace.schemes.avro.types import DURATION, MAX_TEXT_PRECISION, type_of
from tailrace.schemes.binary.arrays import Array, from_bytes, from_slices, to_slices

_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_UUID_DIGITS = [place for place in range(36) if place not in (8, 13, 18, 23)]
_UUID = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"


def interpreted(stored: pa.Array, schema: Schema) -> pa.Array:
    kind = arrow_type(type_of(schema))
    match schema.logical:
        case "date" | "timestamp-micros" | "local-timestamp-micros":
            return stored.view(kind)
        case "timestamp-millis" | "local-timestamp-millis":
            return stored.view(pa.timestamp("ms", kind.tz)).cast(kind)
        case "decimal" if schema.precision <= t.MAX_PRECISION:
            return _decimals(stored, kind)
        case "decimal" if schema.precision <= MAX_TEXT_PRECISION:
            return _decimal_text(_decimals(stored, pa.decimal256(schema.precision, 0)), schema.scale)
        case "uuid" if schema.kind == "fixed":
            octets, text = to_slices(stored)[1].reshape(-1, 16), np.full((len(stored), 36), ord("-"), np.uint8)
            text[:, _UUID_DIGITS[::2]], text[:, _UUID_DIGITS[1::2]] = _HEX[octets >> 4], _HEX[octets & 15]
            return _from_rows(text).view(kind)
        case "duration":
            amounts = np.frombuffer(to_slices(stored)[1], "<u4").reshape(-1, 3).astype(np.int64)
            return pa.StructArray.from_arrays([as_arrow(column) for column in amounts.T], fields=list(kind))
    return stored


def stored(values: pa.Array, schema: Schema) -> pa.Array:
    match schema.logical:
        case "date" if pa.types.is_date(values.type):
            return values.view(pa.int32())
        case "timestamp-millis" | "local-timestamp-millis" if pa.types.is_timestamp(values.type):
            return values.cast(pa.timestamp("ms", values.type.tz)).view(pa.int64())
        case "timestamp-nanos" | "local-timestamp-nanos" if pa.types.is_timestamp(values.type):
            return values.cast(pa.timestamp("ns", values.type.tz)).view(pa.int64())
        case "timestamp-micros" | "local-timestamp-micros":
            return values.view(pa.int64())
        case "decimal" if schema.precision <= MAX_TEXT_PRECISION:
            return _unscaled(values, schema)
        case "uuid":
            return _uuids(values, schema)
        case "duration":
            amounts = [values.field(name).cast(pa.uint32()) for name in DURATION.fields]
            if any(column.null_count for column in amounts):
                raise ValueError("a duration's months, days and milliseconds cannot be null")
            return _from_rows(np.column_stack([as_numpy(column, "<u4") for column in amounts]).view(np.uint8))
    return values


def _from_rows(rows: Array) -> pa.Array:
    return from_slices(np.full(len(rows), rows.shape[1]), rows.reshape(-1))


def _uuids(values: pa.Array, schema: Schema) -> pa.Array:
    if wrong := values.filter(pc.invert(pc.match_substring_regex(values, _UUID))):
        raise ValueError(f"{wrong[0].as_py()!r} is not a UUID")
    if schema.kind == "string":
        return values
    digits = to_slices(values)[1].reshape(-1, 36)[:, _UUID_DIGITS]
    nibbles = (digits & 15) + 9 * (digits >> 6)
    return _from_rows(nibbles[:, ::2] << 4 | nibbles[:, 1::2])


def _decimals(stored: pa.Array, kind: pa.DataType) -> pa.Array:
    """From big-endian two's complement of any length."""
    lengths, content = to_slices(stored)
    if not lengths.all():
        raise ValueError("a decimal has no bytes")
    ends, width = np.cumsum(lengths), kind.byte_width
    signs = (content[ends - lengths] >> 7) * np.uint8(255)
    little = np.repeat(signs, width).reshape(-1, width)
    for place in range(min(width, lengths.max(initial=0))):
        little[:, place] = np.where(lengths > place, content[np.maximum(ends - 1 - place, 0)], signs)
    if lengths.max(initial=0) > width:
        excess = np.repeat(ends, lengths) - np.arange(len(content)) > width
        if (content != np.repeat(signs, lengths))[excess].any() or ((little[:, -1] ^ signs) >> 7).any():
            raise ValueError(f"a decimal has more than {kind.precision} digits")
    decimals = pa.Array.from_buffers(kind, len(little), [None, pa.py_buffer(little)])
    decimals.validate(full=True)
    return decimals


def _decimal_text(unscaled: pa.Array, scale: int) -> pa.Array:
    """Arrow's own cast would write a small value with an exponent."""
    text = unscaled.cast(pa.string())
    if not scale:
        return text
    padded = pc.utf8_lpad(pc.utf8_ltrim(text, "-"), scale + 1, "0")
    nothing, minus, point = from_bytes([b"", b"-", b"."], pa.string())
    sign = pc.if_else(pc.starts_with(text, "-"), minus, nothing)
    whole, fraction = pc.utf8_slice_codeunits(padded, 0, -scale), pc.utf8_slice_codeunits(padded, -scale)
    return pc.binary_join_element_wise(sign, whole, point, fraction, nothing)


def _unscaled(values: pa.Array, schema: Schema) -> pa.Array:
    if pa.types.is_integer(values.type):
        values = values.cast(pa.decimal128(19, 0))
    kind = (pa.decimal128 if schema.precision <= t.MAX_PRECISION else pa.decimal256)(schema.precision, schema.scale)
    width = (10**schema.precision).bit_length() // 8 + 1
    big = np.ascontiguousarray(as_numpy(values.cast(kind), np.uint8).reshape(-1, kind.byte_width)[:, width - 1 :: -1])
    signs = (big[:, :1] >> 7) * np.uint8(255)
    if schema.kind == "fixed":
        padding = np.repeat(signs, max(schema.size - width, 0), axis=1)
        return _from_rows(np.hstack([padding, big[:, -schema.size :]]))
    needed = np.ones(big.shape, np.bool_)
    lengths, seen = np.ones(len(big), np.int32), np.zeros(len(big), np.bool_)
    for place in range(width - 1):
        # A leading byte is needed once it, or the top bit of the next, differs from the sign.
        seen |= (big[:, place] != signs[:, 0]) | ((big[:, place + 1] ^ signs[:, 0]) > 127)
        needed[:, place] = seen
        lengths += seen
    return from_slices(lengths, big.reshape(-1).compress(needed.reshape(-1)))
