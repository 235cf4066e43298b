"""Batches to bytes, for text schemes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.kernels.threads import map_ahead
from tailrace.schemes.text.arrays import contents, text_scalar

_SLICE_BYTES = 1 << 20  # keeps a slice's text in the cache, and far from the 2 GiB that an array can hold


def encoded_batches(
    heading: bytes, lines: Callable[[pa.RecordBatch], pa.Array], batches: Iterable[pa.RecordBatch]
) -> Iterator[bytes | pa.Buffer]:
    yield heading
    yield from map(contents, map_ahead(lines, _slices(batches), pa.cpu_count()))


def _slices(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        step = max(1, batch.num_rows * _SLICE_BYTES // max(batch.nbytes, _SLICE_BYTES))
        yield from (batch.slice(start, step) for start in range(0, batch.num_rows, step))


def concatenate(*pieces: pa.Array | str) -> pa.Array:
    """Join arrays and constant text, row by row. A null piece gives null."""
    arguments = [text_scalar(piece) if isinstance(piece, str) else piece for piece in pieces]
    return pc.binary_join_element_wise(*arguments, text_scalar(""))


def first_where(texts: pa.Array, flags: pa.Array) -> str | None:
    found = texts.filter(flags)
    return found[0].as_py() if len(found) else None
