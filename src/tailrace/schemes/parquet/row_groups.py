"""A file's row groups: which split each belongs to, and whether it needs reading. Its splits share one look."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from tailrace.frozen import frozen
from tailrace.plan.comparisons import Comparison
from tailrace.schemes.parquet.chunks import Chunks, chunks_of
from tailrace.schemes.scheme import Split
from tailrace.storage.files import File, HeldFile, is_in_store

_BATCH_ROWS, _BATCH_BYTES = 1 << 17, 16 << 20
_USUAL_FOOTER_BYTES = 256 << 10


@dataclass(frozen=True)
class Part(Split):
    """One of several splits. `siblings` is the same object in all, and in no split of a later look at the file."""

    siblings: object = None


@frozen
class RowGroup:
    index: int
    position: int  # its share of the way through the file, as measured by size, in bytes
    rows: int
    batch_rows: int
    spans: Sequence[range]
    ruled_out: bool


@frozen
class Contents:
    size: int
    metadata: pq.FileMetaData
    schema: pa.Schema
    groups: Sequence[RowGroup]

    def groups_in(self, split: Split) -> list[RowGroup]:
        return [group for group in self.groups if split.start <= group.position < split.start + split.size]


def opened(stream: pa.NativeFile, metadata: pq.FileMetaData | None = None) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream, metadata=metadata, coerce_int96_timestamp_unit="us", page_checksum_verification=True, pre_buffer=False
    )


def ending_range(file: File) -> range:
    return range(max(file.size - _USUAL_FOOTER_BYTES, 0), file.size)


def contents_of(split: Split, columns: Sequence[str], comparisons: tuple[Comparison, ...]) -> Contents:
    if not isinstance(split, Part):
        return _contents(split.file, columns, comparisons)
    lock, known = _shared(split.siblings, tuple(columns), comparisons)
    with lock:
        if not known:
            known.append(_contents(split.file, columns, comparisons))
    return known[0]


@lru_cache(maxsize=16)
def _shared(*_: object) -> tuple[threading.Lock, list[Contents]]:
    return threading.Lock(), []


def _contents(file: File, columns: Sequence[str], comparisons: Sequence[Comparison]) -> Contents:
    with file.open(ending_range(file)) as stream:
        parquet, size = opened(stream), stream.size()
        metadata, chunks = parquet.metadata, Chunks({}, set())
        is_far = is_in_store(file.path) and not isinstance(file, HeldFile)
        if columns and (is_far or (comparisons and metadata.num_row_groups > 1)):
            chunks = chunks_of(stream, metadata, set(columns), comparisons)
    stored = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    sizes = [max(1, group.total_byte_size) for group in stored]
    starts = list(accumulate(sizes, initial=0))
    groups = [
        RowGroup(
            index,
            position=file.size * starts[index] // starts[-1],
            rows=group.num_rows,
            batch_rows=max(1, min(_BATCH_ROWS, group.num_rows * _BATCH_BYTES // sizes[index])),
            spans=chunks.spans.get(index, ()),
            ruled_out=index in chunks.ruled_out,
        )
        for index, group in enumerate(stored)
    ]
    return Contents(size, metadata, parquet.schema_arrow, groups)
