"""A regex written out for RE2 or for Java. No flag or shorthand is used whose meaning differs between them."""

import sys
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from tailrace.frozen import frozen
from tailrace.plan.regex import characters as sets
from tailrace.plan.regex.boundaries import BOUNDARY, is_bounded_by_words
from tailrace.plan.regex.characters import Characters
from tailrace.plan.regex.syntax import Anchor, Choice, Group, Node, Repeat, Series, walk

MARK = "\ufdd0"  # a noncharacter: Unicode keeps it for a program's own use
# Java looks back by whole characters only if the regex holds one of two UTF-16 units, unescaped. This one is a letter.
_JAVA_WORD = "[_\\p{L}\\p{N}\U00010000]"


@frozen
class _Writer:
    captured: Collection[int] = ()  # the other groups do not capture, and are not numbered

    def write(self, node: Node) -> str:
        match node:
            case Characters():
                return self.characters(node)
            case Anchor(kind):
                return self.anchor(kind)
            case Series(items):
                return "".join(map(self.write, items))
            case Choice(items):
                return f"(?:{'|'.join(map(self.write, items))})"
            case Group(item, number):
                return self.group(self.write(item), number)
            case Repeat(item, least, most, lazy):
                count = {(0, None): "*", (1, None): "+", (0, 1): "?"}.get((least, most))
                return self.repeatable(item) + (count or f"{{{least},{'' if most is None else most}}}") + "?" * lazy

    def group(self, inner: str, number: int) -> str:
        return f"({inner})" if number in self.captured else inner

    def repeatable(self, node: Node) -> str:
        single = isinstance(node, Series) and len(node.items) == 1 and isinstance(node.items[0], Characters)
        return self.write(node) if single else f"(?:{self.write(node)})"

    def characters(self, node: Characters) -> str:
        if only := node.only:
            return _escaped(ord(only))
        members = self.members(node)
        if not members:
            return f"[{'' if node.negated else '^'}{_spans(((0, sys.maxunicode),))}]"
        return f"[{'^' * node.negated}{members}]"

    def members(self, node: Characters) -> str:
        raise NotImplementedError

    def anchor(self, kind: str) -> str:
        return {"start": r"\A", "end": r"\z", "line start": "(?m:^)", "line end": "(?m:$)"}.get(kind, r"\b")


class Re2(_Writer):
    def members(self, node: Characters) -> str:
        properties = (f"\\{'p' if wanted else 'P'}{{{name}}}" for name, wanted in node.properties)
        return _spans(node.ranges) + "".join(properties) + (_spans(sets.non_word_ranges()) if node.non_word else "")


class AsciiRe2(Re2):
    """For text that is all ASCII, where RE2's `\\b` is right and small classes run several times faster."""

    def characters(self, node: Characters) -> str:
        return super().characters(_within_ascii(node))


class MarkedRe2(Re2):
    """For text with marks put at each word boundary. RE2's own `\\b` knows only ASCII letters."""

    def characters(self, node: Characters) -> str:
        return f"{_escaped(ord(MARK))}*{super().characters(sets.without(node, MARK))}"

    def repeatable(self, node: Node) -> str:
        return f"(?:{self.write(node)})"

    def anchor(self, kind: str) -> str:
        mark = _escaped(ord(MARK))
        return mark if kind == "boundary" else f"{mark}*" * kind.endswith("end") + super().anchor(kind)


@frozen
class Java(_Writer):
    witnessed: int | None = None  # this group holds an empty one, which a backreference can test

    def write(self, node: Node) -> str:
        if isinstance(node, Series):
            return "".join(self._item_of(node.items, place) for place in range(len(node.items)))
        if not (isinstance(node, Repeat) and self._keeps_stale_groups(node)):
            return super().write(node)
        earlier = replace(node, least=max(node.least - 1, 0), most=node.most and node.most - 1)
        rounds = Java().write(earlier) + self.write(node.item)
        return rounds if node.least else f"(?:{rounds})?" + "?" * node.lazy

    def _item_of(self, items: tuple[Node, ...], place: int) -> str:
        """Beside a character of a word, a boundary has only the other side to look at."""
        if items[place] == BOUNDARY:
            if is_bounded_by_words(Series(items[place + 1 :])):
                return f"(?<!{_JAVA_WORD})"
            if is_bounded_by_words(Series(items[:place]), -1):
                return f"(?!{_JAVA_WORD})"
        return self.write(items[place])

    def _keeps_stale_groups(self, node: Repeat) -> bool:
        """When Java gives back a round of a fixed length, it keeps that round's groups. So the last is written out."""
        parts = list(walk(node.item))
        varies = any(isinstance(part, Choice) or _has_range(part) for part in parts)
        numbers = {each.number for each in parts if isinstance(each, Group)}
        is_loop = node.most != 0 and (node.least, node.most) != (0, 1)
        return is_loop and not varies and not numbers.isdisjoint([*self.captured, self.witnessed])

    def group(self, inner: str, number: int) -> str:
        return f"{inner}()" if number == self.witnessed else super().group(inner, number)

    def characters(self, node: Characters) -> str:
        lacks_few = node.ranges and (node.ranges[0][0], node.ranges[-1][1]) == (0, sys.maxunicode)
        if lacks_few and not (node.properties or node.non_word):
            node = Characters(sets.complement(node.ranges), negated=not node.negated)
        return super().characters(node)

    def members(self, node: Characters) -> str:
        properties = (
            f"\\{'p' if wanted else 'P'}{{{'Is' * (name in sets.SCRIPTS)}{name}}}" for name, wanted in node.properties
        )
        return _java_spans(node.ranges) + "".join(properties) + (r"[^_\p{L}\p{N}]" if node.non_word else "")

    def anchor(self, kind: str) -> str:
        if kind.endswith("boundary"):
            word = _JAVA_WORD if kind == "boundary" else "[_A-Za-z0-9]"
            return f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
        return {"line start": r"(?:\A|(?<=\n))", "line end": r"(?=\n|\z)"}.get(kind) or super().anchor(kind)


def _java_spans(ranges: sets.Ranges) -> str:
    """Java has a table for the first 256 characters, if they are listed singly. Any other member costs a call each."""
    if len(ranges) < 2:
        return _spans(ranges)
    listed = "".join(_escaped(code) for low, high in ranges for code in range(low, min(high + 1, 256)))
    rest = tuple((max(low, 256), high) for low, high in ranges if high >= 256)
    return listed + (f"[{_spans(((rest[0][0], rest[-1][1]),))}&&[{_spans(rest)}]]" if len(rest) > 1 else _spans(rest))


def _has_range(node: Node) -> bool:
    return isinstance(node, Repeat) and node.least != node.most


@lru_cache(maxsize=1024)
def _within_ascii(node: Characters) -> Characters:
    return Characters(sets.ranges_of(filter(node.may_hold, map(chr, range(128)))))


def _spans(ranges: sets.Ranges) -> str:
    return "".join(_escaped(low) if low == high else f"{_escaped(low)}-{_escaped(high)}" for low, high in ranges)


def _escaped(code: int) -> str:
    if 32 <= code < 127:
        return chr(code) if chr(code).isalnum() or chr(code) in " _,:;/@=\"'%<>" else "\\" + chr(code)
    return f"\\x{{{code:x}}}"
