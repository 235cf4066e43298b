"""Encodes batches on several threads, and writes them in their order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from tailrace.errors import OutputError
from tailrace.kernels.threads import map_ahead
from tailrace.schemes.binary.arrays import Array, Buffer
from tailrace.schemes.scheme import sliced

MAX_ROW = 900 << 20  # its block must stay below what we read, also if compression makes it grow

_BLOCK_BYTES = 1 << 20  # between sync markers, before compression


def write_encoded(
    stream: pa.NativeFile,
    batches: Iterable[pa.RecordBatch],
    encode: Callable[[pa.RecordBatch], Iterable[Buffer]],
    size: int,
) -> None:
    for encoded in map_ahead(lambda batch: b"".join(encode(batch)), sliced(batches, size), pa.cpu_count()):
        stream.write(encoded)


def blocks_of(ends: Array) -> Iterator[tuple[int, int]]:
    """Ranges of rows that each make a block, given where each row's bytes end."""
    longest = int(np.diff(ends, prepend=0).max())
    if longest > MAX_ROW:
        raise OutputError(f"a row takes {longest >> 20} MiB, and the most that one may take is {MAX_ROW >> 20} MiB")
    cuts = np.searchsorted(ends, np.arange(_BLOCK_BYTES, ends[-1], _BLOCK_BYTES)) + 1
    return pairwise(sorted({0, *cuts.tolist(), len(ends)}))


def rows_of(data: Array, ends: Array, first: int, last: int) -> memoryview:
    return data[ends[first - 1] if first else 0 : ends[last - 1]].data
