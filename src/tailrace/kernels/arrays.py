"""NumPy's arrays as Arrow's, and back. Arrow's own conversions import pandas, which takes longer than many a run."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def as_arrow(values: NDArray[Any], present: NDArray[np.bool_] | None = None) -> pa.Array:
    """Numbers or booleans, which are null where not `present`."""
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if present is None else _bits(present)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def as_numpy(values: pa.Array) -> NDArray[Any]:
    """Signed numbers or booleans that hold no null."""
    data, rows = values.buffers()[1] or b"", slice(values.offset, values.offset + len(values))
    if pa.types.is_boolean(values.type):
        return np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")[rows].view(np.bool_)
    kind = f"{'f' if pa.types.is_floating(values.type) else 'i'}{values.type.byte_width}"
    return np.frombuffer(data, kind, rows.stop)[rows]


def offsets_of(array: pa.Array) -> NDArray[Any]:
    """Where each value of a text, bytes, list or map array starts in its data, and where the last ends."""
    if not len(array):
        return np.zeros(1, np.int32)
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)


def _bits(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
