"""What DuckDB finds in the footers of local Parquet files. A run that it does alone then never imports PyArrow."""

import base64
import glob
import os
import struct
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import duckdb

from tailrace.plan import types as t
from tailrace.plan.declared import MAX_NESTING
from tailrace.plan.functions.signatures import TIMES
from tailrace.storage.files import File

_ELEMENTS = """SELECT file_name, name, type, repetition_type, coalesce(num_children, 0), converted_type,
    coalesce(logical_type, ''), duckdb_type, precision, scale FROM parquet_schema(?)"""
_ROWS = "SELECT sum(num_rows) FROM parquet_file_metadata(?)"
_TIMES_IN_RANGE = """SELECT bool_and(coalesce(stats_null_count = num_values
    OR (regexp_full_match(stats_min_value, $year) AND regexp_full_match(stats_max_value, $year)), false))
    FROM parquet_metadata($files) WHERE list_contains($leaves, column_id)"""
OF_OUR_YEARS = r"\d{4}-\d\d-\d\d[ :.+\d]*"
_ARROW_SCHEMAS = "SELECT DISTINCT value FROM parquet_kv_metadata(?) WHERE key = 'ARROW:schema'"

# By the stored type and DuckDB's: ours, and how the logical type starts, if there is one.
_LEAVES: dict[tuple[str, str], tuple[t.Type, str]] = {
    ("BOOLEAN", "BOOLEAN"): (t.BOOL, "none"),
    ("INT32", "INTEGER"): (t.INT32, "IntType"),
    ("INT64", "BIGINT"): (t.INT64, "IntType"),
    ("FLOAT", "FLOAT"): (t.FLOAT32, "none"),
    ("DOUBLE", "DOUBLE"): (t.FLOAT64, "none"),
    ("BYTE_ARRAY", "VARCHAR"): (t.TEXT, "StringType"),
    ("BYTE_ARRAY", "BLOB"): (t.BYTES, "none"),
    ("FIXED_LEN_BYTE_ARRAY", "BLOB"): (t.BYTES, "none"),
    ("INT32", "DATE"): (t.DATE, "DateType"),
}
_MOMENTS = {"TIMESTAMP": t.TIMESTAMP, "TIMESTAMP WITH TIME ZONE": t.INSTANT}
_WHOLE_MICROSECONDS = "epoch_ns({0}) % 1000 = 0"
# For fields that are not nested, by the same: our type, and what a value must meet to be cast to it.
_CASTABLE: dict[tuple[str, str], tuple[t.Type, str]] = {
    **{("INT32", narrow): (t.INT32, "") for narrow in ("TINYINT", "SMALLINT", "UTINYINT", "USMALLINT")},
    ("INT32", "UINTEGER"): (t.INT64, ""),
    ("INT64", "UBIGINT"): (t.Decimal(20, 0), ""),
    ("FIXED_LEN_BYTE_ARRAY", "UUID"): (t.BYTES, ""),
    ("INT64", "TIMESTAMP_NS"): (t.TIMESTAMP, _WHOLE_MICROSECONDS),
    ("INT64", "TIMESTAMPTZ_NS"): (t.INSTANT, _WHOLE_MICROSECONDS),
    ("INT96", "TIMESTAMP"): (t.TIMESTAMP, "{0} BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999'"),
}
_ARROW_DURATION = 18
_SETTLED_NANOSECONDS = 3 * 10**9  # a newer file might be written again with no change in its time
_MOST_KNOWN = 256


class Column(NamedTuple):
    type: t.Type | None  # None where DuckDB might not give just the values that PyArrow does
    in_duckdb: str | None = None  # unless it is nested
    condition: str = ""  # SQL that must hold for each value, `{0}`, or the scheme would refuse it


class Footer(NamedTuple):
    columns: dict[str, Column]  # the first file's, in order, and then any others
    rows: int


class _Element(NamedTuple):
    """A node of a file's schema, which lists its tree depth first."""

    name: str
    stored: str
    repetition: str
    children: int
    converted: str | None
    logical: str
    in_duckdb: str
    precision: int
    scale: int


_UNREADABLE = Column(None)
_known: dict[tuple[str, int], Footer | None] = {}  # a pipe asks when it is built, and again in each run


def patterns_of(files: Sequence[File]) -> list[str] | None:
    """The files as DuckDB names them, if it can open them all."""
    if files and all(not file.member and os.path.isabs(file.path) and file.path.isprintable() for file in files):
        return [glob.escape(file.path) for file in files]
    return None


def footer_of(files: Sequence[File], database: duckdb.DuckDBPyConnection) -> Footer | None:
    """The fields and rows of files that are local and whole."""
    if not (patterns := patterns_of(files)):
        return None
    try:
        key = (files[0].path, os.stat(files[0].path).st_ctime_ns)
        if len(files) > 1 or key[1] > time.time_ns() - _SETTLED_NANOSECONDS:
            return _read_footer(files, patterns, database)
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        return _known.get(key) or _known.setdefault(key, _read_footer(files, patterns, database))
    except duckdb.Error, OSError, ValueError, struct.error:
        return None  # the scheme's reader names the damaged file


