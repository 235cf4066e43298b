"""Finds the values in lines of JSON objects, as cells. It declines a line that does not fit the slots it is given.

Each line, and each item of a list or map, gets a row of cells for the values in it that are in no further one. A value
has two cells: the end of the first marks where it starts. A list or map has its length in place of its end.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tailrace.kernels.arrays import scratch
from tailrace.kernels.cells import NO_QUOTE, Bytes, Cells, Positions
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.json_compacting import MOST_KEYS, compact
from tailrace.kernels.json_tokens import (
    DECLINED,
    LIST,
    NOTHING,
    NUMBER,
    RECORD,
    STRING,
    after_spaces,
    holds,
    read_key,
    read_value,
)

NULL = b"\xff"  # no UTF-8 text holds this byte
# A slot expects one kind of token, or one of these. `ANY` gives a list or a record as its JSON.
MAP, NUMERAL, ANY = range(RECORD + 1, RECORD + 4)

_TAKES = np.eye(ANY + 1, dtype=np.bool_)
_TAKES[:, NOTHING] = _TAKES[MAP, RECORD] = _TAKES[NUMERAL, [NUMBER, STRING]] = _TAKES[ANY] = True
_LF, _CR, _OPEN, _CLOSE, _CLOSE_LIST, _COMMA = b"\n\r{}],"
_NO_ROOM = -2  # in place of a position
_UNWANTED = -1  # in place of a slot's number
_DEEPEST = 64
_CELLS_A_BYTE, _MOST_CELLS = (1, 16), 1 << 27  # a key that a row lacks takes cells, but no bytes
# The columns of the table of slots. The slots inside one are a range. One that begins a row has its width.
_KIND, _NAME_START, _NAME_END, _INNER_START, _INNER_END, _OWNER, _PLACE, _WIDTH = range(8)


class Slot(NamedTuple):
    """A place where a kind of value is expected. A list has one slot inside it, and a record one for each key.

    A map has two: its values' and then its keys'.
    """

    name: str
    kind: int
    inner: tuple[Slot, ...] = ()


class Values(NamedTuple):
    """What was found in a slot: the cell at `position` of each row. A null is `NULL`."""

    cells: Cells
    position: int
    inner: list[Values]

    def lengths(self) -> tuple[Positions, NDArray[np.bool_]]:
        """Of lists, maps or records: how many items each has, and whether it is null."""
        ends = self.cells.ends[self.position :].take(self.cells.first)
        absent = ends == len(self.cells.codes)
        return np.where(absent, 0, ends), absent


class Found(NamedTuple):
    values: Values
    starts: Positions  # of the lines that have values, in the text
    declined: Positions  # and of the others that are not blank


def find_values(data: bytes, record: Slot, *, closed: bool) -> Found | None:
    """None if the rows lack nearly all keys. The text ends with a line end, and `closed` allows no other keys."""
    slots, names = _table(record)
    source, text = np.frombuffer(data, np.uint8), scratch(len(data) + 1 + 8, np.uint8)
    room = len(data) + 2 * len(slots)
    first, owners, starts = (scratch(room, np.int32) for _ in range(3))
    outer, keys = np.empty((_DEEPEST, 3), np.int64), np.empty(MOST_KEYS, np.uint64)
    for cells_a_byte in _CELLS_A_BYTE:
        # Escapes are undone in place, and NULL is put after the text.
        text[: len(data)], text[len(data) :] = source, NULL[0]
        ends = scratch(min(room * cells_a_byte, max(room, _MOST_CELLS)), np.int32)
        rows, lines = _find(source, text, names, slots, closed, ends, first, owners, starts, outer, keys)
        if rows != _NO_ROOM:
            break
    else:
        return None

    @cache
    def cells(owner: int) -> Cells:
        own = first[:rows][owners[:rows] == owner]
        return Cells(text[: len(data) + 1], NO_QUOTE, ends, own, own)

    declined = starts[:lines] < 0
    return Found(_values(slots.tolist(), 0, cells), starts[:lines][~declined], ~starts[:lines][declined])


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
        queue += [(inner, inner_start if slot.kind in (LIST, MAP) else owner) for inner in slot.inner]
        table.append([slot.kind, name_start, len(names), inner_start, len(queue), owner, 0, 0])
        table[owner][_WIDTH] += 2
        table[number][_PLACE] = table[owner][_WIDTH] - 1
    return np.array(table, np.int32), np.frombuffer(names, np.uint8)


@kernel
def _find(
    source: Bytes, text: Bytes, names: Bytes, slots: Any, closed: bool,
    ends: Positions, first: Positions, owners: Positions, starts: Positions, outer: Any, keys: Any,
) -> tuple[int, int]:  # fmt: skip
    """The numbers of rows and of lines. The start of a line that is declined has its bits flipped."""
    start = rows = used = lines = 0
    while start < len(source):
        at = after_spaces(text, start)
        if not _is_line_end(text, at):
            at, more_rows, more_used = _read_line(
                source, text, at, names, slots, closed, ends, first, owners, rows, used, outer, keys
            )
            if at == _NO_ROOM:
                return _NO_ROOM, 0
            if at == DECLINED:
                starts[np.uint64(lines)], at = ~start, start
                while not _is_line_end(source, at):
                    at += 1
            else:
                starts[np.uint64(lines)], rows, used = start, more_rows, more_used
            lines += 1
        start = at + 1
    return rows, lines


@helper
def _read_line(
    source: Bytes, text: Bytes, at: int, names: Bytes, slots: Any, closed: bool,
    ends: Positions, first: Positions, owners: Positions, rows: int, used: int, outer: Any, keys: Any,
) -> tuple[int, int, int]:  # fmt: skip
    """Each turn reads one value, closes the lists and records that end after it, and finds the next value's slot."""
    size, depth, row, slot = len(source), 0, 0, 0
    parent, parent_row, closer = _UNWANTED, 0, 0
    if text[np.uint64(at)] != _OPEN:
        return DECLINED, rows, used
    while at != DECLINED:
        width = 0 if slot == _UNWANTED else slots[np.uint64(slot), _WIDTH]
        if width:
            if used + width > len(ends):
                return _NO_ROOM, rows, used
            row, used = used, used + width
            for cell in range(row, used, 2):
                ends[np.uint64(cell)], ends[np.uint64(cell + 1)] = size - 1, size + 1
            first[np.uint64(rows)], owners[np.uint64(rows)], rows = row, slot, rows + 1
            if _is(slots, parent, MAP):
                at = _read_map_key(text, at, ends, row + slots[np.uint64(slot + 1), _PLACE])
                if at == DECLINED:
                    break

        kind, start, end, at = read_value(text, at)
        if at == DECLINED or (slot != _UNWANTED and not _note(slots, slot, kind, start, end, size, ends, row)):
            break
        at = after_spaces(text, at)
        goes_on = text[np.uint64(at)] == _COMMA
        if kind >= LIST:
            if depth == _DEEPEST:
                break
            outer[depth, 0], outer[depth, 1], outer[depth, 2], depth = parent, parent_row, closer, depth + 1
            parent, parent_row, closer, slot = slot, row, _CLOSE if kind == RECORD else _CLOSE_LIST, _UNWANTED
            goes_on = text[np.uint64(at)] != closer
            at -= goes_on  # as if at a comma

        while depth and not goes_on:
            if text[np.uint64(at)] != closer:
                return DECLINED, rows, used
            if _is(slots, parent, ANY):
                cell = parent_row + slots[np.uint64(parent), _PLACE]
                ends[cell] = compact(source, ends[cell - 1] + 1, at + 1, text, keys)
                if ends[cell] == DECLINED:
                    return DECLINED, rows, used
            at, slot, depth = after_spaces(text, at + 1), parent, depth - 1
            parent, parent_row, closer = outer[depth, 0], outer[depth, 1], outer[depth, 2]
            goes_on = text[np.uint64(at)] == _COMMA
        if not depth:
            return at if _is_line_end(text, at) else DECLINED, rows, used

        at, row = after_spaces(text, at + 1), parent_row
        if _is(slots, parent, LIST) or _is(slots, parent, MAP):
            slot = slots[np.uint64(parent), _INNER_START]
            ends[np.uint64(row + slots[np.uint64(parent), _PLACE])] += 1
        elif closer == _CLOSE:
            slot, at = _read_key(text, at, names, slots, parent, slot)
            if slot == _UNWANTED and closed and _is(slots, parent, RECORD):
                break
    return DECLINED, rows, used


