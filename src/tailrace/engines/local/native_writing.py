"""Outputs that DuckDB's own writers make, which spares its results the way through Arrow."""

import os
from collections.abc import Callable, Iterator

from tailrace.engines.session import Query
from tailrace.engines.sql.dialect import DUCKDB
from tailrace.engines.sql.names import column_names
from tailrace.plan import types as t
from tailrace.schemes.delimited import Delimited
from tailrace.schemes.output import Output
from tailrace.schemes.parquet import Parquet
from tailrace.schemes.text.base import UTF8
from tailrace.storage.compression import codec_of

_SPELLED_ALIKE = (t.TEXT, t.BOOL, t.DATE, *t.INTEGERS)  # by DuckDB's CSV writer and by ours


def native_write(query: Query, output: Output) -> Callable[[str], str] | None:
    """Makes the query's SQL a COPY whose parameter is the path, for one local file of flat fields that SQL can name."""
    scheme, names = output.target.scheme, list(query.fields)
    if output.target.partition_by or not os.path.isabs(output.location) or codec_of(f"part{output.target.extension}"):
        return None
    if scheme.fields != query.fields or not all(
        isinstance(kind, t.Primitive | t.Decimal) for kind in scheme.fields.values()
    ):
        return None
    if t.has_case_twins(names) or not all(name and name.isprintable() for name in names):
        return None
    if type(scheme) is Parquet and scheme.compression in ("snappy", "zstd"):
        values = [f"CAST({column} AS {DUCKDB.type(kind)})" for column, kind in _columns(query)]
        options = f"FORMAT parquet, COMPRESSION {scheme.compression}"
    elif type(scheme) is Delimited and _is_plain(scheme):
        values = list(_cells(scheme, query))
        options = f"FORMAT csv, HEADER {scheme.header}, DELIMITER '{scheme.sep}', QUOTE '', ESCAPE ''"
    else:
        return None
    selected = ", ".join(f"{value} AS {DUCKDB.quoted(name)}" for value, name in zip(values, names, strict=True))
    return lambda sql: f"COPY (SELECT {selected} FROM ({sql})) TO ? ({options})"


def _is_plain(scheme: Delimited) -> bool:
    if scheme.quote != '"' or scheme.null != "" or scheme.encoding != UTF8 or scheme.sep not in tuple(",\t;|"):
        return False
    if any(scheme.sep in name or scheme.quote in name for name in scheme.fields or ()):
        return False
    kinds = (scheme.fields or {}).values()
    return scheme.comment is None and scheme.date_format is None and all(kind in _SPELLED_ALIKE for kind in kinds)


def _cells(scheme: Delimited, query: Query) -> Iterator[str]:
    """DuckDB would quote other values than the scheme does, so it is handed them in their quotes."""
    for place, (column, kind) in enumerate(_columns(query)):
        if kind != t.TEXT:
            yield column
            continue
        anywhere, first = scheme.marks_to_quote(leading=place == 0)
        tests = [f"contains({column}, {DUCKDB.literal(mark, t.TEXT)})" for mark in anywhere]
        tests += [f"starts_with({column}, {DUCKDB.literal(mark, t.TEXT)})" for mark in first]
        quoted = f"""'"' || replace({column}, '"', '""') || '"'"""
        yield f"CASE WHEN {column} = '' OR {' OR '.join(tests)} THEN {quoted} ELSE {column} END"


def _columns(query: Query) -> Iterator[tuple[str, t.Type]]:
    return zip(column_names(query.fields), query.fields.values(), strict=True)
