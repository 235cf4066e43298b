"""Reading a source: on the driver if it is small, else a share to a task."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tailrace.engines.session import NoteTaker, View
from tailrace.engines.spark.executors import Executors
from tailrace.engines.spark.frames import to_view, view_schema
from tailrace.engines.spark.link import Link
from tailrace.engines.spark.native_footers import Footer
from tailrace.engines.spark.native_reading import FEW_FILES, NativeRead, footers_of
from tailrace.engines.spark.worker import Work
from tailrace.errors import RowError
from tailrace.frozen import frozen
from tailrace.plan.arrow import table_of
from tailrace.plan.runtime import BadLine
from tailrace.plan.types import Fields
from tailrace.schemes.scheme import Skipped
from tailrace.schemes.source import Share, Source
from tailrace.storage.files import File

if TYPE_CHECKING:
    from pyspark.accumulators import Accumulator
    from pyspark.sql import DataFrame

_LEAST_SHARE, _LARGEST_SHARE = 4 << 20, 128 << 20
_GROWTH = 8  # how far a small input may expand and still be read on the driver
_BAD_BYTES_TALLIED = 256 << 10  # a share with more bad lines than this is read again for them
_BROADCAST_BYTES, _BROADCAST_ROWS = 10 << 20, 2_000_000


@frozen
class Reader:
    source: Source
    shares: Sequence[Share]
    fields: Fields
    trapping: bool

    def read(self, number: int) -> Iterator[pa.RecordBatch | BadLine]:
        for item in self.source.read(self.shares[number], list(self.fields)):
            if isinstance(item, BadLine) and not self.trapping:
                raise RowError(item.describe_untrapped())
            yield item


def read_on_driver(
    source: Source, files: Sequence[File], fields: Fields, trap: NoteTaker | None, small: int
) -> pa.Table | None:
    """The rows of files that are small, also once decoded."""
    if files and not 0 < small >= sum(file.size for file in files):
        return None
    source = source.narrowed(())  # the table's length is the number of rows read
    reader = Reader(source, source.splits(files, _LARGEST_SHARE), fields, trap is not None)
    batches, bad_lines, size = [], [], 0
    for item in (item for number in range(len(reader.shares)) for item in reader.read(number)):
        if isinstance(item, BadLine):
            bad_lines.append(item)
            size += len(item.raw) + len(item.reason)
        else:
            batches.append(item)
            size += item.nbytes + item.num_rows
        if size > _GROWTH * small:
            return None
    for line in bad_lines if trap else ():
        trap(line)  # type: ignore[misc]
    return table_of(batches, fields)


class Scan:
    """A source that executors read whenever a query needs it.

    A task that reads a share to its end tallies its rows and bad lines under the share's number, so that reading
    it twice changes nothing. The shares that have no tally when the run ends are read for one.
    """

    def __init__(
        self,
        link: Link,
        executors: Executors,
        source: Source,
        files: Sequence[File],
        fields: Fields,
        trap: NoteTaker | None,
    ) -> None:
        self._size = sum(file.size for file in files)
        size = min(max(self._size // (2 * link.parallelism) + 1, _LEAST_SHARE), _LARGEST_SHARE)
        self._link, self._executors, self._trap = link, executors, trap
        self._reader = Reader(source, source.splits(files, size), fields, trap is not None)
        self._tallies = link.accumulator()
        self._fields = fields
        self.tasks = self._tasks(len(self._reader.shares))
        self.read = partial(_read, self._reader, self._tallies)  # from a task's numbers to the rows of those shares
        self._rows: int | None = None
        self._native_frame: Callable[[], DataFrame] | None = None
        if (native := NativeRead.of(link, source, files, fields)) and (footer := self._joint_footer(native)):
            self._rows, self._native_frame = footer.rows, partial(native.frame, link, footer.odd_times)

    def view(self, name: str) -> View:
        is_small = self._rows is not None and self._rows <= _BROADCAST_ROWS and self._size <= _BROADCAST_BYTES
        return View(name, self._fields, cheap=bool(self._native_frame), size=self._size, is_small=is_small)

    def frame(self) -> DataFrame:
        if self._native_frame:
            return self._native_frame()
        return self._executors.map(self.tasks, partial(_as_view, self.read, self._fields), view_schema(self._fields))

    def account(self) -> int:
        """Give the trap its bad lines, and return the number of good rows."""
        if self._rows is None:
            self._rows = 0
            for note in self._notes():
                if isinstance(note, int):
                    self._rows += note
                elif self._trap:
                    self._trap(note)
        return self._rows

    def explain_refusal(self) -> None:
        """Raise what the scheme's reader would, if Spark's has been reading in its place."""
        if self._native_frame:
            for _ in self._notes():
                pass

    def close(self) -> None:
        if self._tallies:
            self._tallies.value = {}  # PySpark keeps every accumulator for good

    def _joint_footer(self, native: NativeRead) -> Footer | None:
        """What the files' footers say between them, if Spark can read them all."""
        if len(native.paths) <= FEW_FILES:
            found = list(footers_of(self._reader.shares, native.stored))
        else:
            self._link.plan_with({})
            tasks = self.tasks.coalesce(self._link.parallelism)
            found = self._executors.gather(tasks, partial(_footers, self._reader, native.stored))
        footers = list(filter(None, found))
        if len(footers) < len(native.paths):
            return None
        return Footer(sum(each.rows for each in footers), frozenset().union(*(each.odd_times for each in footers)))

    def _notes(self) -> Iterator[int | BadLine]:
        """Each share's bad lines and then its number of good rows, in the order of the shares."""
        tallies = dict(self._tallies.value) if self._tallies else {}
        missing = [number for number in range(len(self._reader.shares)) if number not in tallies]
        recounted = self._executors.hear(self._tasks(len(missing)), partial(_recount, self._reader, missing))
        for number in range(len(self._reader.shares)):
            for note in tallies.get(number) or recounted:
                yield note
                if isinstance(note, int):
                    break

    def _tasks(self, count: int) -> DataFrame:
        return self._link.spark.range(0, count, 1, max(count, 1))


def _numbers(batches: Iterator[pa.RecordBatch]) -> list[int]:
    return [number for batch in batches for number in batch.column(0).to_pylist()]


def _read(
    reader: Reader, tallies: Accumulator[dict[int, Any]] | None, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for number in _numbers(batches):
        bad_lines, bad_bytes, rows = [], 0, 0
        for item in reader.read(number):
            if not isinstance(item, BadLine):
                rows += item.num_rows
                if not isinstance(item, Skipped):
                    yield item
            elif bad_bytes <= _BAD_BYTES_TALLIED:
                bad_lines.append(item)
                bad_bytes += len(item.raw) + len(item.reason)
        if tallies and bad_bytes <= _BAD_BYTES_TALLIED:
            tallies.add({number: [*bad_lines, rows]})


def _footers(reader: Reader, stored: Fields, batches: Iterator[pa.RecordBatch]) -> Iterator[Footer | None]:
    return footers_of([reader.shares[number] for number in _numbers(batches)], stored)


def _as_view(read: Work, fields: Fields, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    schema = view_schema(fields)
    return (to_view(batch, schema) for batch in read(batches))


def _recount(reader: Reader, missing: Sequence[int], batches: Iterator[pa.RecordBatch]) -> Iterator[int | BadLine]:
    for index in _numbers(batches):
        rows = 0
        for item in reader.read(missing[index]):
            if isinstance(item, BadLine):
                yield item
            else:
                rows += item.num_rows
        yield rows
