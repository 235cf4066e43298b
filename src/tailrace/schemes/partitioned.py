"""Sorting a stream of rows into partitions, so that each is written in one go and few files are open at a time."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise, starmap

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tailrace.errors import OutputError
from tailrace.kernels.arrays import as_arrow, as_numpy
from tailrace.kernels.threads import map_ahead
from tailrace.plan.types import Fields
from tailrace.schemes.text.formatting import to_text
from tailrace.storage.partitions import folder_name

HELD_BYTES = 64 << 20
MOST_PARTITIONS = 100_000

_LONGEST_NAME = 255  # bytes
_JOINED_BYTES = 4 << 20  # a writer spends more on each small batch than joining them costs


@contextmanager
def by_partition(
    batches: Iterable[pa.RecordBatch], keys: Fields, scratch: str
) -> Iterator[dict[str, Iterable[pa.RecordBatch]]]:
    """By each partition's folder, its rows in their order and without the keys. Threads may read them side by side.

    Rows beyond `HELD_BYTES` wait in a scratch file, which has no name and so outlives no kill.
    """
    rounds = map_ahead(partial(_split, keys=keys), _rounds(batches), 1)
    first = list(islice(rounds, 2))
    if len(first) == 1:
        yield {folder: [rows] for folder, rows in first[0].items()}
        return
    schema = next(iter(first[0].values())).schema
    os.makedirs(scratch, exist_ok=True)
    with tempfile.TemporaryFile(dir=scratch) as file:
        spilled: dict[str, list[tuple[int, int]]] = {}
        while pieces := first.pop(0) if first else next(rounds, None):
            for folder, rows in pieces.items():
                start = file.tell()
                spilled.setdefault(folder, []).append((start, file.write(rows.serialize())))
            _require_few(len(spilled), keys)
        file.flush()

        def read(start: int, size: int) -> pa.RecordBatch:
            return pa.ipc.read_record_batch(pa.py_buffer(os.pread(file.fileno(), size, start)), schema)

        def rows_at(places: list[tuple[int, int]]) -> Iterator[pa.RecordBatch]:
            if sum(size for _, size in places) <= _JOINED_BYTES:
                yield pa.concat_batches(list(starmap(read, places)))
            else:
                yield from starmap(read, places)

        yield {folder: rows_at(places) for folder, places in spilled.items()}


def _rounds(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        if size >= HELD_BYTES:
            yield waiting
            waiting, size = [], 0
        if batch.num_rows:
            waiting.append(batch)
            size += batch.nbytes
    yield waiting


def _split(batches: Sequence[pa.RecordBatch], keys: Fields) -> dict[str, pa.RecordBatch]:
    if not batches:
        return {}
    rows = pa.concat_batches(batches)
    codes = [_codes(rows[name]) for name in keys]
    order = np.lexsort(codes[::-1])
    starts = np.unique(np.concatenate([[0], *(np.flatnonzero(np.diff(code[order])) + 1 for code in codes)]))
    _require_few(len(starts), keys)
    runs, firsts = pairwise([*starts.tolist(), len(rows)]), as_arrow(order[starts])
    texts = zip(*(to_text(rows[name].take(firsts), kind).to_pylist() for name, kind in keys.items()), strict=True)
    stored = rows.drop_columns(list(keys)).take(as_arrow(order))
    pieces: dict[str, pa.RecordBatch] = {}
    for values, (start, end) in zip(texts, runs, strict=True):
        folder, piece = _folder(keys, values), stored.slice(start, end - start)
        # Different values can have one spelling, as NaNs do.
        pieces[folder] = pa.concat_batches([pieces[folder], piece]) if folder in pieces else piece
    return pieces


def _codes(values: pa.Array) -> NDArray[np.unsignedinteger]:
    """A number for each value, in the narrowest type: NumPy sorts those of two bytes by counting."""
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    return as_numpy(encoded.indices).astype(np.min_scalar_type(len(encoded.dictionary)))


def _folder(keys: Fields, values: Sequence[str | None]) -> str:
    names = [folder_name(key, value) for key, value in zip(keys, values, strict=True)]
    for name in names:
        if len(name.encode()) > _LONGEST_NAME:
            raise OutputError(f"the partition {name[:60]}... needs a folder's name of over {_LONGEST_NAME} bytes")
    return "/".join(names)


def _require_few(partitions: int, keys: Fields) -> None:
    if partitions > MOST_PARTITIONS:
        raise OutputError(
            f"partitioning by {', '.join(keys)} makes more than {MOST_PARTITIONS:,} folders. "
            "Partition by a field with fewer values"
        )
