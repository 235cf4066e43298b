"""Where one file's rows begin, and which of its columns holds each field. Files read as one may differ in this."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from tailrace.errors import SourceError, listing, suggestion
from tailrace.schemes.delimited.cells import Records
from tailrace.schemes.text.blocks import NOT_TEXT, is_utf8
from tailrace.schemes.text.samples import after_lines
from tailrace.storage.files import File

if TYPE_CHECKING:
    from tailrace.schemes.delimited.scheme import Delimited

MAX_TITLE_ROWS = 30


@dataclass(frozen=True)
class Layout:
    start: int  # rows are the records at or after this offset
    width: int
    positions: tuple[int, ...]


@dataclass(frozen=True)
class Row:
    offset: int
    cells: list[str]
    decodable: bool

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def leading_rows(found: Iterable[Records], start: int) -> Iterator[Row]:
    """The records from an offset on that are neither blank nor comments."""
    for records in found:
        data, offset, comment = records.block.data, records.block.offset, records.syntax.comment
        for index in range(records.starts.searchsorted(np.int64(start - offset)), len(records.starts)):
            raw = data[records.starts[index] : records.ends[index]]
            if not (records.is_blank(index) or (comment and raw.startswith(comment))):
                yield Row(offset + int(records.starts[index]), records.cells(index), is_utf8(raw))


def column_names(cells: Sequence[str]) -> list[str]:
    """A header's cells as field names: trimmed, an empty one named for its place, a repeated one given `_`."""
    names: dict[str, None] = {}
    latest: dict[str, str] = {}
    for index, cell in enumerate(cells):
        spelled = cell.strip() or f"column{index}"
        name = latest.get(spelled, spelled)
        while name in names:
            name += "_"
        names[name], latest[spelled] = None, name
    return list(names)


def find_layout(scheme: Delimited, file: File, head: Iterable[Records]) -> Layout:
    names = list(scheme.fields or ())
    start = after_lines(file, scheme.encoding, scheme.skip or 0)
    in_order = scheme.positions or tuple(range(len(names)))
    if scheme.header is False and not scheme.positions:
        return Layout(start, len(names), in_order)
    rows = leading_rows(head, start)
    first = next(rows, None)
    if first is None:
        return Layout(start if scheme.header is False else 1 << 62, max(in_order) + 1, in_order)
    if not scheme.positions and (by_name := _by_name(scheme, file, chain([first], rows))):
        return by_name
    width = scheme.width or max(len(first.cells), max(in_order) + 1) if scheme.positions else len(names)
    spelled = sum(_folded(name) in map(_folded, first.cells) for name in names)
    if scheme.header is False or (scheme.header is None and 2 * spelled <= len(names)):
        return Layout(start, width, in_order)
    if not scheme.positions:
        _check_header(scheme, file, first)
    return Layout(first.offset + 1, width, in_order)


def _by_name(scheme: Delimited, file: File, rows: Iterator[Row]) -> Layout | None:
    """Look for a header with every field's name, under nothing fuller than a title."""
    names = list(scheme.fields or ())
    for row in islice(rows, 1 + MAX_TITLE_ROWS * (scheme.skip is None)):
        header = column_names(row.cells)
        places = {_folded(name): index for index, name in reversed(list(enumerate(header)))}
        places |= {name: index for index, name in enumerate(header)}
        found = [places.get(name, places.get(_folded(name))) for name in names]
        positions = tuple(index for index in found if index is not None)
        if len(set(positions)) == len(names):
            if "fields" in scheme.guessed and len(header) > len(names):
                extra = listing(name for index, name in enumerate(header) if index not in positions)
                raise SourceError(f"{file.name} has columns that the first file lacks: {extra}. Declare the fields")
            return Layout(row.offset + 1, len(header), positions)
        if row.filled >= len(names) and not row.cells[0].startswith("#"):
            break
    return None


def _check_header(scheme: Delimited, file: File, row: Row) -> None:
    """A header with other names is passed over only if nothing in it suggests another order."""
    names, header = list(scheme.fields or ()), column_names(row.cells)
    folded = list(map(_folded, header))
    missing = next((name for name in names if _folded(name) not in folded), names[0])
    moved = any(_folded(name) in folded and _folded(name) != cell for name, cell in zip(names, folded, strict=False))
    if len(header) == len(names) and not moved and "fields" not in scheme.guessed:
        return
    if not row.decodable:
        raise SourceError(f"cannot read the header of {file.name}: {NOT_TEXT.format(scheme.encoding)}")
    raise SourceError(
        f'{file.name} has no column "{missing}".{suggestion(missing, header)} With sep={scheme.sep!r}, its header has: '
        f"{listing(header)}. To read it by position, declare fields= and positions=; to pass over a title, skip="
    )


def _folded(name: str) -> str:
    return name.strip().casefold()
