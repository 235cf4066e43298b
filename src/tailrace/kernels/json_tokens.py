"""Reads single JSON values, in a text that ends with a line end and has eight more bytes after it."""

from typing import Any

import numpy as np

from tailrace.kernels.cells import Bytes
from tailrace.kernels.declaring import helper
from tailrace.kernels.memory import load64, lowest_bit

NOTHING, STRING, NUMBER, BOOLEAN, LIST, RECORD = range(6)
DECLINED = -1  # in place of a position

_QUOTE, _TAB, _SPACE, _BACKSLASH, _BRACE, _COLON = b'"\t \\{:'
_MINUS, _PLUS, _POINT, _ZERO, _A, _E, _U = b"-+.0aeu"
_TRUE, _FALSE, _NULL_WORD = (np.frombuffer(word, np.uint8) for word in (b"true", b"false", b"null"))
_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_EACH = np.uint64(0x0101010101010101)
_LONGEST_NUMBER = 100


@helper
def after_spaces(text: Bytes, at: int) -> int:
    while text[np.uint64(at)] == _SPACE or text[np.uint64(at)] == _TAB:
        at += 1
    return at


@helper
def holds(text: Bytes, at: int, word: Bytes, first: int, length: int) -> bool:
    index = 0
    while index < length and text[np.uint64(at + index)] == word[np.uint64(first + index)]:
        index += 1
    return index == length


@helper
def read_value(text: Bytes, at: int) -> tuple[int, int, int, int]:
    """Its kind, where its text starts and ends, and the position after it. Of a list or record, only the bracket."""
    if text[np.uint64(at)] == _QUOTE:
        end, after = _read_string(text, at + 1)
        return STRING, at + 1, end, after
    if text[np.uint64(at)] | 32 == _BRACE:
        return RECORD if text[np.uint64(at)] == _BRACE else LIST, at, 0, at + 1
    if text[np.uint64(at)] < _A:
        end = _after_number(text, at)
        return NUMBER, at, end, end
    if holds(text, at, _NULL_WORD, 0, 4):
        return NOTHING, at, at + 4, at + 4
    end = at + 4 if holds(text, at, _TRUE, 0, 4) else at + 5 if holds(text, at, _FALSE, 0, 5) else DECLINED
    return BOOLEAN, at, end, end


@helper
def read_key(text: Bytes, start: int) -> tuple[int, int]:
    """Where its text ends, and where its value starts."""
    if text[np.uint64(start)] != _QUOTE:
        return start, DECLINED
    end, at = _read_string(text, start + 1)
    if at == DECLINED:
        return end, DECLINED
    colon = after_spaces(text, at)
    return end, after_spaces(text, colon + 1) if text[np.uint64(colon)] == _COLON else DECLINED


@helper
def _after_number(text: Bytes, start: int) -> int:
    whole = start + (text[np.uint64(start)] == _MINUS)
    at = _after_digits(text, whole)
    if at == whole or (text[np.uint64(whole)] == _ZERO and at > whole + 1):
        return DECLINED
    if text[np.uint64(at)] == _POINT:
        fraction, at = at + 1, _after_digits(text, at + 1)
        if at == fraction:
            return DECLINED
    if text[np.uint64(at)] | 32 == _E:
        exponent = at + 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        at = _after_digits(text, exponent)
        if at == exponent:
            return DECLINED
    signed_integer_zero = whole > start and at == whole + 1 and text[np.uint64(whole)] == _ZERO
    return DECLINED if signed_integer_zero or at - start > _LONGEST_NUMBER else at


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
            return end, DECLINED
        if byte != _BACKSLASH:
            text[end], end, at = byte, end + 1, at + 1
        elif _ESCAPED[text[at + 1]]:
            text[end], end, at = _ESCAPED[text[at + 1]], end + 1, at + 2
        else:
            code, at = read_code_point(text, at)
            if code < 0:
                return end, DECLINED
            end = write_utf8(text, end, code)
    return end, at + 1


@helper
def _special_bytes(word: Any) -> Any:
    """The lowest bit that is set belongs to the first quote, backslash or control character."""
    quotes, backslashes = word ^ _EACH * np.uint64(_QUOTE), word ^ _EACH * np.uint64(_BACKSLASH)
    borrows = (quotes - _EACH) | (backslashes - _EACH) | (word - _EACH * np.uint64(_SPACE))
    return borrows & ~word & _EACH * np.uint64(0x80)


@helper
def read_code_point(text: Bytes, at: int) -> tuple[int, int]:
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
def write_utf8(text: Bytes, at: int, code: int) -> int:
    following = 0 if code < 0x80 else 1 if code < 0x800 else 2 if code < 0x10000 else 3
    text[at] = (0xFF80 >> following & 0xFF | code >> 6 * following) if following else code
    for index in range(1, following + 1):
        text[at + index] = 0x80 | code >> 6 * (following - index) & 0x3F
    return at + following + 1
