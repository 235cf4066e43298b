"""An Avro schema as a tree, with its names resolved."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from tailrace.errors import PlanError, listing, suggestion
from tailrace.frozen import frozen
from tailrace.plan.declared import MAX_NESTING

MAX_TYPES = 100_000  # with each use of a name counted in full: thirty names that each use the last twice make a billion

PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
ORDERS = ("ascending", "descending", "ignore")
NO_DEFAULT = ...

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ON_LONG = [f"{local}timestamp-{unit}" for local in ("", "local-") for unit in ("millis", "micros", "nanos")]
_LOGICAL_TYPES = {
    ("int", 0): ("date", "time-millis"),
    ("long", 0): ("time-micros", *_ON_LONG),
    ("string", 0): ("uuid",),
    ("fixed", 12): ("duration",),
    ("fixed", 16): ("uuid",),
}


@frozen(eq=False)
class Field:
    name: str
    schema: Schema
    default: Any = NO_DEFAULT  # as JSON
    aliases: tuple[str, ...] = ()
    order: str = "ascending"


@frozen(eq=False)
class Schema:
    kind: str  # a primitive, or record, enum, fixed, array, map or union
    name: str = ""  # in full
    aliases: tuple[str, ...] = ()
    fields: tuple[Field, ...] = ()
    inner: tuple[Schema, ...] = ()  # a union's branches, or the one type of an array's or map's values
    symbols: tuple[str, ...] = ()
    default_symbol: str | None = None
    size: int = 0
    logical: str | None = None
    precision: int = 0
    scale: int = 0

    def __str__(self) -> str:
        if self.logical:
            return f"decimal({self.precision},{self.scale})" if self.logical == "decimal" else self.logical
        if self.inner:
            return f"{self.kind}<{', '.join(map(str, self.inner))}>"
        return f"{self.kind} {self.name}".strip()

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2] or self.kind

    @cached_property
    def weight(self) -> int:
        return 1 + sum(child.weight for child in self._children)

    @cached_property
    def depth(self) -> int:
        nests = self.kind != "union" or sum(branch.kind != "null" for branch in self.inner) > 1
        return max((child.depth + nests for child in self._children), default=0)

    @property
    def _children(self) -> tuple[Schema, ...]:
        return self.inner or tuple(field.schema for field in self.fields)


@lru_cache(maxsize=64)
def parse(text: str, *, strict: bool = False) -> Schema:
    """Read a schema's JSON. Only if `strict` must its names be legal: files with others exist, and can be read."""
    try:
        return _Parser(strict).parse(json.loads(text), "")
    except json.JSONDecodeError as error:
        raise PlanError(f"the Avro schema is not JSON: {error}") from None
    except RecursionError, ValueError:
        raise PlanError("the Avro schema's JSON is nested too deeply or holds too long a number") from None


def as_record(schema: Schema) -> Schema:
    """A file of anything but records with fields reads as records of one field, which have the same bytes."""
    return schema if schema.fields else Schema("record", fields=(Field("value", schema),))


def require_name(name: str, what: str) -> None:
    if not _NAME.fullmatch(name):
        raise PlanError(
            f'Avro cannot name {what} "{name}": a name has only ASCII letters, digits and _, and no digit first. '
            f'Rename it, for instance to "{re.sub(r"^(?=[0-9]|$)|[^A-Za-z0-9_]", "_", name)}"'
        )


