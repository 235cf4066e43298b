"""How a record lies in bytes, and the kernels' two directions between such bytes and columns.

Each part of a layout holds its own column: the values at that place in all the records, with no gaps. A part inside a
choice holds values only for the records that chose it. Decoding fills the parts in, and encoding reads them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike

from tailrace.kernels import records as k
from tailrace.kernels.arrays import scratch
from tailrace.kernels.declaring import Kernel
from tailrace.schemes.binary.arrays import Array, Buffer
from tailrace.schemes.binary.framing import Damaged

PLAIN_PYTHON_BYTES = 256 << 10  # for a whole process: plain Python is done with them before a kernel has loaded

_GUESSED_BYTES = 1 << 16
_MARGIN, _SPARE = 1.2, 256  # of a lane, so that a batch seldom has to be read twice
_PROBLEMS = {
    k.CUT_SHORT: "a record runs past the end of its block",
    k.BAD_NUMBER: "a number has more than 64 bits",
    k.BAD_LENGTH: "a length is negative or runs past the end of its block",
    k.BAD_CHOICE: "a value has a type that is not among those allowed there",
    k.BAD_COUNT: "a count is larger than its block can hold",
    k.LEFT_OVER: "a block holds more bytes than its records use",
    k.BAD_SYNC: "a sync marker is wrong",
}


@dataclass(eq=False)
class Part:
    """Something that starts with a number."""

    action: ClassVar[int]
    spelling: int
    _: KW_ONLY
    numbers: Array = field(default_factory=lambda: np.empty(0, np.int64))
    content: Array = field(default_factory=lambda: np.empty(0, np.uint8))


@dataclass(eq=False)
class Number(Part):
    action = k.NUMBER


@dataclass(eq=False)
class Bytes(Part):
    """`numbers` are the lengths of the values in `content`. With the spelling CONSTANT, each has `size` bytes."""

    action = k.BYTES
    size: int = 0


@dataclass(eq=False)
class Choice(Part):
    """A tag, then that tag's layout; the tag None, last, takes any other. `numbers` are positions among the cases."""

    action = k.CHOICE
    cases: Mapping[int | None, Layout]


@dataclass(eq=False)
class Repeat(Part):
    """`numbers` are the counts of items."""

    action = k.REPEAT
    item: Layout


type Layout = Part | tuple[Layout, ...]


def parts_of(layout: Layout) -> Iterator[Part]:
    if isinstance(layout, tuple):
        for inner in layout:
            yield from parts_of(inner)
        return
    yield layout
    if isinstance(layout, Choice):
        yield from parts_of(tuple(layout.cases.values()))
    elif isinstance(layout, Repeat):
        yield from parts_of(layout.item)


class _Program:
    def __init__(self, layout: Layout) -> None:
        self._rows: list[list[int]] = []
        self.steps: dict[Part, int] = {}
        self.first = self._add(layout, k.DONE)
        self.table = np.array(self._rows, np.int64).reshape(-1, k.COLUMNS)

    def _add(self, layout: Layout, following: int) -> int:
        """Add the steps of a layout that `following` comes after, and return the first."""
        if isinstance(layout, tuple):
            for inner in reversed(layout):
                following = self._add(inner, following)
            return following
        step = self.steps[layout] = len(self._rows)
        row = self._row(layout.action, layout.spelling, layout.size if isinstance(layout, Bytes) else 0, following)
        if isinstance(layout, Repeat):
            row[k.BODY] = self._add(layout.item, step)
        elif isinstance(layout, Choice):
            firsts = [self._add(inner, following) for inner in layout.cases.values()]
            row[k.BODY], row[k.NEXT] = len(self._rows), len(self._rows) + len(firsts)
            for tag, first in zip(layout.cases, firsts, strict=True):
                self._row(k.CHOICE, k.REST if tag is None else k.CONSTANT, tag or 0, first)
        return step

    def _row(self, action: int, spelling: int, argument: int, following: int) -> list[int]:
        self._rows.append([action, spelling, argument, following] + [0] * (k.COLUMNS - 4))
        return self._rows[-1]

    def with_lanes(self, parts: Sequence[Part], sizes: Array) -> Array:
        """A fresh table in which each part has its sizes' worth of numbers and of content, one after another."""
        table, steps, ends = self.table.copy(), [self.steps[part] for part in parts], sizes.cumsum(axis=0)
        table[steps, k.NUMBER_AT], table[steps, k.BYTE_AT] = (ends - sizes).T
        table[steps, k.NUMBER_END], table[steps, k.BYTE_END] = ends.T
        return table


