"""Sources that DuckDB takes in without a scheme's reader, where that gives the same rows."""

from __future__ import annotations

import os
from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from tailrace.engines.sql.dialect import DUCKDB
from tailrace.engines.sql.names import column_names
from tailrace.plan import types as t
from tailrace.schemes.parquet import Parquet
from tailrace.schemes.parquet.footers import footer_of, patterns_of
from tailrace.schemes.source import Source
from tailrace.schemes.text.base import UTF8
from tailrace.schemes.textline import TextLine
from tailrace.storage.files import File

SMALL_TEXT_BYTES = 4 << 20  # one thread is done with less before the scheme's reader has been imported


def parquet_scan(
    source: Source, files: Sequence[File], fields: t.Fields, database: DuckDBPyConnection
) -> tuple[str, int] | None:
    """A SELECT of the fields and its number of rows, if the files are local and hold them in just our types."""
    footer = footer_of(files, database) if type(source.scheme) is Parquet else None
    if not footer or any(footer.types.get(name) != kind for name, kind in fields.items()):
        return None
    paths = ", ".join(DUCKDB.literal(pattern, t.TEXT) for pattern in patterns_of(files) or ())
    places = {name: place for place, name in enumerate(footer.types, 1)}
    selected = ", ".join(
        f"#{places[name]} AS {column}" for name, column in zip(fields, column_names(fields), strict=True)
    )
    # Parquet's statistics leave NaN out, and DuckDB would skip rows by them.
    has_floats = any(t.holds(kind, *t.FLOATS) for kind in fields.values())
    scan = f"read_parquet([{paths}], hive_partitioning = false, can_have_nan = {has_floats})"
    return f"SELECT {selected} FROM {scan}", footer.rows


def small_text(source: Source, files: Sequence[File], fields: t.Fields) -> str | None:
    """The lines of a few local files, with a line feed between them, if nothing else is wanted and none is bad."""
    if list(fields.values()) != [t.TEXT] or any(name in source.partition_fields for name in fields):
        return None
    if not all(type(scheme) is TextLine and scheme.encoding == UTF8 for scheme in source.schemes):
        return None
    if not all(file.splittable and os.path.isabs(file.path) for file in files):
        return None
    if not 0 < sum(file.size for file in files) <= SMALL_TEXT_BYTES:
        return None
    texts = []
    for file in files:
        try:
            with open(file.path, encoding=UTF8) as lines:
                texts.append(lines.read().removeprefix("\ufeff"))
        except (OSError, UnicodeError):
            return None  # the scheme's reader says what is wrong
    return "\n".join(text.removesuffix("\n") for text in texts if text) if any(texts) else None
