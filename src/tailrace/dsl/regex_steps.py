"""The steps that cut a text field up with a regex, and append the pieces as fields or as rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tailrace.dsl.expr import Expr, col, when
from tailrace.dsl.functions import concat, fail
from tailrace.errors import PlanError, listing
from tailrace.plan import types as t
from tailrace.plan.declared import FieldsLike, as_fields
from tailrace.plan.regex import group_count

if TYPE_CHECKING:
    from tailrace.dsl.pipe import Pipe

type Text = str | Expr
type Into = str | FieldsLike


def parse(pipe: Pipe, field: Text, regex: str, into: Into, groups: Sequence[int] | None) -> Pipe:
    names, available = _new_fields(pipe, into), group_count(regex)
    numbers = list(groups or range(1, available + 1)) or [0]
    if len(numbers) != len(names):
        raise PlanError(f"the regex gives {len(numbers)} values, and into names {len(names)}: {listing(names)}")
    if unknown := [number for number in numbers if not 0 <= number <= available]:
        raise PlanError(f"the regex has no group {unknown[0]}; it has {available}")
    text = _text(field)
    pieces = text.str.groups(regex)
    whole = text.str.extract(regex, 0) if available else pieces.list.get(0)
    values = [
        pieces.list.get(number - 1, strict=False) if number else when(pieces.is_not_null(), whole) for number in numbers
    ]
    return _assign(pipe, names, values)


def split(pipe: Pipe, field: Text, regex: str, into: Into) -> Pipe:
    names, text = _new_fields(pipe, into), _text(field)
    pieces = text.str.split(regex, limit=len(names))
    too_few = fail(concat(f'fewer than {len(names)} pieces in "', text, '"'), t.List(t.TEXT))
    enough = when(pieces.list.len() < len(names), too_few).otherwise(pieces)
    return _assign(pipe, names, [enough.list.get(position, strict=False) for position in range(len(names))])


def split_rows(pipe: Pipe, field: Text, regex: str, into: str) -> Pipe:
    text = _text(field)
    flags, body = re.fullmatch(r"(?s)((?:\(\?[a-zA-Z]+\))*)(.*)", regex).groups()  # type: ignore[union-attr]
    text.str.split(regex).bind(pipe.fields)  # a mistake is reported for the regex as the user wrote it
    trimmed = text.str.replace(rf"{flags}(?:{body})+\Z", "")
    return _as_rows(pipe, into, when((trimmed != "") | (text == ""), trimmed.str.split(regex)))


def match_rows(pipe: Pipe, field: Text, regex: str, into: str) -> Pipe:
    return _as_rows(pipe, into, _text(field).str.extract_all(regex))


def _as_rows(pipe: Pipe, into: str, pieces: Expr) -> Pipe:
    names = _new_fields(pipe, into)
    if list(names.values()) != [t.TEXT]:
        raise PlanError(f"into names one text field here, not {into!r}")
    return pipe.assign(**dict.fromkeys(names, pieces)).explode(*names)


def _assign(pipe: Pipe, names: t.Fields, values: Sequence[Expr]) -> Pipe:
    return pipe.assign(**{name: value.cast(kind) for (name, kind), value in zip(names.items(), values, strict=True)})


def _text(field: Text) -> Expr:
    return field if isinstance(field, Expr) else col(field)


def _new_fields(pipe: Pipe, into: Into) -> t.Fields:
    names = as_fields([into] if isinstance(into, str) else into)
    if taken := [name for name in names if name in pipe.fields]:
        raise PlanError(f'the field "{taken[0]}" exists already; choose another name for into')
    if not names:
        raise PlanError("into must name a field")
    return names