@helper
def _is(slots: Any, slot: int, kind: int) -> bool:
    return bool(slot != _UNWANTED and slots[np.uint64(slot), _KIND] == kind)


@helper
def _is_line_end(text: Bytes, at: int) -> bool:
    return bool(text[np.uint64(at)] == _LF or text[np.uint64(at)] == _CR)


@helper
def _note(slots: Any, slot: int, kind: int, start: int, end: int, size: int, ends: Positions, row: int) -> bool:
    """Of two values for one key the last counts, but the rows of a list or record cannot be taken back."""
    expected, cell = slots[np.uint64(slot), _KIND], row + slots[np.uint64(slot), _PLACE]
    if not _TAKES[np.uint64(expected), np.uint64(kind)] or (LIST <= expected <= MAP and ends[np.uint64(cell)] <= size):
        return False
    ends[np.uint64(cell - 1)] = (size if kind == NOTHING else start) - 1
    ends[np.uint64(cell)] = size + 1 if kind == NOTHING else end
    return True


@helper
def _read_map_key(text: Bytes, start: int, ends: Positions, cell: int) -> int:
    ends[np.uint64(cell - 1)] = start
    ends[np.uint64(cell)], at = read_key(text, start)
    return at


@helper
def _read_key(text: Bytes, start: int, names: Bytes, slots: Any, parent: int, previous: int) -> tuple[int, int]:
    """Its slot, and where its value starts. Keys mostly come in order, so the search starts after the previous one."""
    end, at = read_key(text, start)
    length, slot = end - start - 1, previous
    if parent != _UNWANTED and at != DECLINED:
        low, high = slots[np.uint64(parent), _INNER_START], slots[np.uint64(parent), _INNER_END]
        for _ in range(low, high):
            slot = slot + 1 if low < slot + 1 < high else low
            name = slots[np.uint64(slot), _NAME_START]
            if slots[np.uint64(slot), _NAME_END] - name == length and holds(text, start + 1, names, name, length):
                return slot, at
    return _UNWANTED, at
