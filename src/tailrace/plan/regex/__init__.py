"""Regexes in Python's syntax, translated for RE2 (DuckDB) and Java (Spark), or refused."""

from tailrace.plan.regex.characters import WORD, Characters
from tailrace.plan.regex.syntax import Anchor, Node, first_characters, parse, walk

__all__ = ["can_pass_over", "group_count", "only_within_pieces"]


def group_count(regex: str) -> int:
    return parse(regex).groups


def can_pass_over(regex: str, character: str) -> bool:
    """Whether the regex finds the same matches in a text if this character is taken from its start."""
    root = parse(regex).root
    starts = any(each.may_hold(character) for each in first_characters(root))
    return not starts and not any(_sees(node, character) for node in walk(root) if isinstance(node, Anchor))


def only_within_pieces(regex: str, separator: str) -> bool:
    """Whether the regex finds the same matches in a text as in its pieces, when it is cut at this character."""
    return not any(_sees(node, separator) for node in walk(parse(regex).root))


def _sees(node: Node, character: str) -> bool:
    """Whether this part of a regex can tell the character from an end of the text."""
    if isinstance(node, Anchor):
        return not node.kind.endswith("boundary") or WORD.may_hold(character)
    return isinstance(node, Characters) and node.may_hold(character)
