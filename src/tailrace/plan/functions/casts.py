"""Conversions between types. The engines' own casts take different text and round differently, so each is guarded."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from tailrace.plan import types as t
from tailrace.plan.expressions import Call
from tailrace.plan.functions.floats import float_text
from tailrace.plan.functions.literals import LIMITS, TIME_TEXTS, WITH_OFFSET
from tailrace.plan.functions.reasons import shown
from tailrace.plan.functions.records import record_of
from tailrace.plan.functions.signatures import (
    ANY,
    TIMES,
    as_decimal,
    is_exact,
    is_nested,
    is_number,
    takes,
    whole_digits,
)
from tailrace.plan.functions.spelling import INFINITY, filtered, item_at, mapped, size_of
from tailrace.plan.functions.table import Failure, Function, Site, Spelling
from tailrace.plan.functions.times import within_years
from tailrace.plan.types import Type

_Test = Callable[[Any], bool]

_PADDING = " \t\r\n"
_DIGITS = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_FLOAT_TEXT = rf"{_DIGITS}(?:[eE][+-]?[0-9]+)?|(?ai:[+-]?inf(?:inity)?|nan)"
_EXPONENT = "[eE][+-]?[0-9]{1,3}"  # of a decimal
_EXACT_IN_DOUBLE = 15  # digits


def is_castable(source: Type, target: Type) -> bool:
    return source == target or any(fits(source, target) for fits in _FITS)


def _inner_pairs(source: Type, target: Type) -> list[tuple[Type, Type]] | None:
    """The conversions inside a conversion between nested types of one shape."""
    match source, target:
        case t.List(), t.List():
            return [(source.item, target.item)]
        case t.Map(), t.Map() if source.key in (target.key, t.NULL) or (source.key, target.key) == t.INTEGERS:
            return [(source.value, target.value)]  # any other change to the keys could make two of them equal
        case t.Record(), t.Record() if set(source.fields) == set(target.fields):
            return [(source.fields[name], kind) for name, kind in target.fields.items()]
    return None


def _always_fits(source: Type, target: Type) -> bool:
    if source in (target, t.NULL):
        return True
    if inner := _inner_pairs(source, target):
        return all(_always_fits(*pair) for pair in inner)
    if source == t.TEXT:
        return target == t.BYTES
    if target in t.INTEGERS:
        return source in (t.BOOL, t.INT32) or (is_exact(source) and whole_digits(source) < whole_digits(target))
    if isinstance(target, t.Decimal):
        if source in t.FLOATS:
            return False
        held = t.Decimal(1, 0) if source == t.BOOL else as_decimal(source)
        return whole_digits(held) + (held.scale > target.scale) <= whole_digits(target)
    return source != t.BYTES and (source, target) != (t.FLOAT64, t.FLOAT32)


def _trimmed(site: Site) -> str:
    return site.apply("strip", (site[0], t.TEXT), options=(_PADDING,))


def _matches(site: Site, text: str, pattern: str) -> str:
    return site.apply("full_match", (text, t.TEXT), options=(pattern,))


def _parsed(pattern: str, text: str = "{0}") -> Callable[[Site], str]:
    """The engine's own cast, of text that both read alike."""

    def spell(site: Site) -> str:
        allowed = _matches(site, site[0], f"[{_PADDING}]*(?:{pattern})[{_PADDING}]*")
        return site.fill(f"CASE WHEN {allowed} THEN TRY_CAST({text} AS {{type}}) END")

    return spell


def _unless_canonical(site: Site, checked: str, condition: str = "true") -> str:
    """Most text is just what its value would be written as, which DuckDB finds out far sooner than a regex does."""
    if site.spark:
        return checked
    value = site.share(site.fill("TRY_CAST({0} AS {type})"))
    return f"CASE WHEN {condition} AND CAST({value} AS VARCHAR) = {site[0]} THEN {value} ELSE {checked} END"


def _text_to_integer(site: Site) -> str:
    return _unless_canonical(site, _parsed("[+-]?[0-9]+")(site))


def _text_to_float(site: Site) -> str:
    if site.call.type == t.FLOAT32:
        return site.cast(site.cast(site[0], t.TEXT, t.FLOAT64), t.FLOAT64, t.FLOAT32)
    number = site.share(_parsed(_FLOAT_TEXT)(site))
    return (
        f"CASE WHEN abs({number}) <> {INFINITY} THEN {number} WHEN contains(lower({site[0]}), 'inf') THEN {number} END"
    )


