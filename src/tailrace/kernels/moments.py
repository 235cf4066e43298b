"""Reads dates and times from a column of text, by a list of steps. Each takes all it can, and none is undone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.kernels.arrays import offsets_of, validity
from tailrace.kernels.declaring import helper, kernel
from tailrace.kernels.numerals import after_digits, unpadded

# What a step does.
BYTE, SPACES, NUMBER, NAME, OFFSET, MAY_END, MAY_LACK = range(7)
# The parts of a time that a number or a name can give.
YEAR, SHORT_YEAR, MONTH, DAY, DAY_OF_YEAR, HOUR, SHORT_HOUR, HALF, MINUTE, SECOND, FRACTION, AHEAD, IGNORED = range(13)

_ACTION, _PART, _LEAST, _MOST, _SHORTEST, _LONGEST = range(6)
_UNREAD = -1  # in place of a position
_SPACE, _TAB, _PLUS, _MINUS, _COLON, _ZERO, _Z = b" \t+-:0Z"
_UNSET = np.array([1900, -1, 1, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0], np.int64)
_DAYS_BEFORE = np.cumsum([[0, 31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] for february in (28, 29)], axis=1)
_POWERS_OF_TEN = 10 ** np.arange(7)
_DAYS_TO_1970, _DAYS_TO_10000, _A_DAY = 719_162, 3_652_059, 86_400


class Step(NamedTuple):
    """`BYTE` takes the byte `least` or `most`. `MAY_LACK` takes the byte `least`, or else skips `most` steps."""

    action: int
    part: int = IGNORED
    least: int = 0
    most: int = 0  # of an `OFFSET`, in hours
    shortest: int = 0
    longest: int = 0
    names: Sequence[str] = ()  # which count from 1


def read_moments(texts: pa.Array, steps: Sequence[Step], *, in_utc: bool) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Microseconds since 1970, and whether each text was read. Unless `in_utc`, an offset is passed over."""
    table, names = np.array([step[:-1] for step in steps], np.int64), b""
    for row, step in zip(table, steps, strict=True):
        if step.action == NAME:
            row[_LEAST] = len(names)
            names += "".join(f"{name.lower()} " for name in step.names).encode()
            row[_MOST] = len(names)
    moments, read = np.zeros(len(texts), np.int64), validity(texts)
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    _read(data, offsets_of(texts), table, np.frombuffer(names, np.uint8), in_utc, _UNSET.copy(), moments, read)
    return moments, read


@kernel
def _read(data: Any, offsets: Any, steps: Any, names: Any, in_utc: bool, parts: Any, moments: Any, read: Any) -> None:
    for row in range(len(read)):
        at, end = unpadded(data, offsets[row], offsets[row + 1])
        for part in range(len(_UNSET)):
            parts[part] = _UNSET[part]
        step = 0
        while step < len(steps) and at != _UNREAD:
            action, least, most = steps[step, _ACTION], steps[step, _LEAST], steps[step, _MOST]
            byte = data[np.uint64(at)] if at < end else -1
            if action == BYTE:
                at = at + 1 if byte == least or byte == most else _UNREAD  # noqa: SIM109
            elif action == NUMBER:
                parts[steps[step, _PART]], at = _number(data, at, end, steps, step)
            elif action == SPACES:
                at = _after_spaces(data, at, end)
            elif action == NAME:
                parts[steps[step, _PART]], at = _name(data, at, end, names, least, most)
            elif action == OFFSET:
                parts[AHEAD], at = _offset(data, at, end, most)
            elif action == MAY_LACK:
                at, step = (at + 1, step) if byte == least else (at, step + most)
            elif at == end:
                break
            step += 1
        days = _days(parts) if at == end else -1
        hours = parts[HOUR] + parts[SHORT_HOUR] % 12 + 12 * (parts[HALF] - 1)
        seconds = days * _A_DAY + hours * 3600 + (parts[MINUTE] - parts[AHEAD] * in_utc) * 60 + parts[SECOND]
        read[row] &= days >= 0 and 0 <= seconds < _DAYS_TO_10000 * _A_DAY
        moments[row] = (seconds - _DAYS_TO_1970 * _A_DAY) * 1_000_000 + parts[FRACTION] if read[row] else 0


@helper
def _number(data: Any, start: int, end: int, steps: Any, step: int) -> tuple[int, int]:
    at, end, value = start, min(end, start + steps[step, _LONGEST]), 0
    while at < end and np.uint8(data[np.uint64(at)] - _ZERO) <= 9:
        at, value = at + 1, value * 10 + data[np.uint64(at)] - _ZERO
    if steps[step, _PART] == FRACTION:
        value *= _POWERS_OF_TEN[6 - (at - start)]
    fits = at - start >= steps[step, _SHORTEST] and steps[step, _LEAST] <= value <= steps[step, _MOST]
    return value, at if fits else _UNREAD


@helper
def _after_spaces(data: Any, start: int, end: int) -> int:
    at = start
    while at < end and (data[np.uint64(at)] == _SPACE or data[np.uint64(at)] == _TAB):
        at += 1
    return at if at > start else _UNREAD


@helper
def _name(data: Any, start: int, end: int, names: Any, first: int, last: int) -> tuple[int, int]:
    """Each name is in lower case, and has a space after it."""
    number, at = 1, start
    for place in range(first, last):
        if names[place] != _SPACE:
            at = at + 1 if _UNREAD < at < end and data[np.uint64(at)] | 32 == names[place] else _UNREAD
        elif at != _UNREAD:
            return number, at
        else:
            number, at = number + 1, start
    return 1, _UNREAD


@helper
def _offset(data: Any, at: int, end: int, most_hours: int) -> tuple[int, int]:
    """In minutes ahead of UTC."""
    sign = data[np.uint64(at)] if at < end else 0
    if sign == _Z:
        return 0, at + 1
    if (sign != _PLUS and sign != _MINUS) or after_digits(data, at + 1, end) < at + 3:
        return 0, _UNREAD
    hours, minutes, at = _two_digits(data, at + 1), 0, at + 3
    following = at + (at < end and data[np.uint64(at)] == _COLON)
    if after_digits(data, following, end) >= following + 2:
        minutes, at = _two_digits(data, following), following + 2
    ahead = (hours * 60 + minutes) * (1 if sign == _PLUS else -1)
    return ahead, at if hours <= most_hours and minutes < 60 else _UNREAD


@helper
def _two_digits(data: Any, at: int) -> int:
    return int(10 * np.int64(data[np.uint64(at)]) + data[np.uint64(at + 1)] - 11 * _ZERO)


@helper
def _days(parts: Any) -> int:
    """Since the year 1 began, or -1 if there is no such day."""
    year = parts[YEAR] if parts[SHORT_YEAR] < 0 else (parts[SHORT_YEAR] + 31) % 100 + 1969
    leap, month, past = int(year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)), parts[MONTH], year - 1
    day = parts[DAY_OF_YEAR] or _DAYS_BEFORE[leap, month - 1] + parts[DAY]
    if day > _DAYS_BEFORE[leap, 12 if parts[DAY_OF_YEAR] else month]:
        return -1
    return int(365 * past + past // 4 - past // 100 + past // 400 + day - 1)
