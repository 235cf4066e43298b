"""The rows of a large block of JSON lines, if a kernel finds nothing wrong in it."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from tailrace.kernels import json_tokens as tokens
from tailrace.kernels.arrays import as_arrow, offsets_from
from tailrace.kernels.cells import number_column, text_columns
from tailrace.kernels.json_cells import NULL, Slot, Values, find_values
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_type
from tailrace.plan.functions.signatures import TIMES
from tailrace.schemes.scheme import make_batch
from tailrace.schemes.text.blocks import Block
from tailrace.schemes.text.parsing import parse

_MOST_KEYS_SEARCHED = 256


class _Unparsed(Exception):
    pass


def read_block(block: Block, fields: t.Fields, columns: Sequence[str], closed: bool) -> pa.RecordBatch | None:
    is_plain = not any(t.holds(kind, t.Map, t.BYTES, t.NULL) for kind in fields.values())
    if not (is_plain and 0 < len(fields) <= _MOST_KEYS_SEARCHED and block.is_text()):
        return None
    record = Slot("", tokens.RECORD, tuple(_slot(*field) for field in fields.items()))
    if (found := find_values(block.data, record, closed=closed)) is None:
        return None
    try:
        arrays = {
            name: _array(values, kind)
            for (name, kind), values in zip(fields.items(), found.inner, strict=True)
            if kind != t.TEXT or name in columns
        }
    except _Unparsed:
        return None
    return make_batch([arrays[name] for name in columns], columns, len(found.cells.first))


def _slot(name: str, kind: t.Type) -> Slot:
    match kind:
        case t.List(item):
            return Slot(name, tokens.LIST, (_slot("", item),))
        case t.Record(fields):
            return Slot(name, tokens.RECORD, tuple(_slot(*field) for field in fields.items()))
        case t.BOOL:
            return Slot(name, tokens.BOOLEAN)
    return Slot(name, tokens.STRING if kind in (t.TEXT, *TIMES) else tokens.NUMBER)


def _array(values: Values, kind: t.Type) -> pa.Array:
    match kind:
        case t.List(item):
            lengths, absent = values.lengths()
            offsets, items = as_arrow(offsets_from(lengths)), _array(values.inner[0], item)
            return pa.ListArray.from_arrays(offsets, items, arrow_type(kind), mask=as_arrow(absent))
        case t.Record(fields):
            members = list(map(_array, values.inner, fields.values()))
            return pa.StructArray.from_arrays(members, type=arrow_type(kind), mask=as_arrow(values.lengths()[1]))
        case t.INT64 | t.FLOAT64:
            if (plain := number_column(values.cells, values.position, NULL, floats=kind == t.FLOAT64)) is not None:
                return plain
    parsed, failed = parse(text_columns(values.cells, [(values.position, True)], NULL)[0], kind)
    if failed:
        raise _Unparsed
    return parsed
