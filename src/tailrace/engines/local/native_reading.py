"""Sources that DuckDB takes in without a scheme's reader, where that gives the same rows."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import cast

from duckdb import DuckDBPyConnection

from tailrace.engines.path_fields import listed_for_each
from tailrace.engines.sql.dialect import DUCKDB
from tailrace.engines.sql.names import REFUSAL_MARK, column_names
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.rewrites.known_ranges import Ranges
from tailrace.schemes.parquet import Parquet
from tailrace.schemes.parquet.footers import Footer, footer_of, patterns_of
from tailrace.schemes.parquet.statistics import stored_ranges
from tailrace.schemes.source import Source
from tailrace.schemes.text.base import UTF8
from tailrace.schemes.textline import TextLine
from tailrace.storage.files import File

SMALL_TEXT_BYTES = 4 << 20  # one thread is done with less before the scheme's reader has been imported
BYTES_WORTH_A_FOOTER = 1 << 20

_WIDENINGS = ((t.INT32, t.INT64), (t.FLOAT32, t.FLOAT64))


@frozen
class ParquetScan:
    source: Source
    files: Sequence[File]
    select: str
    rows: int
    checked: list[str]  # the fields whose values may raise `REFUSAL_MARK`

    def explain_refusal(self) -> None:
        """Raise what the scheme's reader would."""
        for share in self.source.splits(self.files, sys.maxsize) if self.checked else ():
            for _ in self.source.read(share, self.checked):
                pass


def parquet_scan(
    source: Source, files: Sequence[File], fields: t.Fields, database: DuckDBPyConnection
) -> ParquetScan | None:
    """A SELECT of the fields, if the files are local and hold them in our types, or in ones that a cast makes ours."""
    if any(type(scheme) is not Parquet for scheme in source.schemes) or not (footer := footer_of(files, database)):
        return None
    if any(cast(Parquet, scheme).unforeseen(footer.columns) for scheme in source.schemes):
        return None
    values = [
        _from_path(source, files, name, footer) if name in source.partition_fields else _stored(name, kind, footer)
        for name, kind in fields.items()
    ]
    if None in values:
        return None
    selected = ", ".join(f"{value} AS {column}" for value, column in zip(values, column_names(fields), strict=True))
    paths = ", ".join(DUCKDB.literal(pattern, t.TEXT) for pattern in patterns_of(files) or ())
    # Parquet's statistics leave NaN out, and DuckDB would skip rows by them.
    has_floats = any(t.holds(kind, *t.FLOATS) for kind in fields.values())
    scan = f"read_parquet([{paths}], hive_partitioning = false, can_have_nan = {has_floats})"
    checked = [name for name in fields if name not in source.partition_fields and footer.columns[name].condition]
    return ParquetScan(source, files, f"SELECT {selected} FROM {scan}", footer.rows, checked)


def parquet_ranges(
    source: Source, listing: Callable[[], Sequence[File]], fields: t.Fields, database: DuckDBPyConnection
) -> Ranges:
    """The ranges of the stored numbers, if the files are large enough for that to pay."""
    if any(type(scheme) is not Parquet for scheme in source.schemes):
        return {}
    files = listing()
    if sum(file.size for file in files) < len(files) * BYTES_WORTH_A_FOOTER:
        return {}
    return stored_ranges(files, fields.pick(name for name in fields if name not in source.partition_fields), database)


def _stored(name: str, kind: t.Type, footer: Footer) -> str | None:
    held = footer.columns.get(name)
    if not held or (held.type != kind and (held.type, kind) not in _WIDENINGS):
        return None
    column = f"#{list(footer.columns).index(name) + 1}"
    value = f"CAST({column} AS {DUCKDB.type(kind)})" if held.in_duckdb else column
    if not held.condition:
        return value
    return (
        f"CASE WHEN {column} IS NULL OR {held.condition.format(column)} THEN {value} ELSE error('{REFUSAL_MARK}') END"
    )


def _from_path(source: Source, files: Sequence[File], name: str, footer: Footer) -> str | None:
    if "file_index" in map(str.lower, footer.columns):  # it would hide DuckDB's own
        return None
    return f"{listed_for_each(source, files, name)}[CAST(file_index AS BIGINT) + 1]"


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
        except OSError, UnicodeError:
            return None  # the scheme's reader says what is wrong
    return "\n".join(text.removesuffix("\n") for text in texts if text) if any(texts) else None
