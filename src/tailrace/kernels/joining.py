"""Joins columns of text, row by row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tailrace.kernels.arrays import ORIGIN
from tailrace.kernels.declaring import kernel
from tailrace.kernels.memory import SHORT
from tailrace.kernels.texts import content_size, describe, is_null, put, put_value, value_at


def joined(columns: Sequence[pa.Array], between: Sequence[bytes], null: bytes) -> pa.Array:
    """Each row's values, with a constant before each and one after the last."""
    rows, constants = len(columns[0]), [*between, null]
    bounds = np.cumsum([0, *map(len, constants)])
    table = describe(columns)
    content = content_size(table) + len(null) * sum(column.null_count for column in columns)
    if (size := content + rows * int(bounds[-2])) >= 2**31:
        raise pa.ArrowCapacityError("the lines take more than 2 GiB")
    data, offsets = pa.allocate_buffer(size + SHORT), np.zeros(rows + 1, np.int32)
    padded = np.frombuffer(b"".join(constants) + bytes(SHORT), np.uint8)
    _join(ORIGIN, table, padded, bounds, np.frombuffer(data, np.uint8), offsets)
    return pa.Array.from_buffers(pa.string(), rows, [None, pa.py_buffer(offsets), data])


@kernel
def _join(origin: Any, columns: Any, constants: Any, bounds: Any, data: Any, offsets: Any) -> None:
    at, last = 0, len(columns)
    for row in range(len(offsets) - 1):
        for column in range(last):
            if bounds[column + 1] > bounds[column]:
                at = put(data, at, constants, bounds[column], bounds[column + 1] - bounds[column], True)
            if is_null(origin, columns, column, row):
                at = put(data, at, constants, bounds[last + 1], bounds[last + 2] - bounds[last + 1], True)
            else:
                start, length = value_at(origin, columns, column, row)
                at = put_value(data, at, origin, columns, column, start, length)
        at = put(data, at, constants, bounds[last], bounds[last + 1] - bounds[last], True)
        offsets[row + 1] = at
