"""Columns of bytes as base64. Once each value is padded with zeros, they are converted as one."""

import binascii

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.kernels.arrays import as_arrow, as_numpy, offsets_of, validity
from tailrace.schemes.text.arrays import contents, slices, text_array, text_scalar

_PLAIN = r"\A(?:{0}{{4}})*(?:{0}{{2}}==|{0}{{3}}=)?\z".format("[A-Za-z0-9+/]")
_PADDING = ord("=")


def to_base64(values: pa.Array) -> pa.Array:
    texts = values.view(pa.string()).fill_null(text_scalar(""))
    missing = -np.diff(offsets_of(texts)) % 3
    zeros = text_array(["", "\0", "\0\0"]).take(as_arrow(missing))
    padded = pc.binary_join_element_wise(texts, zeros, text_scalar(""))
    offsets = offsets_of(padded) // 3 * 4
    spelt = np.frombuffer(bytearray(binascii.b2a_base64(contents(padded), newline=False)), np.uint8)
    for back in (1, 2):
        spelt[offsets[1:][missing >= back] - back] = _PADDING
    return slices(spelt.tobytes(), offsets[:-1], offsets[1:], validity(values))


def from_base64(texts: pa.Array) -> pa.Array:
    """Null where a text is not plainly base64."""
    is_plain = pc.and_kleene(texts.is_valid(), pc.match_substring_regex(texts, _PLAIN))
    plain = pc.if_else(is_plain, texts, text_scalar(""))
    spelt, offsets = contents(plain).to_pybytes(), offsets_of(plain)
    starts, ends = offsets[:-1] // 4 * 3, offsets[1:] // 4 * 3
    is_padding = np.frombuffer(b"AA" + spelt, np.uint8) == _PADDING
    ends -= (starts < ends) * (is_padding[offsets[1:]].astype(np.int32) + is_padding[offsets[1:] + 1])
    decoded = binascii.a2b_base64(spelt.replace(b"=", b"A"))
    return slices(decoded, starts, ends, as_numpy(is_plain)).view(pa.binary())
