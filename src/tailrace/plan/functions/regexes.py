"""Regex functions. The regex is the first option, in Python's syntax."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Call
from tailrace.plan.functions.signatures import takes
from tailrace.plan.functions.spelling import item_at, list_of, mapped
from tailrace.plan.functions.table import Failure, Function, Site
from tailrace.plan.regex.characters import WORD
from tailrace.plan.regex.syntax import (
    Anchor,
    Group,
    Regex,
    Series,
    can_be_empty,
    certain_groups,
    parse,
    require_compilable,
    walk,
)
from tailrace.plan.regex.writing import MARK, AsciiRe2, Java, MarkedRe2, Re2

_Use = Callable[[str, str], str]

_TEST = takes(t.TEXT, gives=t.BOOL)
_TEXT = takes(t.TEXT, gives=t.TEXT)
_TEXTS = takes(t.TEXT, gives=t.List(t.TEXT))
_SKIP = "(?s:.*?)"
_SEPARATOR = "\x1f"


def _run(site: Site, regex: Regex, use: _Use, captured: Collection[int] = ()) -> str:
    """Give `use` the text and the translated regex. It makes a bool, a replacement, or a list of text."""
    if site.spark:
        return use(site[0], Java(captured).write(regex.root))
    boundaries = sum(node == Anchor("boundary") for node in walk(regex.root))
    pattern = Re2(captured).write(regex.root)
    general = _on_marked_text(site, regex, use, captured, boundaries) if boundaries else use(site[0], pattern)
    if not boundaries and not (captured and r"\p{" in pattern):
        return general
    plain = use(site[0], AsciiRe2(captured).write(regex.root))
    return f"CASE WHEN strlen({site[0]}) = length({site[0]}) THEN {plain} ELSE {general} END"


def _on_marked_text(site: Site, regex: Regex, use: _Use, captured: Collection[int], boundaries: int) -> str:
    def unmarked(text: str) -> str:
        return f"replace({text}, {site.constant(MARK)}, '')"

    marks = MARK * 2 * boundaries  # each `\b` uses one up, and two matches can meet at a boundary
    words, wrapped = site.constant(Re2().write(WORD) + "+"), site.constant(rf"{marks}\0{marks}")
    result = use(f"regexp_replace({site[0]}, {words}, {wrapped}, 'g')", MarkedRe2(captured).write(regex.root))
    if site.call.type == t.BOOL:
        return result
    return unmarked(result) if site.call.function == "replace_regex" else mapped(site, result, unmarked)


def _check(call: Call) -> Regex:
    regex = parse(call.options[0])
    require_compilable(regex)
    anchors = ",".join(node.kind for node in walk(regex.root) if isinstance(node, Anchor))
    if "boundary" in anchors.split(","):
        MarkedRe2().write(regex.root)
        if re.search("line|ascii|boundary.*start|end.*boundary", anchors):  # these would trip over the marks
            raise PlanError(
                rf'in the regex "{regex.source}", \b must come after any ^ and before any $, and cannot go with (?m). '
                "With (?a), which keeps to ASCII letters, it can go anywhere"
            )
    return regex


def _check_solid(call: Call) -> None:
    if can_be_empty(_check(call).root):
        raise PlanError(
            f'the regex "{call.options[0]}" can match empty text, where the engines differ. Write + for *, '
            "or otherwise make it match at least one character"
        )


def _search(site: Site, regex: Regex) -> str:
    if regex.literal:
        return f"contains({site[0]}, {site.constant(regex.literal)})"
    name = "regexp_like" if site.spark else "regexp_matches"
    return _run(site, regex, lambda text, pattern: f"{name}({text}, {site.constant(pattern)})")


def _full_match(site: Site) -> str:
    regex = parse(site.options[0])
    return _search(site, replace(regex, root=Series((Anchor("start"), regex.root, Anchor("end")))))


def _extract_all(site: Site) -> str:
    return _run(
        site, parse(site.options[0]), lambda text, pattern: f"regexp_extract_all({text}, {site.constant(pattern)}, 0)"
    )


def _captures(site: Site, numbers: list[int]) -> str:
    """A list of these groups of the first match; null if there is none."""
    regex = parse(site.options[0])
    regex = replace(regex, root=Group(regex.root, 0))
    if site.spark:
        return site.share(_captures_on_spark(site, regex, numbers))
    names = [f"'g{number}'" for number in numbers]

    def first(text: str, pattern: str) -> str:
        # Unlike regexp_extract, this tells an unused group, and no match, from empty text.
        matches = f"regexp_extract_all({text}, {site.constant(pattern)}, {list_of(site, names)})"
        return item_at(
            site, mapped(site, matches, lambda match: list_of(site, [f"{match}[{name}]" for name in names])), 1
        )

    return site.share(_run(site, regex, first, numbers))


def _captures_on_spark(site: Site, regex: Regex, numbers: list[int]) -> str:
    # Spark extracts one group a run. One replacement lays them all out, unless the text holds the separator.
    pattern, places = Java(numbers).write(regex.root), range(1, len(numbers) + 1)
    layout = site.constant(_SEPARATOR.join(["", *(f"${place}" for place in places), ""]))
    separator, plain = site.constant(_SEPARATOR), site.constant(pattern)
    at_once = f"split(regexp_replace({site[0]}, {site.constant(pattern + '(?s:.*)')}, {layout}), {separator}, -1)"
    singly = list_of(site, ["''", *(f"regexp_extract({site[0]}, {plain}, {place})" for place in places)])
    pieces = site.share(
        f"CASE WHEN NOT contains({site[0]}, {separator}) THEN {at_once}"
        f" WHEN regexp_like({site[0]}, {plain}) THEN {singly} END"
    )
    groups = [
        _if_used(site, regex, number, item_at(site, pieces, place + 1))
        for place, number in zip(places, numbers, strict=True)
    ]
    return f"CASE WHEN array_size({pieces}) > 1 THEN {list_of(site, groups)} END"


def _if_used(site: Site, regex: Regex, number: int, text: str) -> str:
    """Spark gives empty text for a group that took no part in the match."""
    if number in certain_groups(regex.root):
        return text
    if not any(isinstance(node, Group) and node.number == number and can_be_empty(node) for node in walk(regex.root)):
        return f"nullif({text}, '')"
    used = site.constant(rf"\A(?>{_SKIP}{Java(witnessed=number).write(regex.root)})\1")
    return f"CASE WHEN {text} <> '' OR regexp_like({site[0]}, {used}) THEN {text} END"


def _groups(site: Site) -> str:
    return _captures(site, list(range(1, parse(site.options[0]).groups + 1)) or [0])


def _extract(site: Site) -> str:
    regex, number = _with_wanted_group(site)
    if not _is_filled(regex, number):
        return item_at(site, _captures(site, [number]), 1)
    found = _run(site, regex, lambda text, pattern: f"regexp_extract({text}, {site.constant(pattern)}, 1)", [number])
    return "CASE WHEN {0} <> '' THEN {0} END".format(site.share(found))


def _extract_fails(site: Site) -> str:
    regex, number = _with_wanted_group(site)
    found = site.fill("{value}") if _is_filled(regex, number) else _captures(site, [number])
    return f"{found} IS NULL AND {site[0]} IS NOT NULL"


def _with_wanted_group(site: Site) -> tuple[Regex, int]:
    regex = parse(site.options[0])
    return replace(regex, root=Group(regex.root, 0)), regex.group(site.options[1])


def _is_filled(regex: Regex, number: int) -> bool:
    """Whether empty text for a group can only mean no match, so that the engines' own, quicker extraction will do."""
    nodes = list(walk(regex.root))
    solid = {node.number for node in nodes if isinstance(node, Group) and not can_be_empty(node)}
    return number in solid & certain_groups(regex.root) and Anchor("boundary") not in nodes


