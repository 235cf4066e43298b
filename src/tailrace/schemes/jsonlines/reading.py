"""From lines of JSON to batches and bad lines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.json

from tailrace.kernels.arrays import as_arrow
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_schema
from tailrace.plan.runtime import BadLine
from tailrace.schemes.jsonlines import by_kernel
from tailrace.schemes.jsonlines.values import Unfit, converter, decode_object, record_converter
from tailrace.schemes.scheme import Split, make_batch
from tailrace.schemes.text.blocks import Block, Rejects, blocks
from tailrace.schemes.text.parsing import parse
from tailrace.schemes.text.volume import too_many_for_python

if TYPE_CHECKING:
    from tailrace.schemes.jsonlines.scheme import JsonLines

_TIMES = (t.DATE, t.TIMESTAMP, t.INSTANT)
_UNLIKE_ARROW = (*_TIMES, t.BYTES, t.FLOAT32, t.Decimal, t.Map)


def read_split(scheme: JsonLines, split: Split, columns: Sequence[str]) -> Iterator[pa.RecordBatch | BadLine]:
    fields = scheme.fields or t.Fields()
    as_written = t.Fields((name, t.TEXT if kind in _TIMES else kind) for name, kind in fields.items())
    arrow_agrees = not any(t.holds(kind, *_UNLIKE_ARROW) for kind in as_written.values())
    rejects = Rejects(split.file, scheme.encoding)
    for block in blocks(split, scheme.encoding):
        partial = by_kernel.read_block(block, scheme, columns) if block.large else None
        if partial is None and arrow_agrees:
            batch = _read_clean(block, fields, arrow_schema(as_written), scheme.guessed)
            if batch is not None:
                yield batch.select(list(columns))
                continue
        if not block.large and too_many_for_python(block.data.count(b"\n")):
            partial = by_kernel.read_block(block, scheme, columns)
        if partial is not None and not len(partial.other_lines):
            yield partial.rows
        else:
            yield from _read_by_line(block, scheme, rejects, columns, partial)


def _read_clean(block: Block, fields: t.Fields, as_written: pa.Schema, closed: bool) -> pa.RecordBatch | None:
    """The rows of a block in which Arrow's reader finds nothing wrong, and one object on each line."""
    starts, ends = block.lines()
    codes, filled = np.frombuffer(block.data, np.uint8), starts < ends
    braced = (codes.take(starts) == ord("{")) & (codes.take(ends - 1) == ord("}"))
    if (filled & ~braced).any() or block.undecodable(starts, ends):
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(as_written, unexpected_field_behavior="error" if closed else "ignore"),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    if table.num_rows != np.count_nonzero(filled):
        return None
    arrays = []
    for name, kind in fields.items():
        stored = table[name].chunk(0) if table[name].num_chunks == 1 else table[name].combine_chunks()
        values, failed = parse(stored, kind) if kind in _TIMES else (stored, [])
        if failed:
            return None
        arrays.append(values)
    return make_batch(arrays, list(fields), table.num_rows)


def _read_by_line(
    block: Block, scheme: JsonLines, rejects: Rejects, columns: Sequence[str], partial: by_kernel.Partial | None
) -> Iterator[pa.RecordBatch | BadLine]:
    """The lines that `partial` lacks are read in Python, and put in their places among its rows."""
    fields, (starts, ends), closed = scheme.fields or t.Fields(), block.lines(), scheme.guessed
    if partial:
        starts, ends = partial.other_lines, ends[starts.searchsorted(partial.other_lines)]
    members = {name: converter(kind, name, closed, scheme.takes_any_text(name)) for name, kind in fields.items()}
    convert, rows = record_converter(members, "", closed), {}
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        if (line := block.data[start:end]).strip():
            try:
                rows[start] = convert(decode_object(line, scheme.encoding))
            except Unfit as unfit:
                yield rejects.line(block, start, end, str(unfit))
    batches = [partial.rows] if partial else []
    if rows:
        batches.append(pa.RecordBatch.from_pylist(list(rows.values()), arrow_schema(fields)).select(list(columns)))
    if partial and rows and columns:
        order = np.concatenate([partial.lines, list(rows)]).argsort(kind="stable")
        batches = [pa.concat_batches(batches).take(as_arrow(order))]
    yield from batches
