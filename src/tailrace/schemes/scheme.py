"""What every file format provides. Subclass `Scheme` to add one."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

from tailrace.errors import PlanError
from tailrace.plan.declared import as_fields
from tailrace.plan.runtime import BadLine
from tailrace.plan.types import Fields
from tailrace.storage.files import File

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.plan.comparisons import Comparison

READ_AROUND = "Declare the other fields to read around it"

_COPIED_BYTES = 8 << 20
_LOOK_BEYOND = 256 << 10


@dataclass(frozen=True)
class Split:
    """The records of a file that start in a range of its bytes. A scheme may subclass it to carry more."""

    file: File
    start: int = 0
    end: int | None = None  # None is the end of the file

    @property
    def size(self) -> int:
        return (self.file.size if self.end is None else self.end) - self.start

    @property
    def expected(self) -> range:
        """The bytes that its reader will probably want, since records cross its ends."""
        return range(max(self.start - 1, 0), self.start + self.size + _LOOK_BEYOND)


class Skipped(NamedTuple):
    """Rows that were not read, since the flow's filter would drop them all. They still count as read."""

    num_rows: int


class Merged(NamedTuple):
    """One file in memory with the rows of several, and how many each has at most."""

    file: File
    most_rows: list[int]


def byte_ranges(file: File, size: int) -> list[Split]:
    """Cut a file into even splits of at most `size` bytes, or leave it whole if it is compressed."""
    count = max(1, -(-file.size // size)) if file.splittable else 1
    starts = [file.size * index // count for index in range(count)]
    return [Split(file, start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]


class Scheme(ABC):
    """How rows are encoded in a file.

    A scheme is a value: it is never changed once made, it is pickled to reach Spark's executors, and its `repr`,
    made from its attributes, tells a cascade whether a flow has changed.
    """

    fields: Fields | None = None  # known once declared or settled

    def __init_subclass__(cls) -> None:
        if isinstance(cls.fields, dict):  # a subclass may declare them as users do: {"id": int}
            cls.fields = as_fields(cls.fields)

    @property
    @abstractmethod
    def extension(self) -> str:
        """The end of the names of the parts that it writes, dot included. `.gz` and the like compress them."""

    def for_path(self, path: str) -> Scheme:
        """The scheme as it applies to a path, whose extension may supply defaults. It touches no file."""
        return self

    def settle(self, files: Callable[[], Sequence[File]]) -> Scheme:
        """Return a scheme that has `fields`, when a pipe is built. Call `files` only if they were not declared."""
        if self.fields is None:
            raise PlanError(f"{type(self).__name__} needs its fields declared")
        return self

    def for_reading(self, files: Sequence[File]) -> Scheme:
        """The scheme with which a run reads these files: a last chance to look at them, once for all splits."""
        return self

    def without(self, names: Collection[str]) -> Scheme:
        """The scheme for files that may lack these fields, whose values come from folders' names."""
        return self

    def narrowed(self, comparisons: tuple[Comparison, ...]) -> Scheme:
        """The scheme for a flow that drops each row that fails one of these. Its `read` may then yield `Skipped`."""
        return self

    def splits(self, file: File, size: int) -> list[Split]:
        """Cut a file into parts of about `size` bytes that can be read apart. By default it stays whole."""
        return [Split(file)]

    @abstractmethod
    def read(self, split: Split, columns: Sequence[str]) -> Iterator[pa.RecordBatch | BadLine]:
        """Yield batches of the named fields, in that order, and each record that cannot be read.

        `columns` may be empty, and which records are bad must not depend on it. A damaged file raises
        `SourceError`, or `OSError` or an Arrow error, to which the caller adds the file's name.
        """

    def merged(self, files: Sequence[File], columns: Sequence[str]) -> Merged | None:
        """Several small files as one, which is quicker to read, if they can be."""
        return None

    def for_writing(self, fields: Fields) -> Scheme:
        """Return the scheme that writes these fields and reads them back, or raise `PlanError` if it cannot."""
        return self.replace(fields=self.declared_as(fields))

    def write(self, stream: pa.NativeFile, fields: Fields, batches: Iterable[pa.RecordBatch]) -> None:
        """Write one whole file, valid also if there is no batch. The caller compresses and closes `stream`."""
        raise PlanError(f"{type(self).__name__} cannot be written")

    def for_joining(self) -> Scheme | None:
        """A scheme whose files `write_joined` can make into one, if there is such a scheme."""
        return None

    def write_joined(self, stream: pa.NativeFile, files: Iterator[pa.NativeFile]) -> None:
        """Write one file with the rows of several. The first has none, and by default is the heading of each."""
        heading = stream.write(next(files).read())
        for file in files:
            copy_range(file, heading, file.size(), stream)

    def dropping(self, names: Collection[str]) -> Self:
        """A copy without some fields."""
        return self.replace(fields=Fields(pair for pair in (self.fields or {}).items() if pair[0] not in names))

    def declared_as(self, fields: Fields) -> Fields:
        """The fields to write: the pipe's, in the order of those declared, with which they must agree."""
        if self.fields is not None and dict(self.fields) != dict(fields):
            raise PlanError(f"the scheme declares {self.fields}, but the pipe has {fields}. Use select or cast first")
        return self.fields or fields

    def replace(self, **changes: object) -> Self:
        """A copy with some attributes changed."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({shown})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(type(self))


def copy_range(file: pa.NativeFile, start: int, end: int, stream: pa.NativeFile) -> None:
    file.seek(start)
    for at in range(start, end, _COPIED_BYTES):
        stream.write(file.read_buffer(min(_COPIED_BYTES, end - at)))


def make_batch(columns: Sequence[pa.Array], names: Sequence[str], rows: int) -> pa.RecordBatch:
    """A batch that knows its number of rows even if it has no column."""
    import pyarrow as pa

    if not columns:
        return pa.RecordBatch.from_arrays([pa.nulls(rows)], [""]).select([])
    return pa.RecordBatch.from_arrays(list(columns), list(names))


def gathered(
    batches: Iterable[pa.RecordBatch], rows: int, size: int, *, whole: bool = False
) -> Iterator[list[pa.RecordBatch]]:
    """Runs of batches, each ending once it has this many rows or bytes. Batches are quicker to measure if `whole`."""
    run: list[pa.RecordBatch] = []
    run_rows = run_size = 0
    for batch in batches:
        run.append(batch)
        run_rows += batch.num_rows
        run_size += batch.get_total_buffer_size() if whole else batch.nbytes
        if run_rows >= rows or run_size >= size:
            yield run
            run, run_rows, run_size = [], 0, 0
    if run_rows:
        yield run


def sliced(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """Even slices, of between `size` bytes and twice that where a batch has as many."""
    for batch in batches:
        rows = max(1, -(-len(batch) // (batch.nbytes // (2 * size) + 1)))
        yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))
