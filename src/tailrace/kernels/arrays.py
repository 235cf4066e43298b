"""NumPy's arrays as Arrow's, and back. Arrow's own conversions import pandas, which takes longer than many a run."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

ORIGIN = np.zeros(1, np.uint8)  # a kernel reaches any number of buffers by their distance from this one

_ORIGIN_ADDRESS = ORIGIN.ctypes.data


def as_arrow(values: NDArray[Any], present: NDArray[np.bool_] | None = None) -> pa.Array:
    """Numbers or booleans, which are null where not `present`."""
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if present is None else _bits(present)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def as_numpy(values: pa.Array, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Values of fixed width, whatever lies under the nulls: as signed numbers or booleans, unless seen as `dtype`."""
    if pa.types.is_boolean(values.type):
        return _flags(values, 1).view(np.bool_ if dtype is None else dtype)
    width, data = values.type.byte_width, np.frombuffer(values.buffers()[1] or b"", np.uint8)
    kind = f"{'f' if pa.types.is_floating(values.type) else 'i'}{width}" if dtype is None else dtype
    return data[values.offset * width : (values.offset + len(values)) * width].view(kind)


def scratch(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Uninitialised memory from Arrow's pool, which reuses pages where NumPy would fault in new ones."""
    return np.frombuffer(pa.allocate_buffer(int(count) * np.dtype(dtype).itemsize), dtype)


def validity(values: pa.Array) -> NDArray[np.bool_]:
    if values.null_count in (0, len(values)):
        return np.full(len(values), not values.null_count)
    return _flags(values, 0)


def offsets_of(array: pa.Array) -> NDArray[Any]:
    """Where each value of a text, bytes, list or map array starts in its data, and where the last ends."""
    if not len(array):
        return np.zeros(1, np.int32)
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)


def items_of(lists: pa.Array) -> pa.Array:
    """The items of all the lists or maps, end to end."""
    offsets = offsets_of(lists)
    return lists.values[int(offsets[0]) : int(offsets[-1])]


def offsets_from(lengths: NDArray[Any]) -> NDArray[Any]:
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:], dtype=np.int32)
    return offsets


def distance_to(buffer: pa.Buffer | None) -> int:
    return int(buffer.address if buffer is not None else 0) - _ORIGIN_ADDRESS


def _bits(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _flags(values: pa.Array, buffer: int) -> NDArray[np.bool_]:
    skipped, first = divmod(values.offset, 8)
    bits = np.frombuffer(values.buffers()[buffer] or b"", np.uint8)[skipped:]
    return np.unpackbits(bits, count=first + len(values), bitorder="little")[first:].view(np.bool_)
