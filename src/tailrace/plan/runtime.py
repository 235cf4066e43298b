"""What the code inside a plan (a Python task, a routine, a reader) exchanges with the engine that runs it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from tailrace.frozen import frozen

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.plan.nodes import Kept, Node
    from tailrace.plan.steps import Step


_LONGEST_SHOWN = 300


@dataclass(frozen=True)
class BadLine:
    """A record of a source that cannot be read. A damaged file is not one: it raises `SourceError`."""

    file: str
    reason: str
    raw: str
    line: int | None = None  # from 1
    offset: int | None = None  # in decompressed bytes

    def describe(self) -> str:
        place = f", line {self.line}" if self.line else "" if self.offset is None else f", byte {self.offset}"
        return f"{self.file}{place}: {self.reason}: {self.raw[:_LONGEST_SHOWN]!r}"

    def describe_untrapped(self) -> str:
        return f"{self.describe()}. To set such lines aside, give read(trap=) or --trap a path"


@frozen
class BadRow:
    """A row on which a step failed."""

    reason: str
    row: Mapping[str, object]

    def describe(self) -> str:
        shown = {name: value for name, value in self.row.items() if name.isprintable()}
        return f"{self.reason}, in the row {repr(shown)[:_LONGEST_SHOWN]}"


@frozen
class Counted:
    """Amounts to add to the user's counters, and the rows that the task took in."""

    amounts: Mapping[str, int]
    rows: int = 0


type Note = BadLine | BadRow | Counted

# Runs once for each partition of its input, maybe in another process. It raises `RowError` if it has no trap.
type Task = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch | Note]]


# Makes a step's task for one run, which may have given the step a trap.
type TaskMaker = Callable[[Step], Task]


class Runner(Protocol):
    """The running engine, as a `Routine` sees it."""

    @property
    def kernel_memory(self) -> int:
        """Bytes that a kernel may use in this process: none when the rows are on a cluster."""

    @property
    def threads(self) -> int: ...

    def size_of(self, node: Node) -> int | None:
        """Roughly the bytes of one of a routine's inputs, if anything is known of them."""

    def keep(self, node: Node) -> Kept:
        """Compute a node now and hold its rows, until `release` or the end of the run."""

    def release(self, *kept: Kept) -> None: ...

    def batches(self, node: Node) -> Iterator[pa.RecordBatch]:
        """Stream a node's rows. The caller may stop early, and may ask again."""

    def collect(self, node: Node) -> pa.Table: ...

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute a value the first time that this run is asked for the key."""

    def count(self, counter: str, amount: int) -> None: ...

    def report_round(self, number: int) -> None: ...
