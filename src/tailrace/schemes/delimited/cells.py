"""Finding the records and cells in a block of delimited text."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.frozen import frozen
from tailrace.kernels.arrays import as_arrow
from tailrace.schemes.delimited.quoting import NOWHERE, Syntax, find_quotes, may_stay_open
from tailrace.schemes.scheme import Split
from tailrace.schemes.text.arrays import Mask, Positions, may_hold, slices
from tailrace.schemes.text.blocks import LF, Block, blocks, mark_line_ends, next_starts

if TYPE_CHECKING:
    from tailrace.kernels.cells import Cells


@frozen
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
        return Records(self.block, self.syntax, starts, first, widths, self.cell_ends, NOWHERE, self.by_kernel)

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
    quoted = find_quotes(block.data, syntax, more=more)
    data, rest = block.data[: quoted.complete], block.data[quoted.complete :]
    pending = Block(rest, block.offset + len(data)) if rest else None
    if not data:
        return None, pending

    cell_ends, last = _find_cells(data, syntax.sep, quoted.edges)
    first = np.zeros_like(last)
    np.add(last[:-1], 1, out=first[1:])
    starts = next_starts(data, cell_ends.take(last))
    malformed = starts.searchsorted(quoted.malformed) if len(quoted.malformed) else NOWHERE
    return Records(Block(data, block.offset), syntax, starts, first, last - first + 1, cell_ends, malformed), pending


def _find_by_kernel(block: Block, syntax: Syntax) -> tuple[Records, Block | None] | None:
    """What `find_records` gives when more text may follow, if every quote in the block is in its proper place."""
    from tailrace.kernels.cells import find_cells

    if len(syntax.sep) > 1 or (syntax.quote and syntax.comment and syntax.comment in block.data):
        return None
    cells = find_cells(block.data, syntax.sep, syntax.quote)
    if cells is None or not len(cells.ends) or not may_stay_open(block.data, cells.starts[-1]):
        return None
    complete = int(cells.starts[-1])
    whole, rest = Block(block.data[:complete], block.offset), Block(block.data[complete:], block.offset + complete)
    found = Records(
        whole, syntax, cells.starts[:-1], cells.first[:-1], np.diff(cells.first), cells.ends, NOWHERE, cells
    )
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
