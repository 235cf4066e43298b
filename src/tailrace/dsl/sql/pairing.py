"""Narrowing a join by conditions that can fail, such as `b.day = a.day + INTERVAL 1 DAY`.

They are tested only after the joins. Before that, the rows and pairs are left out for which one is sure not to be true,
and those for which it fails are kept.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tailrace.dsl.lowering import all_columns
from tailrace.dsl.sql.layout import Layout
from tailrace.plan.comparisons import MIRRORED
from tailrace.plan.expressions import Call, Expression, columns_in
from tailrace.plan.functions import any_of, call, can_fail, literal
from tailrace.plan.functions.literals import ends_of
from tailrace.plan.nodes import Join, Node, Union

type Keys = tuple[tuple[str, str], ...]


class Link(NamedTuple):
    """A comparison of a value of the left row with one of the right."""

    function: str
    left: Expression
    right: Expression


def link_in(condition: Expression, left: Node, right: Node) -> Link | None:
    if not (isinstance(condition, Call) and condition.function in MIRRORED):
        return None
    first, second = condition.arguments
    if not (columns_in(first) and columns_in(second) and first.type == second.type):
        return None
    links = Link(condition.function, first, second), Link(MIRRORED[condition.function], second, first)
    return next((link for link in links if is_within(link.left, left) and is_within(link.right, right)), None)


def is_within(value: Expression, *nodes: Node) -> bool:
    return all(any(name in node.fields for node in nodes) for name in columns_in(value))


def unless_ruled_out(layout: Layout, condition: Expression) -> Expression:
    """True where the condition is, and where it fails."""
    layout.has_narrowed |= can_fail(condition)
    return call("coalesce", call("or_null", call("coalesce", condition, literal(False))), literal(True))


def thinned(layout: Layout, node: Node, tested_later: Sequence[Expression]) -> Node:
    own = (each for each in tested_later if can_fail(each) and is_within(each, node))
    return layout.keep(node, [unless_ruled_out(layout, each) for each in own])


def paired(layout: Layout, left: Node, right: Node, keys: Keys, tested_later: Sequence[Expression]) -> Node:
    links = [link for each in tested_later if (link := link_in(each, left, right))]
    equal = [link for link in links if link.function == "eq"]
    bounds = [bound for link in links if link.function != "eq" and (bound := _widened(link))]
    layout.has_narrowed |= bool(equal or bounds)
    if not bounds:
        return _joined(layout, left, right, keys, equal)
    lefts, rights = _sides(layout, bounds)
    joined = _joined(layout, layout.extend(left, lefts), layout.extend(right, rights), keys, equal)
    fields = all_columns(joined)
    tests = [call(link.function, fields[a], fields[b]) for link, a, b in zip(bounds, lefts, rights, strict=True)]
    return layout.select(layout.keep(joined, tests), all_columns(left) | all_columns(right))


def _widened(link: Link) -> Link | None:
    """The comparison as one that cannot fail, and that holds where a side would have."""
    if not (ends := ends_of(link.left.type)):
        return None

    def or_end(side: Expression, end: object) -> Expression:
        return call("when", _fails(side), literal(end, side.type), call("or_null", side)) if can_fail(side) else side

    function, (first, second) = ("le", ends) if link.function in ("lt", "le") else ("ge", ends[::-1])
    return Link(function, or_end(link.left, first), or_end(link.right, second))


def _joined(layout: Layout, left: Node, right: Node, keys: Keys, equal: Sequence[Link]) -> Node:
    def on(first: Node, second: Node, pairs: Keys) -> Node:
        return Join(layout.step, (first, second), "inner" if pairs else "cross", pairs)

    def keyed(node: Node, values: Mapping[str, Expression]) -> Node:
        return layout.extend(node, {name: call("or_null", value) for name, value in values.items()})

    if not equal:
        return on(left, right, keys)
    lefts, rights = _sides(layout, equal)
    matches = on(keyed(left, lefts), keyed(right, rights), (*keys, *zip(lefts, rights, strict=True)))
    branches = [layout.select(matches, all_columns(left) | all_columns(right))]
    if can_fail(*lefts.values()):
        failed = _fails(*lefts.values())
        branches.append(on(layout.keep(left, [failed]), right, keys))
        left = layout.keep(left, [call("not", failed)])
    if can_fail(*rights.values()):
        branches.append(on(left, layout.keep(right, [_fails(*rights.values())]), keys))
    return Union(layout.step, tuple(branches))


def _sides(layout: Layout, links: Sequence[Link]) -> tuple[dict[str, Expression], dict[str, Expression]]:
    return {layout.fresh("side"): link.left for link in links}, {layout.fresh("side"): link.right for link in links}


def _fails(*values: Expression) -> Expression:
    never = any_of([call("is_null", call("is_null", value)) for value in values])  # but it evaluates them all
    return call("is_null", call("or_null", never))
