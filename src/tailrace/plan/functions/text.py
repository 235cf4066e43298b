"""Text, whose positions and lengths count code points."""

import re
import sys
from functools import cache
from itertools import chain

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Call
from tailrace.plan.functions.like import like, pieces_of
from tailrace.plan.functions.literals import constant_of
from tailrace.plan.functions.signatures import takes
from tailrace.plan.functions.spelling import (
    LONGEST,
    clamped,
    length_of,
    list_of,
    literal_within,
    mapped,
    negative_length,
    require_text,
    window,
)
from tailrace.plan.functions.table import Failure, Function, Site, Spelling
from tailrace.plan.regex.characters import WHITESPACE, Characters, ranges_of
from tailrace.plan.regex.writing import Re2

_TEXT = takes(t.TEXT, gives=t.TEXT)
_TEST = takes(t.TEXT, t.TEXT, gives=t.BOOL)
_COUNTED = takes(t.TEXT, t.INT64, gives=t.TEXT)
_SPAN = takes(t.TEXT, t.INT64, t.INT64, gives=t.TEXT)
_MOST_CHARACTERS = 1_000_000


@cache
def _lengthening() -> str:
    """The letters whose capital is several letters, such as ß."""
    return "".join(each for each in map(chr, chain(range(0x2000), range(0xFB00, 0xFB18))) if len(each.upper()) > 1)


def _upper(site: Site) -> str:
    letters = site.constant(_lengthening())
    capitals = f"string_split({site.constant(' '.join(each.upper() for each in _lengthening()))}, ' ')"
    each = mapped(
        site, f"string_split({site[0]}, '')", lambda c: f"coalesce({capitals}[instr({letters}, {c})], upper({c}))"
    )
    plain = f"strlen({site[0]}) = length({site[0]}) OR NOT regexp_matches({site[0]}, '[' || {letters} || ']')"
    return f"CASE WHEN {plain} THEN upper({site[0]}) ELSE array_to_string({each}, '') END"


def _slice(site: Site) -> str:
    begin, length = window(site, f"length({site[0]})", clamped(site, 1, -LONGEST, LONGEST))
    return f"substr({site[0]}, {begin}, {length})"


def _substring(site: Site) -> str:
    start = clamped(site, 1, -LONGEST, LONGEST)
    begin, length = window(site, f"length({site[0]})", site.share(f"nullif({start}, 0) - CAST({start} > 0 AS INTEGER)"))
    return f"substr({site[0]}, {begin}, {length})"


def _is_sound_substring(call: Call) -> bool:
    return bool(constant_of(call.arguments[1])) and literal_within(2, 0)(call)


def _strip(name: str, side: str, usage: str, meaning: str) -> Function:
    def spell(site: Site) -> str:
        characters = WHITESPACE if site.options[0] is None else site.options[0]
        stripped = f"trim({side} {site.constant(characters)} FROM {site[0]})"
        if not characters:
            return stripped
        # Both engines' trim is slow. Most text has nothing to strip, and its ends show that.
        low = 1 + max((code for code in map(ord, characters) if code < 128), default=0)
        high = min((code for code in map(ord, characters) if code >= 128), default=sys.maxunicode + 1) - 1
        run = Re2().write(Characters(ranges_of(characters))) + "+"
        ends = {"LEADING": (1, rf"\A{run}"), "TRAILING": (-1, rf"{run}\z")}
        places, patterns = zip(*(end for name, end in ends.items() if side in (name, "BOTH")), strict=True)
        if site.spark:
            tests = (f"substr(CAST({site[0]} AS BINARY), {at}, 1) BETWEEN X'{low:02x}' AND X'7f'" for at in places)
        else:
            tests = (f"unicode({site[0]}{'[-1]' * (at < 0)}) BETWEEN {low} AND {high}" for at in places)
            stripped = f"regexp_replace({site[0]}, {site.constant('|'.join(patterns))}, '', 'g')"
        clean = " AND ".join(tests)
        return f"CASE WHEN {clean} THEN {site[0]} ELSE {stripped} END"

    def check(call: Call) -> None:
        require_text("the characters to strip", call.options[0] or "")

    return Function(name, _TEXT, usage, meaning, spell, check=check)


def _repeat(site: Site) -> str:
    count = clamped(site, 1, 0, LONGEST)
    size = f"CAST(length({site[0]}) AS BIGINT) * {count}"
    return f"repeat({site[0]}, CASE WHEN {size} <= {_MOST_CHARACTERS} THEN {count} END)"


def _pad(name: str, order: str) -> Function:
    def spell(site: Site) -> str:
        width = clamped(site, 1, 0, LONGEST)
        missing = f"CASE WHEN {width} <= {_MOST_CHARACTERS} THEN greatest({width} - length({site[0]}), 0) END"
        return order.format(text=site[0], padding=f"repeat({site.constant(site.options[0])}, {missing})")

    def check(call: Call) -> None:
        if not isinstance(fill := call.options[0], str) or len(fill) != 1:
            raise PlanError(f"pad with one character, not {fill!r}")

    return Function(
        name, _COUNTED, f"s.str.{name}(width, fill)", "Longer text is kept whole.", spell, None, _TOO_WIDE, check=check
    )


def _check_separator(call: Call) -> None:
    require_text("a separator", call.options[0])
    if not call.options[0]:
        raise PlanError('a separator cannot be empty; .str.extract_all("(?s).") gives each character')


