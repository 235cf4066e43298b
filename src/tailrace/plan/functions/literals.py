"""Python's single values as literals, and the other types that a literal fits without loss."""

import datetime as dt
import decimal
import math
import numbers
import re
import struct
from collections.abc import Iterable
from typing import Any

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression, Literal
from tailrace.plan.types import Type

UNROUNDED = decimal.Context(prec=4 * t.MAX_PRECISION)  # Python's default of 28 digits would round ours
LIMITS: dict[Type, int] = {t.INT32: 2**31, t.INT64: 2**63}
_ENDS: dict[Type, tuple[object, object]] = {
    **dict.fromkeys(t.FLOATS, (-math.inf, math.nan)),
    t.DATE: (dt.date.min, dt.date.max),
    t.TIMESTAMP: (dt.datetime.min, dt.datetime.max),
    t.INSTANT: (dt.datetime.min.replace(tzinfo=dt.UTC), dt.datetime.max.replace(tzinfo=dt.UTC)),
}

# The text that casts to a date or a time, which both engines and Python read alike.
_DATE = r"(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{1,2}-[0-9]{1,2}"
_MINUTES = r"[ T](?:[01][0-9]|2[0-3]):[0-5][0-9]"
_SECONDS = r":[0-5][0-9](?:\.[0-9]{1,6}0{0,3})?"
_ZONELESS = f"{_DATE}(?:{_MINUTES}(?:{_SECONDS})?)?"
WITH_OFFSET = f"{_DATE}{_MINUTES}{_SECONDS}(?:Z|[+-](?:0[0-9]|1[0-7])(?::?[0-5][0-9])?)"
TIME_TEXTS: dict[Type, str] = {t.DATE: _DATE, t.TIMESTAMP: _ZONELESS, t.INSTANT: f"{_ZONELESS}|{WITH_OFFSET}"}


def scalar_literal(value: object) -> Literal:
    match value:
        case None:
            return Literal(t.NULL, (), None)
        case bool():
            return Literal(t.BOOL, (), value)
        case numbers.Integral() if -LIMITS[t.INT64] <= int(value) < LIMITS[t.INT64]:
            return Literal(t.INT64, (), int(value))
        case numbers.Integral() | decimal.Decimal():
            number = value if isinstance(value, decimal.Decimal) else decimal.Decimal(int(value))
            if kind := decimal_type(number):
                return Literal(kind, (), number)
            raise PlanError(f"{number:.6g} does not fit a decimal, which has {t.MAX_PRECISION} digits at most")
        case numbers.Real():
            return Literal(t.FLOAT64, (), float(value))
        case str():
            if re.search("[\ud800-\udfff]", value):
                raise PlanError(f"{value!r} holds half of a surrogate pair, which is not text")
            return Literal(t.TEXT, (), str.__str__(value))
        case bytes() | bytearray():
            return Literal(t.BYTES, (), bytes(value))
        case dt.datetime() if value.utcoffset() is not None:
            return Literal(t.INSTANT, (), value.astimezone(dt.UTC))
        case dt.datetime():
            return Literal(t.TIMESTAMP, (), value)
        case dt.date():
            return Literal(t.DATE, (), value)
    if type(value).__module__ == "numpy" and type(value).__name__ == "bool":
        return scalar_literal(bool(value))
    raise PlanError(
        f"a constant cannot be of the type {type(value).__name__}. Give a plain value, such as an int, a str or a "
        "datetime.date. For a list, record or map of expressions, use tr.list_of, tr.record or tr.map_of"
    )


def ends_of(kind: Type) -> tuple[object, object] | None:
    """The least and the greatest value of a type of number or time."""
    if isinstance(kind, t.Decimal):
        most = f"{'9' * kind.precision}e-{kind.scale}"
        return decimal.Decimal(f"-{most}"), decimal.Decimal(most)
    return (-LIMITS[kind], LIMITS[kind] - 1) if kind in LIMITS else _ENDS.get(kind)


def decimal_type(value: object) -> t.Decimal | None:
    """The narrowest decimal type that holds a number as it is written."""
    if value is None or not (number := decimal.Decimal(str(value))).is_finite():
        return None
    scale = max(0, -int(number.as_tuple().exponent))
    precision = max(1, scale + max(0, number.adjusted() + 1 if number else 0))
    return t.Decimal(precision, scale) if precision <= t.MAX_PRECISION else None


def exactly_as(literal: Literal, kind: Type) -> Literal | None:
    """The same value in another type, if that holds it. ISO text counts as a date or a time."""
    if literal.value is None:
        return Literal(kind, (), None) if literal.type in (t.NULL, kind) else None
    if literal.type == kind:
        return literal
    try:
        value = _converted(literal.value, kind)
    except ArithmeticError, ValueError:
        return None
    return None if value is None else Literal(kind, (), value)


def all_exactly_as(values: Iterable[object], kind: Type) -> tuple[object, ...] | None:
    """Python's single values as those of literals of the type, if it holds every one."""
    converted = []
    for value in values:
        try:
            literal = exactly_as(scalar_literal(value), kind)
        except PlanError:
            return None
        if literal is None:
            return None
        converted.append(literal.value)
    return tuple(converted)


def _converted(value: Any, kind: Type) -> object:
    match value:
        case bool():
            return None
        case int() if kind in LIMITS:
            return value if -LIMITS[kind] <= value < LIMITS[kind] else None
        case int() | float() | decimal.Decimal() if isinstance(kind, t.Decimal):
            number = decimal.Decimal(str(value))
            scaled = UNROUNDED.quantize(number, decimal.Decimal(1).scaleb(-kind.scale))
            return scaled if scaled == number and scaled.copy_abs() < 10 ** (kind.precision - kind.scale) else None
        case int() | float() | decimal.Decimal() if kind in t.FLOATS:
            wide = float(value) if value or isinstance(value, float) else 0.0
            fits = kind == t.FLOAT64 or math.isnan(wide) or struct.unpack("f", struct.pack("f", wide))[0] == wide
            return wide if fits else None
        case str() if kind in TIME_TEXTS and re.fullmatch(TIME_TEXTS[kind], value):
            moment = dt.datetime.fromisoformat(value)
            if kind == t.INSTANT:
                return moment.replace(tzinfo=moment.tzinfo or dt.UTC).astimezone(dt.UTC)
            return moment.date() if kind == t.DATE else moment
        case dt.date() if kind in (t.TIMESTAMP, t.INSTANT) and not isinstance(value, dt.datetime):
            return dt.datetime.combine(value, dt.time(), dt.UTC if kind == t.INSTANT else None)
    return None


def constant_of(argument: Expression) -> Any:
    """An argument's value if it is a literal, else None."""
    return argument.value if isinstance(argument, Literal) else None
