"""The rows of a large block of JSON lines, from those lines in which a kernel finds nothing wrong."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.kernels import json_tokens as tokens
from tailrace.kernels.arrays import as_arrow, as_numpy, offsets_from
from tailrace.kernels.cells import number_column, text_columns
from tailrace.kernels.json_cells import ANY, MAP, NULL, NUMERAL, Slot, Values, find_values
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_type
from tailrace.plan.functions.signatures import TIMES
from tailrace.schemes.binary.arrays import pick
from tailrace.schemes.jsonlines.binary import from_base64
from tailrace.schemes.scheme import make_batch
from tailrace.schemes.text.arrays import Positions, may_hold, where_true
from tailrace.schemes.text.blocks import Block
from tailrace.schemes.text.parsing import parse

if TYPE_CHECKING:
    from tailrace.schemes.jsonlines.scheme import JsonLines

_MOST_KEYS_SEARCHED = 256


class Partial(NamedTuple):
    """Lines are given by where they start in their block."""

    rows: pa.RecordBatch
    lines: Positions
    other_lines: Positions


def read_block(block: Block, scheme: JsonLines, columns: Sequence[str]) -> Partial | None:
    fields = scheme.fields or t.Fields()
    if not 0 < len(fields) <= _MOST_KEYS_SEARCHED or any(t.holds(kind, t.NULL) for kind in fields.values()):
        return None
    slots = tuple(_slot(name, kind, scheme.takes_any_text(name)) for name, kind in fields.items())
    data, undecodable = _without_undecodable(block)
    if (found := find_values(data, Slot("", tokens.RECORD, slots), closed=scheme.guessed)) is None:
        return None
    doubtful: list[Positions] = []
    arrays = {
        name: _array(values, kind, doubtful)
        for (name, kind), values in zip(fields.items(), found.values.inner, strict=True)
        if kind != t.TEXT or name in columns
    }
    kept = np.ones(len(found.starts), np.bool_)
    for rows in doubtful:
        kept[found.values.cells.first.searchsorted(rows, "right") - 1] = False
    batch = make_batch([pick(arrays[name], kept) for name in columns], columns, int(np.count_nonzero(kept)))
    others = np.sort(np.concatenate([undecodable, found.declined, found.starts[~kept]]))
    return Partial(batch, found.starts[kept], others)


def _without_undecodable(block: Block) -> tuple[bytes, Positions]:
    """The text with spaces in place of each line that is not UTF-8, and where those start."""
    if block.is_text():
        return block.data, np.zeros(0, np.int32)
    (starts, ends), data = block.lines(), bytearray(block.data)
    bad = block.undecodable(starts, ends)
    for line in bad:
        data[starts[line] : ends[line]] = b" " * int(ends[line] - starts[line])
    return bytes(data), starts[bad]


def _slot(name: str, kind: t.Type, any_text: bool) -> Slot:
    match kind:
        case t.List(item):
            return Slot(name, tokens.LIST, (_slot("", item, any_text),))
        case t.Map(_, value):
            return Slot(name, MAP, (_slot("", value, any_text), Slot("", tokens.STRING)))
        case t.Record(fields):
            return Slot(name, tokens.RECORD, tuple(_slot(*field, any_text) for field in fields.items()))
        case t.Decimal():
            return Slot(name, NUMERAL)
        case t.BOOL:
            return Slot(name, tokens.BOOLEAN)
        case t.TEXT if any_text:
            return Slot(name, ANY)
    return Slot(name, tokens.STRING if kind in (t.TEXT, t.BYTES, *TIMES) else tokens.NUMBER)


def _array(values: Values, kind: t.Type, doubtful: list[Positions]) -> pa.Array:
    """`doubtful` gains the rows of cells that have a value for Python to judge."""
    match kind:
        case t.List(item):
            lengths, absent = values.lengths()
            offsets, items = as_arrow(offsets_from(lengths)), _array(values.inner[0], item, doubtful)
            return pa.ListArray.from_arrays(offsets, items, arrow_type(kind), mask=as_arrow(absent))
        case t.Map():
            return _maps(values, kind, doubtful)
        case t.Record(fields):
            members = [_array(*member, doubtful) for member in zip(values.inner, fields.values(), strict=True)]
            return pa.StructArray.from_arrays(members, type=arrow_type(kind), mask=as_arrow(values.lengths()[1]))
        case t.INT64 | t.FLOAT64:
            if (plain := number_column(values.cells, values.position, NULL, floats=kind == t.FLOAT64)) is not None:
                return plain
    texts = _texts(values)
    if kind in t.INTEGERS and may_hold(texts, "."):
        texts = pc.if_else(pc.ends_with(texts, ".0"), pc.utf8_slice_codeunits(texts, 0, -2), texts)
    return _scalars(values, texts, kind, doubtful)


def _maps(values: Values, kind: t.Map, doubtful: list[Positions]) -> pa.Array:
    (lengths, absent), (items, keys) = values.lengths(), values.inner
    # Arrow allows no null among the keys, not even in a row that is about to be dropped.
    parsed = _scalars(keys, _texts(keys), kind.key, doubtful)
    parsed = pa.Array.from_buffers(parsed.type, len(parsed), [None, *parsed.buffers()[1:]], offset=parsed.offset)
    pairs = np.sort(np.repeat(np.arange(len(lengths)) << 32, lengths) | as_numpy(parsed.dictionary_encode().indices))
    doubtful.append(values.cells.first[pairs[1:][pairs[1:] == pairs[:-1]] >> 32])  # which have a key twice
    offsets, held = as_arrow(offsets_from(lengths)), _array(items, kind.value, doubtful)
    return pa.MapArray.from_arrays(offsets, parsed, held, arrow_type(kind), mask=as_arrow(absent))


def _texts(values: Values) -> pa.Array:
    return text_columns(values.cells, [(values.position, True)], NULL)[0]


def _scalars(values: Values, texts: pa.Array, kind: t.Type, doubtful: list[Positions]) -> pa.Array:
    if kind == t.BYTES:
        parsed = from_base64(texts)
        failed = where_true(pc.xor(parsed.is_valid(), texts.is_valid())).tolist()
    else:
        parsed, failed = parse(texts, kind)
    doubtful.append(values.cells.first[failed])
    return parsed
