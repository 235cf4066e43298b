"""Running many expressions in one query, so that each one's value or failure can be seen for every row."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import count, zip_longest

import duckdb
import pyarrow as pa

from tailrace.engines.sql.dialect import DUCKDB, SPARK
from tailrace.engines.sql.expressions import print_row
from tailrace.plan.arrow import arrow_schema, type_of
from tailrace.plan.declared import as_fields
from tailrace.plan.functions import storable
from tailrace.settings import Settings

_views = count()


@dataclass(frozen=True)
class Fails:
    reason: str


def outcomes(engine, expressions, fields, rows, *, ansi=True, compiled=False):
    """For each expression, its value or `Fails` for each row. Spark interprets a query unless it is `compiled`."""
    dialect = DUCKDB if engine == "local" else SPARK
    columns = {name: f"c{position}" for position, name in enumerate(fields)}
    table = pa.Table.from_pylist(rows, arrow_schema(fields)).rename_columns(list(columns.values()))
    table = table.append_column("place", pa.array(range(len(rows))))
    names, view = count(), f"awkward_{next(_views)}"
    printed = [print_row([each], columns, dialect, lambda hint: f"{hint}_{next(names)}") for each in expressions]

    source = view
    for layers in zip_longest(*(each.bindings for each in printed), fillvalue=[]):
        named = ", ".join(f"{sql} AS {name}" for layer in layers for name, sql in layer)
        source = f"(SELECT *, {named} FROM {source}) layer"
    selected = [
        f"{each.values[0]} AS value_{n}, {each.failed or 'false'} AS failed_{n}, {each.reason or 0} AS why_{n}"
        for n, each in enumerate(printed)
    ]
    query = f"SELECT place, {', '.join(selected)} FROM {source}"
    result = _on_duckdb(query, view, table) if engine == "local" else _on_spark(query, view, table, ansi, compiled)
    return [_outcomes(result.sort_by("place"), n, each.type) for n, each in enumerate(expressions)]


def evaluate(engine, exprs, fields, rows, **options):
    """The same for `Expr`s, over rows given as tuples."""
    fields = as_fields(fields)
    rows = [dict(zip(fields, row, strict=True)) for row in rows]
    return outcomes(engine, [expr.bind(fields) for expr in exprs], fields, rows, **options)


def _outcomes(result, number, kind):
    values, failed, reasons = (result[f"{column}_{number}"] for column in ("value", "failed", "why"))
    assert type_of(values.type, "value") == storable(kind), f"{values.type} is not {kind}"
    assert not failed.null_count
    rows = zip(values.to_pylist(), failed.to_pylist(), reasons.to_pylist(), strict=True)
    return [Fails(reason) if fails else value for value, fails, reason in rows]


def _on_duckdb(query, view, table):
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        connection.register(view, table)
        return connection.sql(query).to_arrow_table()


@cache
def _spark(ansi):
    from tailrace.engines.spark.link import _MEANING
    from tailrace.engines.spark.starting import session_for

    session = session_for(None, "expressions", Settings()).newSession()
    for key, value in _MEANING.items():
        session.conf.set(key, value)
    session.conf.set("spark.sql.ansi.enabled", str(ansi).lower())
    session.conf.set("spark.sql.variable.substitute", "true")
    return session


def _on_spark(query, view, table, ansi, compiled):
    from pyspark.sql.pandas.types import from_arrow_schema

    session = _spark(ansi)
    rows = session.createDataFrame(table, from_arrow_schema(table.schema, prefer_timestamp_ntz=True))
    (rows.coalesce(1) if compiled else rows).createTempView(view)
    try:
        return session.sql(query).toArrow()
    finally:
        session.catalog.dropTempView(view)


def same(a, b, tolerance=0.0):
    """Equality that tells -0.0 from 0.0 and 1 from 1.0, and in which NaN equals NaN."""
    if isinstance(a, float) and isinstance(b, float):
        return repr(a) == repr(b) or (tolerance > 0 and math.isclose(a, b, rel_tol=tolerance))
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(same(x, y, tolerance) for x, y in zip(a, b, strict=True))
    if isinstance(a, dict) and isinstance(b, dict):
        return same(list(a.items()), list(b.items()), tolerance)
    return type(a) is type(b) and a == b
