"""The few things that an engine must do. All else is written once, above this interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING

from tailrace.frozen import frozen
from tailrace.plan.runtime import Note, Task
from tailrace.plan.types import Fields
from tailrace.settings import Settings
from tailrace.storage.files import using_file_systems
from tailrace.storage.remote import ArrowFileSystems

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.engines.sql.dialect import Dialect
    from tailrace.plan.rewrites import Rewrite
    from tailrace.plan.rewrites.known_ranges import Ranges
    from tailrace.schemes.output import Output
    from tailrace.schemes.source import Source
    from tailrace.storage.files import File

NoteTaker = Callable[[Note], None]

BYTES_A_VALUE = 16  # a guess, for sizing plans


class Observer:
    """Hears how a run is going, from any thread. This one does nothing with it."""

    def stage_started(self, flow: str, stage: str) -> None: ...

    def stage_advanced(self, flow: str, fraction: float) -> None: ...

    def round_started(self, flow: str, number: int) -> None: ...

    def stage_finished(self, flow: str, stage: str, rows: int | None, seconds: float) -> None: ...


@frozen
class Context:
    """One run of one flow."""

    name: str
    settings: Settings = field(default_factory=Settings)
    observer: Observer | None = None

    @property
    def progress(self) -> Callable[[float], None] | None:
        """Takes the running stage's fraction. It is None if nobody would show that, which spares the polling."""
        if self.observer is None or type(self.observer).stage_advanced is Observer.stage_advanced:
            return None
        return partial(self.observer.stage_advanced, self.name)


@frozen(eq=False)
class View:
    """Rows that SQL can read under `name`, in columns called `sql.names.column_names(fields)`."""

    name: str
    fields: Fields
    rows: int | None = None
    cheap: bool = False  # a scan that costs less to repeat than to store
    size: int | None = None  # roughly, in bytes
    is_small: bool = False  # known to be so without storing it, and so fit to be sent to every machine


def rough_size(fields: Fields, rows: int) -> int:
    return rows * len(fields) * BYTES_A_VALUE


@frozen
class Query:
    """A complete SELECT over `views`, whose columns are called `sql.names.column_names(fields)`."""

    sql: str
    fields: Fields
    views: tuple[View, ...]
    ordered: bool = False  # it ends in ORDER BY, which must hold across batches and parts
    row_wise: bool = False  # its rows follow the order of one view's, which is worth keeping
    copied: tuple[str, ...] | None = None  # the fields of its one view, if it only picks and renames those
    spared_sort: str = ""  # an ORDER BY that was left out, as the view's rows are in that order already


class GuardTripped(Exception):
    """SQL raised on a failing row. `message` is the engine's text, with the guard's somewhere in it."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class HeldRowsLost(Exception):
    """A machine went away with stored rows, so the run must start again."""


class Session(ABC):
    """An engine during one run. Batches in and out have the Arrow types of `plan.arrow` and the fields' names.

    A failure surfaces as `GuardTripped` if its text holds `sql.names.GUARD_MARK`, as the `TailraceError` that a
    reader, task or writer raised, wherever that ran, and otherwise as `EngineError`.
    """

    dialect: Dialect
    kernel_memory: int
    keeps_order = False  # whether a row-wise query gives a view's rows in the order in which they were held
    shortcuts: Sequence[Rewrite] = ()  # rewrites that only this engine gains from

    @abstractmethod
    def scan(self, source: Source, files: Sequence[File], fields: Fields, trap: NoteTaker | None) -> View:
        """A view of some fields of a source. `trap` gets each bad line once; without it, the first raises."""

    def ranges(self, source: Source, files: Callable[[], Sequence[File]], fields: Fields) -> Ranges:
        """What is known of a source's numbers without reading its rows."""
        return {}

    @abstractmethod
    def rows_read(self, scanned: View) -> int:
        """The good rows of a scan, exactly. What no query read to its end is read now."""

    @abstractmethod
    def load(self, table: pa.Table) -> View: ...

    def generate(self, batches: Callable[[], Iterator[pa.RecordBatch]], fields: Fields, rows: int | None) -> View:
        from tailrace.plan.arrow import table_of

        return self.load(table_of(batches(), fields))

    @abstractmethod
    def store(self, query: Query) -> View:
        """Run a query now and hold its rows, spilling if need be. The view knows its number of rows."""

    @abstractmethod
    def transform(self, query: Query, task: Task, fields: Fields, notes: NoteTaker, *, numbered: bool) -> View:
        """Pass a query's rows through a task, once, and hold the result as `store` does.

        If `numbered`, the last of `fields` is not the task's: it is an int64 that rises in output order.
        """

    @abstractmethod
    def batches(self, query: Query) -> Iterator[pa.RecordBatch]:
        """Stream a query's rows to this process."""

    def collect(self, query: Query) -> pa.Table:
        from tailrace.plan.arrow import table_of

        return table_of(self.batches(query), query.fields)

    @abstractmethod
    def write(self, query: Query, output: Output) -> int:
        """Stage a query's rows, and return how many there were."""

    @abstractmethod
    def release(self, view: View) -> None: ...

    @abstractmethod
    def detach(self, stored: View) -> object:
        """Return a handle on stored rows that outlives this session, and frees them when it is collected."""

    @abstractmethod
    def attach(self, handle: object) -> View:
        """A view of what `detach` returned in an earlier session of this kind of engine."""

    @abstractmethod
    def label(self, stage: str) -> None:
        """Name the work that follows, for the engine's own monitoring."""

    @abstractmethod
    def interrupt(self) -> None:
        """Stop the running query. Called from another thread."""

    @abstractmethod
    def close(self) -> None:
        """Free every view and scratch file."""


class Engine(ABC):
    """Where flows run."""

    name: str

    @abstractmethod
    def open(self, context: Context) -> Session: ...

    def file_systems(self, settings: Settings) -> AbstractContextManager[object]:
        """Make remote paths resolve, inside a block, as this engine reaches them."""
        return using_file_systems(ArrowFileSystems(settings))
