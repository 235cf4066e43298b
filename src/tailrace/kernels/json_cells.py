"""Finds the values in lines of flat JSON objects, as cells. It declines a text that holds anything else."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tailrace.kernels.cells import NO_QUOTE, Bytes, Cells, Positions
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.memory import load64, lowest_bit

STRING, NUMBER, BOOLEAN, _NULL = range(4)
NULL = b"\xff"  # no UTF-8 text holds this byte

_TAB, _LF, _CR, _SPACE, _QUOTE, _BACKSLASH, _OPEN, _CLOSE, _COLON, _COMMA = b'\t\n\r "\\{}:,'
_MINUS, _PLUS, _POINT, _ZERO, _A, _E, _U = b"-+.0aeu"
_TRUE, _FALSE, _NULL_WORD = (np.frombuffer(word, np.uint8) for word in (b"true", b"false", b"null"))
_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_EACH = np.uint64(0x0101010101010101)
_LONGEST_NUMBER = 100
_ROOM = 4  # bytes of cell ends for each of text; rows that lack most keys would need more
_DECLINED = -1


def find_values(data: bytes, keys: Sequence[str], kinds: Sequence[int], *, closed: bool) -> Cells | None:
    """The value of the key at `i` is the cell at `place_of(i)`, and a null is `NULL`. `closed` allows no other key.

    The text ends with a line end.
    """
    names = [key.encode() for key in keys]
    bounds = np.cumsum([0, *map(len, names)], dtype=np.int32)
    # Escapes are undone in place, and NULL is put after the text.
    text = np.frombuffer(pa.allocate_buffer(len(data) + 1 + 8), np.uint8)
    text[: len(data)], text[len(data) :] = np.frombuffer(data, np.uint8), NULL[0]
    ends = np.frombuffer(pa.allocate_buffer(_ROOM * len(data) + 8 * len(keys)), np.int32)
    rows = _find(text, len(data), np.frombuffer(b"".join(names), np.uint8), bounds, np.array(kinds), closed, ends)
    if rows == _DECLINED:
        return None
    first = np.arange(0, 2 * len(keys) * rows, 2 * len(keys), dtype=np.int32)
    return Cells(text, NO_QUOTE, ends, first, first)


def place_of(key: int) -> int:
    """Each value has a cell before it, whose end marks where the value starts."""
    return 2 * key + 1


@kernel
def _find(text: Bytes, size: int, names: Bytes, bounds: Positions, kinds: Any, closed: bool, ends: Positions) -> int:
    at = rows = 0
    while at < size:
        at = _after_spaces(text, at)
        if text[at] != _LF and text[at] != _CR:
            row = 2 * len(kinds) * rows
            if row + 2 * len(kinds) > len(ends):
                return _DECLINED
            for key in range(len(kinds)):
                ends[np.uint64(row + 2 * key)], ends[np.uint64(row + 2 * key + 1)] = size - 1, size + 1
            at = _read_object(text, size, at, names, bounds, kinds, closed, ends, row)
            if at == _DECLINED or (text[at] != _LF and text[at] != _CR):
                return _DECLINED
            rows += 1
        at += 1
    return rows


@helper
def _read_object(
    text: Bytes, size: int, at: int, names: Bytes, bounds: Positions, kinds: Any, closed: bool, ends: Any, row: int
) -> int:
    """Returns the position after the object and any spaces."""
    if text[np.uint64(at)] != _OPEN:
        return _DECLINED
    key, before = -1, _COMMA
    while before == _COMMA:
        start = _after_spaces(text, at + 1)
        if text[np.uint64(start)] != _QUOTE:
            return _DECLINED
        end, at = _read_string(text, start + 1)
        if at == _DECLINED:
            return _DECLINED
        key, at = _key_at(text, start + 1, end, names, bounds, key), _after_spaces(text, at)
        if text[np.uint64(at)] != _COLON or (closed and key < 0):
            return _DECLINED
        kind, start, end, at = _read_value(text, _after_spaces(text, at + 1))
        if at == _DECLINED or (key >= 0 and kind != _NULL and kind != kinds[np.uint64(key)]):
            return _DECLINED
        if key >= 0:
            ends[np.uint64(row + 2 * key)] = (size if kind == _NULL else start) - 1
            ends[np.uint64(row + 2 * key + 1)] = size + 1 if kind == _NULL else end
        at = _after_spaces(text, at)
        before = text[np.uint64(at)]
    return _after_spaces(text, at + 1) if before == _CLOSE else _DECLINED


@helper
def _after_spaces(text: Bytes, at: int) -> int:
    while text[np.uint64(at)] == _SPACE or text[np.uint64(at)] == _TAB:
        at += 1
    return at


@helper
def _key_at(text: Bytes, start: int, end: int, names: Bytes, bounds: Positions, previous: int) -> int:
    """Keys mostly come in order, so the search starts after the previous one."""
    key = previous
    for _ in range(len(bounds) - 1):
        key = key + 1 if key + 2 < len(bounds) else 0
        first = bounds[np.uint64(key)]
        if bounds[np.uint64(key + 1)] - first == end - start and _holds(text, start, names, first, end - start):
            return key
    return -1


@helper
def _holds(text: Bytes, at: int, word: Bytes, first: int, length: int) -> bool:
    index = 0
    while index < length and text[np.uint64(at + index)] == word[np.uint64(first + index)]:
        index += 1
    return index == length


@helper
def _read_value(text: Bytes, at: int) -> tuple[int, int, int, int]:
    """Its kind, where its cell starts and ends, and the position after it."""
    if text[np.uint64(at)] == _QUOTE:
        end, after = _read_string(text, at + 1)
        return STRING, at + 1, end, after
    if text[np.uint64(at)] < _A:
        end = _after_number(text, at)
        return NUMBER, at, end, end
    if _holds(text, at, _NULL_WORD, 0, 4):
        return _NULL, at, at + 4, at + 4
    end = at + 4 if _holds(text, at, _TRUE, 0, 4) else at + 5 if _holds(text, at, _FALSE, 0, 5) else _DECLINED
    return BOOLEAN, at, end, end


@helper
def _after_number(text: Bytes, start: int) -> int:
    whole = start + (text[np.uint64(start)] == _MINUS)
    at = _after_digits(text, whole)
    if at == whole or (text[np.uint64(whole)] == _ZERO and at > whole + 1):
        return _DECLINED
    if text[np.uint64(at)] == _POINT:
        fraction, at = at + 1, _after_digits(text, at + 1)
        if at == fraction:
            return _DECLINED
    if text[np.uint64(at)] | 32 == _E:
        exponent = at + 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        at = _after_digits(text, exponent)
        if at == exponent:
            return _DECLINED
    signed_integer_zero = whole > start and at == whole + 1 and text[np.uint64(whole)] == _ZERO
    return _DECLINED if signed_integer_zero or at - start > _LONGEST_NUMBER else at


@helper
def _after_digits(text: Bytes, at: int) -> int:
    while np.uint8(text[np.uint64(at)] - _ZERO) <= 9:
        at += 1
    return at


@helper
def _read_string(text: Bytes, at: int) -> tuple[int, int]:
    """Undo its escapes. Returns where it then ends, and the position after its closing quote."""
    while not _special_bytes(load64(text, at)):
        at += 8
    end = at = at + (lowest_bit(_special_bytes(load64(text, at))) >> 3)
    while text[np.uint64(at)] != _QUOTE:
        byte = text[at]
        if byte < _SPACE:
            return end, _DECLINED
        if byte != _BACKSLASH:
            text[end], end, at = byte, end + 1, at + 1
        elif _ESCAPED[text[at + 1]]:
            text[end], end, at = _ESCAPED[text[at + 1]], end + 1, at + 2
        else:
            code, at = _read_code_point(text, at)
            if code < 0:
                return end, _DECLINED
            end = _write_utf8(text, end, code)
    return end, at + 1


@helper
def _special_bytes(word: Any) -> Any:
    """The lowest bit that is set belongs to the first quote, backslash or control character."""
    quotes, backslashes = word ^ _EACH * np.uint64(_QUOTE), word ^ _EACH * np.uint64(_BACKSLASH)
    borrows = (quotes - _EACH) | (backslashes - _EACH) | (word - _EACH * np.uint64(_SPACE))
    return borrows & ~word & _EACH * np.uint64(0x80)


@helper
def _read_code_point(text: Bytes, at: int) -> tuple[int, int]:
    """Negative unless it is a whole character, or both halves of a surrogate pair."""
    code = _read_code_unit(text, at)
    if code >> 11 != 0xD800 >> 11:
        return code, at + 6
    low = _read_code_unit(text, at + 6)
    is_pair = code < 0xDC00 and low >> 10 == 0xDC00 >> 10
    return 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF) if is_pair else -1, at + 12


@helper
def _read_code_unit(text: Bytes, at: int) -> int:
    if text[at] != _BACKSLASH or text[at + 1] != _U:
        return -1
    code = 0
    for index in range(at + 2, at + 6):
        digit, letter = np.int64(text[index]) - _ZERO, np.int64(text[index] | 32) - _A
        if not (0 <= digit <= 9 or 0 <= letter <= 5):
            return -1
        code = code << 4 | int(digit if digit <= 9 else letter + 10)
    return code


@helper
def _write_utf8(text: Bytes, at: int, code: int) -> int:
    following = 0 if code < 0x80 else 1 if code < 0x800 else 2 if code < 0x10000 else 3
    text[at] = (0xFF80 >> following & 0xFF | code >> 6 * following) if following else code
    for index in range(1, following + 1):
        text[at + index] = 0x80 | code >> 6 * (following - index) & 0x3F
    return at + following + 1
