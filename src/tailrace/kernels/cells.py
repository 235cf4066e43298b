"""Finds the cells of delimited text in which every quote is in its proper place, and makes columns of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import scratch
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.memory import SHORT, count_bits, equal_bits, lowest_bit
from tailrace.kernels.texts import put

Bytes = NDArray[np.uint8]
Positions = NDArray[np.int32]

_LF, _CR, _MINUS, _POINT, _ZERO = b"\n\r-.0"
NO_QUOTE = -1
_STRIDE = 64  # bytes compared at once
_ONE, _TOP = np.uint64(1), np.uint64(63)
_POWERS_OF_TEN = 10.0 ** np.arange(16)
_INTEGER_DIGITS, _FLOAT_DIGITS = 18, 15  # that always fit; such a float is one exact division


class Cells(NamedTuple):
    """Some lines of a text. A line may run over line ends that are in quotes."""

    codes: Bytes
    quote: int
    ends: Positions  # of every cell
    first: Positions  # the index in `ends` of each line's first cell
    starts: Positions  # of each line


def find_cells(data: bytes, sep: bytes, quote: bytes) -> Cells | None:
    """The whole lines of a text that ends with a line end, or None if a quote is misplaced.

    `first` and `starts` have one more entry, for what follows the last whole line.
    """
    # The pages that are not written cost nothing.
    ends, first, starts = (scratch(len(data) + _STRIDE, np.int32) for _ in range(3))
    codes, mark = np.frombuffer(data, np.uint8), quote[0] if quote and quote in data else NO_QUOTE
    tail = np.frombuffer(data[len(data) - len(data) % _STRIDE :].ljust(_STRIDE, b"\n"), np.uint8)
    lines = _find(codes, tail, sep[0], mark, _CR in data, ends, first, starts)
    return None if lines < 0 else Cells(codes, mark, ends[: first[lines]], first[: lines + 1], starts[: lines + 1])


def text_columns(cells: Cells, columns: Sequence[tuple[int, bool]], null: bytes | None) -> list[pa.Array]:
    """Each column is a distinct position in the line, and whether an empty cell is text instead of null."""
    rows = len(cells.first)
    offsets, present = np.empty((len(columns), rows + 1), np.int32), _all_present(len(columns), rows)
    nulls, wanted = np.zeros(len(columns), np.int64), np.array(columns, np.int64).reshape(-1, 2)
    texts = pa.allocate_buffer(len(cells.codes) + SHORT, resizable=True)
    _copy(*cells, wanted, _marker(null), np.frombuffer(texts, np.uint8), offsets, present, nulls)
    sizes = offsets[:, -1].tolist()
    texts.resize(sum(sizes), shrink_to_fit=2 * sum(sizes) < len(cells.codes))
    arrays, start = [], 0
    for index, (size, null_count) in enumerate(zip(sizes, nulls.tolist(), strict=True)):
        validity = pa.py_buffer(present[index]) if null_count else None
        buffers = [validity, pa.py_buffer(offsets[index]), texts.slice(start, size)]
        arrays.append(pa.Array.from_buffers(pa.string(), rows, buffers, null_count))
        start += size
    return arrays


def number_column(cells: Cells, position: int, null: bytes | None, *, floats: bool) -> pa.Array | None:
    """A column of int64 or float64, or None unless each cell is null or a short number with no padding."""
    rows = len(cells.first)
    values, present = np.empty(rows, np.int64), _all_present(1, rows)[0]
    nulls = _parse(*cells, position, _marker(null), floats, values, values.view(np.float64), present)
    if nulls < 0:
        return None
    buffers = [pa.py_buffer(present) if nulls else None, pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.float64() if floats else pa.int64(), rows, buffers, nulls)


def _all_present(columns: int, rows: int) -> Bytes:
    return np.full((columns, -(-rows // 8)), 0xFF, np.uint8)


def _marker(null: bytes | None) -> Bytes:
    return np.frombuffer(b"\n" if null is None else null, np.uint8)  # no cell is a bare line end


@kernel
def _find(
    codes: Bytes,
    tail: Bytes,
    sep: int,
    quote: int,
    has_returns: bool,
    ends: Positions,
    first: Positions,
    starts: Positions,
) -> int:
    """Each mask has a bit for each byte of a stride. What one stride passes to the next is in a lowest bit."""
    cells = lines = first[0] = starts[0] = 0
    after_edge, after_return, after_closing, inside = _ONE, np.uint64(0), np.uint64(0), np.uint64(0)
    for base in range(0, len(codes), _STRIDE):
        seps, line_ends, returns, quotes = _masks(codes, tail, base, sep, quote, has_returns)
        edges = seps | line_ends | returns | quotes
        line_ends = line_ends & ~(returns << _ONE | after_return) | returns
        after_return = returns >> _TOP
        if quote != NO_QUOTE:
            inside = _running_parity(quotes) ^ (np.uint64(0) - (inside >> _TOP))
            closing = quotes & ~inside
            if quotes & inside & ~(edges << _ONE | after_edge) or (closing << _ONE | after_closing) & ~edges:
                return -1
            after_edge, after_closing = edges >> _TOP, closing >> _TOP
            seps, line_ends = seps & ~inside, line_ends & ~inside
        marks = seps | line_ends
        while line_ends:
            following = base + lowest_bit(line_ends) + 1
            if has_returns and following < len(codes) and codes[following - 1] == _CR and codes[following] == _LF:
                following += 1
            lines += 1
            starts[np.uint64(lines)] = following
            first[np.uint64(lines)] = cells + count_bits(marks & (line_ends ^ (line_ends - _ONE)))
            line_ends &= line_ends - _ONE
        cells += _note_bits(marks, base, ends, cells)
    return lines


@helper
def _masks(codes: Bytes, tail: Bytes, base: int, sep: int, quote: int, has_returns: bool) -> tuple[Any, Any, Any, Any]:
    source, start, real = codes, base, ~np.uint64(0)
    if base + _STRIDE > len(codes):
        source, start, real = tail, 0, (_ONE << np.uint64(len(codes) - base)) - _ONE
    returns = equal_bits(source, start, _CR) if has_returns else np.uint64(0)
    quotes = equal_bits(source, start, quote) if quote != NO_QUOTE else np.uint64(0)
    return equal_bits(source, start, sep), equal_bits(source, start, _LF) & real, returns, quotes


@helper
def _running_parity(bits: np.uint64) -> np.uint64:
    for step in range(6):
        bits ^= bits << (_ONE << np.uint64(step))
    return bits


@helper
def _note_bits(bits: np.uint64, base: int, places: Positions, start: int) -> int:
    """Write down where each bit is, in groups whose spare entries are overwritten later: that saves branches."""
    count = count_bits(bits)
    for group in range(start, start + count, 6):
        for index in range(6):
            places[np.uint64(group + index)] = base + lowest_bit(bits)
            bits &= bits - _ONE
    return int(count)


@helper
def _cell(
    codes: Bytes, quote: int, ends: Positions, cell: int, line_start: int, position: int, null: Bytes
) -> tuple[int, int, bool]:
    """Where a cell's value starts, its length, which is -1 for the null marker, and whether it is in quotes."""
    start = ends[np.uint64(cell - 1)] + 1 if position else line_start
    length = ends[np.uint64(cell)] - start
    if quote != NO_QUOTE and codes[np.uint64(start)] == quote:
        return start + 1, length - 2, True
    if length != len(null):
        return start, length, False
    index = 0
    while index < length and codes[start + index] == null[index]:
        index += 1
    return start, -1 if index == length else length, False