def _text_to_decimal(site: Site) -> str:
    if site.spark:
        return _parsed(f"{_DIGITS}(?:{_EXPONENT})?")(site)
    # DuckDB overflows on the digits before it applies an exponent, so the point is moved here.
    text = f"lower(trim({site[0]}, {site.constant(_PADDING)}))"
    number, exponent = f"ltrim(split_part({text}, 'e', 1), '+-')", f"TRY_CAST(split_part({text}, 'e', 2) AS INTEGER)"
    zeros = f"repeat('0', abs({exponent}))"
    digits = f"{zeros} || replace({number}, '.', '') || {zeros}"
    point = f"abs({exponent}) + length(split_part({number}, '.', 1)) + {exponent}"
    moved = f"if({text} LIKE '-%', '-0', '0') || left({digits}, {point}) || '.' || substr({digits}, {point} + 1)"
    return f"coalesce({_parsed(_DIGITS)(site)}, {_parsed(f'{_DIGITS}{_EXPONENT}', moved)(site)})"


def _text_to_bool(site: Site) -> str:
    word = site.share(f"lower({_trimmed(site)})")
    true, false = "'true', 't', 'yes', 'y', '1'", "'false', 'f', 'no', 'n', '0'"
    return f"CASE WHEN {word} IN ({true}) THEN true WHEN {word} IN ({false}) THEN false END"


def _text_to_time(site: Site) -> str:
    text, kind = _trimmed(site), site.call.type
    if kind == t.DATE:  # other years than 1 to 9999 are written longer
        return _unless_canonical(site, _parsed(TIME_TEXTS[kind], text)(site), f"strlen({site[0]}) = 10")
    parsed = f"TRY_CAST({text} AS {site.type_name(kind)})"
    if kind != t.INSTANT:
        return f"CASE WHEN {_matches(site, text, TIME_TEXTS[kind])} THEN {parsed} END"
    in_utc = site.cast(site.cast(site[0], t.TEXT, t.TIMESTAMP), t.TIMESTAMP, kind)
    return within_years(site, f"CASE WHEN {_matches(site, text, WITH_OFFSET)} THEN {parsed} ELSE {in_utc} END", kind)


def _bytes_to_text(site: Site) -> str:
    text = site.share(f"decode({site[0]}, 'ignore')")  # DuckDB's `try` is slow on rows that fail
    return f"CASE WHEN strlen({text}) = octet_length({site[0]}) THEN {text} END"


def _to_text(site: Site) -> str:
    kind = site.types[0]
    if kind in t.FLOATS:
        return float_text(site, site.cast(site[0], kind, t.FLOAT64))
    if kind == t.INSTANT:
        return f"{site.cast(site.cast(site[0], kind, t.TIMESTAMP), t.TIMESTAMP, t.TEXT)} || '+00:00'"
    text = site.fill("TRY_CAST({0} AS {type})")  # outside ANSI mode, Spark's CAST writes small decimals as 1E-7
    lacks_zero = isinstance(kind, t.Decimal) and not whole_digits(kind) and not site.spark
    return f"replace({text}, '.', '0.')" if lacks_zero else text


def _to_integer(site: Site) -> str:
    if site.types[0] in t.FLOATS:
        whole = site.apply("trunc", (site[0], site.types[0]))
        return whole if site.call.type == t.INT64 else site.cast(whole, t.INT64, site.call.type)
    is_fraction = isinstance(site.types[0], t.Decimal) and not site.spark  # DuckDB's cast would round
    return _plain(site, f"trunc({site[0]})" if is_fraction else site[0])


def _to_decimal(site: Site) -> str:
    source, target = site.types[0], site.call.type
    if source not in t.FLOATS:
        return _plain(site, f"CAST({site[0]} AS INTEGER)" if source == t.BOOL else site[0])
    # A short number that is not near a half rounds alike, whether from its text or not.
    assert isinstance(target, t.Decimal)
    number = site.cast(site[0], source, t.FLOAT64)
    scaled = site.share(f"abs({number}) * 1e{target.scale}")
    is_clear = (
        f"CASE WHEN {scaled} < 1e{min(target.precision, 13)} - 1 THEN abs({scaled} - floor({scaled}) - 5e-1) END > 1e-2"
    )
    quick = site.share(f"CASE WHEN {is_clear} THEN {_plain(site, number)} END")
    rest = site.share(f"CASE WHEN {quick} IS NULL THEN {number} END")  # what the casts share runs on every row
    return f"coalesce({quick}, {site.cast(site.cast(rest, t.FLOAT64, t.TEXT), t.TEXT, target)})"


def _plain(site: Site, value: str) -> str:
    verb = "CAST" if _always_fits(site.types[0], site.call.type) else "TRY_CAST"
    return f"{verb}({value} AS {site.type_name(site.call.type)})"


