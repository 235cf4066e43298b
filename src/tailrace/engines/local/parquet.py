"""DuckDB's own Parquet reader and writer, which use every core, where they give the same rows as the scheme's."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence

import pyarrow as pa

from tailrace.engines.session import Query
from tailrace.engines.sql.dialect import DUCKDB
from tailrace.engines.sql.names import column_names
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_type
from tailrace.schemes.output import Output
from tailrace.schemes.parquet import Parquet
from tailrace.schemes.source import Source
from tailrace.storage.compression import codec_of
from tailrace.storage.files import File


def native_scan(source: Source, files: Sequence[File], fields: t.Fields) -> tuple[str, int] | None:
    """A SELECT of the fields and its number of rows, if the files are local and hold them in just our types."""
    if type(source.scheme) is not Parquet or not files or any(f.member or not os.path.isabs(f.path) for f in files):
        return None
    import pyarrow.parquet as pq

    try:
        footers = [pq.read_metadata(file.path) for file in files]
    except (OSError, pa.ArrowException):
        return None  # the scheme's reader names the damaged file
    schema = footers[0].schema.to_arrow_schema()
    if any(not footer.schema.equals(footers[0].schema) for footer in footers):
        return None
    if not all(_is_exact(schema, name, kind) for name, kind in fields.items()):
        return None
    paths = ", ".join(DUCKDB.literal(glob.escape(file.path), t.TEXT) for file in files)
    positions = [schema.get_field_index(name) + 1 for name in fields]
    selected = ", ".join(f"#{place} AS {name}" for place, name in zip(positions, column_names(fields), strict=True))
    rows = sum(footer.num_rows for footer in footers)
    # Parquet's statistics leave NaN out, and DuckDB would skip rows by them.
    return f"SELECT {selected} FROM read_parquet([{paths}], hive_partitioning = false, can_have_nan = true)", rows


def native_write(query: Query, output: Output) -> str | None:
    """A COPY to the path that is its parameter, if the output is one local file of flat fields that SQL can name."""
    scheme, names = output.target.scheme, list(query.fields)
    if type(scheme) is not Parquet or scheme.compression not in ("snappy", "zstd") or scheme.fields != query.fields:
        return None
    if output.target.partition_by or not os.path.isabs(output.location) or codec_of(output.location):
        return None
    if not all(isinstance(kind, t.Primitive | t.Decimal) for kind in query.fields.values()):
        return None
    if len({name.lower() for name in names}) < len(names) or not all(map(str.isidentifier, names)):
        return None
    selected = ", ".join(
        f'CAST({column} AS {DUCKDB.type(kind)}) AS "{name}"'
        for column, (name, kind) in zip(column_names(names), query.fields.items(), strict=True)
    )
    return f"COPY (SELECT {selected} FROM ({query.sql})) TO ? (FORMAT parquet, COMPRESSION {scheme.compression})"


def _is_exact(schema: pa.Schema, name: str, kind: t.Type) -> bool:
    if schema.get_field_index(name) < 0:
        return False
    stored = schema.field(name).type
    return bool(stored == arrow_type(kind) or (kind == t.TEXT and stored in (pa.large_string(), pa.string_view())))
