"""How each engine spells types and constants."""

import math
import re
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from tailrace.plan import types as t
from tailrace.plan.types import Type

_SHARED_TYPES: dict[Type, str] = {
    t.BOOL: "BOOLEAN",
    t.INT32: "INTEGER",
    t.INT64: "BIGINT",
    t.FLOAT32: "FLOAT",
    t.FLOAT64: "DOUBLE",
    t.DATE: "DATE",
}


class Dialect(ABC):
    """A value of the type of a bare None is held as text."""

    name: ClassVar[str]
    _types: ClassVar[dict[Type, str]]

    def type(self, kind: Type) -> str:
        if isinstance(kind, t.Decimal):
            return f"DECIMAL({kind.precision},{kind.scale})"
        return self._types.get(t.TEXT if kind == t.NULL else kind) or self._nested_type(kind)

    def literal(self, value: Any, kind: Type) -> str:
        """A single value or a null, of exactly the type given. The result needs no parentheses."""
        if value is None:
            return f"CAST(NULL AS {self.type(kind)})"
        match kind:
            case t.BOOL:
                return "true" if value else "false"
            case t.TEXT:
                return self._text(value)
            case t.BYTES:
                return f"unhex('{value.hex()}')"
            case t.DATE | t.TIMESTAMP | t.INSTANT:
                return f"{self.type(kind)} '{value}'"
            case t.INT32 | t.INT64:
                return str(value) if kind == t.INT32 and value >= 0 else f"CAST({value} AS {self.type(kind)})"
            case t.FLOAT32 | t.FLOAT64:
                return f"CAST('{'NaN' if math.isnan(value) else repr(float(value))}' AS {self.type(kind)})"
        return f"CAST('{value:f}' AS {self.type(kind)})"

    @abstractmethod
    def quoted(self, name: str) -> str:
        """The name of a record's field as an identifier."""

    @abstractmethod
    def function(self, parameter: str, body: str) -> str:
        """A lambda."""

    @abstractmethod
    def _text(self, value: str) -> str: ...

    @abstractmethod
    def _nested_type(self, kind: Type) -> str: ...


class _DuckDB(Dialect):
    name = "duckdb"
    _types: ClassVar = _SHARED_TYPES | {
        t.TEXT: "VARCHAR",
        t.BYTES: "BLOB",
        t.TIMESTAMP: "TIMESTAMP",
        t.INSTANT: "TIMESTAMPTZ",
    }

    def quoted(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def function(self, parameter: str, body: str) -> str:
        return f"lambda {parameter}: {body}"

    def _text(self, value: str) -> str:
        if value.isprintable():
            return "'" + value.replace("'", "''") + "'"
        return f"decode(unhex('{value.encode().hex()}'))"  # DuckDB's literals have no escape for NUL

    def _nested_type(self, kind: Type) -> str:
        if isinstance(kind, t.List):
            return f"{self.type(kind.item)}[]"
        if isinstance(kind, t.Map):
            return f"MAP({self.type(kind.key)}, {self.type(kind.value)})"
        assert isinstance(kind, t.Record)
        return f"STRUCT({', '.join(f'{self.quoted(name)} {self.type(each)}' for name, each in kind.fields.items())})"


class _Spark(Dialect):
    name = "spark"
    _types: ClassVar = _SHARED_TYPES | {
        t.TEXT: "STRING",
        t.BYTES: "BINARY",
        t.TIMESTAMP: "TIMESTAMP_NTZ",
        t.INSTANT: "TIMESTAMP_LTZ",
    }

    def quoted(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def function(self, parameter: str, body: str) -> str:
        return f"{parameter} -> {body}"

    def _text(self, value: str) -> str:
        # Spark would replace `${name}` with a setting or an environment variable.
        escaped = re.sub(r"[\x00-\x1f']|\$(?=\{)", lambda found: f"\\u{ord(found[0]):04x}", value.replace("\\", "\\\\"))
        return f"'{escaped}'"

    def _nested_type(self, kind: Type) -> str:
        if isinstance(kind, t.List):
            return f"ARRAY<{self.type(kind.item)}>"
        if isinstance(kind, t.Map):
            return f"MAP<{self.type(kind.key)}, {self.type(kind.value)}>"
        assert isinstance(kind, t.Record)
        return f"STRUCT<{', '.join(f'{self.quoted(name)}: {self.type(each)}' for name, each in kind.fields.items())}>"


DUCKDB: Dialect = _DuckDB()
SPARK: Dialect = _Spark()
