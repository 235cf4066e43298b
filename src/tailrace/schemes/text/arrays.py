"""Arrow arrays of text from plain buffers, and back. `pa.array`, `pa.scalar` and `to_numpy` would import pandas."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tailrace.kernels.arrays import as_arrow, offsets_of, validity
from tailrace.kernels.searching import held, holding
from tailrace.schemes.text.volume import worth_a_kernel

type Positions = NDArray[np.signedinteger[Any]]
type Mask = NDArray[np.bool_]


def text_array(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="backslashreplace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    present = np.array([text is not None for text in texts], np.bool_)
    buffers = [as_arrow(present).buffers()[1], pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


@lru_cache(maxsize=256)
def text_scalar(text: str | None) -> pa.Scalar:
    return text_array([text])[0]


def where_true(flags: pa.Array) -> Positions:
    found = pc.indices_nonzero(flags)
    return np.frombuffer(found.buffers()[1] or b"", np.int64, len(found))


def contents(texts: pa.Array) -> pa.Buffer:
    """The bytes of all values, end to end."""
    if not len(texts) or texts.buffers()[2] is None:
        return pa.py_buffer(b"")
    offsets = offsets_of(texts)
    return texts.buffers()[2][int(offsets[0]) : int(offsets[-1])]


def between(data: bytes, offsets: Positions) -> pa.Array:
    """The text between each offset and the next, without a copy. The caller vouches that it is UTF-8."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def slices(data: bytes, starts: Positions, ends: Positions, present: Mask | None = None) -> pa.Array:
    """The text in each of some ranges of `data`, which are in order and do not overlap."""
    bounds = np.zeros(2 * len(starts) + 1, np.int32)
    bounds[1::2], bounds[2::2] = starts, ends
    wanted = as_arrow(np.arange(1, len(bounds), 2, dtype=np.int32), present)
    return pc.take(between(data, bounds), wanted, boundscheck=False)


def patched(texts: pa.Array, flags: pa.Array, rewrite: Callable[[str], str | None]) -> pa.Array:
    """Rewrite the flagged values in Python, once for each distinct one."""
    if not flags.true_count:
        return texts
    odd = texts.filter(flags).dictionary_encode()
    rewritten = text_array([rewrite(text) for text in odd.dictionary.to_pylist()])
    return pc.replace_with_mask(texts, flags, rewritten.take(odd.indices))


def may_hold(texts: pa.Array, marks: Iterable[str]) -> list[str]:
    """A quick test: no value holds any of the marks that it leaves out."""
    data, encoded = contents(texts), {mark: mark.encode() for mark in marks}
    if worth_a_kernel(len(data)):
        found = held(data, bytes(each[0] for each in encoded.values()))
        return [mark for mark, each in encoded.items() if each[0] in found]
    copy = data.to_pybytes()
    return [mark for mark, each in encoded.items() if each[0] in copy and each in copy]


def contains(texts: pa.Array, mark: str) -> pa.Array:
    if len(mark.encode()) > 1 or not worth_a_kernel(len(contents(texts))):
        return pc.match_substring(texts, mark)
    return as_arrow(holding(texts, ord(mark)), validity(texts) if texts.null_count else None)