def _template(regex: Regex, replacement: Any) -> list[str | int]:
    """A replacement's text and the numbers of the groups in it, as Python reads them."""
    if not isinstance(replacement, str):
        raise PlanError(
            f"a replacement must be text that is known when the pipe is built, not {type(replacement).__name__}"
        )
    pieces: list[str | int] = []
    for token in re.finditer(r"(?s)\\g<([^>]*)>|\\(?:0[0-7]{0,2}|[0-7]{3})|\\([0-9]{1,2})|\\.?|[^\\]+", replacement):
        if (key := token[1] or token[2]) is not None:
            pieces.append(regex.group(int(key) if key.isdecimal() else key))
            continue
        try:
            pieces.append(re.sub("", token[0], ""))
        except re.error as error:
            raise PlanError(f'the replacement "{replacement}" is not valid: {error.msg}') from None
    if len({piece for piece in pieces if isinstance(piece, int)}) > 9:
        raise PlanError("a replacement may use 9 groups at most")
    return pieces


def _check_replace(call: Call) -> None:
    regex, (_, replacement, everywhere) = _check(call), call.options
    anchored = isinstance(regex.root, Series) and regex.root.items[:1] == (Anchor("start"),)
    if _template(regex, replacement) and everywhere and not anchored:
        _check_solid(call)


