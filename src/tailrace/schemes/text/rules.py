"""What a text means as a value of each type, as `cast` defines it. `parsing` stands in for this on whole columns."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial

from tailrace.plan import types as t
from tailrace.plan.functions.literals import LIMITS, TIME_TEXTS
from tailrace.plan.time_formats import Reading, reading_of

PADDING = " \t\r\n"

_DIGITS = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_FLOAT = re.compile(rf"{_DIGITS}(?:[eE][+-]?[0-9]+)?")
_NOT_FINITE = re.compile(r"(?ai)[+-]?inf(?:inity)?|nan")
_DECIMAL = re.compile(rf"{_DIGITS}(?:[eE][+-]?[0-9]{{1,3}})?")
_INTEGER = re.compile(r"[+-]?[0-9]+")
_BOOLS = dict.fromkeys(["true", "t", "yes", "y", "1"], "true") | dict.fromkeys(["false", "f", "no", "n", "0"], "false")


def respeller(kind: t.Type, date_format: str | None = None) -> Callable[[str], str | None]:
    """The rule of a type: from any text to the plain spelling of its value, or to None if it has none."""
    respell: Callable[[str], str | None]
    if kind == t.BOOL:
        respell = _bool
    elif kind in t.INTEGERS:
        respell = partial(_integer, LIMITS[kind])
    elif kind in t.FLOATS:
        respell = partial(_float, t.FLOAT32_LIMIT if kind == t.FLOAT32 else math.inf)
    elif isinstance(kind, t.Decimal):
        respell = partial(_decimal, kind)
    elif date_format:
        respell = partial(_formatted_time, kind, reading_of(date_format))
    else:
        respell = partial(_iso_time, kind)

    def respell_or_refuse(text: str) -> str | None:
        try:
            return respell(text.strip(PADDING))
        except ValueError, ArithmeticError:
            return None

    return respell_or_refuse


def _bool(text: str) -> str | None:
    return _BOOLS.get(text.lower())


def _integer(limit: int, text: str) -> str | None:
    return str(int(text)) if _INTEGER.fullmatch(text) and -limit <= int(text) < limit else None


def _float(limit: float, text: str) -> str | None:
    return text if _NOT_FINITE.fullmatch(text) or (_FLOAT.fullmatch(text) and abs(float(text)) < limit) else None


def _decimal(kind: t.Decimal, text: str) -> str | None:
    if not _DECIMAL.fullmatch(text):
        return None
    return format(Context(kind.precision, ROUND_HALF_UP).quantize(Decimal(text), Decimal(1).scaleb(-kind.scale)), "f")


def _iso_time(kind: t.Type, text: str) -> str | None:
    if not re.fullmatch(TIME_TEXTS[kind], text):
        return None
    return _spelled_time(kind, datetime.fromisoformat(re.sub(r"-(\d)(?![\d:])", r"-0\1", text)))


def _formatted_time(kind: t.Type, reading: Reading, text: str) -> str | None:
    if not (found := re.match(reading.regex, text)):
        return None
    parts = dict(zip(reading.codes, found.groups(), strict=True))
    if len(parts.get("z", "")) == len("+01"):
        parts["z"] += "00"
    if "Y" not in parts and "y" not in parts:
        parts["Y"] = "1900"  # strptime is ceasing to assume it
    moment = datetime.strptime(" ".join(parts.values()), " ".join(f"%{code}" for code in parts))
    in_next_year = parts.get("j") == "366" and moment.month == 1
    return None if in_next_year else _spelled_time(kind, moment)


def _spelled_time(kind: t.Type, moment: datetime) -> str:
    if kind == t.DATE:
        return moment.date().isoformat()
    in_utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return in_utc.isoformat() + ("Z" if kind == t.INSTANT else "")
