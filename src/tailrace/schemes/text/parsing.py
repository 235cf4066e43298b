"""Text to values, by the rules of `cast`.

Arrow converts the plain spelling of each type. Any other is first respelled in Python, or refused.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.kernels.arrays import offsets_of, validity
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_type
from tailrace.plan.functions.literals import LIMITS, TIME_TEXTS
from tailrace.plan.time_formats import Reading, reading_of
from tailrace.schemes.text.arrays import contents, may_hold, patched, text_scalar, where_true

_SHOWN_CHARACTERS = 80
_SPACE = " \t\r\n"
_DIGITS = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_FLOAT = re.compile(rf"{_DIGITS}(?:[eE][+-]?[0-9]+)?")
_NOT_FINITE = re.compile(r"(?ai)[+-]?inf(?:inity)?|nan")
_DECIMAL = re.compile(rf"{_DIGITS}(?:[eE][+-]?[0-9]{{1,3}})?")
_INTEGER = re.compile(r"[+-]?[0-9]+")
_FLOAT32_LIMIT = 3.4028235677973366e38  # the smallest double that would round to infinity
_BOOLS = dict.fromkeys(["true", "t", "yes", "y", "1"], "true") | dict.fromkeys(["false", "f", "no", "n", "0"], "false")

# Hexadecimal, and the year 0.
_ARROW_ACCEPTS: dict[t.Type, Sequence[str]] = {t.INT32: "xX", t.INT64: "xX", t.DATE: ["0000-"]}
_SAFE_DAY = r"[12]\d{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30))"
_SAFE_MOMENT = _SAFE_DAY + r"[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?"
_PLAIN: dict[t.Type, str] = {
    t.BOOL: "true|false",
    t.INT32: r"-?\d{1,9}",
    t.INT64: r"-?\d{1,18}",
    **dict.fromkeys(t.FLOATS, r"-?\d{1,20}(?:\.\d+)?(?:[eE]-\d+)?"),
    t.DATE: _SAFE_DAY,
    t.TIMESTAMP: _SAFE_MOMENT,
    t.INSTANT: _SAFE_MOMENT + r"(?:Z|[+-]0\d:[0-5]\d)",
}


def parse(texts: pa.Array, kind: t.Type, date_format: str | None = None) -> tuple[pa.Array, list[int]]:
    """The values that texts spell, and the indices of those that spell none, where the result is null."""
    if kind in (t.TEXT, t.BYTES):
        return texts if kind == t.TEXT else texts.view(pa.binary()), []
    if not date_format and (values := _cast_directly(texts, kind)) is not None:
        return values, []
    odd = texts.is_valid() if date_format else pc.invert(pc.match_substring_regex(texts, rf"\A(?:{_plain(kind)})\z"))
    plain = patched(texts, odd, respeller(kind, date_format))
    failed = where_true(pc.xor(plain.is_valid(), texts.is_valid())).tolist()
    wide = plain.cast(pa.float64()) if kind == t.FLOAT32 else plain  # as the engines round it
    return wide.cast(arrow_type(kind)), failed


def padded_numbers(texts: pa.Array) -> list[int]:
    """The indices of texts such as `007` and `+44`, which are not what the number would be written as."""
    if not contents(texts).size:
        return []
    codes, offsets = np.frombuffer(texts.buffers()[2], np.uint8), offsets_of(texts)
    suspects = (codes.take(offsets[:-1], mode="clip") <= ord("0")) & (np.diff(offsets) > 1)
    if not suspects.any():
        return []
    return where_true(pc.match_substring_regex(texts, r"\A\s*(?:\+|-?0\d)")).tolist()  # type: ignore[no-any-return]


def with_point(texts: pa.Array, decimal: str) -> pa.Array:
    """Respell numbers whose decimal mark is not the point. A point in one makes it no number."""
    if decimal == ".":
        return texts
    pointless = pc.if_else(pc.match_substring(texts, "."), text_scalar("."), texts)
    return pc.replace_substring(pointless, decimal, ".")


def shortened(text: str) -> str:
    """A value as a message shows it."""
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def _cast_directly(texts: pa.Array, kind: t.Type) -> pa.Array | None:
    """Arrow's cast of a whole column, if it accepts nothing there that the rules refuse."""
    if kind == t.FLOAT32 or _arrow_may_be_laxer(texts, kind):
        return None
    try:
        values = texts.cast(arrow_type(kind))
    except pa.ArrowInvalid:
        return None
    return None if kind == t.FLOAT64 and pc.is_finite(values).false_count else values


def _arrow_may_be_laxer(texts: pa.Array, kind: t.Type) -> bool:
    if isinstance(kind, t.Decimal):  # more digits than it can hold wrap round
        return bool(may_hold(texts, "eE")) or np.diff(offsets_of(texts)).max(initial=0) + kind.scale > t.MAX_PRECISION
    if kind in (t.TIMESTAMP, t.INSTANT):
        return not _are_usual_moments(texts, b"Z" if kind == t.INSTANT else b"0123456789")
    return bool(may_hold(texts, _ARROW_ACCEPTS.get(kind, ())))


def _are_usual_moments(texts: pa.Array, endings: bytes) -> bool:
    """Whether each is long enough to have seconds, is in a year from 1000, and has one of the last characters."""
    offsets, present = offsets_of(texts), validity(texts)
    starts, ends = offsets[:-1][present], offsets[1:][present]
    if not len(starts) or (ends - starts).min() < len("2000-01-01 00:00:00"):
        return False
    codes, is_ending = np.frombuffer(texts.buffers()[2], np.uint8), np.isin(np.arange(256), list(endings))
    return bool((codes.take(starts) != ord("0")).all() and is_ending.take(codes.take(ends - 1)).all())


def _plain(kind: t.Type) -> str:
    if isinstance(kind, t.Decimal):
        whole = rf"\d{{1,{kind.precision - kind.scale}}}" if kind.precision > kind.scale else "0"
        return rf"-?{whole}" + (rf"(?:\.\d{{1,{kind.scale}}})?" if kind.scale else "")
    return _PLAIN[kind]


def respeller(kind: t.Type, date_format: str | None = None) -> Callable[[str], str | None]:
    """The rule of a type: from any text to the plain spelling of its value, or to None if it has none."""
    respell: Callable[[str], str | None]
    if kind == t.BOOL:
        respell = _bool
    elif kind in t.INTEGERS:
        respell = partial(_integer, LIMITS[kind])
    elif kind in t.FLOATS:
        respell = partial(_float, _FLOAT32_LIMIT if kind == t.FLOAT32 else math.inf)
    elif isinstance(kind, t.Decimal):
        respell = partial(_decimal, kind)
    elif date_format:
        respell = partial(_formatted_time, kind, reading_of(date_format))
    else:
        respell = partial(_iso_time, kind)

    def respell_or_refuse(text: str) -> str | None:
        try:
            return respell(text.strip(_SPACE))
        except (ValueError, ArithmeticError):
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
    return _spelled_time(kind, datetime.strptime(" ".join(parts.values()), " ".join(f"%{code}" for code in parts)))


def _spelled_time(kind: t.Type, moment: datetime) -> str:
    if kind == t.DATE:
        return moment.date().isoformat()
    in_utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return in_utc.isoformat() + ("Z" if kind == t.INSTANT else "")