def _to_float(site: Site) -> str:
    source = site.types[0]
    if site.call.type == t.FLOAT32:
        wide = site.cast(site[0], source, t.FLOAT64)
        too_large = f"abs({wide}) >= {t.FLOAT32_LIMIT!r} AND abs({wide}) < {INFINITY}"
        return f"CAST(CASE WHEN NOT ({too_large}) THEN {wide} END AS FLOAT)"
    if site.spark or not isinstance(source, t.Decimal) or source.precision <= _EXACT_IN_DOUBLE:
        return _plain(site, site[0])
    # DuckDB rounds twice when the digits, or the power of ten, are not exact in a double. Through text it rounds once.
    limit = site.constant(Decimal(1).scaleb(_EXACT_IN_DOUBLE - source.scale), source)
    short = f"abs({site[0]}) < {limit}" if source.scale <= 22 else "false"
    return site.fill(f"CASE WHEN {short} THEN CAST({{0}} AS DOUBLE) ELSE CAST(CAST({{0}} AS VARCHAR) AS DOUBLE) END")


def _between_times(site: Site) -> str:
    source, target = site.types[0], site.call.type
    if site.spark or t.INSTANT not in (source, target):
        return _plain(site, site[0])
    # DuckDB's own cast would use the machine's zone.
    microseconds = f"epoch_us({site[0]})"
    if target == t.INSTANT:
        return f"make_timestamptz({microseconds})"
    return site.cast(f"make_timestamp({microseconds})", t.TIMESTAMP, target)


def _nested(site: Site) -> str:
    source, target = site.types[0], site.call.type
    converted = _converted(site, site[0], source, target)
    lost = _lost(site, site[0], source, target)
    return converted if lost == "false" else f"CASE WHEN NOT ({lost}) THEN {converted} END"


def _converted(site: Site, value: str, source: Type, target: Type) -> str:
    if source == target:
        return value
    match source, target:
        case t.List(old), t.List(new):
            return mapped(site, value, lambda item: _converted(site, item, old, new))
        case t.Map(), t.Map():
            keys = _converted(site, f"map_keys({value})", t.List(source.key), t.List(target.key))
            values = _converted(site, f"map_values({value})", t.List(source.value), t.List(target.value))
            return f"{'map_from_arrays' if site.spark else 'map'}({keys}, {values})"
        case t.Record(), t.Record():
            members = {
                name: _converted(site, site.apply("field", (value, source), options=(name,)), source.fields[name], kind)
                for name, kind in target.fields.items()
            }
            return f"CASE WHEN {value} IS NOT NULL THEN {record_of(site, members, target)} END"
    return site.cast(value, source, target)


def _lost(site: Site, value: str, source: Type, target: Type) -> str:
    """Whether anything inside a value cannot be converted."""
    if _always_fits(source, target):
        return "false"
    match source, target:
        case t.List(old), t.List(new):
            return f"coalesce({size_of(site, filtered(site, value, lambda item: _lost(site, item, old, new)))}, 0) > 0"
        case t.Map(), t.Map():
            return _lost(site, f"map_values({value})", t.List(source.value), t.List(target.value))
        case t.Record(), t.Record():
            return " OR ".join(
                _lost(site, site.apply("field", (value, source), options=(name,)), source.fields[name], kind)
                for name, kind in target.fields.items()
            )
    return f"({value} IS NOT NULL AND {site.cast(value, source, target)} IS NULL)"


def _first_lost(site: Site, value: str, source: Type, target: Type) -> str:
    """The first thing inside a value that cannot be converted, as a message shows it, or else null."""
    if _always_fits(source, target):
        return site.constant(None, t.TEXT)
    match source, target:
        case t.List(old), t.List(new):
            each = mapped(site, value, lambda item: _first_lost(site, item, old, new))
            return item_at(site, filtered(site, each, lambda text: f"{text} IS NOT NULL"), 1)
        case t.Map(), t.Map():
            return _first_lost(site, f"map_values({value})", t.List(source.value), t.List(target.value))
        case t.Record(), t.Record():
            members = (
                _first_lost(site, site.apply("field", (value, source), options=(name,)), source.fields[name], kind)
                for name, kind in target.fields.items()
            )
            return f"coalesce({', '.join(members)})"
    return f"CASE WHEN {_lost(site, value, source, target)} THEN {shown(site, value, source)} END"


def _is(*kinds: Type | type[Type]) -> _Test:
    return lambda kind: kind in kinds or type(kind) in kinds


def _countable(kind: Type) -> bool:
    return kind == t.BOOL or is_number(kind)


