"""A field's default, from the JSON of a schema to the bytes that a writer would have stored."""

import json
import struct
from contextlib import suppress
from typing import Any

from tailrace.errors import PlanError
from tailrace.kernels.records import ZIGZAG
from tailrace.schemes.avro.schema import NO_DEFAULT, Field, Schema
from tailrace.schemes.binary.framing import spelt


def stored_default(field: Field) -> bytes:
    try:
        return _stored(field.default, field.schema)
    except ValueError, OverflowError:
        shown = json.dumps(field.default)
        raise PlanError(f'the Avro field "{field.name}" is {field.schema}, and its default {shown} is not') from None


def require_valid_defaults(schema: Schema) -> None:
    for field in schema.fields:
        require_valid_defaults(field.schema)
        if field.default is not NO_DEFAULT:
            stored_default(field)
    for inner in schema.inner:
        require_valid_defaults(inner)


def sized(data: bytes) -> bytes:
    return spelt(ZIGZAG, len(data)) + data


def _stored(value: Any, schema: Schema) -> bytes:
    match schema.kind, value:
        case "union", _:
            for index, branch in enumerate(schema.inner):
                with suppress(ValueError, OverflowError):
                    return spelt(ZIGZAG, index) + _stored(value, branch)
        case "null", None:
            return b""
        case "boolean", bool():
            return bytes([value])
        case (("int" | "long"), int()) if type(value) is int:
            value.to_bytes(4 if schema.kind == "int" else 8, signed=True)  # raises if it does not fit
            return spelt(ZIGZAG, value)
        case (("float" | "double"), (int() | float() | "NaN" | "Infinity" | "-Infinity")) if type(value) is not bool:
            return struct.pack("<f" if schema.kind == "float" else "<d", float(value))
        case (("string" | "bytes"), str()):
            return sized(value.encode("utf-8" if schema.kind == "string" else "latin-1"))
        case "fixed", str() if len(value) == schema.size:
            return value.encode("latin-1")
        case "enum", str():
            return spelt(ZIGZAG, schema.symbols.index(value))
        case "array", list():
            return _items([_stored(item, schema.inner[0]) for item in value])
        case "map", dict():
            return _items([sized(key.encode()) + _stored(item, schema.inner[0]) for key, item in value.items()])
        case "record", dict():
            return b"".join(_stored(value.get(field.name, field.default), field.schema) for field in schema.fields)
    raise ValueError(value)


def _items(items: list[bytes]) -> bytes:
    return b"".join([spelt(ZIGZAG, len(items)), *items, b"\0"]) if items else b"\0"
