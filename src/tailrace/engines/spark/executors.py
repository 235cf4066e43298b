"""Running Python on Spark's executors, and getting its rows and notes back."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pyarrow as pa

from tailrace.engines.spark import worker
from tailrace.engines.spark.frames import from_spark, spark_schema, to_view, view_schema
from tailrace.engines.spark.link import Held, Link
from tailrace.engines.spark.pickling import pickled
from tailrace.engines.spark.shipping import prepare_executors
from tailrace.plan.types import Fields
from tailrace.settings import Settings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

# Yields rows, and anything else that the driver should hear of.
Noting = Callable[[Iterator[pa.RecordBatch]], Iterable[Any]]

NOTES = "notes"

_NOTES_ONLY = pa.schema([(NOTES, pa.binary())])
_NOTES_PER_ROW = 1000


class Executors:
    """Notes travel as rows of their own, in the column `notes`. A task that runs twice thus reports once."""

    def __init__(self, link: Link, settings: Settings) -> None:
        self._link, self._settings = link, settings
        self.token = uuid4().hex

    @cached_property
    def setting(self) -> worker.Setting:
        return prepare_executors(self._link, self._settings, self.token)

    def map(self, frame: DataFrame, work: worker.Work, schema: pa.Schema) -> DataFrame:
        setting, payload = self.setting, pickled(work)
        return frame.mapInArrow(lambda batches: worker.run(setting, payload, batches), spark_schema(schema))

    def map_noting(self, frame: DataFrame, work: Noting, fields: Fields) -> DataFrame:
        """A view of `fields`, with the column `notes` after them."""
        return self.map(frame, partial(_with_notes, work, fields), _noted_schema(fields))

    def gather(self, frame: DataFrame, work: Noting) -> list[Any]:
        """Run work that yields only a few notes, and return those."""
        return notes_in(self.map_noting(frame, work, Fields()).toArrow())[1]

    def hear(self, frame: DataFrame, work: Noting) -> Iterator[Any]:
        """Run work that yields only notes, of any number, and stream those."""
        held = self._link.hold(self.map_noting(frame, work, Fields()))
        try:
            yield from self.notes_of(held)[1]
        finally:
            held.free()

    def notes_of(self, held: Held) -> tuple[int, Iterator[Any]]:
        """Compute a frame that `map_noting` made. Return its number of other rows, and its notes in order."""
        totals = held.frame.selectExpr(f"count(*) - count({NOTES})", f"coalesce(sum(length({NOTES})), 0)")
        [(rows, size)] = totals.collect()
        noted = held.frame.where(f"{NOTES} IS NOT NULL").select(NOTES)
        found = () if not size else noted.collect() if size <= self._link.piece_bytes else noted.toLocalIterator()
        return rows, (note for (packed,) in found for note in pickle.loads(packed))

    def stream(self, frame: DataFrame, fields: Fields) -> Iterator[pa.RecordBatch]:
        """Compute a frame on all executors, then fetch it in order, a bounded piece at a time."""
        packed = self.map(frame, partial(_packed, fields), _NOTES_ONLY)
        with ExitStack() as cleanup:
            held = self._link.hold(packed.selectExpr(NOTES, "monotonically_increasing_id() AS position"))
            cleanup.callback(held.free)
            sizes = held.frame.selectExpr("spark_partition_id() AS part", f"length({NOTES}) AS size")
            by_part = [size for _, size in sizes.groupBy("part").sum("size").collect()]
            pieces, piece_bytes = held.frame, self._link.piece_bytes
            if max(by_part, default=0) > 2 * piece_bytes:
                pieces = pieces.repartitionByRange(sum(by_part) // piece_bytes, "position")
                pieces = pieces.sortWithinPartitions("position")
            rows = pieces.collect() if sum(by_part) <= piece_bytes else pieces.toLocalIterator(True)
            for message, _ in rows:
                yield from pa.ipc.open_stream(message)


def notes_in(table: pa.Table) -> tuple[pa.Table, list[Any]]:
    """Part the rows of a frame that `map_noting` made from its notes."""
    packed = table[NOTES]
    notes = [note for some in packed.drop_null().to_pylist() for note in pickle.loads(some)]
    return table.filter(packed.is_null()), notes


def _noted_schema(fields: Fields) -> pa.Schema:
    return view_schema(fields).append(_NOTES_ONLY.field(NOTES))


def _with_notes(work: Noting, fields: Fields, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    plain, schema = view_schema(fields), _noted_schema(fields)
    notes: list[Any] = []

    def note_row() -> pa.RecordBatch:
        packed = _binary(pickle.dumps(notes))
        notes.clear()
        return pa.RecordBatch.from_arrays([*(pa.nulls(1, kind) for kind in plain.types), packed], schema=schema)

    for item in work(batches):
        if not isinstance(item, pa.RecordBatch):
            notes.append(item)
            if len(notes) == _NOTES_PER_ROW:
                yield note_row()
        elif item.num_rows:
            yield to_view(item, plain).append_column(NOTES, pa.nulls(item.num_rows, pa.binary()))
    if notes:
        yield note_row()


def _packed(fields: Fields, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    for batch in from_spark(batches, fields):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        yield pa.RecordBatch.from_arrays([_binary(sink.getvalue())], schema=_NOTES_ONLY)


def _binary(value: bytes | pa.Buffer) -> pa.Array:
    """An array of one value, made without `pa.array`, which imports pandas."""
    offsets = bytes(4) + len(value).to_bytes(4, "little")
    return pa.Array.from_buffers(pa.binary(), 1, [None, pa.py_buffer(offsets), pa.py_buffer(value)])
