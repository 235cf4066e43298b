"""Finding the records and cells in a block of delimited text.

A quote opens a value only at the start of a cell, and must close at the end of one. A record that breaks this rule
is malformed, and takes up its first line alone: one stray quote never swallows the lines after it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.kernels.arrays import as_arrow
from tailrace.schemes.scheme import Split
from tailrace.schemes.text.arrays import Mask, Positions, may_hold, slices
from tailrace.schemes.text.blocks import CR, LF, Block, blocks, line_start, mark_line_ends, next_starts

if TYPE_CHECKING:
    from tailrace.kernels.cells import Cells

MAX_QUOTED_BYTES = 4 << 20  # of a record that runs over several lines
_WINDOW_BYTES = 128 << 10

_LINE_END = re.compile(rb"[\r\n]")
_NONE: Positions = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Syntax:
    sep: bytes
    quote: bytes = b""
    comment: bytes = b""

    @cached_property
    def cell(self) -> re.Pattern[bytes]:
        """A quoted value (group 1) or a bare one, then a separator (group 2) or the end of the line."""
        quote, sep = re.escape(self.quote), re.escape(self.sep)
        bare = rb"[^%b\r\n]*+" % sep if len(self.sep) == 1 else rb"(?:(?!%b)[^\r\n])*+" % sep
        return re.compile(rb"(?:(%b%b%b)|(?!%b)%b)(?:(%b)|(?=[\r\n]))" % (quote, self._inside, quote, quote, bare, sep))

    @cached_property
    def unclosed(self) -> re.Pattern[bytes]:
        return re.compile(re.escape(self.quote) + self._inside + rb"\Z")

    @property
    def _inside(self) -> bytes:
        quote = re.escape(self.quote)
        return rb"(?:[^%b]++|%b%b)*+" % (quote, quote, quote)

    def record_start(self, stream: pa.NativeFile, position: int) -> int:
        """The first start of a line, at or after a position, that cannot be inside a quoted value.

        It cannot be if the next quote that is not doubled is not at the end of a cell, or is too far away.
        """
        while True:
            position = line_start(stream, position)
            closed = self._closing_quote(stream, position) if self.quote else None
            if closed is None:
                return position
            position = closed

    def _closing_quote(self, stream: pa.NativeFile, start: int) -> int | None:
        """The place after the next quote that is not doubled, if it is near enough and a cell may end there."""
        lone_quote = re.compile(self._inside + re.escape(self.quote))
        position, limit = start, min(start + MAX_QUOTED_BYTES, stream.size())
        while position < limit:
            window = stream.read_at(_WINDOW_BYTES, position)
            found = lone_quote.match(window) if self.quote in window else None
            if not found:
                position += len(window)
                continue
            position += found.end()
            after = stream.read_at(len(self.sep), position)
            if not after.startswith(self.quote):  # or else the window ended between two quotes
                return position if not after or after.startswith((self.sep, b"\r", b"\n")) else None
            position += 1
        return None


@dataclass(frozen=True)
class Records:
    """The records of a block, blank lines and comments among them."""

    block: Block
    syntax: Syntax
    starts: Positions
    first: Positions  # the index in `cell_ends` of each record's first cell
    widths: Positions
    cell_ends: Positions
    malformed: Positions  # indices of records
    by_kernel: Cells | None = None  # the kernel's view of all the block's records

    @cached_property
    def ends(self) -> Positions:
        return self.cell_ends.take(self.first + self.widths - 1)

    @cached_property
    def codes(self) -> np.ndarray:
        return np.frombuffer(self.block.data, np.uint8)

    @cached_property
    def has_quotes(self) -> bool:
        return bool(self.syntax.quote) and self.syntax.quote in self.block.data

    def comments(self) -> Mask:
        return self._start_with(self.syntax.comment, self.starts, self.ends)

    def is_blank(self, record: int) -> bool:
        return bool(self.widths[record] == 1) and not self.block.data[self.starts[record] : self.ends[record]].strip()

    def raw_cells(self, record: int) -> list[bytes]:
        """One record's cells as they are written."""
        ends = self.cell_ends[self.first[record] :][: self.widths[record]].tolist()
        starts = [self.starts[record], *(end + len(self.syntax.sep) for end in ends[:-1])]
        return [self.block.data[start:end] for start, end in zip(starts, ends, strict=True)]

    def cells(self, record: int) -> list[str]:
        """One record's values."""
        cells = self.raw_cells(record)
        if (quote := self.syntax.quote) and record not in self.malformed:
            cells = [cell[1:-1].replace(2 * quote, quote) if cell.startswith(quote) else cell for cell in cells]
        return [cell.decode(errors="backslashreplace") for cell in cells]

    def only(self, kept: Mask) -> Records:
        """Some of the records, none of them malformed."""
        starts, first, widths = self.starts[kept], self.first[kept], self.widths[kept]
        return Records(self.block, self.syntax, starts, first, widths, self.cell_ends, _NONE, self.by_kernel)

    def bounds(self, position: int) -> tuple[Positions, Positions]:
        """Where one cell of every record starts and ends."""
        ends = self.cell_ends[position:].take(self.first)
        if not position:
            return self.starts, ends
        return self.cell_ends[position - 1 :].take(self.first) + len(self.syntax.sep), ends

    def columns(self, wanted: Collection[tuple[int, bool]], null: bytes | None) -> list[pa.Array]:
        """Several columns, each given as the `position` and `keep_empty` of `column`."""
        if self.by_kernel and len(dict(wanted)) == len(wanted):
            from tailrace.kernels.cells import text_columns

            return text_columns(self.by_kernel._replace(first=self.first, starts=self.starts), list(wanted), null)
        return [self.column(position, null, keep_empty=keep_empty) for position, keep_empty in wanted]

    def plain_numbers(self, position: int, null: bytes | None, *, floats: bool) -> pa.Array | None:
        """A column as int64 or float64, if the kernel can tell at a glance that this is what its text means."""
        if not self.by_kernel:
            return None
        from tailrace.kernels.cells import number_column

        return number_column(
            self.by_kernel._replace(first=self.first, starts=self.starts), position, null, floats=floats
        )

    def column(self, position: int, null: bytes | None, *, keep_empty: bool = True) -> pa.Array:
        """One cell of every record, as text. A cell that is `null` without quotes is null."""
        starts, ends = self.bounds(position)
        absent = np.zeros(len(starts), np.bool_) if null is None else ends - starts == len(null)
        if null and absent.any():
            absent &= self._start_with(null, starts, ends)
        if quoted_somewhere := self.has_quotes and (quoted := self.codes.take(starts) == self.syntax.quote[0]).any():
            starts, ends = starts + quoted, ends - quoted
        if not keep_empty:
            absent |= starts == ends
        texts = slices(self.block.data, starts, ends, ~absent if absent.any() else None)
        return self._undoubled(texts, quoted) if quoted_somewhere else texts

    def _undoubled(self, texts: pa.Array, quoted: Mask) -> pa.Array:
        quote = self.syntax.quote.decode()
        if not may_hold(texts, quote):
            return texts
        return pc.if_else(as_arrow(quoted), pc.replace_substring(texts, 2 * quote, quote), texts)

    def _start_with(self, prefix: bytes, starts: Positions, ends: Positions) -> Mask:
        matches: Mask = ends - starts >= len(prefix)
        for index, code in enumerate(prefix):
            matches &= self.codes.take(starts + index, mode="clip") == code
        return matches