@kernel
def _copy(
    codes: Bytes,
    quote: int,
    ends: Positions,
    first: Positions,
    starts: Positions,
    columns: NDArray[np.int64],
    null: Bytes,
    texts: Bytes,
    offsets: Positions,
    present: Bytes,
    nulls: NDArray[np.int64],
) -> None:
    filled = 0
    for column in range(len(columns)):
        position, keep_empty, column_start = columns[column, 0], columns[column, 1], filled
        offsets[column, 0] = 0
        for row in range(len(first)):
            start, length, quoted = _cell(codes, quote, ends, first[row] + position, starts[row], position, null)
            if length < 0 or not (length or keep_empty):
                present[column, row >> 3] ^= 1 << (row & 7)
                nulls[column] += 1
            elif quoted and _may_hold(codes, start, length, quote):
                filled = _undouble(texts, filled, codes, start, length, quote)
            else:
                filled = put(texts, filled, codes, start, length, start + SHORT <= len(codes))
            offsets[column, row + 1] = filled - column_start


@helper
def _may_hold(codes: Bytes, start: int, length: int, quote: int) -> bool:
    return bool(start + _STRIDE > len(codes) or lowest_bit(equal_bits(codes, start, quote)) < length)


@helper
def _undouble(texts: Bytes, filled: int, codes: Bytes, start: int, length: int, quote: int) -> int:
    end = start + length
    while start < end:
        texts[np.uint64(filled)] = codes[np.uint64(start)]
        start += 2 if codes[np.uint64(start)] == quote else 1
        filled += 1
    return filled


@kernel
def _parse(
    codes: Bytes,
    quote: int,
    ends: Positions,
    first: Positions,
    starts: Positions,
    position: int,
    null: Bytes,
    as_floats: bool,
    integers: NDArray[np.int64],
    floats: NDArray[np.float64],
    present: Bytes,
) -> int:
    """The number of nulls, or -1 to decline."""
    nulls = 0
    for row in range(len(first)):
        start, length, _ = _cell(codes, quote, ends, first[row] + position, starts[row], position, null)
        if length <= 0:
            present[row >> 3] ^= 1 << (row & 7)
            integers[row], nulls = 0, nulls + 1
            continue
        end, negative = start + length, codes[np.uint64(start)] == _MINUS
        start += negative
        value, point = _digits(codes, start, 0)
        stop = point
        if as_floats and codes[np.uint64(point)] == _POINT:
            value, stop = _digits(codes, point + 1, value)
        padded = codes[np.uint64(start)] == _ZERO and point > start + 1
        if stop != end or point == start or padded or end - start > (_FLOAT_DIGITS if as_floats else _INTEGER_DIGITS):
            return -1
        if as_floats:
            floats[row] = value / _POWERS_OF_TEN[max(0, end - point - 1)] * (-1.0 if negative else 1.0)
        else:
            integers[row] = -value if negative else value
    return nulls


@helper
def _digits(codes: Bytes, position: int, value: int) -> tuple[int, int]:
    """Add a run of digits to a value. The line end that closes the text stops it."""
    while np.uint8(codes[np.uint64(position)] - _ZERO) <= 9:
        value = 10 * value + codes[np.uint64(position)] - _ZERO
        position += 1
    return value, position