def _replace(site: Site) -> str:
    regex, everywhere = parse(site.options[0]), site.options[2]
    pieces = _template(regex, site.options[1])
    if regex.literal and everywhere and all(isinstance(piece, str) for piece in pieces):
        return f"replace({site[0]}, {site.constant(regex.literal)}, {site.constant(''.join(map(str, pieces)))})"
    used = sorted({piece for piece in pieces if isinstance(piece, int)})
    skipping = site.spark and not everywhere  # Spark replaces every match, but only one can start at the start
    special, sigil = (r"[\\$0-9]", "$") if site.spark else (r"\\", "\\")
    written = "$1" * skipping + "".join(
        re.sub(special, r"\\\g<0>", piece) if isinstance(piece, str) else f"{sigil}{used.index(piece) + 1 + skipping}"
        for piece in pieces
    )

    def substitute(text: str, pattern: str) -> str:
        pattern = rf"\A({_SKIP}){pattern}" if skipping else pattern
        flags = ", 'g'" if everywhere and not site.spark else ""
        return f"regexp_replace({text}, {site.constant(pattern)}, {site.constant(written)}{flags})"

    return _run(site, replace(regex, root=Group(regex.root, 0)), substitute, used)


def _check_split(call: Call) -> None:
    _check_solid(call)
    limit = call.options[1]
    if limit is not None and (not isinstance(limit, int) or not 1 <= limit <= 1000):
        raise PlanError(f"the limit is a number of pieces from 1 to 1000, not {limit!r}")
    require_compilable(parse(call.options[0]), copies=limit or 1)


def _split(site: Site) -> str:
    regex, limit = parse(site.options[0]), site.options[1]
    if site.spark:
        return _run(site, regex, lambda text, pattern: f"split({text}, {site.constant(pattern)}, {limit or -1})")
    if regex.literal:
        separator = site.constant(regex.literal)
        pieces = site.share(f"string_split({site[0]}, {separator})")
        return _limited(pieces, limit, f"array_to_string({pieces}[{limit}:], {separator})")

    def cut(text: str, pattern: str) -> str:
        pieces = site.share(f"string_split_regex({text}, {site.constant(pattern)})")
        leading = site.constant(r"\A" + f"{_SKIP}{pattern}" * ((limit or 1) - 1))
        return _limited(pieces, limit, f"regexp_replace({text}, {leading}, '')")

    return _run(site, regex, cut)


def _limited(pieces: str, limit: int | None, remainder: str) -> str:
    if limit is None:
        return pieces
    return f"CASE WHEN len({pieces}) > {limit} THEN list_append({pieces}[:{limit - 1}], {remainder}) ELSE {pieces} END"


def _no_match(call: Call) -> list[str | int]:
    return [0, f' does not match the regex "{call.options[0]}"']


ROWS = [
    Function(
        "contains_regex",
        _TEST,
        "s.str.contains(regex)",
        "Whether it matches anywhere.",
        lambda site: _search(site, parse(site.options[0])),
        check=_check,
    ),
    Function(
        "full_match", _TEST, "s.str.fullmatch(regex)", "Whether it matches the whole text.", _full_match, check=_check
    ),
    Function(
        "extract",
        _TEXT,
        "s.str.extract(regex, group)",
        "One group of the first match, by number or name: by default the first, or the whole match if there is none.",
        _extract,
        fails=Failure("nothing matches", _no_match, _extract_fails),
        check=lambda call: _check(call).group(call.options[1]),
    ),
    Function(
        "groups",
        _TEXTS,
        "s.str.groups(regex)",
        "The groups of the first match, or the whole match if there are none. An unused group is null.",
        _groups,
        fails=Failure("nothing matches", _no_match),
        check=_check,
    ),
    Function(
        "extract_all",
        _TEXTS,
        "s.str.extract_all(regex)",
        "Every whole match. `count_matches` gives their number.",
        _extract_all,
        check=_check_solid,
    ),
    Function(
        "replace_regex",
        _TEXT,
        "s.str.replace(regex, replacement, all)",
        r"Every match, or the first. `\1` and `\g<name>` stand for groups.",
        _replace,
        check=_check_replace,
    ),
    Function(
        "split",
        _TEXTS,
        "s.str.split(regex, limit)",
        "Empty pieces are kept. With a limit on their number, the last keeps the remainder.",
        _split,
        check=_check_split,
    ),
]
