"""Narrowing a join by conditions that can fail, such as `b.day = a.day + INTERVAL 1 DAY`.

They are tested only after the joins. Before that, the rows and pairs are left out for which one is sure not to be true,
and those for which it fails are kept.
"""

from collections.abc import Mapping, Sequence

from tailrace.dsl.lowering import all_columns
from tailrace.dsl.sql.layout import Layout
from tailrace.plan.expressions import Expression
from tailrace.plan.functions import call, can_fail
from tailrace.plan.links import Link, failing, is_within, link_in, within_bounds
from tailrace.plan.nodes import Join, Node, Union

type Keys = tuple[tuple[str, str], ...]


def unless_ruled_out(condition: Expression) -> Expression:
    """True where the condition is, and where it fails."""
    failed = failing(condition)
    return call("or", failed, call("or_null", condition)) if failed else condition


def thinned(layout: Layout, node: Node, tested_later: Sequence[Expression]) -> Node:
    own = (each for each in tested_later if can_fail(each) and is_within(each, node))
    return layout.keep(node, [unless_ruled_out(each) for each in own])


def paired(layout: Layout, left: Node, right: Node, keys: Keys, tested_later: Sequence[Expression]) -> Node:
    links = [link for each in tested_later if (link := link_in(each, left, right))]
    equal = [link for link in links if link.function == "eq"]
    widened = (link.holding_where(failing(link.left), failing(link.right)) for link in links if link not in equal)
    bounds = [link for link in widened if link]
    if not bounds:
        return _joined(layout, left, right, keys, equal)
    return within_bounds(layout.step, left, right, bounds, lambda a, b: _joined(layout, a, b, keys, equal))


def _joined(layout: Layout, left: Node, right: Node, keys: Keys, equal: Sequence[Link]) -> Node:
    def on(first: Node, second: Node, pairs: Keys) -> Node:
        return Join(layout.step, (first, second), "inner" if pairs else "cross", pairs)

    def keyed(node: Node, values: Mapping[str, Expression]) -> Node:
        return layout.extend(node, {name: call("or_null", value) for name, value in values.items()})

    if not equal:
        return on(left, right, keys)
    lefts = {layout.fresh("side"): link.left for link in equal}
    rights = {layout.fresh("side"): link.right for link in equal}
    matches = on(keyed(left, lefts), keyed(right, rights), (*keys, *zip(lefts, rights, strict=True)))
    branches = [layout.select(matches, all_columns(left) | all_columns(right))]
    if failed := failing(*lefts.values()):
        branches.append(on(layout.keep(left, [failed]), right, keys))
        left = layout.keep(left, [call("not", failed)])
    if failed := failing(*rights.values()):
        branches.append(on(left, layout.keep(right, [failed]), keys))
    return Union(layout.step, tuple(branches))