def _concat(site: Site) -> str:
    if site.spark or len(site.arguments) == 1:
        return site.fill("concat({all})" if site.spark else "{0}")
    if len(site.arguments) <= 16:
        return " || ".join(site.arguments)
    pieces = site.share(list_of(site, site.arguments))  # a long chain of operators would be too deep
    return f"CASE WHEN list_count({pieces}) = {len(site.arguments)} THEN array_to_string({pieces}, '') END"


def _end(side: str) -> Spelling:
    return lambda site: f"{side}({site[0]}, {length_of(site, 1)})"


_TOO_WIDE = Failure(
    "the width exceeds a million",
    "a width exceeds a million: {1}",
    unless=literal_within(1, -LONGEST, _MOST_CHARACTERS),
)
_SLICE = "From `start`, which counts from 0, or from the end if it is negative."
_SUBSTRING = "In SQL text. `start` counts from 1, or from the end if it is negative."

ROWS = [
    Function(
        "concat",
        takes(t.TEXT, repeated=(t.TEXT,), gives=t.TEXT),
        "tr.concat(a, b, ...)",
        "Null if any is null. Also written `a + b`. `tr.format(template, ...)` fills in a template.",
        _concat,
    ),
    Function(
        "concat_ws",
        takes(t.TEXT, t.TEXT, repeated=(t.TEXT,), gives=t.TEXT),
        "tr.concat_ws(sep, a, b, ...)",
        "Joins with a separator, skipping nulls.",
        "concat_ws({all})",
    ),
    Function("length", takes(t.TEXT, gives=t.INT64), "s.str.len()", "In code points.", "CAST(length({0}) AS BIGINT)"),
    Function(
        "lower",
        _TEXT,
        "s.str.lower()",
        "Letter by letter: `İ` gives `i`, and `Σ` always `σ`.",
        "lower({0})",
        "lower(replace(replace({0}, 'İ', 'i'), 'Σ', 'σ'))",
    ),
    Function("upper", _TEXT, "s.str.upper()", "As in Python: `ß` gives `SS`.", _upper, "upper({0})"),
    _strip(
        "strip", "BOTH", "s.str.strip(characters)", "Removes these characters, by default whitespace, at both ends."
    ),
    _strip("lstrip", "LEADING", "s.str.lstrip(characters)", "The same, at the start."),
    _strip("rstrip", "TRAILING", "s.str.rstrip(characters)", "The same, at the end."),
    Function("slice", _COUNTED, "s.str.slice(start)", _SLICE, _slice),
    Function("slice", _SPAN, "s.str.slice(start, length)", _SLICE, _slice, fails=negative_length(2)),
    Function(
        "substring",
        _COUNTED,
        "substring(s, start)",
        _SUBSTRING,
        _substring,
        fails=Failure("`start` is 0", "a substring cannot start at {1}", unless=_is_sound_substring),
    ),
    Function(
        "substring",
        _SPAN,
        "substring(s, start, length)",
        _SUBSTRING,
        _substring,
        fails=Failure(
            "`start` is 0, or the length negative",
            "a substring cannot start at {1} and have the length {2}",
            unless=_is_sound_substring,
        ),
    ),
    Function("left", _COUNTED, "s.str.head(length)", "The first characters.", _end("left"), fails=negative_length(1)),
    Function("right", _COUNTED, "s.str.tail(length)", "The last characters.", _end("right"), fails=negative_length(1)),
    Function(
        "find",
        takes(t.TEXT, t.TEXT, gives=t.INT64),
        "s.str.find(text)",
        "Where `text` first starts, from 0; -1 if it is absent.",
        "instr({0}, {1}) - 1",
        "CAST(instr({0}, {1}) - 1 AS BIGINT)",
    ),
    Function("starts_with", _TEST, "s.str.starts_with(text)", "Plain text.", "starts_with({all})", "startswith({all})"),
    Function("ends_with", _TEST, "s.str.ends_with(text)", "Plain text.", "ends_with({all})", "endswith({all})"),
    Function("contains_text", _TEST, "s.str.contains(text, literal=True)", "Plain text.", "contains({all})"),
    Function(
        "like",
        takes(t.TEXT, gives=t.BOOL),
        "s.str.like(pattern, escape)",
        "SQL's: `%` is any text and `_` any character. There is no escape unless one is given.",
        like,
        check=lambda call: pieces_of(*call.options),  # type: ignore[arg-type]
    ),
    Function(
        "replace_text",
        takes(t.TEXT, t.TEXT, t.TEXT, gives=t.TEXT),
        "s.str.replace(old, new, literal=True)",
        "Every occurrence of plain text. An empty `old` changes nothing.",
        "replace({all})",
    ),
    Function(
        "split_text",
        takes(t.TEXT, gives=t.List(t.TEXT)),
        "s.str.split(sep, literal=True)",
        "At plain text. Empty pieces are kept.",
        lambda site: site.apply("split", (site[0], t.TEXT), options=(re.escape(site.options[0]), None)),
        check=_check_separator,
    ),
    _pad("pad_start", "{padding} || {text}"),
    _pad("pad_end", "{text} || {padding}"),
    Function(
        "repeat",
        _COUNTED,
        "s.str.repeat(count)",
        "Empty if the count is not positive.",
        _repeat,
        fails=Failure("the result exceeds a million characters", "{0} repeated {1} times exceeds a million characters"),
    ),
    Function(
        "reverse",
        _TEXT,
        "s.str.reverse()",
        "By code point.",
        # Beyond ASCII, DuckDB's own goes by grapheme.
        "if(strlen({0}) = length({0}), reverse({0}), array_to_string(list_reverse(string_split({0}, '')), ''))",
        "reverse({0})",
    ),
]