def _reason(call: Call) -> list[Spelling | int]:
    if isinstance(call.arguments[0].type, t.Decimal) and call.type in t.INTEGERS:  # a sum too, which shows no cast
        return [0, f" does not fit in {call.type}"]
    if is_nested(call.type):
        return [
            "cannot cast ",
            lambda site: _first_lost(site, site[0], site.types[0], call.type),
            " in ",
            0,
            f" to {call.type}",
        ]
    return ["cannot cast ", 0, f" to {call.type}"]


_FITS: list[Callable[[Type, Type], bool]] = []


def _row(
    what: str,
    sources: _Test,
    targets: _Test,
    meaning: str,
    duckdb: Spelling,
    spark: Spelling | None = None,
    fails: str | None = None,
) -> Function:
    def fits(source: Type, target: Type) -> bool:
        if not (sources(source) and targets(target)):
            return False
        inner = _inner_pairs(source, target)
        return not is_nested(source) or (inner is not None and all(is_castable(*pair) for pair in inner))

    _FITS.append(fits)
    signature = takes(ANY, gives=lambda kinds, options: options[0] if fits(kinds[0], options[0]) else None)
    failure = (
        Failure(fails, _reason, unless=lambda call: _always_fits(call.arguments[0].type, call.type)) if fails else None
    )
    return Function("cast", signature, what, meaning, duckdb, spark, failure)


_TEXT, _BYTES, _BOOL, _DECIMAL = _is(t.TEXT), _is(t.BYTES), _is(t.BOOL), _is(t.Decimal)
_INTEGER, _FLOAT, _TIME = _is(*LIMITS), _is(*t.FLOATS), _is(*TIMES)
_OTHER_TEXT, _TOO_LARGE = "it is any other text", "it does not fit"

ROWS = [
    _row("null to anything", _is(t.NULL), lambda _: True, "Gives `tr.lit(None)` a type.", "CAST(NULL AS {type})"),
    _row(
        "text to integer",
        _TEXT,
        _INTEGER,
        "Digits with an optional sign.",
        _text_to_integer,
        fails=f"{_OTHER_TEXT}, such as `1.0`, or too large",
    ),
    _row(
        "text to float",
        _TEXT,
        _FLOAT,
        "As `1.5`, `.5`, `1e3`, `inf` or `nan`.",
        _text_to_float,
        fails=f"{_OTHER_TEXT}, or too large",
    ),
    _row(
        "text to decimal",
        _TEXT,
        _DECIMAL,
        "As `1.5` or `1e3`, rounded to the scale.",
        _text_to_decimal,
        fails=f"{_OTHER_TEXT}, or too large",
    ),
    _row(
        "text to bool",
        _TEXT,
        _BOOL,
        "`true`, `t`, `yes`, `y` or `1`; `false`, `f`, `no`, `n` or `0`; in any letter case.",
        _text_to_bool,
        fails=_OTHER_TEXT,
    ),
    _row(
        "text to time",
        _TEXT,
        _TIME,
        "ISO 8601, as `2024-01-05` or `2024-01-05 10:30:00.5`. Only an instant takes `Z` or an offset.",
        _text_to_time,
        fails=_OTHER_TEXT,
    ),
    _row("text to bytes", _TEXT, _BYTES, "UTF-8.", "encode({0})", "CAST({0} AS BINARY)"),
    _row(
        "bytes to text",
        _BYTES,
        _TEXT,
        "UTF-8.",
        _bytes_to_text,
        "try_validate_utf8(CAST({0} AS STRING))",
        fails="it is not UTF-8",
    ),
    _row(
        "bool, number or time to text",
        lambda kind: _countable(kind) or kind in TIMES,
        _TEXT,
        "`true` or `false`; a float as Python's `repr`; a decimal with its scale; a time in ISO 8601.",
        _to_text,
    ),
    _row("number to bool", is_number, _BOOL, "False for zero.", "{0} <> 0"),
    _row("bool or number to integer", _countable, _INTEGER, "Rounds toward zero.", _to_integer, fails=_TOO_LARGE),
    _row(
        "bool or number to decimal",
        _countable,
        _DECIMAL,
        "Halves go away from zero. A float counts as its shortest text.",
        _to_decimal,
        fails=_TOO_LARGE,
    ),
    _row("bool or number to float", _countable, _FLOAT, "The nearest.", _to_float, fails="it exceeds `float32`"),
    _row("time to time", _TIME, _TIME, "A date is its midnight, and an instant its time in UTC.", _between_times),
    _row(
        "list, map or record to its like",
        is_nested,
        is_nested,
        "Casts each item, value or field. Fields are matched by name.",
        _nested,
        fails="one of them does",
    ),
]
