"""Times written as text, and read from it, in Python's formats."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Call
from tailrace.plan.functions.signatures import TIME, TIMES, takes
from tailrace.plan.functions.spelling import item_at, require_text
from tailrace.plan.functions.table import Failure, Function, Site
from tailrace.plan.functions.times import MICROSECONDS, epoch_microseconds, from_microseconds, within_years
from tailrace.plan.time_formats import MONTH_NAMES, Directive, Reading, pieces_of, reading_of

_ISO_PARTS = {"G": ("iso_year", 4), "V": ("week", 2), "u": ("weekday", 1)}


def _check_writing(call: Call) -> None:
    require_text("a format", format := call.options[0])
    codes = [piece.code for piece in pieces_of(str(format)) if isinstance(piece, Directive)]
    if "z" in codes and call.arguments[0].type != t.INSTANT:
        raise PlanError(f"%z writes the offset of an instant, and a {call.arguments[0].type} has none")


def _format(site: Site) -> str:
    clock = site.cast(site[0], site.types[0], t.TIMESTAMP)
    pieces = [
        "+0000" if isinstance(each, Directive) and each.code == "z" else each for each in pieces_of(site.options[0])
    ]
    if not site.spark:
        return f"strftime({clock}, {site.constant(_for_duckdb(pieces))})"
    written = [
        f"date_format({clock}, '{''.join(map(_java_letters, run))}')"
        if is_pattern
        else ", ".join(_piece_on_spark(site, clock, each) for each in run)
        for is_pattern, run in groupby(_with_repeats_apart(pieces), lambda each: bool(_java_letters(each)))
    ]
    return f"CASE WHEN {clock} IS NOT NULL THEN concat({', '.join(written)}) END"


def _java_letters(piece: str | Directive) -> str:
    """How a piece is spelt in one of Spark's patterns, if it can be. Each pattern takes the time apart anew."""
    return piece.java if isinstance(piece, Directive) else "" if piece.strip(" ,./:-") else piece


def _with_repeats_apart(pieces: Sequence[str | Directive]) -> Iterator[str | Directive]:
    """Side by side in a pattern, `MM` and `MM` would be the month's name."""
    for before, piece in pairwise(["", *pieces]):
        if isinstance(piece, Directive) and _java_letters(before)[-1:] == piece.java[:1]:
            yield ""
        yield piece


def _for_duckdb(pieces: Sequence[str | Directive]) -> str:
    return "".join(each.replace("%", "%%") if isinstance(each, str) else f"%{each.code}" for each in pieces)


def _piece_on_spark(site: Site, clock: str, piece: str | Directive) -> str:
    if isinstance(piece, str):
        return site.constant(piece)
    part, width = _ISO_PARTS[piece.code]
    return f"lpad(CAST({site.apply(part, (clock, t.TIMESTAMP))} AS STRING), {width}, '0')"


def _parsed_type(_: Sequence[Any], options: tuple[Any, ...]) -> t.Type:
    format, kind = options
    require_text("a format", format)
    has_offset = "z" in reading_of(format).codes
    if kind is not None and kind not in TIMES:
        raise PlanError(f"text is parsed as a date, a timestamp or an instant, not as {kind}")
    return t.INSTANT if has_offset and kind != t.DATE else kind or t.TIMESTAMP


def _parse(site: Site) -> str:
    """The engines' own parsers forgive different things, so a regex decides for both what fits."""
    reading = reading_of(site.options[0])
    if site.spark or (site.call.type == t.DATE and "z" in reading.codes):
        return _from_groups(site, reading)
    text, format, kind = site[0], site.options[0], t.TIMESTAMP
    if "z" in reading.codes:
        text = f"CASE WHEN contains({text}, 'Z') THEN replace({text}, 'Z', '+00') ELSE {text} END"
        format, kind = format.replace("Z", "+00"), t.INSTANT
    fits = site.apply("contains_regex", (site[0], t.TEXT), options=(reading.regex,))
    parsed = f"CASE WHEN {fits} THEN try_strptime({text}, {site.constant(_for_duckdb(pieces_of(format)))}) END"
    return site.cast(within_years(site, parsed, kind), kind, site.call.type)


def _from_groups(site: Site, reading: Reading) -> str:
    groups = site.apply("groups", (site[0], t.TEXT), options=(reading.regex,))
    found = {code: site.share(item_at(site, groups, place)) for place, code in enumerate(reading.codes, 1)}
    date = _date(site, found)
    if site.call.type == t.DATE:
        return f"CASE WHEN {groups} IS NOT NULL THEN {date} END"
    microseconds = " + ".join([epoch_microseconds(site, date, t.DATE), *_clock_terms(found)])
    return from_microseconds(site, f"CASE WHEN {groups} IS NOT NULL THEN {microseconds} END", site.call.type)


def _number(digits: str) -> str:
    return f"CAST({digits} AS BIGINT)"


def _date(site: Site, found: dict[str, str]) -> str:
    year = _number(found.get("Y", "1900"))
    if "y" in found:
        year = f"({_number(found['y'])} + 31) % 100 + 1969"
    month = _number(found.get("m", "1"))
    if name := found.get("b") or found.get("B"):
        initials = " ".join(each[:3].lower() for each in MONTH_NAMES)
        month = _number(f"(instr('{initials}', lower(substr({name}, 1, 3))) + 3) / 4")
    parts = (year, month, _number(found.get("d", "1")))
    date = site.apply("make_date", *((part, t.INT64) for part in parts))
    if "j" not in found:
        return date
    later = site.apply("add_days", (date, t.DATE), (f"{_number(found['j'])} - 1", t.INT64))
    return f"CASE WHEN year({later}) = year({date}) THEN {later} END"


def _clock_terms(found: dict[str, str]) -> list[str]:
    hour, minute, second = (MICROSECONDS[unit] for unit in ("hour", "minute", "second"))
    terms = [
        f"{_number(found[code])} * {size}"
        for code, size in zip("HMS", (hour, minute, second), strict=True)
        if code in found
    ]
    if "I" in found:
        terms.append(f"({_number(found['I'])} % 12 + CASE WHEN lower({found['p']}) = 'pm' THEN 12 ELSE 0 END) * {hour}")
    if "f" in found:
        terms.append(_number(f"rpad({found['f']}, 6, '0')"))
    if "z" in found:
        digits = f"rpad(replace(substr({found['z']}, 2), ':', ''), 4, '0')"
        offset = f"{_number(f'substr({digits}, 1, 2)')} * {hour} + {_number(f'substr({digits}, 3, 2)')} * {minute}"
        terms.append(f"({offset}) * CASE WHEN substr({found['z']}, 1, 1) = '-' THEN 1 ELSE -1 END")
    return terms


ROWS = [
    Function(
        "format_time",
        takes(TIME, gives=t.TEXT),
        "t.dt.strftime(format)",
        "As Python's, in English.",
        _format,
        check=_check_writing,
    ),
    Function(
        "parse_time",
        takes(t.TEXT, gives=_parsed_type),
        "s.str.to_datetime(format)",
        "As Python's `strptime`. With `%z` it gives an instant. `to_date` gives the date as written.",
        _parse,
        fails=Failure(
            "the text does not fit, or there is no such date",
            lambda call: ["cannot read ", 0, f' with the format "{call.options[0]}"'],
        ),
    ),
]
