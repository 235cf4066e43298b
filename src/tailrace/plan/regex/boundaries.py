r"""Doing without a `\b` at either end of a regex. For DuckDB, one needs a slow pass that marks each word."""

from collections.abc import Iterator
from dataclasses import replace

from tailrace.plan.regex.characters import WORD
from tailrace.plan.regex.syntax import Anchor, Choice, Group, Node, Repeat, Series, can_be_empty, first_characters, walk

BOUNDARY = Anchor("boundary")
_NON_WORD = replace(WORD, negated=True)


def without_needless_boundaries(root: Node) -> Node:
    r"""`\b\w+\b` and its like take whole words anyway."""
    _, inner, _ = _apart(root)
    items = list(_in_turn(inner))
    runs = [item for item in items if isinstance(item, Repeat) and not item.lazy and item.item == Series((WORD,))]
    only_words = all(item == WORD or item in runs for item in items)
    return inner if only_words and any(run.most is None for run in runs) and not can_be_empty(inner) else root


def taking_neighbours(root: Node) -> Node | None:
    """A regex whose group 0 is this one's first match, and that takes the character beside it to see a boundary."""
    leading, inner, trailing = _apart(root)
    steps = [1] * leading + [-1] * trailing
    if not steps or BOUNDARY in walk(inner) or not all(is_bounded_by_words(inner, step) for step in steps):
        return None
    before = [Choice((Anchor("start"), _NON_WORD))] if leading else []
    after = [Choice((Anchor("end"), _NON_WORD))] if trailing else []
    return Series((*before, Group(inner, 0), *after))


def is_bounded_by_words(node: Node, step: int = 1) -> bool:
    """Whether each match starts with a character of a word, or with a `step` of -1 ends with one."""
    return not can_be_empty(node) and all(edge.only_words for edge in first_characters(node, step))


def _apart(root: Node) -> tuple[bool, Node, bool]:
    """Whether a boundary comes first, what lies between, and whether one comes last."""
    items = root.items if isinstance(root, Series) else (root,)
    leading, trailing = items[:1] == (BOUNDARY,), items[-1:] == (BOUNDARY,)
    return leading, Series(items[leading : len(items) - trailing]), trailing


def _in_turn(node: Node) -> Iterator[Node]:
    match node:
        case Series(items):
            for item in items:
                yield from _in_turn(item)
        case Group(item):
            yield from _in_turn(item)
        case _:
            yield node
