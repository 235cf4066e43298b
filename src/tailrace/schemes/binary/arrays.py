"""Between NumPy and Arrow through their buffers. PyArrow's own conversions would import pandas."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import as_arrow, offsets_from, offsets_of

type Array = NDArray[Any]
type Buffer = Any  # anything that has the buffer protocol and a length in bytes


def from_slices(lengths: Array, content: Array, kind: pa.DataType | None = None) -> pa.Array:
    """Bytes or text from values that lie end to end. Text that is not UTF-8 raises ArrowInvalid."""
    buffers = [None, pa.py_buffer(offsets_from(lengths)), pa.py_buffer(content)]
    array = pa.Array.from_buffers(kind or pa.binary(), len(lengths), buffers)
    if kind == pa.string() and content.max(initial=0) > 127:
        array.validate(full=True)
    return array


def to_slices(array: pa.Array) -> tuple[Array, Array]:
    """The lengths and the content of bytes or text."""
    offsets = offsets_of(array)
    return np.diff(offsets), np.frombuffer(array.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def from_bytes(values: Sequence[bytes], kind: pa.DataType | None = None) -> pa.Array:
    return from_slices(np.fromiter(map(len, values), np.int64), np.frombuffer(b"".join(values), np.uint8), kind)


def pick(array: pa.Array, chosen: Array) -> pa.Array:
    return array if chosen.all() else array.filter(as_arrow(chosen))


def weave(choices: Array, arrays: Mapping[int, pa.Array], kind: pa.DataType) -> pa.Array:
    """For each choice, the next value of the array that it names; null if it names none."""
    arrays = {choice: array for choice, array in arrays.items() if array.null_count < len(array)}
    if not arrays:
        return pa.nulls(len(choices), kind)
    values = pa.concat_arrays(arrays.values()) if len(arrays) > 1 else next(iter(arrays.values()))
    if len(arrays) == 1 and len(values) == len(choices):
        return values
    places, first = np.full(len(choices), -1, np.int32), 0
    for choice, array in arrays.items():
        places[choices == choice] = np.arange(first, first + len(array), dtype=np.int32)
        first += len(array)
    return values.take(as_arrow(places, present=places >= 0))
