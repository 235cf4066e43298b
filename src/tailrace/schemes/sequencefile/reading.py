"""Works out what a file holds, and reads it."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from tailrace.errors import PlanError, SourceError
from tailrace.kernels.records import LONGEST_NUMBER, read_vint
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_type
from tailrace.plan.declared import as_fields
from tailrace.plan.runtime import BadLine
from tailrace.plan.types import Fields, Type
from tailrace.schemes.binary import arrays
from tailrace.schemes.binary.framing import Damaged
from tailrace.schemes.binary.layout import Choice, Decoder, Layout
from tailrace.schemes.scheme import Split, make_batch
from tailrace.schemes.sequencefile import values as v
from tailrace.schemes.sequencefile.container import Header, Spans, read_header, read_pairs
from tailrace.schemes.sequencefile.forms import NULL_WRITABLE, OPAQUE, TUPLE, WRITABLES, fits, require_storable
from tailrace.storage.files import File, reading

FIELDS_KEY = b"tailrace.fields.1"  # in the header's metadata; the number is this entry's version
MAX_TUPLE_FIELDS = 10_000

_SAMPLED = 1000


def stored_fields(file: File) -> Fields | None:
    """What a file holds, or None if it is a file of tuples without any."""
    with reading(file.name), file.open() as stream:
        header = read_header(stream, file)
        if FIELDS_KEY in header.metadata:
            return _noted_fields(header.metadata[FIELDS_KEY])
        if not _holds_tuples(header):
            sides = {"key": header.key_class, "value": header.value_class}
            return Fields(
                (side, WRITABLES.get(java, OPAQUE).kind) for side, java in sides.items() if java != NULL_WRITABLE
            )
        sample = next((values for _, values in read_pairs(stream, header, Split(file)) if len(values)), None)
        return _tuple_fields(Spans(sample.data, sample.starts[:_SAMPLED], sample.ends[:_SAMPLED])) if sample else None


def _noted_fields(note: bytes) -> Fields:
    try:
        return require_storable(as_fields(json.loads(note)))
    except (PlanError, ValueError, RecursionError) as error:
        raise Damaged(f"the fields in its header are wrong: {error}") from None


def _tuple_fields(tuples: Spans) -> Fields:
    first = tuples[0][:LONGEST_NUMBER]
    if not 1 <= (count := read_vint(first, 0, len(first))[0]) <= MAX_TUPLE_FIELDS:
        raise Damaged(f"its first tuple has {count} fields, and Tailrace reads from 1 to {MAX_TUPLE_FIELDS:,}")
    layout = v.tuple_layout([t.BYTES] * count)
    _decode_tuples(Decoder(layout), tuples)
    return Fields((f"field{place}", _type_of(element)) for place, element in enumerate(v.elements_of(layout)))


def _type_of(element: Choice) -> Type:
    """The narrowest type that holds every sampled value, or else the first value's."""
    seen = [v.form_of(token).kind for token in v.tokens_in(element).values()]
    holders = (kind for kind in (*seen, t.FLOAT64) if all(fits(other, kind) for other in seen))
    return next(holders, seen[0]) if seen else t.TEXT


def read_split(split: Split, fields: Fields, columns: Sequence[str]) -> Iterator[pa.RecordBatch | BadLine]:
    """Every field is decoded, as any of them can make a record bad."""
    with split.file.open(range(1), split.expected) as stream:
        header = read_header(stream, split.file)
        noted = _noted_fields(header.metadata[FIELDS_KEY]) if FIELDS_KEY in header.metadata else fields
        if set(noted) == set(fields) and list(noted) != list(fields):
            raise SourceError(f"cannot read {split.file.name} as ({fields}): it has them in another order, ({noted})")
        reader = _Tuples(fields) if _holds_tuples(header) else _Writables(header, fields, split.file)
        for keys, values in read_pairs(stream, header, split):
            by_name, problems = reader.decode(keys, values)
            batch = make_batch([by_name[name] for name in columns], columns, len(keys))
            good = np.ones(len(keys), np.bool_)
            for row in sorted(problems):
                good[row] = False
                raw = b"\t".join([keys[row], values[row]]).decode(errors="backslashreplace")
                yield BadLine(split.file.name, problems[row], raw)
            yield arrays.pick(batch, good) if columns else batch.slice(len(problems))


def _holds_tuples(header: Header) -> bool:
    return header.key_class == header.value_class == TUPLE


def _decode(decoder: Decoder, spans: Spans) -> None:
    decoder.decode(spans.data, spans.starts, spans.ends, np.ones(len(spans), np.int64))


def _decode_tuples(decoder: Decoder, tuples: Spans) -> None:
    try:
        _decode(decoder, tuples)
    except Damaged as error:
        advice = "a custom class can be only a tuple's last field, and a nested tuple must be declared as a record"
        raise Damaged(f"{error}. If it is sound, note that {advice}") from None


class _Tuples:
    """Cascading leaves the key empty, and makes the value the row."""

    def __init__(self, fields: Fields) -> None:
        self._fields, self._layout = fields, v.tuple_layout(list(fields.values()))
        self._decoder = Decoder(self._layout)

    def decode(self, keys: Spans, values: Spans) -> tuple[dict[str, pa.Array], dict[int, str]]:
        _decode_tuples(self._decoder, values)
        rows = v.decoded_tuples(self._layout, self._fields)
        keyed = np.flatnonzero(keys.ends - keys.starts > 1).tolist()
        problems = rows.problems | dict.fromkeys(keyed, "the key is not an empty tuple")
        return dict(zip(self._fields, rows.values.flatten(), strict=True)), problems


class _Writables:
    """A field for the key and one for the value. A NullWritable needs none."""

    def __init__(self, header: Header, fields: Fields, file: File) -> None:
        classes = (header.key_class, header.value_class)
        sides = [side for side, java in enumerate(classes) if java != NULL_WRITABLE or len(fields) == 2]
        self._forms = [None if java == NULL_WRITABLE else WRITABLES.get(java, OPAQUE) for java in classes]
        self._layouts: list[Layout] = [v.part_for(form) if form else () for form in self._forms]
        self._decoders = [Decoder(layout) for layout in self._layouts]
        self._fields = list(zip(sides, fields.items(), strict=False))
        forms = ((self._forms[side], kind) for side, (_, kind) in self._fields)
        if len(sides) != len(fields) or not all(form is None or fits(form.kind, kind) for form, kind in forms):
            raise SourceError(f"cannot read {file.name} as ({fields}): it holds {classes[0]} and {classes[1]}")

    def decode(self, *pair: Spans) -> tuple[dict[str, pa.Array], dict[int, str]]:
        for decoder, spans in zip(self._decoders, pair, strict=True):
            _decode(decoder, spans)
        columns, problems = {}, {}
        for side, (name, kind) in self._fields:
            if form := self._forms[side]:
                found = v.decoded(self._layouts[side], form, name, kind)
                columns[name] = found.values
                problems.update(found.problems)
            else:
                columns[name] = pa.nulls(len(pair[side]), arrow_type(kind))
        return columns, problems
