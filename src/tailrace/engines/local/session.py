"""One run on an in-memory DuckDB database."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, cast

import duckdb

from tailrace.engines.local.allowance import Allowance
from tailrace.engines.local.database import clear_database, keeps_order, open_database, register
from tailrace.engines.local.failures import engine_errors, translate
from tailrace.engines.local.native_reading import ParquetScan, parquet_ranges, parquet_scan, small_text
from tailrace.engines.local.native_writing import native_write
from tailrace.engines.local.shortcuts import SHORTCUTS
from tailrace.engines.session import BYTES_A_VALUE, Context, NoteTaker, Query, Session, View, rough_size
from tailrace.engines.sql.dialect import DUCKDB
from tailrace.engines.sql.names import column_names
from tailrace.errors import EngineError, OutputError, UsageError
from tailrace.plan.rewrites.known_ranges import Ranges
from tailrace.plan.runtime import Task
from tailrace.plan.types import Fields
from tailrace.schemes.output import Output
from tailrace.schemes.scheme import gathered, sliced
from tailrace.schemes.source import Source
from tailrace.storage.files import File
from tailrace.storage.interrupts import cancellable
from tailrace.storage.scratch import ScratchFolder

if TYPE_CHECKING:  # a run that DuckDB does alone is spared the import of PyArrow
    import pyarrow as pa

    from tailrace.engines.local.scanning import ScanStream
    from tailrace.engines.local.streams import HeldStream, Stream

_FETCHED_ROWS, _BATCH_ROWS, _BATCH_BYTES = 1 << 12, 1 << 17, 8 << 20
_HUGE_BYTES = 64 << 20
_HELD_SHARE = 0.25  # of the memory, for Arrow batches; DuckDB gets the rest
_PROGRESS_SECONDS = 0.2


class LocalSession(Session):
    """A view is a DuckDB table, a native Parquet scan, or a stream of Arrow batches."""

    dialect = DUCKDB
    keeps_order = True
    shortcuts = SHORTCUTS

    def __init__(self, context: Context) -> None:
        settings = context.settings
        self.kernel_memory = settings.memory
        self._context, self._stage = context, context.name
        self._allowance = Allowance(int(settings.memory * _HELD_SHARE))
        self._streams: dict[View, Stream] = {}
        self._natives: dict[View, ParquetScan] = {}
        self._tables: set[str] = set()
        self._cursors: set[duckdb.DuckDBPyConnection] = set()
        self._numbers = count(1)
        self._interrupted = False
        try:
            self._scratch = ScratchFolder(settings.scratch)
        except OSError as error:
            raise UsageError(f"tailrace.scratch: cannot use {settings.scratch}: {error.strerror}") from error
        memory = int(settings.memory * (1 - _HELD_SHARE))
        try:
            self._database = open_database(memory, settings.threads, self._scratch.path)
        except BaseException:
            self._scratch.close()
            raise

    def scan(self, source: Source, files: Sequence[File], fields: Fields, trap: NoteTaker | None) -> View:
        size = sum(file.size for file in files)
        with self._database.cursor() as cursor:
            native = parquet_scan(source, files, fields, cursor)
        if native:
            view = View(self._name(), fields, cheap=True, size=size)
            self._natives[view] = native
            return view
        if (text := small_text(source, files, fields)) is not None:
            lines = f"SELECT unnest(string_split(?, chr(10))) AS {column_names(fields)[0]}"
            return self._create(Query(lines, fields, (), row_wise=True), text)
        from tailrace.engines.local.scanning import ScanStream

        view = View(self._name(), fields, size=size)
        self._streams[view] = ScanStream(source, files, fields, trap, self._context.settings, self._advance)
        return view

    def ranges(self, source: Source, files: Callable[[], Sequence[File]], fields: Fields) -> Ranges:
        with self._database.cursor() as cursor:
            return parquet_ranges(source, files, fields, cursor)

    def rows_read(self, scanned: View) -> int:
        if scanned.rows is not None:
            return scanned.rows
        if scanned in self._natives:
            return self._natives[scanned].rows
        return cast("ScanStream", self._streams[scanned]).count()

    def load(self, table: pa.Table) -> View:
        from tailrace.plan.arrow import fields_of

        already_in_memory = Allowance(table.nbytes + table.get_total_buffer_size())
        return self.attach(self._held(fields_of(table.schema), table.to_batches(), already_in_memory))

    def generate(self, batches: Callable[[], Iterator[pa.RecordBatch]], fields: Fields, rows: int | None) -> View:
        from tailrace.engines.local.streams import GeneratedStream

        view = View(self._name(), fields, rows, size=rows and rough_size(fields, rows))
        self._streams[view] = GeneratedStream(fields, batches)
        return view

    def store(self, query: Query) -> View:
        if self._is_copy_of_stream(query):
            return self.attach(self._held(query.fields, self.batches(query)))
        return self._create(query)

    def transform(self, query: Query, task: Task, fields: Fields, notes: NoteTaker, *, numbered: bool) -> View:
        import pyarrow as pa

        def results() -> Iterator[pa.RecordBatch]:
            rows = 0
            for item in task(self.batches(query)):
                if isinstance(item, pa.RecordBatch):
                    start, rows = rows, rows + item.num_rows
                    yield item.append_column(list(fields)[-1], pa.arange(start, rows)) if numbered else item
                else:
                    notes(item)

        return self.attach(self._held(fields, results()))

    def batches(self, query: Query) -> Iterator[pa.RecordBatch]:
        from tailrace.plan.arrow import arrow_schema, conform

        schema = arrow_schema(query.fields)
        with closing(self._results(query)) as results:
            for batch in results:
                if self._interrupted:
                    raise EngineError(f"{self._stage}: interrupted")
                yield conform(batch, schema)

    def write(self, query: Query, output: Output) -> int:
        wanted = output.target.parts or 1
        in_duckdb = not self._is_copy_of_stream(query)
        if wanted == 1 and in_duckdb and (copy := native_write(query, output)):
            parts = [output.write_by_path(partial(self._copy, query, copy))]
        elif wanted == 1:
            parts = output.write_part(0, self.batches(query))
        else:
            held = self._held(query.fields, self.batches(query))
            parts = [
                part for index, share in enumerate(held.shares(wanted)) for part in output.write_part(index, share)
            ]
        output.keep(parts)
        return sum(part.rows for part in parts)

    def release(self, view: View) -> None:
        if self._streams.pop(view, None) is None:
            self._database.execute(f"DROP TABLE {view.name}")
            self._tables.remove(view.name)

    def detach(self, stored: View) -> object:
        from tailrace.engines.local.streams import HeldStream

        if isinstance(self._streams.get(stored), HeldStream):
            return self._streams[stored]
        batches = self.batches(Query(f"FROM {stored.name}", stored.fields, (), row_wise=True))
        held = self._held(stored.fields, batches)
        self.release(stored)
        return held

    def attach(self, handle: object) -> View:
        held = cast("HeldStream", handle)
        view = View(self._name(), held.fields, held.rows, size=held.size)
        self._streams[view] = held
        return view

    def label(self, stage: str) -> None:
        self._stage = stage

    def interrupt(self) -> None:
        self._interrupted = True
        for cursor in list(self._cursors):
            cursor.interrupt()

    def close(self) -> None:
        if self._cursors:  # a reader was abandoned
            self.interrupt()
            self._database.close()
        else:
            clear_database(self._database, self._tables)
        self._streams.clear()
        self._scratch.close()

    def _name(self) -> str:
        return f"view_{next(self._numbers)}"

    def _sql(self, query: Query, cursor: duckdb.DuckDBPyConnection) -> str:
        sql = self._with_scans(query)
        if query.spared_sort and query.copied is None and not keeps_order(cursor, sql):
            return f"{sql} {query.spared_sort}"
        return sql

    def _with_scans(self, query: Query) -> str:
        """The query, with its native scans defined in it: making and dropping views would cost a small run more."""
        natives = (view for view in query.views if view in self._natives)
        scans = ", ".join(f"{view.name} AS NOT MATERIALIZED ({self._natives[view].select})" for view in natives)
        if not scans:
            return query.sql
        return f"WITH {scans},{query.sql[4:]}" if query.sql.startswith("WITH") else f"WITH {scans} {query.sql}"

    def _create(self, query: Query, *parameters: str) -> View:
        self._tables.add(name := self._name())
        with self._cursor(query) as cursor:
            rows = _count_written(cursor, f"CREATE TABLE {name} AS {self._sql(query, cursor)}", parameters)
        return View(name, query.fields, rows, size=rough_size(query.fields, rows))

    def _held(
        self, fields: Fields, batches: Iterable[pa.RecordBatch], allowance: Allowance | None = None
    ) -> HeldStream:
        from tailrace.engines.local.streams import HeldStream

        return HeldStream(fields, batches, allowance or self._allowance, self._context.settings.scratch)

    def _copy(self, query: Query, as_copy: Callable[[str], str], path: str) -> int:
        with self._cursor(query) as cursor:
            try:
                return _count_written(cursor, as_copy(self._sql(query, cursor)), [path])
            except duckdb.IOException as error:
                if path in str(error):
                    raise OutputError(f"cannot {self._stage}: {str(error).rpartition(': ')[2]}") from error
                raise

    def _results(self, query: Query) -> Generator[pa.RecordBatch]:
        import pyarrow as pa

        if self._is_copy_of_stream(query):
            yield from (batch.select(query.copied) for batch in self._streams[query.views[0]].batches())
        else:
            with self._cursor(query) as cursor:
                # DuckDB sizes batches in rows, which may be wide.
                start = partial(cursor.sql(self._sql(query, cursor)).to_arrow_reader, _FETCHED_ROWS)
                runs = gathered(cancellable(start, cursor.interrupt), _BATCH_ROWS, _BATCH_BYTES, whole=True)
                while run := cancellable(partial(next, runs, None), cursor.interrupt):
                    is_huge = run[-1].get_total_buffer_size() > _HUGE_BYTES
                    pieces = ([piece] for piece in sliced(run, _BATCH_BYTES)) if is_huge else [run]
                    yield from map(pa.concat_batches, pieces)

    def _is_copy_of_stream(self, query: Query) -> bool:
        return query.copied is not None and query.views[0] in self._streams

    def _advance(self, fraction: float) -> None:
        if progress := self._context.progress:
            progress(fraction)

    @contextmanager
    def _cursor(self, query: Query) -> Iterator[duckdb.DuckDBPyConnection]:
        """A connection of its own for each query, since one may stream into another."""
        cursor = self._database.cursor()
        self._cursors.add(cursor)
        feeds = {view: self._streams[view].feed() for view in query.views if view in self._streams}
        try:
            cursor.execute(
                f"SET SESSION preserve_insertion_order = {query.row_wise or query.ordered}; "
                "SET streaming_buffer_size = '32MB'; SET enable_progress_bar_print = false; SET TimeZone = 'UTC'"
            )
            for view, feed in feeds.items():
                rows = view.rows or (view.size or 0) // (BYTES_A_VALUE * 2)
                register(cursor, view.name, feed, rows if " JOIN " in query.sql else None)
            with self._reporting_progress(cursor, knowable=not feeds):
                yield cursor
        except engine_errors() as error:
            if cause := next((feed.error for feed in feeds.values() if feed.error), None):
                raise cause from cause.__cause__
            raise translate(error, self._stage, list(self._natives.values())) from error
        finally:
            self._cursors.discard(cursor)
            cursor.close()
            for feed in feeds.values():
                feed.close()

    @contextmanager
    def _reporting_progress(self, cursor: duckdb.DuckDBPyConnection, *, knowable: bool) -> Iterator[None]:
        """DuckDB cannot tell how long a stream is; a scan reports its own progress."""
        if not (knowable and self._context.progress):
            yield
            return
        finished = threading.Event()

        def poll() -> None:
            while not finished.wait(_PROGRESS_SECONDS):
                self._advance(max(cursor.query_progress(), 0) / 100)

        cursor.execute("SET enable_progress_bar = true")
        poller = threading.Thread(target=poll, daemon=True)
        poller.start()
        try:
            yield
        finally:
            finished.set()
            poller.join()


def _count_written(cursor: duckdb.DuckDBPyConnection, statement: str, parameters: Sequence[str]) -> int:
    [(rows,)] = cancellable(lambda: cursor.execute(statement, parameters).fetchall(), cursor.interrupt)
    return int(rows)
