"""Whether a Parquet file's footer shows that Spark's own reader gives the values that the scheme's does."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from tailrace.errors import TailraceError
from tailrace.plan import types as t
from tailrace.plan.arrow import type_of
from tailrace.plan.functions.signatures import TIMES
from tailrace.schemes.parquet import Parquet
from tailrace.storage.files import File, reading

if TYPE_CHECKING:  # a worker that reads another format is spared these libraries
    import pyarrow.parquet as pq


_SIGNED = r"(None|Int\(bitWidth=\d+, isSigned=true\))"
# How each type may be stored: the physical type, and then the logical one.
_STORED: dict[t.Type, str] = {
    t.BOOL: "BOOLEAN None",
    t.INT32: f"INT32 {_SIGNED}",
    t.INT64: f"INT64 {_SIGNED}",
    t.FLOAT32: "FLOAT None",
    t.FLOAT64: "DOUBLE None",
    t.TEXT: "BYTE_ARRAY String",
    t.BYTES: "BYTE_ARRAY None",
    t.DATE: "INT32 Date",
    t.TIMESTAMP: r"INT96 None|INT64 Timestamp\(isAdjustedToUTC=false, timeUnit=mi.*",
    t.INSTANT: r"INT64 Timestamp\(isAdjustedToUTC=true, timeUnit=mi.*",
}
_STORED_DECIMAL = "(INT32|INT64|FIXED_LEN_BYTE_ARRAY) Decimal.*"
# Spark passes over a row group that the footer places outside the file. It lacks some codecs and encodings, and before
# 1900 it may move a time to another calendar, by who wrote the file.
_CHUNKS_ARE_PLAIN = r"""
    WITH chunks AS (
        SELECT *, coalesce(nullif(dictionary_page_offset, 0), data_page_offset) AS start
        FROM parquet_metadata($file) WHERE row_group_num_rows > 0
    )
    SELECT coalesce(sum(row_group_num_rows) FILTER (column_id = 0), 0) = $rows AND count(*) = count(*) FILTER (
        start > 0 AND start + total_compressed_size BETWEEN start AND $end
        AND (column_id > 0 OR start + coalesce(row_group_compressed_bytes, 0) BETWEEN start AND $end)
        AND (column_id NOT IN $leaves OR compression IN ('UNCOMPRESSED', 'SNAPPY', 'GZIP', 'ZSTD')
            AND regexp_full_match(encodings, '((PLAIN|RLE|BIT_PACKED|\w+_DICTIONARY|DELTA_\w+)(, )?)+'))
        AND (column_id NOT IN $times OR stats_null_count = num_values OR stats_min_value >= '1900-01-02'
            AND regexp_full_match(stats_min_value, $year) AND regexp_full_match(stats_max_value, $year))
    ) FROM chunks"""


class Footer(NamedTuple):
    rows: int
    odd_times: frozenset[str]  # the fields stored as INT96 or in milliseconds


def has_reader(kind: t.Type) -> bool:
    return kind in _STORED or isinstance(kind, t.Decimal)


def plain_footer(file: File, scheme: Parquet, fields: t.Fields) -> Footer | None:
    """None if Spark might read these fields otherwise, or if the scheme's reader has something to say."""
    import pyarrow.parquet as pq

    from tailrace.schemes.parquet.chunks import ask, ending_of
    from tailrace.schemes.parquet.footers import OF_OUR_YEARS

    try:
        with reading(file.name), file.open() as stream:
            opened = pq.ParquetFile(stream)
            if (leaves := _plain_leaves(opened, scheme, fields)) is None:
                return None
            ending = ending_of(stream, opened.metadata)
    except TailraceError:
        return None
    times = [place for name, (place, stored) in leaves.items() if fields[name] in TIMES and "INT96" not in stored]
    places, rows = [place for place, _ in leaves.values()], opened.metadata.num_rows
    asked = {"rows": rows, "end": file.size - len(ending), "leaves": places, "times": times, "year": OF_OUR_YEARS}
    if ask(ending, _CHUNKS_ARE_PLAIN, **asked) != [(True,)]:
        return None
    return Footer(rows, frozenset(name for name, (_, stored) in leaves.items() if re.search("INT96|milli", stored)))


def _plain_leaves(file: pq.ParquetFile, scheme: Parquet, fields: t.Fields) -> dict[str, tuple[int, str]] | None:
    """Each field's place among the columns, and how it is stored."""
    schema = file.schema_arrow
    if t.has_case_twins(schema.names) or scheme.unforeseen(schema.names):
        return None
    leaves = {
        leaf.name: (place, f"{leaf.physical_type} {leaf.logical_type}")
        for place, leaf in enumerate(file.schema)
        if leaf.path == leaf.name and leaf.name in fields
    }
    for name, kind in fields.items():
        stored = leaves[name][1] if name in leaves else ""
        if (
            not re.fullmatch(_STORED.get(kind, _STORED_DECIMAL), stored)
            or type_of(schema.field(name).type, name) != kind
        ):
            return None
        if "INT96" in stored and _has_old_calendar(file.metadata.metadata or {}):
            return None
    return leaves


def _has_old_calendar(notes: dict[bytes, bytes]) -> bool:
    """Spark compares the versions as text too."""
    return notes.get(b"org.apache.spark.version", b"4") < b"3.1.0" or b"org.apache.spark.legacyINT96" in notes
