"""Looks for single bytes in a column of text."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import offsets_of
from tailrace.kernels.declaring import kernel
from tailrace.kernels.memory import equal_bits, lowest_bit

_BLOCK = 8 << 10  # stays in the nearest cache while each code is sought
_STRIDE = 64


def held(data: pa.Buffer, codes: bytes) -> bytes:
    """Those of the codes that are in the data."""
    found = np.zeros(len(codes), np.uint8)
    _seek(np.frombuffer(data, np.uint8), np.frombuffer(codes, np.uint8), found)
    return bytes(code for code, is_held in zip(codes, found.tolist(), strict=True) if is_held)


def holding(texts: pa.Array, code: int) -> NDArray[np.bool_]:
    """Whether the bytes of each value, or those under a null, hold the code."""
    flags = np.empty(len(texts), np.bool_)
    _flag(np.frombuffer(texts.buffers()[2] or b"", np.uint8), offsets_of(texts), code, flags)
    return flags


@kernel
def _seek(data: Any, codes: Any, found: Any) -> None:
    for block in range(0, len(data), _BLOCK):
        for place in range(len(codes)):
            code, nearest = codes[place], np.uint8(1)
            for at in range(np.uint64(block), np.uint64(min(block + _BLOCK, len(data)))):
                nearest = min(nearest, np.uint8(data[at] ^ code))
            found[place] |= nearest == 0


@kernel
def _flag(data: Any, offsets: Any, code: int, flags: Any) -> None:
    at = 0  # no later than the first match in this row or after it
    for row in range(len(flags)):
        at, end = max(at, offsets[row]), offsets[row + 1]
        while at < end and data[np.uint64(at)] != code:
            at += lowest_bit(equal_bits(data, at, code)) if at + _STRIDE <= len(data) else 1
        flags[row] = at < end
