"""What a trap holds for each bad row or line: one line of JSON."""

from __future__ import annotations

import base64
import datetime
import json
import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING

from tailrace.errors import SourceError
from tailrace.plan import types as t
from tailrace.plan.nodes import HIDDEN
from tailrace.plan.runtime import BadLine, BadRow
from tailrace.plan.steps import Step

if TYPE_CHECKING:
    import pyarrow as pa

REASON = f"{HIDDEN}reason"  # the field that says why, in a batch of bad rows

_SHARE_BYTES = 64 << 20
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def record_of(step: Step, note: BadLine | BadRow) -> dict[str, object]:
    if isinstance(note, BadLine):
        return {"step": str(step), "reason": note.reason, **vars(note)}
    row = {name: _plain(value) for name, value in note.row.items() if not name.startswith(HIDDEN)}
    return {"step": str(step), "reason": note.reason, "row": row}


def line_of(record: Mapping[str, object]) -> bytes:
    return _encode(record).encode(errors="backslashreplace") + b"\n"


def opening_of(step: Step) -> str:
    """How each of a step's lines starts."""
    return line_of({"step": str(step)}).decode().removesuffix("}\n")


def lines_in(path: str) -> Iterator[pa.RecordBatch]:
    """A trap's file, as the rows that it was written from."""
    from tailrace.schemes.source import Source
    from tailrace.schemes.textline import TextLine

    source = Source.declare([path], TextLine())
    for share in source.splits(source.files(), _SHARE_BYTES):
        for lines in source.read(share, ["line"]):
            if isinstance(lines, BadLine):
                raise SourceError(lines.describe())
            yield lines


def bad_rows(batch: pa.RecordBatch) -> Iterator[BadRow]:
    return (BadRow(row.pop(REASON), row) for row in batch.to_pylist(maps_as_pydicts="lossy"))


def lines_of(step: Step, batch: pa.RecordBatch, fields: t.Fields) -> pa.Buffer:
    """The lines of `bad_rows(batch)`, made a column at a time."""
    from tailrace.schemes.text.arrays import contents
    from tailrace.schemes.text.writing import concatenate

    pieces = [f'{opening_of(step)}, "reason": ', _spelt(batch[REASON], t.TEXT), ', "row": {']
    for place, name in enumerate(name for name in fields if not name.startswith(HIDDEN)):
        pieces += [f"{', ' * bool(place)}{_encode(name)}: ", _spelt(batch[name], fields[name])]
    return contents(concatenate(*pieces, "}}\n"))


def as_batch(lines: bytes) -> pa.RecordBatch:
    """Whole lines, as the rows that a trap's file is written from."""
    import pyarrow as pa

    from tailrace.schemes.text.arrays import slices
    from tailrace.schemes.text.blocks import Block

    return pa.RecordBatch.from_arrays([slices(lines, *Block(lines, 0).lines())], ["line"])


def _spelt(values: pa.Array, kind: t.Type) -> pa.Array:
    """Where a JSON lines file spells these values as a trap does, its writer is used."""
    import pyarrow.compute as pc

    from tailrace.kernels.arrays import as_numpy
    from tailrace.schemes.jsonlines.writing import as_json
    from tailrace.schemes.text.arrays import text_array
    from tailrace.schemes.text.formatting import to_text

    if isinstance(kind, t.Decimal):
        return as_json(to_text(values, kind), t.TEXT)
    if (
        kind in (t.TEXT, t.BYTES, t.BOOL, t.DATE, *t.INTEGERS)
        or (kind == t.FLOAT64 and not pc.is_finite(values).false_count)
        or (kind in (t.TIMESTAMP, t.INSTANT) and not (as_numpy(values) % 1_000_000).any())
    ):
        return as_json(values, kind)
    return text_array([_encode(_plain(value)) for value in values.to_pylist(maps_as_pydicts="lossy")])


def _plain(value: object) -> object:
    """JSON has no bytes, dates, decimals or NaN: they become text."""
    match value:
        case str() | int() | None:
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case datetime.date():
            return value.isoformat()
        case Decimal():
            return f"{value:f}"
        case Mapping():
            return {str(_plain(key)): _plain(inner) for key, inner in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case bytes():
            return base64.b64encode(value).decode()
    return str(value)
