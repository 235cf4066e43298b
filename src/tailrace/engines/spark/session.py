"""One run on Spark."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, cast

import pyarrow as pa

from tailrace.engines.match_counts import count_matches_by_piece
from tailrace.engines.session import Context, NoteTaker, Query, Session, View, rough_size
from tailrace.engines.spark.executors import NOTES, Executors, notes_in
from tailrace.engines.spark.failures import FileRefused, translated
from tailrace.engines.spark.frames import Rows, frame_of, from_spark, table_of, view_schema
from tailrace.engines.spark.link import FOR_FEW_ROWS, FOR_FIXED_SIZES, FOR_LISTS, Link
from tailrace.engines.spark.scanning import Scan, read_on_driver
from tailrace.engines.spark.writing import write_evenly, write_on_driver, write_partition
from tailrace.engines.sql.dialect import SPARK
from tailrace.errors import EngineError
from tailrace.frozen import frozen
from tailrace.plan.arrow import fields_of
from tailrace.plan.functions.signatures import has_fixed_size
from tailrace.plan.runtime import Task
from tailrace.plan.types import Fields
from tailrace.schemes.source import Source
from tailrace.storage.files import File, is_local

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from tailrace.schemes.output import Output, Part

_SMALL_BYTES = 1 << 20
_BYTES_PER_SMALL_ROW = 8
_TINY_ROWS = 5000
_MOST_UNWEIGHED = 400  # fields; Spark's usual 10,000 rows then stay under its usual 64 MB


@frozen
class _Detached:
    """Rows on the driver, or the name of a global view of rows on executors."""

    rows: pa.Table | str
    view: View


class SparkRun(Session):
    """A view is a small table on the driver, a scan, or rows that executors hold.

    Spark runs all SQL and all Python functions. What it computes from small tables comes back as one if it fits.
    """

    dialect = SPARK
    kernel_memory = 0
    shortcuts = (count_matches_by_piece,)

    def __init__(self, link: Link, context: Context) -> None:
        self._link, self._context, self._stage = link, context, ""
        self._executors = Executors(link, context.settings)
        self._small = context.settings.size("tailrace.spark.small", _SMALL_BYTES)
        self._tables: dict[View, pa.Table] = {}
        self._scans: dict[View, Scan] = {}
        self._registered: dict[View, Callable[[], object]] = {}  # Spark's views, and how to free their rows
        self._numbers = count(1)
        self._interrupted = False

    def scan(self, source: Source, files: Sequence[File], fields: Fields, trap: NoteTaker | None) -> View:
        if (table := read_on_driver(source, files, fields, trap, self._small)) is not None:
            return self._keep_on_driver(table, fields)
        with self._running():
            scan = Scan(self._link, self._executors, source, files, fields, trap)
        view = scan.view(self._name())
        self._scans[view] = scan
        return view

    def rows_read(self, scanned: View) -> int:
        if scanned.rows is not None:
            return scanned.rows
        with self._running():
            self._link.plan_with({})
            return self._scans[scanned].account()

    def load(self, table: pa.Table) -> View:
        fields = fields_of(table.schema)
        if self._small and table.nbytes <= self._small:
            return self._keep_on_driver(table, fields)
        view = View(self._name(), fields, table.num_rows, size=table.nbytes)
        with self._running():
            return self._register(view, frame_of(self._link.spark, table, fields))

    def store(self, query: Query) -> View:
        if (table := self._small_result(query)) is not None:
            return self.load(table)
        with self._running(), ExitStack() as undo:
            held = self._link.hold(self._frame(query).toDF(*view_schema(query.fields).names))
            undo.callback(held.free)
            view = self._register(self._counted(query.fields, held.frame.count()), held.frame, held.free)
            undo.pop_all()
            return view

    def transform(self, query: Query, task: Task, fields: Fields, notes: NoteTaker, *, numbered: bool) -> View:
        made = fields.pick(list(fields)[:-1]) if numbered else fields
        with self._running(), ExitStack() as undo:
            rows, prepare = self._for_python(query, tiny=self._is_tiny(query))
            frame = self._executors.map_noting(rows, lambda batches: task(prepare(batches)), made)
            if numbered:
                *names, number = view_schema(fields).names
                frame = frame.selectExpr(*names, f"monotonically_increasing_id() AS {number}", NOTES)
            held = self._link.hold(frame)
            undo.callback(held.free)
            if self._is_small(query) and (fetched := self._fetch_if_small(held.frame)) is not None:
                table, told = notes_in(fetched)
                for note in told:
                    notes(note)
                return self.load(table_of(table.to_batches(), fields))
            self._link.plan_with(self._batching(query))
            total, heard = self._executors.notes_of(held)
            for note in heard:
                notes(note)
            frame = held.frame.where(f"{NOTES} IS NULL").drop(NOTES)
            view = self._register(self._counted(fields, total), frame, held.free)
            undo.pop_all()
            return view

    def batches(self, query: Query) -> Iterator[pa.RecordBatch]:
        if (table := self._small_result(query)) is not None:
            yield from table.to_batches()
            return
        with self._running():
            stream = self._executors.stream(self._frame(query), query.fields)
        while True:
            with self._running():  # not across the yield, where other code runs
                batch = next(stream, None)
            if batch is None:
                return
            yield batch

    def collect(self, query: Query) -> pa.Table:
        if (table := self._copied(query)) is not None:
            return table
        with self._running():
            return table_of(self._frame(query, tiny=self._is_tiny(query)).toArrow().to_batches(), query.fields)

    def write(self, query: Query, output: Output) -> int:
        if output.target.single_file:
            parts = self._write_one_file(query, output)
        elif (table := self._small_result(query)) is not None:
            parts = write_on_driver(table, output)
        else:
            parts = self._write_on_executors(query, output)
        output.keep(parts)
        return sum(part.rows for part in parts)

    def release(self, view: View) -> None:
        self._tables.pop(view, None)
        if scan := self._scans.pop(view, None):
            scan.close()
        if free := self._registered.pop(view, None):
            with translated():
                self._link.spark.catalog.dropTempView(view.name)
                free()

    def detach(self, stored: View) -> object:
        if stored in self._tables:
            return _Detached(self._tables[stored], stored)
        name = f"{self._link.tag.replace('-', '_')}_{stored.name}"
        with translated():
            self._link.spark.table(stored.name).createGlobalTempView(name)
        free, self._registered[stored] = self._registered[stored], _nothing
        handle = _Detached(name, stored)
        drop = partial(self._link.shared.catalog.dropGlobalTempView, name)
        weakref.finalize(handle, _in_background, drop, free).atexit = False
        return handle

    def attach(self, handle: object) -> View:
        detached = cast(_Detached, handle)
        if not isinstance(detached.rows, str):
            return self._keep_on_driver(detached.rows, detached.view.fields)
        with translated():
            name = f"global_temp.{detached.rows}"
            if not self._link.spark.catalog.tableExists(name):
                raise EngineError("a pipe was cached in another Spark, or in one that has stopped. Build it again")
            frame = self._link.spark.table(name)
            return self._register(replace(detached.view, name=self._name()), frame)

    def label(self, stage: str) -> None:
        self._stage = stage

    def interrupt(self) -> None:
        self._interrupted = True
        with suppress(EngineError), translated():
            self._link.cancel()

    def close(self) -> None:
        with suppress(EngineError), translated():  # a Spark that has died holds nothing
            self._link.cancel()
            for view in list(self._registered):
                self.release(view)
            self._link.close()
        self._tables.clear()

    def _write_one_file(self, query: Query, output: Output) -> list[Part]:
        """Executors encode the rows if they can surely reach the output. Otherwise the rows come to the driver."""
        is_shared = self._link.in_process or not is_local(output.location)
        if self._is_small(query) or not is_shared or not (pieces := output.in_pieces()):
            return output.write_part(0, self.batches(query))
        return [pieces.join(self._write_on_executors(query, pieces))]

    def _write_on_executors(self, query: Query, output: Output) -> list[Part]:
        with self._running():
            if output.target.parts and not output.target.single_file:
                return write_evenly(self._link, self._executors, self._frame(query), query, output)
            frame, rows = self._for_python(query)
            return self._executors.gather(frame, partial(write_partition, output, rows))

    def _name(self) -> str:
        return f"tailrace_view_{next(self._numbers)}"

    def _counted(self, fields: Fields, rows: int) -> View:
        return View(self._name(), fields, rows, size=rough_size(fields, rows))

    def _keep_on_driver(self, table: pa.Table, fields: Fields) -> View:
        view = View(self._name(), fields, table.num_rows, cheap=True, size=table.nbytes)
        self._tables[view] = table
        return view

    def _register(self, view: View, frame: DataFrame, free: Callable[[], object] | None = None) -> View:
        frame.createTempView(view.name)
        self._registered[view] = free or _nothing
        return view

    def _frame(self, query: Query, *, tiny: bool = False) -> DataFrame:
        for view in query.views:
            if view in self._registered:
                continue
            if view in self._scans:
                self._register(view, self._scans[view].frame())
            else:  # with one partition, Spark needs no shuffle, and a whole query is one task
                self._register(view, frame_of(self._link.spark, self._tables[view], view.fields).coalesce(1))
        only_collects = "collect_list(" in query.sql and query.sql.count(" GROUP BY ") == 1
        self._link.plan_with(FOR_FEW_ROWS if tiny else FOR_LISTS if only_collects else self._batching(query))
        return self._link.spark.sql(query.sql)

    def _batching(self, query: Query) -> dict[str, str]:
        is_bounded = len(query.fields) <= _MOST_UNWEIGHED and all(map(has_fixed_size, query.fields.values()))
        return FOR_FIXED_SIZES if is_bounded and self._link.has_usual_batches else {}

    def _for_python(self, query: Query, *, tiny: bool = False) -> tuple[DataFrame, Rows]:
        """A frame, and how a worker makes the query's rows of it. A scan's need not pass through the JVM first."""
        names, fields = query.copied, query.fields
        if names and (scan := self._scans.get(query.views[0])):
            self._link.plan_with({})
            read = scan.read
            return scan.tasks, lambda numbers: from_spark((batch.select(names) for batch in read(numbers)), fields)
        return self._frame(query, tiny=tiny), lambda batches: from_spark(batches, fields)

    def _is_small(self, query: Query) -> bool:
        return all(view in self._tables for view in query.views)

    def _is_tiny(self, query: Query) -> bool:
        return self._is_small(query) and sum(view.rows or 0 for view in query.views) <= _TINY_ROWS

    def _copied(self, query: Query) -> pa.Table | None:
        if query.copied and self._is_small(query):
            return self._tables[query.views[0]].select(query.copied).rename_columns(list(query.fields))
        return None

    def _small_result(self, query: Query) -> pa.Table | None:
        """The rows of a query over small tables, unless they are many."""
        if not self._is_small(query):
            return None
        if (table := self._copied(query)) is not None:
            return table
        with self._running():
            fetched = self._fetch_if_small(self._frame(query, tiny=self._is_tiny(query)))
        return None if fetched is None else table_of(fetched.to_batches(), query.fields)

    def _fetch_if_small(self, frame: DataFrame) -> pa.Table | None:
        most = self._small // _BYTES_PER_SMALL_ROW
        table = frame.limit(most + 1).toArrow()
        return table if table.num_rows <= most else None

    @contextmanager
    def _running(self) -> Iterator[None]:
        if self._interrupted:
            raise EngineError("the run was interrupted")
        name, progress = self._context.name, self._context.progress
        token = self._executors.token
        with translated(token), self._link.running(f"{name}: {self._stage}".rstrip(": "), progress):
            try:
                with translated(token):
                    yield
            except FileRefused:
                for scan in self._scans.values():
                    scan.explain_refusal()
                raise


def _nothing() -> None: ...


def _in_background(*actions: Callable[[], object]) -> None:
    """The garbage collector may strike in the middle of another call to Spark, whose connection is this thread's."""

    def act() -> None:
        with suppress(Exception):  # Spark may have been stopped since
            for action in actions:
                action()

    threading.Thread(target=act, daemon=True).start()
