"""Avro's types as ours, and ours as Avro's."""

from collections import Counter
from typing import Any

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.types import Fields, Type
from tailrace.schemes.avro.schema import Schema, as_record, require_name

MAX_TEXT_PRECISION = 76  # what Arrow's widest decimal holds
DURATION = t.Record(Fields(dict.fromkeys(("months", "days", "milliseconds"), t.INT64)))

_PLAIN: dict[str, Type] = {
    "boolean": t.BOOL,
    "int": t.INT32,
    "long": t.INT64,
    "float": t.FLOAT32,
    "double": t.FLOAT64,
    "bytes": t.BYTES,
    "string": t.TEXT,
}
_LOGICAL: dict[str | None, Type] = {
    "date": t.DATE,
    "timestamp-millis": t.INSTANT,
    "timestamp-micros": t.INSTANT,
    "local-timestamp-millis": t.TIMESTAMP,
    "local-timestamp-micros": t.TIMESTAMP,
    "uuid": t.TEXT,
    "duration": DURATION,
}
_DERIVED: dict[Type, Any] = {
    **{ours: name for name, ours in _PLAIN.items()},
    t.DATE: {"type": "int", "logicalType": "date"},
    t.INSTANT: {"type": "long", "logicalType": "timestamp-micros"},
    t.TIMESTAMP: {"type": "long", "logicalType": "local-timestamp-micros"},
}


def row_fields(schema: Schema) -> Fields:
    return Fields((field.name, type_of(field.schema)) for field in as_record(schema).fields)


def type_of(schema: Schema) -> Type:
    if schema.logical in _LOGICAL:
        return _LOGICAL[schema.logical]
    if schema.logical == "decimal" and schema.precision <= MAX_TEXT_PRECISION:
        return t.Decimal(schema.precision, schema.scale) if schema.precision <= t.MAX_PRECISION else t.TEXT
    match schema.kind:
        case "record":
            return t.Record(row_fields(schema)) if schema.fields else t.BOOL
        case "array":
            return t.List(type_of(schema.inner[0]))
        case "map":
            return t.Map(t.TEXT, type_of(schema.inner[0]))
        case "union":
            if by_name := members(schema):
                return t.Record(Fields((name, type_of(branch)) for name, branch in by_name.items()))
            widest = max(_valued(schema), key=lambda branch: branch.kind in ("long", "double"), default=None)
            return type_of(widest) if widest else t.TEXT
        case "fixed":
            return t.BYTES
        case "enum" | "null":
            return t.TEXT
    return _PLAIN[schema.kind]


def members(union: Schema) -> dict[str, Schema]:
    """The fields of the record that stands for a union, or none if one type holds all its values."""
    branches = _valued(union)
    if len(branches) < 2 or {str(branch) for branch in branches} in ({"int", "long"}, {"float", "double"}):
        return {}
    uses = Counter(branch.short_name.lower() for branch in branches)
    return {
        branch.name if branch.name and uses[branch.short_name.lower()] > 1 else branch.short_name: branch
        for branch in branches
    }


def _valued(union: Schema) -> list[Schema]:
    return [branch for branch in union.inner if branch.kind != "null"]


def derive(fields: Fields) -> dict[str, Any]:
    """The JSON of a schema for these fields, in which every value may be null."""
    records: list[str] = []

    def record(members: Fields) -> dict[str, Any]:
        records.append(name := f"Record{len(records)}" if records else "Row")
        for member in members:
            require_name(member, "a field")
        described = [{"name": key, "type": nullable(kind, key), "default": None} for key, kind in members.items()]
        return {"type": "record", "name": name, "fields": described}

    def nullable(kind: Type, field: str) -> Any:
        match kind:
            case t.NULL:
                return "null"
            case t.Decimal(precision, scale):
                return ["null", {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}]
            case t.List(item):
                return ["null", {"type": "array", "items": nullable(item, field)}]
            case t.Map(key, value):
                if key != t.TEXT:
                    raise PlanError(f'"{field}" holds {kind}, and the keys of an Avro map can only be text')
                return ["null", {"type": "map", "values": nullable(value, field)}]
            case t.Record(members):
                return ["null", record(members)]
        return ["null", _DERIVED[kind]]

    return record(fields)