def records(split: Split, syntax: Syntax, encoding: str, size: int = 0) -> Iterator[Records]:
    """The records of a split, block by block."""
    pending = None
    for block in blocks(split, encoding, syntax.record_start, size):
        whole = Block(pending.data + block.data, pending.offset) if pending else block
        found, pending = (block.large and _find_by_kernel(whole, syntax)) or find_records(whole, syntax, more=True)
        if found:
            yield found
    if pending and (found := find_records(pending, syntax, more=False)[0]):
        yield found


def find_records(block: Block, syntax: Syntax, *, more: bool) -> tuple[Records | None, Block | None]:
    """A block's records and, if `more` text may follow, the record that the block leaves open."""
    quoted = _Quoted(_NONE, _NONE, len(block.data))
    if syntax.quote and syntax.quote in block.data:
        quoted = paired_quotes(block.data, syntax, more) or _scanned_quotes(block.data, syntax, more)
    data, rest = block.data[: quoted.complete], block.data[quoted.complete :]
    pending = Block(rest, block.offset + len(data)) if rest else None
    if not data:
        return None, pending

    cell_ends, last = _find_cells(data, syntax.sep, quoted.edges)
    first = np.zeros_like(last)
    np.add(last[:-1], 1, out=first[1:])
    starts = next_starts(data, cell_ends.take(last))
    malformed = starts.searchsorted(quoted.malformed) if len(quoted.malformed) else _NONE
    return Records(Block(data, block.offset), syntax, starts, first, last - first + 1, cell_ends, malformed), pending


