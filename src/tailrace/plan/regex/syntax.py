"""A regex as a small tree. Python's own parser reads it, so the syntax and its errors are Python's."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from tailrace.errors import PlanError, suggestion
from tailrace.frozen import frozen
from tailrace.plan.regex import characters as sets
from tailrace.plan.regex.characters import Characters

MOST_REPEATS = 1000  # RE2's limit, which also holds for the product of nested counts
_LONGEST, _DEEPEST = 100_000, 50
_LARGEST = 600_000  # RE2 gives up at about 700,000 instructions
_STAND_IN = 0xD800  # no text holds a surrogate, so these can carry `\p{…}` through Python's parser
_ESCAPE = re.compile(r"(?s)\\(?:([pP])(?:\{([^}]*)\}|(\w))|x\{([0-9a-fA-F]{1,6})\}|(z)|.)")
_UNSHARED = {
    "ASSERT": "lookahead and lookbehind",
    "ASSERT_NOT": "lookahead and lookbehind",
    "FAILURE": "lookahead and lookbehind",
    "GROUPREF": "backreferences",
    "GROUPREF_EXISTS": "conditional groups",
    "POSSESSIVE_REPEAT": "possessive repeats",
    "ATOMIC_GROUP": "atomic groups",
}


@frozen
class Anchor:
    kind: str  # start, end, line start, line end, boundary or ascii boundary


@frozen
class Series:
    items: tuple[Node, ...]


@frozen
class Choice:
    items: tuple[Node, ...]


@frozen
class Group:
    item: Node
    number: int


@frozen
class Repeat:
    item: Node
    least: int
    most: int | None
    lazy: bool


type Node = Characters | Anchor | Series | Choice | Group | Repeat


@frozen
class Regex:
    source: str
    root: Node
    groups: int
    names: Mapping[str, int]

    @property
    def literal(self) -> str | None:
        """The only text that it matches, if it is plain text."""
        items = self.root.items if isinstance(self.root, Series) else ()
        characters = [item.only for item in items if isinstance(item, Characters) and item.only]
        return "".join(characters) if items and len(characters) == len(items) else None

    def group(self, key: object) -> int:
        """The number of a group, given its number or its name."""
        number = self.names.get(key) if isinstance(key, str) else key
        if not isinstance(number, int) or not 0 <= number <= self.groups:
            raise PlanError(f'the regex "{self.source}" has no group {key!r}')
        return number


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Series | Choice):
        for item in node.items:
            yield from walk(item)
    elif isinstance(node, Group | Repeat):
        yield from walk(node.item)


def can_be_empty(node: Node) -> bool:
    match node:
        case Series(items):
            return all(map(can_be_empty, items))
        case Choice(items):
            return any(map(can_be_empty, items))
        case Group(item):
            return can_be_empty(item)
        case Repeat(item, least):
            return least == 0 or can_be_empty(item)
    return isinstance(node, Anchor)


def first_characters(node: Node, step: int = 1) -> Iterator[Characters]:
    """The sets from which the first character of a match comes, or with a `step` of -1 the last."""
    match node:
        case Characters():
            yield node
        case Series(items) | Choice(items):
            for item in items[::step]:
                yield from first_characters(item, step)
                if isinstance(node, Series) and not can_be_empty(item):
                    return
        case Group(item) | Repeat(item):
            yield from first_characters(item, step)


def certain_groups(node: Node) -> set[int]:
    """The groups that take part in every match."""
    match node:
        case Series(items):
            return set().union(*map(certain_groups, items))
        case Group(item, number):
            return {number, *certain_groups(item)}
        case Repeat(item, least) if least:
            return certain_groups(item)
    return set()


def solid_groups(root: Node) -> set[int]:
    """The groups that never match empty text."""
    return {node.number for node in walk(root) if isinstance(node, Group) and not can_be_empty(node)}


def _size(node: Node) -> int:
    """Roughly how many instructions RE2 compiles a regex to. It spells a class out in UTF-8."""
    match node:
        case Characters(ranges, properties):
            tables = sum(200 if name[0] in "NZC" else 1400 for name, _ in properties)
            return 1600 * node.non_word + tables + 10 * node.negated + sum(1 if high < 128 else 6 for _, high in ranges)
        case Series(items) | Choice(items):
            return sum(map(_size, items))
        case Group(item):
            return _size(item) + 2
        case Repeat(item, least, most):
            return (_size(item) + 1) * (most or least + 1)
    return 1


def require_compilable(regex: Regex, copies: int = 1) -> None:
    if _size(regex.root) * copies > _LARGEST:
        raise PlanError(
            f'the regex "{regex.source:.200}" is too large for DuckDB. Lower its counts, or keep to ASCII with (?a)'
        )


def parse(source: object) -> Regex:
    if not isinstance(source, str):
        raise PlanError(f"a regex must be text that is known when the pipe is built, not {type(source).__name__}")
    if len(source) > _LONGEST:
        raise PlanError(f"a regex may have {_LONGEST:,} characters at most")
    return _parse(source)


@lru_cache(maxsize=512)
def _parse(source: str) -> Regex:
    reader = _Reader()
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            parsed = _parser.parse(reader.prepare(source))
        root = reader.series(parsed, parsed.state.flags, 0, 1)
    except (re.error, OverflowError, ValueError) as error:
        raise PlanError(f'the regex "{source}" is not valid: {getattr(error, "msg", error)}') from None
    except RecursionError:
        raise PlanError(f"a regex may nest {_DEEPEST} levels deep at most") from None
    except PlanError as error:
        raise PlanError(f'the regex "{source}" cannot be used: {error}') from None
    return Regex(source, root, parsed.state.groups - 1, parsed.state.groupdict)


class _Reader:
    """Turns what Python's parser gives into our nodes, with the flags worked in."""

    def __init__(self) -> None:
        self._properties: list[tuple[str, bool]] = []

    def prepare(self, source: str) -> str:
        if posix := re.search(
            r"\[:\^?(alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit):\]", source
        ):
            raise PlanError(rf"Python has no POSIX classes such as {posix[0]}. Use a range, or \p{{L}} and its like")
        return _ESCAPE.sub(self._in_pythons_terms, source)

    def _in_pythons_terms(self, escape: re.Match[str]) -> str:
        letter, braced, short, hexadecimal, end = escape.groups()
        if not letter:
            return f"\\U{int(hexadecimal, 16):08x}" if hexadecimal else r"\Z" if end else escape[0]
        if (name := short or braced) not in sets.CATEGORIES | sets.SCRIPTS:
            raise PlanError(
                f'no Unicode category or script "{name}".{suggestion(name, sets.CATEGORIES | sets.SCRIPTS)}'
            )
        if (wanted := (name, letter == "p")) not in self._properties:
            self._properties.append(wanted)
        return chr(_STAND_IN + self._properties.index(wanted))

    def series(self, parsed: Any, flags: int, depth: int, repeats: int) -> Series:
        if depth > _DEEPEST:
            raise RecursionError
        return Series(tuple(self._node(str(code), detail, flags, depth + 1, repeats) for code, detail in parsed))

    def _node(self, code: str, detail: Any, flags: int, depth: int, repeats: int) -> Node:
        match code:
            case "LITERAL" | "NOT_LITERAL":
                return replace(self._characters([("LITERAL", detail)], flags), negated=code == "NOT_LITERAL")
            case "IN":
                return self._characters(detail, flags)
            case "ANY":
                return Characters(sets.ranges_of("" if flags & re.DOTALL else "\n"), negated=True)
            case "AT":
                return _anchor(str(detail), flags)
            case "BRANCH":
                return Choice(tuple(self.series(branch, flags, depth, repeats) for branch in detail[1]))
            case "SUBPATTERN":
                number, on, off, inner = detail
                item = self.series(inner, (flags & ~(re.ASCII if on & re.UNICODE else 0) | on) & ~off, depth, repeats)
                return Group(item, number) if number else item
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most = detail[0], None if detail[1] == _parser.MAXREPEAT else detail[1]
                if (repeats := repeats * max(1, most or least)) > MOST_REPEATS:
                    raise PlanError(f"a count may be {MOST_REPEATS} at most")
                item = self.series(detail[2], flags, depth, repeats)
                if most not in (0, 1) and can_be_empty(item):
                    raise PlanError("it repeats a part that can match empty text, which the engines do differently")
                return Repeat(item, least, most, code == "MIN_REPEAT")
        raise PlanError(f"DuckDB has no {_UNSHARED[code]}")

    def _characters(self, members: Any, flags: int) -> Characters:
        ranges, parts = [], []
        for code, detail in members:
            if str(code) == "RANGE":
                ranges.append(detail)
            elif str(code) == "CATEGORY":
                parts.append(_shorthand(str(detail), bool(flags & re.ASCII)))
            elif str(code) == "LITERAL" and 0 <= detail - _STAND_IN < len(self._properties):
                parts.append(Characters(properties=(self._properties[detail - _STAND_IN],)))
            elif str(code) == "LITERAL":
                ranges.append((detail, detail))
        written = sets.merged(ranges)
        if flags & re.IGNORECASE:
            written = sets.in_any_case(written, bool(flags & re.ASCII))
        found = Characters(
            sets.merged([*written, *(each for part in parts for each in part.ranges)]),
            tuple(dict.fromkeys(each for part in parts for each in part.properties)),
            any(part.non_word for part in parts),
            str(members[0][0]) == "NEGATE",
        )
        if replace(found, negated=False) == Characters(non_word=True):
            return replace(sets.WORD, negated=not found.negated)
        return found


def _shorthand(code: str, ascii_only: bool) -> Characters:
    kind, wanted = code.rpartition("_")[2], "_NOT_" not in code
    if ascii_only or kind == "SPACE":
        ascii_members = re.findall(rf"(?a)\{kind[0].lower()}", "".join(map(chr, range(128))))
        ranges = sets.ranges_of(ascii_members if ascii_only else sets.WHITESPACE)
        return Characters(ranges if wanted else sets.complement(ranges))
    if kind == "DIGIT":
        return Characters(properties=(("Nd", wanted),))
    return sets.WORD if wanted else Characters(non_word=True)


def _anchor(code: str, flags: int) -> Anchor:
    if code == "AT_BOUNDARY":
        return Anchor("ascii boundary" if flags & re.ASCII else "boundary")
    if code == "AT_NON_BOUNDARY":
        raise PlanError(r"DuckDB's \B does not work on Unicode text")
    side = "start" if "BEGINNING" in code else "end"
    return Anchor(f"line {side}" if flags & re.MULTILINE and not code.endswith("STRING") else side)
