"""Whole columns of dates and times, read from text and written in a format."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tailrace.kernels import moments as m
from tailrace.kernels.arrays import as_arrow
from tailrace.kernels.moments import Step
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_type
from tailrace.plan.functions.times import MICROSECONDS
from tailrace.plan.time_formats import DAY_NAMES, MONTH_NAMES, pieces_of, with_widths
from tailrace.schemes.text.arrays import text_array, text_scalar
from tailrace.schemes.text.writing import concatenate

_NUMBERS = {
    "Y": Step(m.NUMBER, m.YEAR, 1, 9999, 4, 4),
    "y": Step(m.NUMBER, m.SHORT_YEAR, 0, 99, 2, 2),
    "m": Step(m.NUMBER, m.MONTH, 1, 12, 1, 2),
    "d": Step(m.NUMBER, m.DAY, 1, 31, 1, 2),
    "j": Step(m.NUMBER, m.DAY_OF_YEAR, 1, 366, 3, 3),
    "H": Step(m.NUMBER, m.HOUR, 0, 23, 1, 2),
    "I": Step(m.NUMBER, m.SHORT_HOUR, 1, 12, 1, 2),
    "M": Step(m.NUMBER, m.MINUTE, 0, 59, 1, 2),
    "S": Step(m.NUMBER, m.SECOND, 0, 59, 1, 2),
    "f": Step(m.NUMBER, m.FRACTION, 0, 999_999, 1, 6),
}
_NAMES = {
    "b": Step(m.NAME, m.MONTH, names=[name[:3] for name in MONTH_NAMES]),
    "B": Step(m.NAME, m.MONTH, names=MONTH_NAMES),
    "a": Step(m.NAME, names=[name[:3] for name in DAY_NAMES]),
    "A": Step(m.NAME, names=DAY_NAMES),
    "p": Step(m.NAME, m.HALF, names=["AM", "PM"]),
}
_STEPS = _NUMBERS | _NAMES | {"z": Step(m.OFFSET, most=23)}


def read_times(texts: pa.Array, kind: t.Type, date_format: str | None) -> pa.Array:
    """Null where a text is not plainly a time. With no format, it is in ISO 8601."""
    steps = _steps_of(date_format) if date_format else _iso_steps(kind)
    moments, read = m.read_moments(texts, steps, in_utc=kind != t.DATE)
    counts = (moments // MICROSECONDS["day"]).astype(np.int32) if kind == t.DATE else moments
    return as_arrow(counts, read).view(arrow_type(kind))


@lru_cache(maxsize=256)
def _steps_of(date_format: str) -> tuple[Step, ...]:
    steps: list[Step] = []
    for piece, in_full in with_widths(pieces_of(date_format)):
        if isinstance(piece, str):
            codes = re.sub("[ \t]+", " ", piece).encode()
            steps += (Step(m.SPACES) if code == ord(" ") else Step(m.BYTE, least=code, most=code) for code in codes)
        else:
            step = _STEPS[piece.code.lstrip("-")]
            steps.append(step._replace(shortest=step.longest) if in_full else step)
    return tuple(steps)


@cache
def _iso_steps(kind: t.Type) -> tuple[Step, ...]:
    day, may_end = _steps_of("%Y-%m-%d"), Step(m.MAY_END)
    if kind == t.DATE:
        return day
    minutes, seconds = ([step._replace(shortest=2) for step in _steps_of(each)] for each in ("%H:%M", ":%S"))
    fraction = Step(m.MAY_LACK, least=ord("."), most=2), _NUMBERS["f"], Step(m.NUMBER, longest=3)
    offset = (may_end, Step(m.OFFSET, most=17)) if kind == t.INSTANT else ()
    return *day, may_end, Step(m.BYTE, least=ord(" "), most=ord("T")), *minutes, may_end, *seconds, *fraction, *offset


def formatted(times: pa.Array, kind: t.Type, date_format: str) -> pa.Array:
    """As Python's `strftime` writes them, in English."""
    clock = times.cast(pa.timestamp("us"))

    def pieces() -> Iterator[pa.Array | str]:
        for piece in pieces_of(date_format):
            if isinstance(piece, str):
                yield piece
            elif piece.code == "z":
                yield pc.if_else(clock.is_valid(), text_scalar("+0000" if kind == t.INSTANT else ""), text_scalar(None))
            elif piece.code == "f":
                yield from (_spellings("j").take(part(clock)) for part in (pc.millisecond, pc.microsecond))
            else:
                yield _spellings(piece.code).take(_PARTS[piece.code[-1]](clock))

    return concatenate(*pieces())


_PARTS: dict[str, Callable[[pa.Array], pa.Array]] = {
    code: part
    for codes, part in {
        "Yy": pc.year,
        "mbB": pc.month,
        "d": pc.day,
        "j": pc.day_of_year,
        "aA": pc.day_of_week,
        "HIp": pc.hour,
        "M": pc.minute,
        "S": pc.second,
    }.items()
    for code in codes
}


@cache
def _spellings(code: str) -> pa.Array:
    """What a directive writes, for each value of its part."""
    if code in _NAMES:
        names = list(_NAMES[code].names)
        return text_array({"b": ["", *names], "p": sorted(names * 12)}.get(code.lower(), names))
    width = 0 if code.startswith("-") else _NUMBERS[code].longest
    numbers = np.arange(10_000 if code in "Yy" else 1000)
    shown = {"y": numbers % 100, "I": (numbers + 11) % 12 + 1}.get(code[-1], numbers)
    return pc.ascii_lpad(as_arrow(shown).cast(pa.string()), width, "0")
