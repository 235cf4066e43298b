"""Functions of several expressions. Text given to them is a constant; `col` names a field."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain, count
from string import Formatter
from typing import Any

from tailrace.dsl.expr import Expr, apply, as_expr, as_operands, col, derive, refuse, when
from tailrace.dsl.namespaces.times import FixedUnit
from tailrace.plan import functions
from tailrace.plan import types as t
from tailrace.plan.declared import TypeLike, as_type

_FORMAT_SPEC = re.compile(
    r"(?s)(?:(?P<fill>.)?(?P<align>[<>])|(?P<zeros>0))?(?P<width>[0-9]{1,6})?(?:\.(?P<places>[0-9]{1,2})f|d|s)?"
)


def coalesce(*values: object) -> Expr:
    """The first value that is not null. Later ones are not evaluated."""
    return apply("coalesce", *as_operands(*values))


def least(*values: object) -> Expr:
    """The smallest of the values, skipping nulls."""
    return apply("least", *as_operands(*values))


def greatest(*values: object) -> Expr:
    """The largest of the values, skipping nulls."""
    return apply("greatest", *as_operands(*values))


def fail(reason: str | Expr, type: TypeLike = t.NULL) -> Expr:
    """Fail the row wherever this is evaluated: `when(col("n") >= 0, col("n")).otherwise(fail("negative"))`."""
    return derive(lambda text: functions.call("fail", text, options=(as_type(type),)), reason)


def concat(*values: object) -> Expr:
    """The values as one text; null if any is null."""
    return apply("concat", *map(_as_text, as_operands(*values)))


def concat_ws(separator: str | Expr, *values: object) -> Expr:
    """The values as one text with a separator between them, skipping nulls."""
    return apply("concat_ws", separator, *map(_as_text, as_operands(*values)))


def format(template: str, /, *values: object, **named: object) -> Expr:
    """Fill in a template as `str.format` does; null if any value is null.

    A name that is not given is a field: `format("{name}: {price:.2f}")`. After the colon may come a width with
    `<`, `>` or `0` before it, and decimal places.
    """
    given: dict[str, object] = {str(position): value for position, value in enumerate(values)} | named
    positions = map(str, count())
    try:
        slots = list(Formatter().parse(template))
    except ValueError as error:
        refuse("format", f'the template "{template}" is not valid: {error}')
    pieces: list[object] = []
    for text, name, spec, conversion in slots:
        pieces.extend([text] if text else [])
        if name is None:
            continue
        key = name or next(positions)
        if conversion or (key.isdecimal() and key not in given):
            refuse(
                "format", f'the template "{template}" ' + ("has a conversion" if conversion else f"has no value {key}")
            )
        pieces.append(_formatted(as_expr(given[key]) if key in given else col(key), spec or ""))
    if values and not any(name == "" or (name or "").isdecimal() for _, name, _, _ in slots):
        refuse("format", f'the template "{template}" has no place for a value. Mark each with {{}}')
    return concat(*pieces or [""])


def record(**values: object) -> Expr:
    """A record with these fields."""
    return apply("record", *values.values(), options=tuple(values))


def list_of(*values: object) -> Expr:
    """A list of these values."""
    return apply("list_of", *values)


def map_of(entries: Mapping[Any, object] | Iterable[tuple[object, object]]) -> Expr:
    """A map, from a dict or, where keys are expressions, from pairs. A null or repeated key fails the row."""
    return apply("map_of", *chain(*(entries.items() if isinstance(entries, Mapping) else entries)))


def map_from_lists(keys: object, values: object) -> Expr:
    """A map that pairs two lists by position."""
    return apply("map_from_lists", keys, values)


def date(year: int | Expr, month: int | Expr, day: int | Expr, strict: bool = True) -> Expr:
    """A date from its parts. One that does not exist fails the row, or gives null if not `strict`."""
    return apply("make_date", year, month, day, strict=strict)


def from_epoch(count: float | Expr, unit: FixedUnit = "second") -> Expr:
    """The instant that is `count` units after 1970 began in UTC."""
    return apply("from_epoch", count, options=(unit,))


def arctan2(y: object, x: object) -> Expr:
    """The angle of the point (x, y), in radians."""
    return apply("arctan2", y, x)


def _as_text(value: object) -> Expr:
    return as_expr(value).cast(t.TEXT)


def _formatted(value: Expr, spec: str) -> Expr:
    parts = _FORMAT_SPEC.fullmatch(spec)
    if not parts or (parts["width"] and not parts["align"] and not parts["zeros"]):
        refuse("format", f'"{spec}" is not a format such as ".2f", ">10", "*<10", "05d" or "08.3f"')
    text = _as_text(value)
    if parts["places"]:
        fixed = _as_text(value.cast(f"decimal({t.MAX_PRECISION},{parts['places']})"))
        text = when(value.is_finite(), fixed).otherwise(text)
    width = int(parts["width"] or 0)
    if not width:
        return text
    if parts["zeros"]:
        return text.str.zfill(width)
    return (text.str.pad_end if parts["align"] == "<" else text.str.pad_start)(width, parts["fill"] or " ")
