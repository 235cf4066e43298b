"""Comparisons between the two sides of a join, and conditions that are tried ahead of their turn."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tailrace.plan.comparisons import MIRRORED
from tailrace.plan.expressions import Call, Expression, columns_in, parts
from tailrace.plan.functions import all_of, any_of, call, can_fail, literal
from tailrace.plan.functions.literals import ends_of
from tailrace.plan.nodes import HIDDEN, Filter, Node, Project, columns_of, selection
from tailrace.plan.steps import Step


class Link(NamedTuple):
    """A comparison of a value of the left row with one of the right."""

    function: str
    left: Expression
    right: Expression

    def holding_where(self, on_left: Expression | None, on_right: Expression | None) -> Link | None:
        """This inequality as one that cannot fail, and that holds for each row which meets its side's condition."""
        if not (ends := ends_of(self.left.type)):
            return None

        def or_end(side: Expression, condition: Expression | None, end: object) -> Expression:
            return call("when", condition, literal(end, side.type), call("or_null", side)) if condition else side

        function, (first, second) = ("le", ends) if self.function in ("lt", "le") else ("ge", ends[::-1])
        return Link(function, or_end(self.left, on_left, first), or_end(self.right, on_right, second))


def link_in(condition: Expression, left: Node, right: Node) -> Link | None:
    if not (isinstance(condition, Call) and condition.function in MIRRORED):
        return None
    first, second = condition.arguments
    if not (columns_in(first) and columns_in(second) and first.type == second.type):
        return None
    links = Link(condition.function, first, second), Link(MIRRORED[condition.function], second, first)
    return next((link for link in links if is_within(link.left, left) and is_within(link.right, right)), None)


def within_bounds(
    step: Step, left: Node, right: Node, bounds: Sequence[Link], join: Callable[[Node, Node], Node]
) -> Node:
    """The joined rows that meet the bounds. Each side is computed first, or the engine would make every pair."""
    lefts = {f"{HIDDEN}left {place}": link.left for place, link in enumerate(bounds)}
    rights = {f"{HIDDEN}right {place}": link.right for place, link in enumerate(bounds)}
    joined = join(
        Project(step, (left,), columns_of(left, left.fields) | lefts),
        Project(step, (right,), columns_of(right, right.fields) | rights),
    )
    sides = columns_of(joined, [*lefts, *rights])
    tests = [call(link.function, sides[a], sides[b]) for link, a, b in zip(bounds, lefts, rights, strict=True)]
    return selection(step, Filter(step, (joined,), all_of(tests)), [*left.fields, *right.fields])


def is_within(value: Expression, *nodes: Node) -> bool:
    return all(any(name in node.fields for node in nodes) for name in columns_in(value))


def tried(value: Expression) -> Expression:
    """Null where it fails. The step that computes it in earnest thereby knows that good rows may have been left out."""
    return call("tried", call("or_null", value)) if can_fail(value) else value


def tried_in(node: Node) -> list[Expression]:
    made = [node.condition] if isinstance(node, Filter) else node.columns.values() if isinstance(node, Project) else ()
    return [part for part in parts(*made) if isinstance(part, Call) and part.function == "tried"]


def failing(*values: Expression) -> Expression | None:
    """True where one of them fails. None if none can."""
    tests = [call("is_null", tried(call("is_null", value))) for value in values if can_fail(value)]
    return any_of(tests) if tests else None
