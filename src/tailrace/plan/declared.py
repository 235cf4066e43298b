"""Types as users declare them: Python classes, text such as `decimal(10,2)`, or dicts for records."""

import datetime
import re
import typing
from collections.abc import Mapping, Sequence

from tailrace.errors import PlanError, suggestion
from tailrace.plan import types as t
from tailrace.plan.types import Fields, Type

type TypeLike = object
type FieldsLike = Mapping[str, TypeLike] | Sequence[str]

MAX_NESTING = 32

_CLASSES: dict[object, Type] = {
    bool: t.BOOL,
    int: t.INT64,
    float: t.FLOAT64,
    str: t.TEXT,
    bytes: t.BYTES,
    datetime.date: t.DATE,
    datetime.datetime: t.TIMESTAMP,
}
_NAMED = (t.BOOL, t.INT32, t.INT64, t.FLOAT32, t.FLOAT64, t.TEXT, t.BYTES, t.DATE, t.TIMESTAMP, t.INSTANT)
_NAMES: dict[str, Type] = {kind.name: kind for kind in _NAMED} | {
    "int": t.INT64,
    "float": t.FLOAT64,
    "str": t.TEXT,
    "string": t.TEXT,
}
_HELP = (
    "Types: bool, int, float, str, bytes, datetime.date, datetime.datetime, list[int], dict[str, int], "
    '{"name": str} for a record, "int32", "float32", "instant", "decimal(10,2)"'
)


def as_fields(declared: FieldsLike) -> Fields:
    """Read `{"id": int}`; bare names are text."""
    if isinstance(declared, Fields):
        return declared
    if isinstance(declared, str) or not isinstance(declared, Mapping | Sequence):
        raise PlanError(f'fields are a dict of names and types, such as {{"id": int}}, not {declared!r}')
    for name in declared:
        if not isinstance(name, str):
            raise PlanError(f"a field's name is text, not {name!r}")
    if isinstance(declared, Mapping):
        return Fields((name, as_type(kind)) for name, kind in declared.items())
    return Fields((name, t.TEXT) for name in declared)


def as_type(declared: TypeLike, depth: int = 0) -> Type:
    if depth > MAX_NESTING:
        raise PlanError(f"a type may nest {MAX_NESTING} levels deep at most")
    if isinstance(declared, Type):
        return declared
    if isinstance(declared, str):
        return _parse(declared.strip(), depth)
    if isinstance(declared, Mapping):
        return t.Record(Fields((name, as_type(kind, depth + 1)) for name, kind in declared.items()))
    if (meaning := meaning_of(declared)) is not None:
        return as_type(meaning, depth + 1)
    origin, arguments = typing.get_origin(declared), typing.get_args(declared)
    if origin is list and len(arguments) == 1:
        return t.List(as_type(arguments[0], depth + 1))
    if origin is dict and len(arguments) == 2:
        return t.Map(*(as_type(argument, depth + 1) for argument in arguments))
    if isinstance(declared, type) and declared in _CLASSES:
        return _CLASSES[declared]
    raise PlanError(f"{declared!r} is not a type. {_HELP}")


def meaning_of(annotation: typing.Any) -> object:
    """What a `type` alias, a `NewType` or a type variable's bound stands for; None for anything else."""
    if isinstance(alias := typing.get_origin(annotation), typing.TypeAliasType):
        given = dict(zip(alias.__type_params__, typing.get_args(annotation), strict=False))
        meaning = alias.__value__
        open_ends = getattr(meaning, "__parameters__", ())
        return meaning[*(given.get(each, each) for each in open_ends)] if open_ends else given.get(meaning, meaning)
    attributes = {typing.TypeAliasType: "__value__", typing.NewType: "__supertype__", typing.TypeVar: "__bound__"}
    return getattr(annotation, attributes.get(type(annotation), ""), None)


def _parse(text: str, depth: int) -> Type:
    if text.lower() in _NAMES:
        return _NAMES[text.lower()]
    if decimal := re.fullmatch(r"(?i)decimal\( *(\d+) *(?:, *(\d+) *)?\)", text):
        return t.Decimal(int(decimal[1]), int(decimal[2] or 0))
    if nested := re.fullmatch(r"(?is)(list|map|record)<(.+)>", text):
        match nested[1].lower(), _arguments(nested[2]):
            case "list", [item]:
                return t.List(as_type(item, depth + 1))
            case "map", [key, value]:
                return t.Map(as_type(key, depth + 1), as_type(value, depth + 1))
            case "record", members:
                pairs = (member.partition(":") for member in members)
                return t.Record(Fields((name.strip(), as_type(kind, depth + 1)) for name, _, kind in pairs))
    raise PlanError(f'no type "{text}".{suggestion(text, _NAMES)} {_HELP}')


def _arguments(text: str) -> list[str]:
    """Split at the commas that no bracket encloses."""
    pieces, open_brackets = [""], 0
    for character in text:
        open_brackets += (character in "<(") - (character in ">)")
        if character == "," and not open_brackets:
            pieces.append("")
        else:
            pieces[-1] += character
    return pieces