class Decoder:
    """Fills in the `wanted` parts of a layout, batch after batch, and skips the others."""

    def __init__(self, layout: Layout, wanted: Layout | None = None) -> None:
        self._program = _Program(layout)
        self._parts = list(parts_of(layout if wanted is None else wanted))
        self._shares: Array | None = None  # each lane's size for a byte of input, going by the last batch

    def decode(self, data: Buffer, starts: ArrayLike, ends: ArrayLike, rows: ArrayLike) -> None:
        """Read `rows[i]` records from `data[starts[i] : ends[i]]`, for each i."""
        data, spans = as_bytes(data), [np.array(values, np.int64) for values in (starts, ends, rows)]
        shares = self._first_shares(data, spans) if self._shares is None else self._shares
        sizes = (shares * _size_of(spans)).astype(np.int64) + _SPARE
        needed = self._attempt(data, spans, sizes)
        if (needed > sizes).any():
            self._attempt(data, spans, needed)
        self._shares = _MARGIN * needed / _size_of(spans)

    def _first_shares(self, data: Array, spans: Sequence[Array]) -> Array:
        """A generous guess for a little data; for more, what a sample needs."""
        shape = (len(self._parts), 2)
        if _size_of(spans) <= _GUESSED_BYTES:
            return np.full(shape, 2 / max(len(self._parts), 2))
        sample = [values[: len(values) // 8 + 1] for values in spans]
        return _MARGIN * self._attempt(data, sample, np.zeros(shape, np.int64)) / _size_of(sample)

    def _attempt(self, data: Array, spans: Sequence[Array], sizes: Array) -> Array:
        table, steps = self._program.with_lanes(self._parts, sizes), [self._program.steps[p] for p in self._parts]
        numbers, content = scratch(sizes[:, 0].sum(), np.int64), scratch(sizes[:, 1].sum(), np.uint8)
        starts = table[steps][:, [k.NUMBER_AT, k.BYTE_AT]]
        require_ok(run(k.decode, _size_of(spans), table, self._program.first, data, *spans, numbers, content)[0])
        ends = table[steps][:, [k.NUMBER_AT, k.BYTE_AT]]
        for part, start, end in zip(self._parts, starts.tolist(), ends.tolist(), strict=True):
            part.numbers, part.content = numbers[start[0] : end[0]], content[start[1] : end[1]]
        return np.asarray(ends - starts)


def _size_of(spans: Sequence[Array]) -> int:
    return int((spans[1] - spans[0]).sum()) + 1


def encode(layout: Layout, rows: int) -> tuple[Array, Array]:
    """The bytes of the records that the layout's parts hold, and where each record ends."""
    program = _Program(layout)
    parts = list(program.steps)
    sizes = np.array([(len(part.numbers), len(part.content)) for part in parts], np.int64).reshape(-1, 2)
    numbers, content = scratch(int(sizes[:, 0].sum()), np.int64), scratch(int(sizes[:, 1].sum()), np.uint8)
    if parts:
        np.concatenate([part.numbers for part in parts], out=numbers)
        np.concatenate([part.content for part in parts], out=content)
    out, ends = scratch(len(content) + (len(numbers) + 1) * (k.LONGEST_NUMBER + 1), np.uint8), np.empty(rows, np.int64)
    table = program.with_lanes(parts, sizes)
    problem = run(k.encode, len(numbers) + len(content), table, program.first, numbers, content, out, ends)
    assert problem == k.OK, f"the layout's parts do not agree: {_PROBLEMS[problem]}"
    return out[: ends[-1] if rows else 0], ends


def as_bytes(data: Buffer) -> Array:
    return np.frombuffer(data, np.uint8)


def require_ok(problem: int) -> None:
    if problem != k.OK:
        raise Damaged(_PROBLEMS[problem])


_bytes_seen = 0


def run(function: Callable[..., Any], size: int, *arguments: Any) -> Any:
    """Call a function of `kernels.records` on `size` bytes: as plain Python until compiled code pays for itself."""
    global _bytes_seen
    _bytes_seen += size
    if _bytes_seen <= PLAIN_PYTHON_BYTES:
        views = (value.data if isinstance(value, np.ndarray) else value for value in arguments)
        return cast(Kernel, function).plain(*views)
    return function(*arguments)
