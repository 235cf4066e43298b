"""Text to values, by the rules of `cast`.

Arrow converts the plain spelling of each type. Any other is first respelled in Python, or refused.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Context, Decimal, Inexact, InvalidOperation
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_type
from tailrace.schemes.text.arrays import contents, may_hold, offsets_of, patched, text_scalar, where_true

_SHOWN_CHARACTERS = 80
_SPACE = " \t\r\n"
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MOMENT = rf"{_DAY}(?:[ T][0-9]{{2}}:[0-9]{{2}}(?::[0-9]{{2}}(?:\.[0-9]{{1,6}}0*)?)?)?"
_ZONE = r" ?(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)"
_BOOLS = {"true": "true", "false": "false", "1": "true", "0": "false"}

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
        return texts.view(arrow_type(kind)), []
    if kind in t.INTEGERS and not may_hold(texts, "xX"):  # Arrow would take hexadecimal
        with suppress(pa.ArrowInvalid):
            return texts.cast(arrow_type(kind)), []
    odd = texts.is_valid() if date_format else pc.invert(pc.match_substring_regex(texts, rf"\A(?:{_plain(kind)})\z"))
    plain = patched(texts, odd, respeller(kind, date_format))
    failed = [] if plain.null_count == texts.null_count else where_true(pc.xor(plain.is_valid(), texts.is_valid()))
    return plain.cast(arrow_type(kind)), list(map(int, failed))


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
        respell = partial(_integer, 1 << 31 if kind == t.INT32 else 1 << 63)
    elif kind in t.FLOATS:
        respell = partial(_float, float(np.finfo(np.float32 if kind == t.FLOAT32 else np.float64).max))
    elif isinstance(kind, t.Decimal):
        respell = partial(_decimal, kind)
    else:
        respell = partial(_time, kind, date_format)

    def respell_or_refuse(text: str) -> str | None:
        try:
            return respell(text.strip(_SPACE))
        except (ValueError, ArithmeticError):
            return None

    return respell_or_refuse


def _bool(text: str) -> str | None:
    return _BOOLS.get(text.lower())


def _integer(limit: int, text: str) -> str | None:
    return str(int(text)) if re.fullmatch(r"[+-]?[0-9]+", text) and -limit <= int(text) < limit else None


def _float(limit: float, text: str) -> str | None:
    if re.fullmatch(_NUMBER, text):
        return text if abs(float(text)) <= limit * (1 + 2**-25) and abs(float(text)) != np.inf else None
    return text if re.fullmatch(r"(?ai)[+-]?(?:inf|infinity)|nan", text) else None


def _decimal(kind: t.Decimal, text: str) -> str | None:
    if not re.fullmatch(_NUMBER, text):
        return None
    exactly = Context(kind.precision, traps=[Inexact, InvalidOperation])
    return format(exactly.quantize(Decimal(text), Decimal(1).scaleb(-kind.scale)), "f")


def _time(kind: t.Type, date_format: str | None, text: str) -> str | None:
    if date_format:
        moment = datetime.strptime(text, date_format)
    elif kind == t.DATE:
        return date.fromisoformat(text).isoformat() if re.fullmatch(_DAY, text) else None
    elif re.fullmatch(_MOMENT + (f"(?:{_ZONE})?" if kind == t.INSTANT else ""), text):
        moment = datetime.fromisoformat(re.sub(r" (?=[Z+-])", "", text))
    else:
        return None
    if kind == t.DATE:
        return moment.date().isoformat()
    in_utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return in_utc.isoformat() + ("Z" if kind == t.INSTANT else "")
