"""Sets of characters, with the meaning that Python gives to `\\w`, `\\d`, `\\s` and ignoring case."""

import re
import sys
import unicodedata
from array import array
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from tailrace.errors import PlanError
from tailrace.frozen import frozen

Ranges = tuple[tuple[int, int], ...]

WHITESPACE = " \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
CATEGORIES = frozenset(
    "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk So Z Zs Zl Zp Cc Cf Co".split()  # noqa: SIM905
)
SCRIPTS = frozenset(
    """Arabic Armenian Bengali Bopomofo Cherokee Cyrillic Devanagari Ethiopic Georgian Greek Gujarati Gurmukhi Han
    Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Oriya Sinhala Syriac Tamil
    Telugu Thaana Thai Tibetan""".split()  # noqa: SIM905
)
_LAST_CASED = 0x1E943


@frozen
class Characters:
    """One character: of the ranges or the Unicode properties, or, if `negated`, of none of them."""

    ranges: Ranges = ()
    properties: tuple[tuple[str, bool], ...] = ()  # each with whether a character must have it or lack it
    non_word: bool = False  # `\W`, which is not a union of properties
    negated: bool = False

    @property
    def only(self) -> str | None:
        """The character, if there is just one."""
        single = len(self.ranges) == 1 and self.ranges[0][0] == self.ranges[0][1]
        return chr(self.ranges[0][0]) if single and self == Characters(self.ranges) else None

    @property
    def only_words(self) -> bool:
        """Whether each of the characters is surely one that `\\w` matches."""
        if self.negated or self.non_word:
            return self.negated and self.non_word
        listed = (chr(code) for low, high in self.ranges for code in range(low, high + 1))
        of_words = (wanted and name in CATEGORIES and name[0] in "LN" for name, wanted in self.properties)
        return all(of_words) and all(map(WORD.may_hold, listed))

    def may_hold(self, character: str) -> bool:
        """Exact for ASCII. Python knows no scripts, so with those any other character may be held."""
        if not character.isascii() and any(name in SCRIPTS for name, _ in self.properties):
            return True
        return self.negated != (
            any(low <= ord(character) <= high for low, high in self.ranges)
            or any(_has(character, name) == wanted for name, wanted in self.properties)
            or (self.non_word and not re.match(r"\w", character))
        )


WORD = Characters(((ord("_"), ord("_")),), (("L", True), ("N", True)))


def _has(character: str, name: str) -> bool:
    if name in SCRIPTS:
        return name == "Latin" and character.isalpha()
    return unicodedata.category(character).startswith(name)


def merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    result: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1] + 1:
            result[-1] = result[-1][0], max(high, result[-1][1])
        else:
            result.append((low, high))
    return tuple(result)


def ranges_of(characters: Iterable[str]) -> Ranges:
    return merged((ord(each), ord(each)) for each in characters)


def complement(ranges: Ranges) -> Ranges:
    lows, highs = [0, *(high + 1 for _, high in ranges)], [*(low - 1 for low, _ in ranges), sys.maxunicode]
    return tuple((low, high) for low, high in zip(lows, highs, strict=True) if low <= high)


def in_any_case(ranges: Ranges, ascii_only: bool) -> Ranges:
    """The ranges and whatever Python matches with them when it ignores case. The engines' own rules differ."""
    if not ranges:
        return ranges
    members = "".join(f"\\U{low:08x}-\\U{high:08x}" for low, high in ranges)
    candidates = _ASCII_LETTERS + "İıſ\u212a" if ranges[-1][1] < 128 else _cased()
    return merged(ranges + ranges_of(re.findall(f"(?i{'a' * ascii_only})[{members}]", candidates)))


_ASCII_LETTERS = "".join(filter(str.isalpha, map(chr, range(128))))


@cache
def _cased() -> str:
    return "".join(each for each in map(chr, range(_LAST_CASED + 1)) if each.lower() != each.upper())


@cache
def non_word_ranges() -> Ranges:
    everything = array("I", range(sys.maxunicode + 1)).tobytes().decode(f"utf-32-{sys.byteorder[0]}e", "surrogatepass")
    return tuple((found.start(), found.end() - 1) for found in re.finditer(r"\W+", everything))


def without(node: Characters, noncharacter: str) -> Characters:
    """The same set, less a code point that has no category or script."""
    gap = ranges_of(noncharacter)
    if node.negated:
        return replace(node, ranges=merged(node.ranges + gap))
    lacked = [name for name, wanted in node.properties if not wanted]
    if lacked and node == Characters(properties=((lacked[0], False),)):
        return Characters(gap, ((lacked[0], True),), negated=True)
    if lacked:
        raise PlanError(r"a regex with \b cannot have \D or \P{…} beside other characters in a class")
    ranges = merged(node.ranges + (non_word_ranges() if node.non_word else ()))
    return Characters(complement(merged(complement(ranges) + gap)), node.properties)
