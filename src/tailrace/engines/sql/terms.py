"""Pieces of SQL that mention each other, laid out so that a piece used twice is written and computed once."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

_MENTION = re.compile("\0([0-9]+)\0")  # no query holds NUL
_DEEPEST = 40  # both engines parse and plan by recursion

Layers = list[list[tuple[str, str]]]


class Terms:
    """Hands out a short mention for each distinct piece of SQL. A piece can only mention earlier ones."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._numbers: dict[str, int] = {}
        self._verbatim: set[int] = set()
        self._named: set[int] = set()

    def mention(self, sql: str, verbatim: bool = False, named: bool = False) -> str:
        """A `verbatim` piece, such as a constant, is written out bare at each use. A `named` one never is."""
        if _MENTION.fullmatch(sql):
            return sql
        if sql not in self._numbers:
            self._numbers[sql] = len(self._pieces)
            self._pieces.append(sql)
        if verbatim:
            self._verbatim.add(self._numbers[sql])
        if named:
            self._named.add(self._numbers[sql])
        return f"\0{self._numbers[sql]}\0"

    def lay_out(self, results: Sequence[str], fresh: Callable[[str], str]) -> tuple[Layers, list[str]]:
        """Layers of named pieces, each using only the names before it, and the results in terms of them."""
        uses = self._count_uses(results)
        layers: Layers = []
        written: dict[int, str] = {}
        layers_needed: dict[int, int] = {}
        depths: dict[int, int] = {}

        def expand(sql: str) -> str:
            return _MENTION.sub(lambda found: written[int(found[1])], sql)

        for number in sorted(uses):
            piece = self._pieces[number]
            inner = _mentioned(piece)
            layer = max((layers_needed[each] for each in inner), default=0)
            depth = 1 + max((depths[each] for each in inner), default=0)
            if number in self._verbatim or (uses[number] == 1 and depth < _DEEPEST and number not in self._named):
                bare = number in self._verbatim or _is_one_call(piece)
                written[number] = expand(piece if bare else f"({piece})")
                layers_needed[number], depths[number] = layer, depth
            else:
                if layer == len(layers):
                    layers.append([])
                written[number] = fresh("part")
                layers[layer].append((written[number], expand(piece)))
                layers_needed[number], depths[number] = layer + 1, 0
        return layers, [expand(result) for result in results]

    def _count_uses(self, results: Sequence[str]) -> Counter[int]:
        uses = Counter(number for result in results for number in _mentioned(result))
        for number in reversed(range(len(self._pieces))):
            if number in uses:
                uses.update(_mentioned(self._pieces[number]))
        return uses


def _mentioned(sql: str) -> list[int]:
    return [int(number) for number in _MENTION.findall(sql)]


def _is_one_call(sql: str) -> bool:
    if not (start := re.match(r"\w+\(", sql)):
        return False
    open_brackets = 1
    for bracket in re.finditer(r"[()]", sql[start.end() : -1]):
        open_brackets += 1 if bracket[0] == "(" else -1
        if not open_brackets:
            return False
    return True
