"""Reads integers and decimals from a column of text. What has an exponent, or may not fit, is left unread."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import offsets_of, validity
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.memory import high_product

_PLUS, _MINUS, _POINT, _ZERO = b"+-.0"
_IS_PADDING = np.isin(np.arange(256), list(b" \t\r\n"))
_ONE, _TEN = np.uint64(1), np.uint64(10)


def read_numerals(texts: pa.Array, whole: int, scale: int | None) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The low and high word of each number, in units of its last place, and whether it was read.

    It may have `whole` digits before the point, and is rounded to `scale` after it. With no scale it has no point.
    """
    words, read = np.zeros((len(texts), 2), np.uint64), validity(texts)
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    _read(data, offsets_of(texts), whole, scale or 0, scale is not None, words, read)
    return words.view(np.int64), read


@helper
def unpadded(data: Any, start: int, end: int) -> tuple[int, int]:
    while start < end and _IS_PADDING[data[np.uint64(start)]]:
        start += 1
    while start < end and _IS_PADDING[data[np.uint64(end - 1)]]:
        end -= 1
    return start, end


@helper
def after_digits(data: Any, at: int, end: int) -> int:
    while at < end and np.uint8(data[np.uint64(at)] - _ZERO) <= 9:
        at += 1
    return at


@kernel
def _read(data: Any, offsets: Any, whole: int, scale: int, has_point: bool, words: Any, read: Any) -> None:
    for row in range(len(read)):
        start, end = unpadded(data, offsets[row], offsets[row + 1])
        negative = start < end and data[np.uint64(start)] == _MINUS
        start += negative or (start < end and data[np.uint64(start)] == _PLUS)
        point = after_digits(data, start, end)
        fraction = point + (has_point and point < end and data[np.uint64(point)] == _POINT)
        is_numeral = after_digits(data, fraction, end) == end and (start < point or fraction < end)
        while point - start > whole and data[np.uint64(start)] == _ZERO:
            start += 1
        if not is_numeral or point - start > whole:
            read[row] = False
            continue
        low, high, all_nines = np.uint64(0), np.uint64(0), point - start == whole
        for place in range(start, point + scale):
            at = place if place < point else place - point + fraction
            digit = np.uint64(data[np.uint64(at)] - _ZERO if at < end else 0)
            low, high = _sum(low * _TEN, high * _TEN + high_product(low, _TEN), digit)
            all_nines &= digit == 9
        if fraction + scale < end and data[np.uint64(fraction + scale)] >= _ZERO + 5:
            low, high = _sum(low, high, _ONE)
            read[row] &= not all_nines
        words[row, 0], words[row, 1] = _sum(~low, ~high, _ONE) if negative else (low, high)


@helper
def _sum(low: Any, high: Any, more: Any) -> tuple[Any, Any]:
    return low + more, high + np.uint64(low + more < low)
