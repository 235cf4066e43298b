"""Our order in each engine's terms: a null is the smallest value, also inside a list or a record.

DuckDB puts a nested null last, whatever the query says. Spark sorts lists and takes minima in ascending order only.
"""

from tailrace.engines.sql.dialect import SPARK, Dialect
from tailrace.plan import types as t
from tailrace.plan.types import Type


def direction(descending: bool) -> str:
    return "DESC NULLS LAST" if descending else "ASC NULLS FIRST"


def order_term(sql: str, kind: Type, descending: bool, dialect: Dialect) -> str:
    """One term of an ORDER BY. Users cannot sort by a map, but one may settle a tie: it sorts as its entries."""
    key = nulls_first(sql, kind) if dialect.name == "duckdb" else _without_maps(sql, kind)
    return f"{key} {direction(descending)}"


def nulls_first(sql: str, kind: Type, depth: int = 0) -> str:
    """DuckDB: a value that sorts as this one should, by leading each nested value with whether it is there."""
    match kind:
        case t.List(item):
            name = f"item{depth}"
            inner = nulls_first(name, item, depth + 1)
            return f"list_transform({sql}, lambda {name}: row({name} IS NOT NULL, {inner}))"
        case t.Record(fields):
            members = [(f"struct_extract_at({sql}, {place})", inner) for place, inner in enumerate(fields.values(), 1)]
            terms = ", ".join(f"{member} IS NOT NULL, {nulls_first(member, inner, depth)}" for member, inner in members)
            return f"CASE WHEN {sql} IS NOT NULL THEN row({terms}) END"
        case t.Map():
            return nulls_first(f"map_entries({sql})", _entries(kind), depth)
    return sql


def _without_maps(sql: str, kind: Type, depth: int = 0) -> str:
    match kind:
        case t.Map():
            return _without_maps(f"map_entries({sql})", _entries(kind), depth)
        case t.List(item) if t.holds(item, t.Map):
            return f"transform({sql}, item{depth} -> {_without_maps(f'item{depth}', item, depth + 1)})"
        case t.Record(fields) if t.holds(kind, t.Map):
            members = (_without_maps(f"{sql}.{SPARK.quoted(name)}", inner, depth) for name, inner in fields.items())
            return f"struct({sql} IS NOT NULL, {', '.join(members)})"
    return sql


def _entries(kind: t.Map) -> Type:
    return t.List(t.Record(t.Fields({"key": kind.key, "value": kind.value})))


def inverted(sql: str, kind: Type, depth: int = 0) -> str:
    """Spark: a value that ascends as this one descends."""
    return f"struct({sql} IS NULL, {_mirror(sql, kind, depth)})"


def _mirror(sql: str, kind: Type, depth: int) -> str:
    match kind:
        case t.BOOL:
            return f"NOT {sql}"
        case t.INT32 | t.INT64:
            return f"~{sql}"
        case t.FLOAT32 | t.FLOAT64:
            return f"NOT isnan({sql}), -{sql}"
        case t.DATE:
            return f"~unix_date({sql})"
        case t.TIMESTAMP | t.INSTANT:
            return f"~unix_micros(CAST({sql} AS TIMESTAMP_LTZ))"
        case t.TEXT | t.BYTES:
            # The closing G is above every digit, which puts a text after those that extend it.
            return f"translate(hex({sql}), '0123456789ABCDEF', 'FEDCBA9876543210') || 'G'"
        case t.Decimal():
            return f"{sql} * -1"  # a minus sign would round to 34 digits
        case t.List(item):
            name = f"item{depth}"
            items = f"transform({sql}, {name} -> {inverted(name, item, depth + 1)})"
            return f"transform(array_append({items}, NULL), {name} -> struct({name} IS NULL, {name}))"
        case t.Record(fields):
            return ", ".join(inverted(f"{sql}.{SPARK.quoted(name)}", inner, depth) for name, inner in fields.items())
    return sql
