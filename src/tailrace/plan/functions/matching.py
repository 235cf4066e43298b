"""Running a call's regex on either engine, in the quickest form that has its meaning."""

from collections.abc import Callable, Collection
from dataclasses import replace

from tailrace.plan import types as t
from tailrace.plan.functions.spelling import mapped
from tailrace.plan.functions.table import Site
from tailrace.plan.regex.boundaries import BOUNDARY, taking_neighbours, without_needless_boundaries
from tailrace.plan.regex.characters import WORD
from tailrace.plan.regex.syntax import Group, Regex, parse, walk
from tailrace.plan.regex.writing import MARK, AsciiRe2, Java, MarkedRe2, Re2

SKIP = "(?s:.*?)"
SEPARATOR = "\x1f"  # stands between pieces, in text that does not hold it

_Use = Callable[[str, str], str]


def regex_of(site: Site) -> Regex:
    regex = parse(site.options[0])
    return replace(regex, root=without_needless_boundaries(regex.root))


def for_first_match(site: Site, regex: Regex) -> Regex:
    """The regex, or a quicker one that finds the same first match, with the whole of that as group 0."""
    return replace(regex, root=(not site.spark and taking_neighbours(regex.root)) or Group(regex.root, 0))


def run(site: Site, regex: Regex, use: _Use, captured: Collection[int] = ()) -> str:
    """Give `use` the text and the translated regex. It makes a bool, a replacement, or a list of text."""
    if site.spark:
        return use(site[0], Java(captured).write(regex.root))
    boundaries = sum(node == BOUNDARY for node in walk(regex.root))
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
    marked = f"regexp_replace({site[0]}, {words}, {wrapped}, 'g')"
    if probe := taking_neighbours(regex_of(site).root):  # text that has no match can do without marks
        has_match = f"regexp_matches({site[0]}, {site.constant(Re2().write(probe))})"
        marked = f"CASE WHEN {has_match} THEN {marked} ELSE {site[0]} END"
    result = use(marked, MarkedRe2(captured).write(regex.root))
    if site.call.type == t.BOOL:
        return result
    return unmarked(result) if site.call.function == "replace_regex" else mapped(site, result, unmarked)
