"""Between Arrow arrays and the kernels' columns, for Writables and for Cascading's tuples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tailrace.kernels.arrays import as_arrow, as_numpy, validity
from tailrace.kernels.records import CONSTANT, VINT
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_type
from tailrace.plan.types import Fields, Type
from tailrace.schemes.binary import arrays
from tailrace.schemes.binary.arrays import Array
from tailrace.schemes.binary.framing import Damaged
from tailrace.schemes.binary.layout import Bytes, Choice, Layout, Number, Part
from tailrace.schemes.sequencefile.forms import NULL_TOKEN, OPAQUE, TOKENS, TUPLE_TOKEN, Form, fits, token_for


@dataclass
class Decoded:
    """Values, and why some of them are bad, by position."""

    values: pa.Array
    problems: dict[int, str] = field(default_factory=dict)


def part_for(form: Form) -> Part:
    if form.dtype:
        return Bytes(CONSTANT, np.dtype(form.dtype).itemsize)
    return Number(form.spelling) if form.kind in t.INTEGERS else Bytes(form.spelling)


def decoded(part: Layout, form: Form, name: str, kind: Type) -> Decoded:
    """A part's values as a type that they fit."""
    assert isinstance(part, Part)
    if kind == t.TEXT:
        return _text(part, name)
    if kind == t.BYTES:
        return Decoded(arrays.from_slices(part.numbers, part.content))
    numbers = part.content.view(form.dtype) if form.dtype else part.numbers
    if form.kind == t.INT32 and (numbers != numbers.astype(np.int32)).any():
        raise Damaged(f'a value of "{name}" is too large for its class')
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return Decoded(as_arrow(numbers.astype(str(kind))))


def _text(part: Part, name: str) -> Decoded:
    try:
        return Decoded(arrays.from_slices(part.numbers, part.content, pa.string()))
    except pa.ArrowInvalid:
        stored = arrays.from_slices(part.numbers, part.content).to_pylist()
    repaired = [value.decode(errors="replace").encode() for value in stored]
    reason = f'"{name}" is not UTF-8; declare it as bytes'
    problems = {row: reason for row, value in enumerate(stored) if value != repaired[row]}
    return Decoded(arrays.from_bytes(repaired, pa.string()), problems)


def filled(values: pa.Array, form: Form) -> Part:
    part = part_for(form)
    if form.dtype:
        part.content = as_numpy(values, str(form.kind)).astype(form.dtype).view(np.uint8)
    elif form.kind in t.INTEGERS:
        part.numbers = as_numpy(values, str(form.kind))
    else:
        part.numbers, part.content = arrays.to_slices(values)
    return part


def tuple_layout(kinds: Sequence[Type], ends_record: bool = True) -> Choice:
    """Any field may hold any token. Nothing says how long an unknown one is, so it can only come last."""

    def element(kind: Type, last: bool) -> Choice:
        cases: dict[int | None, Layout] = {token: part_for(form) for token, form in TOKENS.items()}
        cases[NULL_TOKEN] = ()
        if isinstance(kind, t.Record):
            cases[TUPLE_TOKEN] = tuple_layout(list(kind.fields.values()), last)
        return Choice(VINT, cases | {None: part_for(OPAQUE)} if last else cases)

    elements = tuple(element(kind, ends_record and place == len(kinds)) for place, kind in enumerate(kinds, 1))
    return Choice(VINT, {len(kinds): elements, None: part_for(OPAQUE)} if ends_record else {len(kinds): elements})


def elements_of(layout: Layout) -> list[Choice]:
    assert isinstance(layout, Choice)
    elements = next(iter(layout.cases.values()))
    assert isinstance(elements, tuple)
    return [element for element in elements if isinstance(element, Choice)]


def tokens_in(element: Choice) -> dict[int, int | None]:
    """The tokens of the values that are not null, by position among the cases."""
    tokens, used = list(element.cases), np.flatnonzero(np.bincount(element.numbers)).tolist()
    return {case: tokens[case] for case in used if tokens[case] != NULL_TOKEN}


def form_of(token: int | None) -> Form:
    return OPAQUE if token is None else TOKENS[token]


def decoded_tuples(layout: Layout, fields: Fields, path: str = "") -> Decoded:
    """Records, from a filled `tuple_layout`."""
    assert isinstance(layout, Choice)
    columns = [
        _decoded_element(element, path + name, kind)
        for element, (name, kind) in zip(elements_of(layout), fields.items(), strict=True)
    ]
    records = pa.StructArray.from_arrays([column.values for column in columns], list(fields))
    found = Decoded(records, {row: reason for column in reversed(columns) for row, reason in column.problems.items()})
    return _woven(layout.numbers, {0: found}, {1: f"the tuple does not have {len(fields)} fields"}, records.type)


def _decoded_element(element: Choice, name: str, kind: Type) -> Decoded:
    found, refused = {}, {}
    for case, token in tokens_in(element).items():
        if token == TUPLE_TOKEN and isinstance(kind, t.Record):
            found[case] = decoded_tuples(element.cases[token], kind.fields, f"{name}.")
        elif fits(form_of(token).kind, kind):
            found[case] = decoded(element.cases[token], form_of(token), name, kind)
        else:
            refused[case] = f'"{name}" holds {form_of(token).kind}, not {kind}'
    return _woven(element.numbers, found, refused, arrow_type(kind))


def _woven(choices: Array, found: dict[int, Decoded], refused: dict[int, str], kind: pa.DataType) -> Decoded:
    problems = {row: reason for case, reason in refused.items() for row in np.flatnonzero(choices == case).tolist()}
    for case, values in found.items():
        if values.problems:
            rows = np.flatnonzero(choices == case).tolist()
            problems.update((rows[place], reason) for place, reason in values.problems.items())
    return Decoded(arrays.weave(choices, {case: values.values for case, values in found.items()}, kind), problems)


def filled_tuples(columns: Sequence[pa.Array], fields: Fields, count: int) -> Choice:
    elements = tuple(_filled_element(*pair) for pair in zip(columns, fields.values(), strict=True))
    return Choice(VINT, {len(elements): elements}, numbers=np.zeros(count, np.int64))


def _filled_element(values: pa.Array, kind: Type) -> Choice:
    present = validity(values)
    values = arrays.pick(values, present)
    cases: dict[int | None, Layout] = {NULL_TOKEN: ()}
    if isinstance(kind, t.Record):
        cases[TUPLE_TOKEN] = filled_tuples(values.flatten(), kind.fields, len(values))
    elif token := token_for(kind):
        cases[token] = filled(values, TOKENS[token])
    return Choice(VINT, cases, numbers=present)