class _Parser:
    def __init__(self, strict: bool) -> None:
        self._strict = strict
        self._named: dict[str, Schema | None] = {}  # None while a record's own fields are being read

    def parse(self, node: Any, namespace: str) -> Schema:
        if isinstance(node, str):
            return self._look_up(node, namespace)
        if isinstance(node, list):
            schema = self._union(node, namespace)
        elif isinstance(node, dict):
            schema = self._object(node, namespace)
        else:
            raise PlanError(f"{json.dumps(node)} is not an Avro type")
        if self._strict and isinstance(node, dict) and node.get("logicalType") == "decimal" and not schema.logical:
            raise PlanError(f"this Avro decimal's type, precision and scale do not agree: {json.dumps(node)[:200]}")
        if schema.depth > MAX_NESTING:
            raise PlanError(f"the Avro schema nests more than {MAX_NESTING} levels deep")
        if schema.weight > MAX_TYPES:
            raise PlanError(f"the Avro schema spells out to more than {MAX_TYPES:,} types")
        return schema

    def _look_up(self, name: str, namespace: str) -> Schema:
        if name in PRIMITIVES:
            return Schema(name)
        full = next((full for full in (f"{namespace}.{name}", name) if full in self._named), None)
        if full is None:
            raise PlanError(f'the Avro schema has no type "{name}".{suggestion(name, [*PRIMITIVES, *self._named])}')
        if (schema := self._named[full]) is None:
            raise PlanError(f'the Avro record "{full}" is recursive, and no type of Tailrace can hold itself')
        return schema

    def _union(self, branches: list[Any], namespace: str) -> Schema:
        inner = tuple(self.parse(branch, namespace) for branch in branches)
        if any(branch.kind == "union" for branch in inner):
            raise PlanError("an Avro union cannot hold another union")
        _require_distinct((branch.name or branch.kind for branch in inner), "an Avro union has the type")
        return Schema("union", inner=inner)

    def _object(self, node: Mapping[str, Any], namespace: str) -> Schema:
        kind = _attribute(node, "type", object)
        if kind in ("record", "error", "enum", "fixed"):
            return self._define(node, namespace)
        if kind in ("array", "map"):
            values = _attribute(node, "items" if kind == "array" else "values", object)
            return Schema(kind, inner=(self.parse(values, namespace),))
        return _annotated(Schema(kind), node) if kind in PRIMITIVES else self.parse(kind, namespace)

    def _define(self, node: Mapping[str, Any], namespace: str) -> Schema:
        name = _attribute(node, "name", str)
        if "." not in name and (namespace := _attribute(node, "namespace", str, namespace)):
            name = f"{namespace}.{name}"
        self._require_names(name.split("."), "a type")
        if name in self._named:
            raise PlanError(f'the Avro schema defines "{name}" twice')
        self._named[name] = None
        schema = Schema(node["type"], name, _texts(node, "aliases", []))
        if schema.kind == "fixed":
            schema = _annotated(replace(schema, size=_attribute(node, "size", int)), node)
            if not 0 <= schema.size < 2**31:
                raise PlanError(f'the Avro type "{name}" cannot have the size {schema.size}')
        elif schema.kind == "enum":
            schema = self._enum(schema, node)
        else:
            fields = tuple(self._field(field, name.rpartition(".")[0]) for field in _attribute(node, "fields", list))
            _require_distinct((field.name for field in fields), f'the Avro record "{name}" has the field')
            schema = replace(schema, kind="record", fields=fields)
        self._named[name] = schema
        return schema

    def _enum(self, schema: Schema, node: Mapping[str, Any]) -> Schema:
        symbols, default = _texts(node, "symbols"), node.get("default")
        self._require_names(symbols, "a symbol")
        _require_distinct(symbols, f'the Avro enum "{schema.name}" has the symbol')
        if self._strict and default not in (None, *symbols):
            raise PlanError(f'the default of the Avro enum "{schema.name}" is not one of {listing(symbols)}')
        return replace(schema, symbols=symbols, default_symbol=default if default in symbols else None)

    def _field(self, node: Any, namespace: str) -> Field:
        if not isinstance(node, dict):
            raise PlanError(f'an Avro field has a "name" and a "type", and {json.dumps(node)} does not')
        name, order = _attribute(node, "name", str), _attribute(node, "order", str, "ascending").lower()
        self._require_names([name], "a field")
        if order not in ORDERS:
            raise PlanError(f'the Avro field "{name}" has the order "{order}"; choose from {listing(ORDERS)}')
        schema = self.parse(_attribute(node, "type", object), namespace)
        return Field(name, schema, node.get("default", NO_DEFAULT), _texts(node, "aliases", []), order)

    def _require_names(self, names: Iterable[str], what: str) -> None:
        for name in names if self._strict else ():
            require_name(name, what)


def _annotated(schema: Schema, node: Mapping[str, Any]) -> Schema:
    """The specification has a reader ignore a logical type that is unknown or does not fit."""
    logical, precision, scale = node.get("logicalType"), node.get("precision"), node.get("scale", 0)
    if logical in _LOGICAL_TYPES.get((schema.kind, schema.size), ()):
        return replace(schema, logical=logical)
    if logical == "decimal" and schema.kind in ("bytes", "fixed") and type(precision) is type(scale) is int:
        most = (8 * min(schema.size, 2**31) - 1) * math.log10(2) if schema.kind == "fixed" else math.inf
        if 1 <= precision <= most and 0 <= scale <= precision:
            return replace(schema, logical=logical, precision=precision, scale=scale)
    return schema


def _attribute(node: Mapping[str, Any], key: str, kind: type, default: Any = None) -> Any:
    value = default if node.get(key) is None else node[key]
    if value is None or not isinstance(value, kind):
        raise PlanError(f'"{key}" is missing or wrong in this part of the Avro schema: {json.dumps(node)[:200]}')
    return value


def _texts(node: Mapping[str, Any], key: str, default: list[str] | None = None) -> tuple[str, ...]:
    values = _attribute(node, key, list, default)
    if not all(isinstance(value, str) for value in values):
        raise PlanError(f'"{key}" must list text in this part of the Avro schema: {json.dumps(node)[:200]}')
    return tuple(values)


def _require_distinct(names: Iterable[str], lead: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise PlanError(f'{lead} "{name}" twice')
        seen.add(name)
