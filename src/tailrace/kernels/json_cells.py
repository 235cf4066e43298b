"""Finds the values in lines of JSON objects, as cells. It declines a text that does not fit the slots it is given.

Each line, and each item of a list, gets a row of cells for the values in it that are in no further list. A value has
two cells: the end of the first marks where it starts. A list has its length in place of its end.
"""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.cells import NO_QUOTE, Bytes, Cells, Positions
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.json_tokens import (
    DECLINED,
    LIST,
    NOTHING,
    QUOTE,
    RECORD,
    after_spaces,
    holds,
    read_string,
    read_value,
)

NULL = b"\xff"  # no UTF-8 text holds this byte

_LF, _CR, _OPEN, _CLOSE, _CLOSE_LIST, _COLON, _COMMA = b"\n\r{}]:,"
_UNWANTED = -1  # in place of a slot's number
_DEEPEST = 64
# The columns of the table of slots. The slots inside one are a range. One that begins a row has its width.
_KIND, _NAME_START, _NAME_END, _INNER_START, _INNER_END, _OWNER, _PLACE, _WIDTH = range(8)


class Slot(NamedTuple):
    """A place where a kind of value is expected. A list has one slot inside it, and a record one for each key."""

    name: str
    kind: int
    inner: tuple[Slot, ...] = ()


class Values(NamedTuple):
    """What was found in a slot: the cell at `position` of each row. A null is `NULL`."""

    cells: Cells
    position: int
    inner: list[Values]

    def lengths(self) -> tuple[Positions, NDArray[np.bool_]]:
        """Of lists or records: how many items each has, and whether it is null."""
        ends = self.cells.ends[self.position :].take(self.cells.first)
        absent = ends == len(self.cells.codes)
        return np.where(absent, 0, ends), absent


def find_values(data: bytes, record: Slot, *, closed: bool) -> Values | None:
    """The text ends with a line end. `closed` allows no other keys."""
    slots, names = _table(record)
    # Escapes are undone in place, and NULL is put after the text.
    text = np.frombuffer(pa.allocate_buffer(len(data) + 1 + 8), np.uint8)
    text[: len(data)], text[len(data) :] = np.frombuffer(data, np.uint8), NULL[0]
    room = len(data) + 2 * len(slots)  # rows that lack most keys would need more
    ends, first, owners = (np.frombuffer(pa.allocate_buffer(4 * room), np.int32) for _ in range(3))
    rows = _find(text, len(data), names, slots, closed, ends, first, owners, np.empty((_DEEPEST, 3), np.int64))
    if rows == DECLINED:
        return None

    @cache
    def cells(owner: int) -> Cells:
        own = first[:rows][owners[:rows] == owner]
        return Cells(text[: len(data) + 1], NO_QUOTE, ends, own, own)

    return _values(slots.tolist(), 0, cells)


def _values(slots: list[list[int]], number: int, cells: Any) -> Values:
    slot = slots[number]
    inner = [_values(slots, each, cells) for each in range(slot[_INNER_START], slot[_INNER_END])]
    return Values(cells(slot[_OWNER]), slot[_PLACE], inner)


@lru_cache(16)
def _table(record: Slot) -> tuple[Positions, Bytes]:
    queue, names, table = [(record, 0)], b"", list[list[int]]()
    for number, (slot, owner) in enumerate(queue):
        name_start, inner_start = len(names), len(queue)
        names += slot.name.encode()
        queue += [(inner, inner_start if slot.kind == LIST else owner) for inner in slot.inner]
        table.append([slot.kind, name_start, len(names), inner_start, len(queue), owner, 0, 0])
        table[owner][_WIDTH] += 2
        table[number][_PLACE] = table[owner][_WIDTH] - 1
    return np.array(table, np.int32), np.frombuffer(names, np.uint8)


