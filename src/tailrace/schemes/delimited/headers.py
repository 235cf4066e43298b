"""Whether a first row is names or data, where neither `header=` nor the declared names settle it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import dropwhile, pairwise
from typing import TYPE_CHECKING

from tailrace.plan import types as t
from tailrace.schemes.text.arrays import text_array
from tailrace.schemes.text.parsing import parse

if TYPE_CHECKING:
    from tailrace.schemes.delimited.scheme import Delimited

type Cells = Sequence[str]

_NUMERIC = re.compile(r"[\s.,:/+-]*\d[\d\s.,:/+-]*")
_UNLIKE_A_NAME = re.compile(r", |\w@\w|://|\(\d")


def has_numbers(cells: Cells) -> bool:
    return any(map(_NUMERIC.fullmatch, cells))


def is_data(scheme: Delimited, row: Cells, below: Sequence[Cells]) -> bool:
    """Whether anything shows that a row is data, though it spells a declared name."""
    fields = scheme.fields or t.Fields()
    if may_be_labels(row, below) and (len(_numbers(row)) > 1 or row[0] in fields):
        return False
    typed = [
        (row[at].strip() if at < len(row) else "", kind, scheme.format_of(name, kind))
        for at, (name, kind) in zip(scheme.positions or range(len(fields)), fields.items(), strict=True)
        if kind not in (t.TEXT, t.BYTES)
    ]
    if typed:
        parsed = (parse(text_array([cell]), kind, spelling) for cell, kind, spelling in typed if cell)
        return has_numbers(row) or any(not failed for _, failed in parsed)
    return has_numbers(row) or any(map(_UNLIKE_A_NAME.search, row)) or _recurs(row, below)


def are_years(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a row is names and then a run of years, as in `country,2023,2024`, and the rows below are not."""
    return _stands_out(row, below, lambda cells: _in_years(cells) and _counts(cells))


def may_be_labels(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a row is names and then numbers that may be names too, as a pivot's are."""
    return any(_stands_out(row, below, trait) for trait in (_in_years, _counts, _rises, _starts_small))


def _stands_out(row: Cells, below: Sequence[Cells], trait: Callable[[Cells], bool]) -> bool:
    if not 0 < len(_numbers(row)) < len(row) == len(set(row)) or _recurs(row, below):
        return False
    return trait(row) and 2 * sum(map(trait, below)) < len(below)


def _recurs(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a text comes again in its column, other than in a copy of the whole row."""
    texts, others = row[: len(row) - len(_numbers(row))], (cells for cells in below if cells != row)
    return any(text and text == cell for cells in others for text, cell in zip(texts, cells, strict=False))


def _numbers(cells: Cells) -> list[float]:
    """The numbers that end a row, if it has no others."""
    try:
        return [float(cell) for cell in dropwhile(lambda cell: not _NUMERIC.fullmatch(cell), cells)]
    except ValueError:
        return []


def _in_years(cells: Cells) -> bool:
    numbers = _numbers(cells)
    return bool(numbers) and all(number.is_integer() and 1900 <= number <= 2100 for number in numbers)


def _counts(cells: Cells) -> bool:
    return {after - before for before, after in pairwise(_numbers(cells))} in ({1}, {-1})


def _rises(cells: Cells) -> bool:
    numbers = _numbers(cells)
    return len(numbers) > 2 and all(before < after for before, after in pairwise(numbers))


def _starts_small(cells: Cells) -> bool:
    return cells[0].islower() and cells[0].isidentifier()