def _read_footer(files: Sequence[File], patterns: list[str], database: duckdb.DuckDBPyConnection) -> Footer | None:
    elements, [(rows,)], arrow = (
        database.execute(query, [patterns]).fetchall() for query in (_ELEMENTS, _ROWS, _ARROW_SCHEMAS)
    )
    runs = groupby(elements, lambda row: row[0])
    schemas = [(path, tuple(_Element(*row[1:]) for row in run)) for path, run in runs]
    if [path for path, _ in schemas] != [file.path for file in files]:  # fields are picked by their place in the first
        return None
    if any(_holds_duration(base64.b64decode(schema)) for (schema,) in arrow):
        return None
    alike = defaultdict(list)
    for (_, schema), pattern in zip(schemas, patterns, strict=True):
        alike[schema].append(pattern)
    kinds = [_columns(schema, some, database) for schema, some in alike.items()]
    if any(len(columns) != schema[0].children for columns, schema in zip(kinds, alike, strict=True)):
        return None
    names = list(dict.fromkeys(name for columns in kinds for name in columns))
    if len(kinds) > 1 and t.has_case_twins(names):  # DuckDB matches files' fields in any case
        return None
    agreed = {name: each for name, each in kinds[0].items() if all(other.get(name) == each for other in kinds)}
    return Footer({name: agreed.get(name, _UNREADABLE) for name in names}, int(rows))


def _columns(schema: Sequence[_Element], files: list[str], database: duckdb.DuckDBPyConnection) -> dict[str, Column]:
    root, *below = schema
    columns = {}
    for element, kind in _children(root, iter(below), 0):
        castable = _CASTABLE.get((element.stored, element.in_duckdb)) if element.repetition != "REPEATED" else None
        ours, condition = castable or (kind, "")
        columns[element.name] = Column(ours, element.in_duckdb, condition)
    leaves = (element for element in below if not element.children)
    times = [place for place, leaf in enumerate(leaves) if _leaf_type(leaf) in TIMES]
    asked = {"files": files, "leaves": times, "year": OF_OUR_YEARS}
    if times and database.execute(_TIMES_IN_RANGE, asked).fetchall() == [(False,)]:
        return {
            name: _UNREADABLE if each.type and t.holds(each.type, *TIMES) else each for name, each in columns.items()
        }
    return columns


def _children(parent: _Element, following: Iterator[_Element], depth: int) -> list[tuple[_Element, t.Type | None]]:
    found = []
    for _, element in zip(range(parent.children), following, strict=False):
        kind = _type_of(element, following, depth)
        found.append((element, None if element.repetition == "REPEATED" else kind))
    return found


def _type_of(element: _Element, following: Iterator[_Element], depth: int) -> t.Type | None:
    if not element.children:
        return _leaf_type(element)
    if depth >= MAX_NESTING:
        for _ in following:  # too few fields are then found
            pass
        return None
    repeats = element.converted in ("LIST", "MAP") and element.children == 1
    group = next(following) if repeats else element
    members = [(member.name, kind) for member, kind in _children(group, following, depth + 1)]
    kinds = [kind for _, kind in members if kind is not None]
    if len(kinds) < len(members) or len({name.lower() for name, _ in members if name}) < len(members):
        return None
    match element.converted, group.name, kinds:
        case "LIST", "list", [item] if repeats:
            return t.List(item)
        case "MAP", "key_value", [t.Primitive() as key, value] if repeats:
            return t.Map(key, value)
        case None, _, _ if not element.logical:
            return t.Record(t.Fields(zip(dict(members), kinds, strict=True)))
    return None


def _leaf_type(leaf: _Element) -> t.Type | None:
    if leaf.logical.startswith("TimestampType"):
        return _MOMENTS.get(leaf.in_duckdb) if "NANOS=NanoSeconds" not in leaf.logical else None
    if leaf.converted == "DECIMAL" and leaf.in_duckdb == f"DECIMAL({leaf.precision},{leaf.scale})":
        return t.Decimal(leaf.precision, leaf.scale)
    kind, logical = _LEAVES.get((leaf.stored, leaf.in_duckdb), (None, ""))
    return kind if leaf.converted not in ("ENUM", "BSON") and (leaf.logical or logical).startswith(logical) else None


def _holds_duration(message: bytes) -> bool:
    """Parquet stores one as a bare integer. Only the schema that Arrow adds, a FlatBuffer, tells them apart."""

    def number(at: int, form: str = "<i") -> int:
        return int(struct.unpack_from(form, message, at)[0])

    def slot(table: int, index: int) -> int:
        return table + number(table - number(table) + 4 + 2 * index, "<H")

    def target(at: int) -> int:
        return at + number(at)

    def among(fields: int, depth: int) -> bool:
        tables = (target(fields + 4 + 4 * index) for index in range(number(fields)))
        return depth > 2 * MAX_NESTING or any(
            number(slot(field, 2), "B") == _ARROW_DURATION or among(target(slot(field, 5)), depth + 1)
            for field in tables
        )

    return among(target(slot(target(slot(target(8), 2)), 1)), 0)
