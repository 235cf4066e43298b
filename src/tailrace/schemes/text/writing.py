"""Batches to bytes, for text schemes."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.kernels.threads import map_ahead
from tailrace.schemes.scheme import sliced
from tailrace.schemes.text.arrays import contents, text_scalar
from tailrace.schemes.text.volume import worth_a_kernel

type Pieces = Sequence[pa.Array | str]  # a text for each row, not yet joined

_SLICE_BYTES = 4 << 20  # enough to hide Python's share, and far from the 2 GiB that an array can hold


def encoded_batches(
    heading: bytes, lines: Callable[[pa.RecordBatch], pa.Array], batches: Iterable[pa.RecordBatch]
) -> Iterator[bytes | pa.Buffer]:
    yield heading
    yield from map(contents, map_ahead(lines, sliced(batches, _SLICE_BYTES), pa.cpu_count()))


def concatenate(*pieces: pa.Array | str, null: str | None = None) -> pa.Array:
    """Join arrays and constant text, row by row. A null piece gives null, unless `null` stands in for it."""
    columns = [piece for piece in pieces if not isinstance(piece, str)]
    keeps_nulls = null is None and any(column.null_count for column in columns)
    if not keeps_nulls and worth_a_kernel(sum(column.nbytes for column in columns)):
        from tailrace.kernels.joining import joined

        between = [b""]
        for piece in pieces:
            between[-1:] = [between[-1] + piece.encode()] if isinstance(piece, str) else [between[-1], b""]
        return joined(columns, between, (null or "").encode())
    arguments = [text_scalar(piece) if isinstance(piece, str) else piece for piece in pieces]
    nulls = {} if null is None else {"null_handling": "replace", "null_replacement": null}
    return pc.binary_join_element_wise(*arguments, text_scalar(""), **nulls)


def lines_of(cells: Iterable[Pieces], sep: str, null: str) -> pa.Array:
    pieces = [piece for cell in cells for piece in (*cell, sep)]
    return concatenate(*pieces[:-1], "\n", null=null)


def first_where(texts: pa.Array, flags: pa.Array) -> str | None:
    found = texts.filter(flags)
    return found[0].as_py() if len(found) else None
