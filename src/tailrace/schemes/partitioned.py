"""Sorting a stream of rows into partitions, so that each is written in one go and one file is open at a time."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import OutputError
from tailrace.plan.types import Fields
from tailrace.schemes.text.formatting import to_text
from tailrace.storage.partitions import folder_name

HELD_BYTES = 64 << 20
MOST_PARTITIONS = 100_000

_LONGEST_NAME = 255  # bytes


def by_partition(
    batches: Iterable[pa.RecordBatch], keys: Fields, scratch: str
) -> Iterator[tuple[str, Iterator[pa.RecordBatch]]]:
    """Each partition's folder, and its rows in their order and without the keys.

    All but the last `HELD_BYTES` of the rows wait in a scratch file, which has no name and so outlives no kill.
    """
    rounds = _rounds(batches)
    held = _split(next(rounds), keys)
    following = next(rounds, None)
    if following is None:
        yield from ((folder, iter([rows])) for folder, rows in held.items())
        return
    os.makedirs(scratch, exist_ok=True)
    with tempfile.TemporaryFile(dir=scratch) as file:
        spilled: dict[str, list[int]] = {}
        with pa.ipc.new_file(file, next(iter(held.values())).schema) as writer:
            pieces = chain([held], (_split(rows, keys) for rows in chain([following], rounds) if rows))
            del held, following
            for number, (folder, rows) in enumerate(item for piece in pieces for item in piece.items()):
                writer.write_batch(rows)
                spilled.setdefault(folder, []).append(number)
                _require_few(len(spilled), keys)
        reader = pa.ipc.open_file(file)
        yield from ((folder, map(reader.get_batch, numbers)) for folder, numbers in spilled.items())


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
    codes = [pc.dictionary_encode(rows[name], null_encoding="encode").indices for name in keys]
    order = pc.sort_indices(pa.RecordBatch.from_arrays(codes, list(keys)), [(name, "ascending") for name in keys])
    ends = {end for code in codes for end in pc.run_end_encode(code.take(order)).run_ends.to_pylist()}
    _require_few(len(ends), keys)
    runs = list(pairwise([0, *sorted(ends)]))
    firsts = pa.concat_arrays([order.slice(start, 1) for start, _ in runs])
    texts = zip(*(to_text(rows[name].take(firsts), kind).to_pylist() for name, kind in keys.items()), strict=True)
    stored = rows.drop_columns(list(keys)).take(order)
    pieces: dict[str, pa.RecordBatch] = {}
    for values, (start, end) in zip(texts, runs, strict=True):
        folder, piece = _folder(keys, values), stored.slice(start, end - start)
        # Different values can have one spelling, as NaNs do.
        pieces[folder] = pa.concat_batches([pieces[folder], piece]) if folder in pieces else piece
    return pieces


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