@kernel
def _find(
    text: Bytes, size: int, names: Bytes, slots: Any, closed: bool,
    ends: Positions, first: Positions, owners: Positions, outer: Any,
) -> int:  # fmt: skip
    """Each turn reads one value, closes the lists and records that end after it, and finds the next value's slot."""
    at = rows = used = depth = row = slot = 0
    parent, parent_row, closer = _UNWANTED, 0, 0
    while True:
        if not depth:
            while at < size and _is_line_end(text, after_spaces(text, at)):
                at = after_spaces(text, at) + 1
            if at == size:
                return rows
            at = after_spaces(text, at)
            if text[np.uint64(at)] != _OPEN:
                return DECLINED
        width = 0 if slot == _UNWANTED else slots[np.uint64(slot), _WIDTH]
        if width:
            if used + width > len(ends):
                return DECLINED
            row, used = used, used + width
            for cell in range(row, used, 2):
                ends[np.uint64(cell)], ends[np.uint64(cell + 1)] = size - 1, size + 1
            first[np.uint64(rows)], owners[np.uint64(rows)], rows = row, slot, rows + 1

        kind, start, end, at = read_value(text, at)
        if at == DECLINED or (slot != _UNWANTED and not _note(slots, slot, kind, start, end, size, ends, row)):
            return DECLINED
        at = after_spaces(text, at)
        goes_on = text[np.uint64(at)] == _COMMA
        if kind >= LIST:
            if depth == _DEEPEST:
                return DECLINED
            outer[depth, 0], outer[depth, 1], outer[depth, 2], depth = parent, parent_row, closer, depth + 1
            parent, parent_row, closer, slot = slot, row, _CLOSE if kind == RECORD else _CLOSE_LIST, _UNWANTED
            goes_on = text[np.uint64(at)] != closer
            at -= goes_on  # as if at a comma

        while depth and not goes_on:
            if text[np.uint64(at)] != closer:
                return DECLINED
            at, slot, depth = after_spaces(text, at + 1), parent, depth - 1
            parent, parent_row, closer = outer[depth, 0], outer[depth, 1], outer[depth, 2]
            goes_on = text[np.uint64(at)] == _COMMA
        if not depth:
            if not _is_line_end(text, at):
                return DECLINED
            continue

        at, row = after_spaces(text, at + 1), parent_row
        if closer == _CLOSE:
            slot, at = _read_key(text, at, names, slots, parent, slot)
            if at == DECLINED or (closed and slot == _UNWANTED):
                return DECLINED
        elif parent != _UNWANTED:
            slot = slots[np.uint64(parent), _INNER_START]
            ends[np.uint64(row + slots[np.uint64(parent), _PLACE])] += 1


@helper
def _is_line_end(text: Bytes, at: int) -> bool:
    return bool(text[np.uint64(at)] == _LF or text[np.uint64(at)] == _CR)


@helper
def _note(slots: Any, slot: int, kind: int, start: int, end: int, size: int, ends: Positions, row: int) -> bool:
    """Of two values for one key the last counts, but the rows of a list or record cannot be taken back."""
    expected, cell = slots[np.uint64(slot), _KIND], row + slots[np.uint64(slot), _PLACE]
    if (kind != expected and kind != NOTHING) or (expected >= LIST and ends[np.uint64(cell)] <= size):
        return False
    ends[np.uint64(cell - 1)] = (size if kind == NOTHING else start) - 1
    ends[np.uint64(cell)] = size + 1 if kind == NOTHING else end
    return True


@helper
def _read_key(text: Bytes, start: int, names: Bytes, slots: Any, parent: int, previous: int) -> tuple[int, int]:
    """Its slot, and where its value starts. Keys mostly come in order, so the search starts after the previous one."""
    if text[np.uint64(start)] != QUOTE:
        return _UNWANTED, DECLINED
    end, at = read_string(text, start + 1)
    if at == DECLINED:
        return _UNWANTED, DECLINED
    colon = after_spaces(text, at)
    if text[np.uint64(colon)] != _COLON:
        return _UNWANTED, DECLINED
    at, length, slot = after_spaces(text, colon + 1), end - start - 1, previous
    if parent != _UNWANTED:
        low, high = slots[np.uint64(parent), _INNER_START], slots[np.uint64(parent), _INNER_END]
        for _ in range(low, high):
            slot = slot + 1 if low < slot + 1 < high else low
            name = slots[np.uint64(slot), _NAME_START]
            if slots[np.uint64(slot), _NAME_END] - name == length and holds(text, start + 1, names, name, length):
                return slot, at
    return _UNWANTED, at