def _find_by_kernel(block: Block, syntax: Syntax) -> tuple[Records, Block | None] | None:
    """What `find_records` gives when more text may follow, if every quote in the block is in its proper place."""
    from tailrace.kernels.cells import find_cells

    if len(syntax.sep) > 1 or (syntax.quote and syntax.comment and syntax.comment in block.data):
        return None
    cells = find_cells(block.data, syntax.sep, syntax.quote)
    if cells is None or not len(cells.ends) or len(block.data) - cells.starts[-1] > MAX_QUOTED_BYTES:
        return None
    complete = int(cells.starts[-1])
    whole, rest = Block(block.data[:complete], block.offset), Block(block.data[complete:], block.offset + complete)
    found = Records(whole, syntax, cells.starts[:-1], cells.first[:-1], np.diff(cells.first), cells.ends, _NONE, cells)
    return found, rest if rest.data else None


def _find_cells(data: bytes, sep: bytes, quote_edges: Positions) -> tuple[Positions, Positions]:
    """Where each cell ends, and the index among those of each record's last cell."""
    codes = np.frombuffer(data, np.uint8)
    marks = mark_line_ends(data, codes == LF)
    marks |= _separators(data, sep)
    if len(quote_edges):
        outside = np.arange(len(quote_edges) + 1) % 2 == 0
        marks &= np.repeat(outside, np.diff(quote_edges, prepend=0, append=len(data)))
    cell_ends = np.flatnonzero(marks)
    return cell_ends, np.flatnonzero(codes.take(cell_ends) != sep[0])


def _separators(data: bytes, sep: bytes) -> Mask:
    if len(sep) == 1:
        return np.frombuffer(data, np.uint8) == sep[0]  # type: ignore[no-any-return]
    marks = np.zeros(len(data), np.bool_)
    marks[[found.start() for found in re.finditer(re.escape(sep), data)]] = True
    return marks


@dataclass(frozen=True)
class _Quoted:
    edges: Positions  # where quoted text starts and ends, by turns
    malformed: Positions  # where malformed records start
    complete: int  # where the last whole record ends


def paired_quotes(data: bytes, syntax: Syntax, more: bool) -> _Quoted | None:
    """Take quotes to open and close by turns, if each is then where such a quote may be."""
    if len(syntax.sep) > 1 or (syntax.comment and syntax.comment in data):
        return None
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == syntax.quote[0])
    beside = np.concatenate([codes.take(quotes[0::2] - 1), codes.take(quotes[1::2] + 1)])  # data ends in a line end
    if not ((beside == syntax.sep[0]) | (beside == LF) | (beside == CR) | (beside == syntax.quote[0])).all():
        return None
    complete = len(data)
    while len(quotes) % 2:  # back to the last line end that is outside quotes
        complete = _start_of_line(data, int(quotes[-1]))
        quotes = quotes[: quotes.searchsorted(complete)]
    may_wait = more and len(data) - complete <= MAX_QUOTED_BYTES
    return _Quoted(quotes, _NONE, complete) if complete == len(data) or may_wait else None


def _scanned_quotes(data: bytes, syntax: Syntax, more: bool) -> _Quoted:
    """Read each record that holds a quote cell by cell."""
    edges: list[int] = []
    malformed: list[int] = []
    dead_ends: dict[int, bool] = {}
    position, complete = 0, len(data)
    while (quote := data.find(syntax.quote, position)) >= 0:
        start = _start_of_line(data, quote, position)
        if not (syntax.comment and data.startswith(syntax.comment, start)):
            if record := _scan_record(data, start, syntax, dead_ends):
                edges += record[0]
                position = record[1]
                continue
            if more and dead_ends[start] and len(data) - start <= MAX_QUOTED_BYTES:
                complete = start
                break
            malformed.append(start)
        position = next(_LINE_END.finditer(data, start)).start()
    return _Quoted(np.array(edges, np.int64), np.array(malformed, np.int64), complete)


def _scan_record(
    data: bytes, position: int, syntax: Syntax, dead_ends: dict[int, bool]
) -> tuple[list[int], int] | None:
    """The edges of a record's quoted values and where it ends, or None if it is malformed.

    `dead_ends` holds the starts of cells that lead to a fault, so that no text is tried again and again, and whether
    that fault is a quote which more text could close.
    """
    edges: list[int] = []
    visited = [position]
    while position not in dead_ends and (cell := syntax.cell.match(data, position)):
        edges += cell.span(1) if cell[1] else ()
        position = cell.end()
        if not cell[2]:
            return edges, position
        visited.append(position)
    is_open = dead_ends[position] if position in dead_ends else bool(syntax.unclosed.match(data, position))
    dead_ends.update(dict.fromkeys(visited, is_open))
    return None


def _start_of_line(data: bytes, position: int, earliest: int = 0) -> int:
    last_lf = data.rfind(LF, earliest, position)
    return max(last_lf, data.rfind(CR, max(last_lf, earliest), position)) + 1
