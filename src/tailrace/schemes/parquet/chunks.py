"""What a footer says of its column chunks. DuckDB is asked: PyArrow's account of a damaged one aborts the process."""

import glob
import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime
from decimal import Decimal
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from tailrace.plan import types as t
from tailrace.plan.comparisons import Comparison

_TRAILER_BYTES = 8
_CHUNKS = """SELECT row_group_id, column_id, stats_null_count = row_group_num_rows, stats_min_value, stats_max_value,
        least(nullif(dictionary_page_offset, 0), data_page_offset), total_compressed_size
    FROM parquet_metadata($file) WHERE list_contains($leaves, column_id)"""
_READERS: dict[t.Type, Any] = {
    t.TEXT: str,
    t.DATE: date.fromisoformat,
    **dict.fromkeys((t.TIMESTAMP, t.INSTANT), datetime.fromisoformat),
}

_one_database = threading.Lock()  # each thread would start its own, which takes longer than waiting


class Chunks(NamedTuple):
    """By row group."""

    spans: dict[int, list[range]]  # where the wanted fields are in the file
    ruled_out: set[int]


def ending_of(stream: pa.NativeFile, metadata: pq.FileMetaData) -> bytes:
    length = metadata.serialized_size + _TRAILER_BYTES
    ending: bytes = stream.read_at(length, stream.size() - length)
    return ending


def ask(ending: bytes, query: str, **parameters: object) -> list[Any]:
    """The rows of a query on `$file`, a local file with only this ending. There are none if it is damaged."""
    import duckdb  # late, as a worker on Spark that reads whole local files has no need of it

    from tailrace.storage.database import borrowed

    with NamedTemporaryFile(buffering=0) as copy, _one_database, borrowed() as database:
        copy.write(b"PAR1" + ending)
        try:
            return database.execute(query, parameters | {"file": glob.escape(copy.name)}).fetchall()
        except duckdb.Error:
            return []


def chunks_of(
    stream: pa.NativeFile, metadata: pq.FileMetaData, columns: Collection[str], comparisons: Sequence[Comparison]
) -> Chunks:
    leaves, ending, file_size = list(metadata.schema), ending_of(stream, metadata), stream.size()
    wanted = [place for place, leaf in enumerate(leaves) if leaf.path in columns or leaf.path.split(".")[0] in columns]
    tests = {place: [each for each in comparisons if _is_of(leaves[place], each)] for place in wanted}
    chunks = Chunks(defaultdict(list), set())
    for group, place, all_null, least, most, start, size in ask(ending, _CHUNKS, leaves=wanted):
        if start and size and 0 < start < start + size <= file_size:  # or the reader will find it damaged
            chunks.spans[group].append(range(start, start + size))
        if any(all_null or _rules_out(each, least, most) for each in tests[place]):
            chunks.ruled_out.add(group)
    return chunks


def _is_of(leaf: pq.ColumnSchema, comparison: Comparison) -> bool:
    """Whether this is the field, and is ordered as its type is. Text may also come from bytes or a time of day."""
    if not leaf.path == leaf.name == comparison.name or leaf.physical_type == "INT96":
        return False
    return comparison.kind != t.TEXT or bool(leaf.logical_type.type == "STRING")


def _rules_out(comparison: Comparison, least: str | None, most: str | None) -> bool:
    if least is None or most is None or "\\x" in least + most:  # DuckDB so escapes a bound that is not UTF-8
        return False
    read = _READERS.get(comparison.kind, Decimal)
    try:
        return not comparison.may_hold(read(least), read(most))
    except ValueError, TypeError, ArithmeticError:  # a value that the field cannot have, which the reader will refuse
        return False
