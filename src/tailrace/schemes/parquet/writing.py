"""Batches to a Parquet file. PyArrow encodes on one core, so each row group is a file of its own at first."""

from collections.abc import Iterable
from itertools import chain, islice

import pyarrow as pa
import pyarrow.parquet as pq

from tailrace.kernels.threads import map_ahead
from tailrace.schemes.parquet.columns import columns_without_nan, repetitive_columns
from tailrace.schemes.parquet.joining import join_files
from tailrace.schemes.scheme import gathered

_GROUP_ROWS, _GROUP_BYTES = 1 << 19, 32 << 20
_MOST_THREADS = 4  # each holds a row group
_LEVELS = {"gzip": 6, "brotli": 5}  # PyArrow's own take up to ten times as long, to save 1 or 2%


def write_file(stream: pa.NativeFile, schema: pa.Schema, compression: str, batches: Iterable[pa.RecordBatch]) -> None:
    groups = (pa.Table.from_batches(run).select(schema.names) for run in gathered(batches, _GROUP_ROWS, _GROUP_BYTES))
    first = list(islice(groups, 2))
    options = {"compression": compression, "store_schema": False, "write_page_checksum": True}
    options["compression_level"] = _LEVELS.get(compression)
    if not first:
        pq.ParquetWriter(stream, schema, **options).close()
        return
    options["use_dictionary"] = repetitive_columns(first[0])

    def write_group(file: pa.NativeFile, group: pa.Table) -> None:
        with pq.ParquetWriter(file, schema, write_statistics=columns_without_nan(group), **options) as writer:
            writer.write_table(group)

    if len(first) == 1:
        write_group(stream, first[0])
        return

    def encoded(group: pa.Table) -> pa.NativeFile:
        write_group(file := pa.BufferOutputStream(), group)
        return pa.BufferReader(file.getvalue())

    threads = min(pa.cpu_count(), _MOST_THREADS)
    taken = (first.pop(0) for _ in range(2))  # so that they are freed once written
    join_files(stream, map_ahead(encoded, chain(taken, groups), threads, ahead=threads))
