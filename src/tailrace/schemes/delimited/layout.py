"""Where one file's rows begin, and which of its columns holds each field. Files read as one may differ in this."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from tailrace.errors import SourceError, listing, suggestion
from tailrace.frozen import frozen
from tailrace.schemes.delimited.cells import Records
from tailrace.schemes.delimited.headers import is_data
from tailrace.schemes.text.blocks import NOT_TEXT, is_utf8
from tailrace.schemes.text.samples import after_lines, loosely
from tailrace.storage.files import File

if TYPE_CHECKING:
    from tailrace.schemes.delimited.scheme import Delimited

MAX_TITLE_ROWS = 30
_COMPARED_ROWS = 1000


@frozen
class Layout:
    start: int  # rows are the records at or after this offset
    width: int
    positions: tuple[int, ...]


@frozen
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
    top = [first] if scheme.positions else list(_down_to_header(scheme, chain([first], rows)))
    if not scheme.positions and (by_name := _by_name(scheme, file, top)):
        return by_name
    width = scheme.width or max(len(first.cells), max(in_order) + 1) if scheme.positions else len(names)
    if scheme.header is False or (scheme.header is None and not _has_header(scheme, file, top, rows)):
        return Layout(start, width, in_order)
    if not scheme.positions:
        _check_header(scheme, file, first)
    return Layout(first.offset + 1, width, in_order)


def _down_to_header(scheme: Delimited, rows: Iterator[Row]) -> Iterator[Row]:
    """The rows that may be the header: those under nothing fuller than a title."""
    for row in islice(rows, 1 + MAX_TITLE_ROWS * (scheme.skip is None)):
        yield row
        if row.filled >= len(scheme.fields or ()) and not row.cells[0].startswith("#"):
            return


def _by_name(scheme: Delimited, file: File, rows: Sequence[Row]) -> Layout | None:
    """Look for a header with every field's name."""
    names = list(scheme.fields or ())
    for row in rows:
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
    return None


def _has_header(scheme: Delimited, file: File, top: Sequence[Row], rest: Iterator[Row]) -> bool:
    """With fields that are not found by name. A row that spells some of them is refused unless it is plainly data."""
    names = list(scheme.fields or ())
    row = max(top, key=lambda row: _spelled(names, row))
    spelled = _spelled(names, row)
    if not spelled:
        return False
    if scheme.positions and spelled == len(names):
        return True
    if 2 * spelled <= len(names) and is_data(scheme, row.cells, [each.cells for each in islice(rest, _COMPARED_ROWS)]):
        return False
    raise _no_column(
        scheme,
        file,
        row,
        "Declare the fields by these names; or, to read by position, header=True and positions=; "
        "or header=False if that row is data",
    )


def _spelled(names: Sequence[str], row: Row) -> int:
    cells = set(map(loosely, row.cells))
    return sum(loosely(name) in cells for name in names)


def _check_header(scheme: Delimited, file: File, row: Row) -> None:
    """A header with other names is passed over only if nothing in it suggests another order."""
    names, header = list(scheme.fields or ()), column_names(row.cells)
    folded = list(map(loosely, header))
    moved = any(loosely(name) in folded and loosely(name) != cell for name, cell in zip(names, folded, strict=False))
    if len(header) != len(names) or moved or "fields" in scheme.guessed:
        advice = "To read it by position, declare fields= and positions=; to pass over a title, skip="
        raise _no_column(scheme, file, row, advice)


def _no_column(scheme: Delimited, file: File, row: Row, advice: str) -> SourceError:
    if not row.decodable:
        return SourceError(f"cannot read the header of {file.name}: {NOT_TEXT.format(scheme.encoding)}")
    names, header = list(scheme.fields or ()), column_names(row.cells)
    folded = set(map(_folded, header))
    missing = next((name for name in names if _folded(name) not in folded), names[0])
    return SourceError(
        f'{file.name} has no column "{missing}".{suggestion(missing, header)} With sep={scheme.sep!r}, its header has: '
        f"{listing(header)}. {advice}"
    )


def _folded(name: str) -> str:
    return name.strip().casefold()
