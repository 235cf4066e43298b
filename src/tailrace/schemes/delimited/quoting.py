"""Which parts of delimited text are in quotes.

A quote opens a value only at the start of a cell, and must close at the end of one. A record that breaks this rule
is malformed, and takes up its first line alone: one stray quote never swallows the lines after it.
"""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa

from tailrace.frozen import frozen
from tailrace.schemes.text.arrays import Positions
from tailrace.schemes.text.blocks import CR, LF, line_start

MAX_QUOTED_BYTES = 4 << 20  # of a record that runs over several lines
NOWHERE: Positions = np.zeros(0, np.int64)

_WINDOW_BYTES = 128 << 10
_LINE_END = re.compile(rb"[\r\n]")


@frozen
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


@frozen
class Quoted:
    edges: Positions  # where quoted text starts and ends, by turns
    malformed: Positions  # where malformed records start
    complete: int  # where the last whole record ends


def find_quotes(data: bytes, syntax: Syntax, *, more: bool) -> Quoted:
    """The quoted text in some whole lines. If `more` lines may follow, the last record may be left open."""
    if not syntax.quote or syntax.quote not in data:
        return Quoted(NOWHERE, NOWHERE, len(data))
    return paired_quotes(data, syntax, more) or _scanned_quotes(data, syntax, more)


def may_stay_open(data: bytes, record_start: int) -> bool:
    return len(data) - record_start <= MAX_QUOTED_BYTES


def paired_quotes(data: bytes, syntax: Syntax, more: bool) -> Quoted | None:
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
    may_wait = more and may_stay_open(data, complete)
    return Quoted(quotes, NOWHERE, complete) if complete == len(data) or may_wait else None


def _scanned_quotes(data: bytes, syntax: Syntax, more: bool) -> Quoted:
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
            if more and dead_ends[start] and may_stay_open(data, start):
                complete = start
                break
            malformed.append(start)
        position = next(_LINE_END.finditer(data, start)).start()
    return Quoted(np.array(edges, np.int64), np.array(malformed, np.int64), complete)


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
