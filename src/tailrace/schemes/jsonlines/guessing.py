"""The fields of JSON lines, judged from the first rows."""

from collections.abc import Iterable, Sequence
from typing import Any

from tailrace.errors import SourceError
from tailrace.plan import types as t
from tailrace.plan.declared import MAX_NESTING
from tailrace.schemes.jsonlines.values import NOT_FINITE, Fraction, Unfit, decode_object
from tailrace.schemes.text.samples import MAX_COLUMNS, samples
from tailrace.storage.files import File

_MAX_MEMBERS = 200  # objects with more distinct keys than this are maps
_MIXED = t.Primitive("mixed")


def guess_fields(files: Sequence[File], encoding: str) -> tuple[t.Fields, tuple[str, ...]]:
    """The fields, and those among them in which some values are text only because their types differ."""
    rows, obstacles = [], []
    for _, block in samples(files, encoding):
        for line in filter(bytes.strip, block.data.splitlines()):
            try:
                rows.append(decode_object(line, encoding))
            except Unfit as unfit:
                obstacles.append(unfit)
    members = _members(rows)
    if not members or len(obstacles) > len(rows) + 1:
        why = f"most lines cannot be read. Of the first, {obstacles[0]}" if obstacles else "it has no keys"
        raise SourceError(f"cannot take the fields from {files[0].name}, which should hold an object a line: {why}")
    if len(members) > MAX_COLUMNS:
        raise SourceError(f"{files[0].name} has {len(members):,} keys, and the limit is {MAX_COLUMNS:,}")
    kinds = {name: _type_of(values, 1) for name, values in members.items()}
    mixed = tuple(name for name, kind in kinds.items() if t.holds(kind, _MIXED))
    return t.Fields((name, _unmixed(kind)) for name, kind in kinds.items()), mixed


def _members(objects: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    members: dict[str, list[Any]] = {}
    for each in objects:
        for key, value in each.items():
            members.setdefault(key, []).append(value)
    return members


def _type_of(values: list[Any], depth: int) -> t.Type:
    present = [value for value in values if value is not None]
    classes = set(map(type, present))
    if classes <= {str}:
        return t.TEXT
    if classes == {bool}:
        return t.BOOL
    if classes == {list} and depth < MAX_NESTING:
        return t.List(_type_of([item for items in present for item in items], depth + 1))
    if classes == {dict} and depth < MAX_NESTING:
        return _type_of_objects(_members(present), depth + 1)
    if classes <= {int, Fraction, str} and all(value in NOT_FINITE for value in present if type(value) is str):
        bits = max((value.bit_length() for value in present if type(value) is int), default=0)
        if classes != {int}:
            return t.FLOAT64 if bits <= 53 else _MIXED
        if all(-(1 << 63) <= value < 1 << 63 for value in present):
            return t.INT64
        return t.Decimal(t.MAX_PRECISION, 0) if bits <= 126 else _MIXED
    return _MIXED


def _type_of_objects(members: dict[str, list[Any]], depth: int) -> t.Type:
    if 0 < len({key.lower() for key in members}) == len(members) <= _MAX_MEMBERS:
        return t.Record(t.Fields((key, _type_of(values, depth)) for key, values in members.items()))
    return t.Map(t.TEXT, _type_of([value for values in members.values() for value in values], depth))


def _unmixed(kind: t.Type) -> t.Type:
    match kind:
        case t.List(item):
            return t.List(_unmixed(item))
        case t.Map(key, value):
            return t.Map(key, _unmixed(value))
        case t.Record(fields):
            return t.Record(t.Fields((name, _unmixed(inner)) for name, inner in fields.items()))
    return t.TEXT if kind == _MIXED else kind
