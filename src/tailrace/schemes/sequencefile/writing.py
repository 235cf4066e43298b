"""Writes a file of Writables or of Cascading's tuples."""

import json
import os
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tailrace.errors import OutputError
from tailrace.kernels.records import SYNC_SIZE
from tailrace.plan import types as t
from tailrace.plan.types import Fields
from tailrace.schemes.binary.arrays import Buffer
from tailrace.schemes.binary.framing import batch_bytes
from tailrace.schemes.binary.layout import Layout, encode
from tailrace.schemes.binary.writing import write_encoded
from tailrace.schemes.sequencefile.container import Header, Spans, framed
from tailrace.schemes.sequencefile.forms import NULL_WRITABLE, TUPLE, WRITABLES, writable_for
from tailrace.schemes.sequencefile.reading import FIELDS_KEY
from tailrace.schemes.sequencefile.values import filled, filled_tuples


def write_file(
    stream: pa.NativeFile, fields: Fields, batches: Iterable[pa.RecordBatch], compression: str, codec: str, tuples: bool
) -> None:
    key, value = [TUPLE] * 2 if tuples else [NULL_WRITABLE, *map(str, map(writable_for, fields.values()))][-2:]
    metadata = {FIELDS_KEY: json.dumps(_declaration(fields)).encode()}
    header = Header(key, value, compression, codec, metadata, os.urandom(SYNC_SIZE))

    def pieces(batch: pa.RecordBatch) -> Iterator[Buffer]:
        layouts: list[Layout]
        if tuples:
            layouts = [filled_tuples([], Fields(), len(batch)), filled_tuples(batch.columns, fields, len(batch))]
        else:
            layouts = [(), *(_writable(batch[name], name, kind) for name, kind in fields.items())][-2:]
        return framed(header, *(_spans(layout, len(batch)) for layout in layouts))

    stream.write(header.to_bytes())
    write_encoded(stream, batches, pieces, batch_bytes(len(fields)))


def _writable(values: pa.Array, name: str, kind: t.Type) -> Layout:
    if values.null_count:
        raise OutputError(f'"{name}" holds a null, which a Writable cannot. Fill it, or use SequenceFile(tuples=True)')
    return filled(values, WRITABLES[str(writable_for(kind))])


def _spans(layout: Layout, rows: int) -> Spans:
    data, ends = encode(layout, rows)
    return Spans.end_to_end(data, np.diff(ends, prepend=0))


def _declaration(fields: Fields) -> dict[str, object]:
    return {
        name: _declaration(kind.fields) if isinstance(kind, t.Record) else str(kind) for name, kind in fields.items()
    }
