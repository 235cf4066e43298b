"""Spells a list or an object as Python's `json` writes it again: with no spaces, and no more escapes than it needs."""

from typing import Any

import numpy as np

from tailrace.kernels.cells import Bytes
from tailrace.kernels.declaring import helper
from tailrace.kernels.json_tokens import DECLINED, read_code_point, write_utf8

MOST_KEYS = 512  # in the objects that are open at one time

_QUOTE, _BACKSLASH, _SLASH, _U, _SPACE, _COLON, _OPEN, _CLOSE = b'"\\/u :{}'
_NEW_OBJECT = np.uint64(0)  # among the hashes of keys, which are odd
_PRIME = np.uint64(0x100000001B3)


@helper
def compact(source: Bytes, at: int, end: int, text: Bytes, keys: Any) -> int:
    """Copy valid JSON to the same place in `text`, and return where it ends. A key that comes twice is declined."""
    filled, string, open_keys = at, at, 0
    while at < end and filled != DECLINED:
        byte = text[np.uint64(filled)] = source[np.uint64(at)]
        at, filled = at + 1, filled + (byte > _SPACE)
        if byte == _QUOTE:
            string = filled
            at, filled = _copy_string(source, at, text, filled)
        elif byte == _CLOSE:
            open_keys -= 1
            while keys[open_keys] != _NEW_OBJECT:
                open_keys -= 1
        elif byte in (_OPEN, _COLON):
            key = _NEW_OBJECT if byte == _OPEN else _hash(text, string, filled)
            if open_keys == MOST_KEYS or (byte == _COLON and _is_repeated(key, keys, open_keys)):
                return DECLINED
            keys[open_keys], open_keys = key, open_keys + 1
    return filled


@helper
def _copy_string(source: Bytes, at: int, text: Bytes, filled: int) -> tuple[int, int]:
    while True:
        byte = text[np.uint64(filled)] = source[np.uint64(at)]
        if byte == _QUOTE:
            return at + 1, filled + 1
        if byte != _BACKSLASH:
            at, filled = at + 1, filled + 1
        elif source[at + 1] != _U:
            filled += source[at + 1] != _SLASH
            text[filled], at, filled = source[at + 1], at + 2, filled + 1
        else:
            code, at = read_code_point(source, at)
            if code < _SPACE or code in (_QUOTE, _BACKSLASH):
                return at, DECLINED
            filled = write_utf8(text, filled, code)


@helper
def _hash(text: Bytes, start: int, end: int) -> Any:
    state = _PRIME
    for at in range(np.uint64(start), np.uint64(end)):
        state = (state ^ np.uint64(text[at])) * _PRIME
    return state << np.uint64(1) | np.uint64(1)


@helper
def _is_repeated(key: Any, keys: Any, count: int) -> bool:
    place = count - 1
    while keys[place] != _NEW_OBJECT and keys[place] != key:
        place -= 1
    return bool(keys[place] == key)
