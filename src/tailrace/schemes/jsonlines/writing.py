"""Values as JSON, a column at a time."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.kernels.arrays import as_arrow, items_of, offsets_of
from tailrace.plan import types as t
from tailrace.schemes.jsonlines.binary import to_base64
from tailrace.schemes.text.arrays import contents, may_hold, patched, text_scalar
from tailrace.schemes.text.formatting import to_text
from tailrace.schemes.text.writing import Pieces, concatenate

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}  # the backslash must go first
_NOT_FINITE = {"nan": '"NaN"', "inf": '"Infinity"', "-inf": '"-Infinity"'}


def objects(columns: pa.RecordBatch | dict[str, pa.Array], fields: t.Fields, after: str = "") -> pa.Array:
    pieces: list[pa.Array | str] = []
    for name, kind in fields.items():
        pieces += [f"{',' if pieces else '{'}{json.dumps(name, ensure_ascii=False)}:", *_pieces(columns[name], kind)]
    return concatenate(*pieces, "}" + after)


def _pieces(values: pa.Array, kind: t.Type) -> Pieces:
    """Text gets its quotes as the object is joined, which spares it a copy."""
    return ['"', _escaped(values), '"'] if kind == t.TEXT and not values.null_count else [as_json(values, kind)]


def as_json(values: pa.Array, kind: t.Type) -> pa.Array:
    match kind:
        case t.List(item):
            texts = _enclosed("[]", values, as_json(items_of(values), item))
        case t.Map(key, value):
            keys, items = items_of(values).flatten()
            names = _strings(_spelled(keys, key))
            texts = _enclosed("{}", values, concatenate(names, ":", as_json(items, value)))
        case t.Record(fields):
            texts = objects(dict(zip(fields, values.flatten(), strict=True)), fields)
        case _:
            texts = _scalars(values, kind)
    return pc.if_else(values.is_valid(), texts, text_scalar("null")) if values.null_count else texts


def _enclosed(brackets: str, lists: pa.Array, items: pa.Array) -> pa.Array:
    offsets = offsets_of(lists)
    joined = pc.binary_join(pa.ListArray.from_arrays(as_arrow(offsets - offsets[0]), items), text_scalar(","))
    return concatenate(brackets[0], joined, brackets[1])


def _scalars(values: pa.Array, kind: t.Type) -> pa.Array:
    texts = _spelled(values, kind)
    if kind in t.FLOATS:
        return patched(texts, pc.invert(pc.is_finite(values)), _NOT_FINITE.get)
    return texts if kind in (t.BOOL, *t.INTEGERS) or isinstance(kind, t.Decimal) else _strings(texts)


def _spelled(values: pa.Array, kind: t.Type) -> pa.Array:
    if kind == t.BYTES:
        return to_base64(values)
    texts = to_text(values, kind)
    return pc.replace_substring(texts, " ", "T") if kind in (t.TIMESTAMP, t.INSTANT) else texts


def _strings(texts: pa.Array) -> pa.Array:
    return concatenate('"', _escaped(texts), '"')


def _escaped(texts: pa.Array) -> pa.Array:
    for character in may_hold(texts, _ESCAPES):
        texts = pc.replace_substring(texts, character, _ESCAPES[character])
    codes = np.frombuffer(contents(texts), np.uint8)
    for code in np.flatnonzero(np.bincount(codes[codes < 32])).tolist() if codes.min(initial=32) < 32 else ():
        texts = pc.replace_substring(texts, chr(code), f"\\u{code:04x}")
    return texts
