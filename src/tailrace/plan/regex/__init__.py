"""Regexes in Python's syntax, translated for RE2 (DuckDB) and Java (Spark), or refused."""

from tailrace.plan.regex.characters import Characters
from tailrace.plan.regex.syntax import Anchor, first_characters, parse, walk

__all__ = ["group_count", "may_start_with", "only_within_pieces"]


def group_count(regex: str) -> int:
    return parse(regex).groups


def may_start_with(regex: str, character: str) -> bool:
    return any(each.may_hold(character) for each in first_characters(parse(regex).root))


def only_within_pieces(regex: str, separators: str) -> bool:
    """Whether the regex finds the same matches in a text as in its pieces, when it is cut at these characters."""
    return not any(
        isinstance(node, Anchor) or (isinstance(node, Characters) and any(map(node.may_hold, separators)))
        for node in walk(parse(regex).root)
    )
