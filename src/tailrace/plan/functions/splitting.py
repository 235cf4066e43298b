"""Cutting text at a regex. Spark's function takes a limit on the pieces, and DuckDB's does not."""

from dataclasses import replace

from tailrace.plan.functions.matching import SEPARATOR, SKIP, regex_of, run
from tailrace.plan.functions.table import Site
from tailrace.plan.regex.characters import Characters
from tailrace.plan.regex.syntax import Anchor, Node, Regex, Repeat, Series
from tailrace.plan.regex.writing import Java, Re2

_MOST_PIECES_OF_A_HEAD = 50  # keeps its regex small
_QUICKLY_COMPILED = 30  # characters


def split(site: Site) -> str:
    regex, limit = regex_of(site), site.options[1]
    if site.spark:
        return _split_on_spark(site, regex, limit)
    if regex.literal:
        separator = site.constant(regex.literal)
        pieces = site.share(f"string_split({site[0]}, {separator})")
        return _limited(pieces, limit, f"array_to_string({pieces}[{limit}:], {separator})")
    if limit and 1 < limit <= _MOST_PIECES_OF_A_HEAD and (head := _head(regex.root, limit - 1)):
        return _split_head(site, Re2().write(regex.root), Re2().write(head), limit)

    def cut(text: str, pattern: str) -> str:
        pieces = site.share(f"string_split_regex({text}, {site.constant(pattern)})")
        leading = site.constant(r"\A" + f"{SKIP}{pattern}" * ((limit or 1) - 1))
        return _limited(pieces, limit, f"regexp_replace({text}, {leading}, '')")

    return run(site, regex, cut)


def _split_on_spark(site: Site, regex: Regex, limit: int | None) -> str:
    """Spark's `split` compiles its regex for every row, unless that is one character. Its `regexp_replace` does not."""
    is_bare = len(literal := regex.literal or "") == 1 and not (literal.isascii() and literal.isprintable())
    pattern = literal if is_bare else Java().write(regex.root)
    plain = f"split({site[0]}, {site.constant(pattern)}, {limit or -1})"
    if limit or len(pattern) <= _QUICKLY_COMPILED:
        return plain
    separator = site.constant(SEPARATOR)
    marked = f"regexp_replace({site[0]}, {site.constant(pattern)}, {separator})"
    return f"CASE WHEN contains({site[0]}, {separator}) THEN {plain} ELSE split({marked}, {separator}, -1) END"


def _limited(pieces: str, limit: int | None, remainder: str) -> str:
    if limit is None:
        return pieces
    return f"CASE WHEN len({pieces}) > {limit} THEN list_append({pieces}[:{limit - 1}], {remainder}) ELSE {pieces} END"


def _head(separator: Node, cuts: int) -> Node | None:
    """A regex for the text through that many separators, if each is one character of a set, or a run of them."""
    match separator:
        case Series([Characters() as inside]):
            shortest = 0
        case Series([Repeat(Series([Characters() as inside]), 1, None, False)]):
            shortest = 1  # or one run could pass for two
        case _:
            return None
    outside = replace(inside, negated=not inside.negated)
    first, later = ((Repeat(outside, least, None, False), separator) for least in (0, shortest))
    return Series((Anchor("start"), *first, *later * (cuts - 1)))


def _split_head(site: Site, separator: str, head: str, limit: int) -> str:
    """Each cut is a search of its own, so the remainder is spared them."""
    separator, head = site.constant(separator), site.constant(head)
    start = site.share(f"regexp_extract({site[0]}, {head})")
    pieces = f"string_split_regex({start}, {separator})[:{limit - 1}]"
    limited = f"list_append({pieces}, regexp_replace({site[0]}, {head}, ''))"
    return f"CASE WHEN {start} <> '' THEN {limited} ELSE string_split_regex({site[0]}, {separator}) END"
