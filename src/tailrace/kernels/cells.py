"""Finds and copies the cells of delimited text that has no quote and no CR, and that ends with an LF."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from tailrace.kernels.compiling import helper, kernel
from tailrace.kernels.memory import copy_bytes

Bytes = NDArray[np.uint8]
Positions = NDArray[np.int32]

_LF = 10
_STRIDE = 64  # bytes compared at once
_SHORT = 32  # a copy of this fixed length needs no branch, so short cells are copied with what follows them


def find_cells(data: bytes, sep: int) -> tuple[Positions, Positions]:
    """Where each cell ends, and the index among those of each line's last cell."""
    # Arrow's allocator reuses memory, and the pages that are not written cost nothing.
    ends, last = (np.frombuffer(pa.allocate_buffer(4 * (len(data) + _STRIDE)), np.int32) for _ in range(2))
    cells, lines = _find(np.frombuffer(data, np.uint8), np.uint8(sep), ends, last)
    return ends[:cells], last[:lines]


def copy_columns(
    data: bytes, ends: Positions, first: Positions, columns: Sequence[tuple[int, bool]], null: bytes | None
) -> list[pa.Array]:
    """Cells as text, from the lines whose first cells are at the indices `first` of `ends`.

    Each column is a distinct position in the line, and whether an empty cell is text instead of null.
    """
    rows = len(first)
    offsets = np.empty((len(columns), rows + 1), np.int32)
    present = np.full((len(columns), -(-rows // 8)), 0xFF, np.uint8)
    nulls = np.zeros(len(columns), np.int64)
    texts = pa.allocate_buffer(len(data) + _SHORT, resizable=True)
    wanted, marker = (
        np.array(columns, np.int64).reshape(-1, 2),
        np.frombuffer(b"\n" if null is None else null, np.uint8),
    )
    _copy(
        np.frombuffer(data, np.uint8),
        ends,
        first,
        wanted,
        marker,
        np.frombuffer(texts, np.uint8),
        offsets,
        present,
        nulls,
    )
    sizes = offsets[:, -1].tolist()
    texts.resize(sum(sizes), shrink_to_fit=2 * sum(sizes) < len(data))
    arrays, start = [], 0
    for index, (size, null_count) in enumerate(zip(sizes, nulls.tolist(), strict=True)):
        validity = pa.py_buffer(present[index]) if null_count else None
        buffers = [validity, pa.py_buffer(offsets[index]), texts.slice(start, size)]
        arrays.append(pa.Array.from_buffers(pa.string(), rows, buffers, null_count))
        start += size
    return arrays


@kernel
def _find(codes: Bytes, sep: np.uint8, ends: Positions, last: Positions) -> tuple[int, int]:
    cells = lines = 0
    whole = len(codes) - len(codes) % _STRIDE
    for base in range(0, whole, _STRIDE):
        feeds = _equal_bits(codes, base, np.uint8(_LF))
        marks = _equal_bits(codes, base, sep) | feeds
        while feeds:
            last[np.uint64(lines)] = cells + _count_bits(
                marks & ((np.uint64(1) << np.uint64(_lowest_bit(feeds))) - np.uint64(1))
            )
            lines += 1
            feeds &= feeds - np.uint64(1)
        cells += _note_bits(marks, base, ends, cells)
    for position in range(whole, len(codes)):
        if codes[position] == _LF:
            last[lines] = cells
            lines += 1
        if codes[position] == _LF or codes[position] == sep:
            ends[cells] = position
            cells += 1
    return cells, lines


@helper
def _note_bits(bits: np.uint64, base: int, places: Positions, start: int) -> int:
    """Write down where each bit is, in groups whose spare entries are overwritten later: that saves branches."""
    count = _count_bits(bits)
    for group in range(start, start + count, 6):
        for index in range(6):
            places[np.uint64(group + index)] = base + _lowest_bit(bits)
            bits &= bits - np.uint64(1)
    return int(count)


@kernel
def _copy(
    codes: Bytes,
    ends: Positions,
    first: Positions,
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
            cell = first[row] + position
            start = ends[np.uint64(cell - 1)] + 1 if cell else 0
            length = ends[np.uint64(cell)] - start
            if (length == len(null) and _starts_with(codes, start, null)) or not (length or keep_empty):
                present[column, row >> 3] ^= 1 << (row & 7)
                nulls[column] += 1
                length = 0
            if length <= _SHORT and start + _SHORT <= len(codes):
                copy_bytes(texts, filled, codes, start, _SHORT)
            else:
                copy_bytes(texts, filled, codes, start, length)
            filled += length
            offsets[column, row + 1] = filled - column_start


@helper
def _starts_with(codes: Bytes, start: int, prefix: Bytes) -> bool:
    index = 0
    while index < len(prefix) and codes[start + index] == prefix[index]:
        index += 1
    return index == len(prefix)


def _equal_bits_of(_: Any, array: Any, index: Any, code: Any) -> Any:
    """A bit for each of the 64 bytes at `array[index]`, set where the byte is `code`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lanes = ir.VectorType(ir.IntType(8), _STRIDE), ir.VectorType(ir.IntType(32), _STRIDE)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        loaded = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer()), align=1)
        one = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(one, one, lanes(None))
        return builder.bitcast(builder.icmp_unsigned("==", loaded, repeated), ir.IntType(_STRIDE))

    return types.uint64(array, types.intp, types.uint8), generate


def _count_bits_of(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


def _lowest_bit_of(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


_equal_bits, _count_bits, _lowest_bit = map(intrinsic, (_equal_bits_of, _count_bits_of, _lowest_bit_of))
