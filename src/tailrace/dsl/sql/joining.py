"""Turns conditions into keyed joins, and applies each as early as its fields allow.

A condition that can fail comes last, so that it meets only the rows that the joins and the other conditions keep.
"""

from collections.abc import Sequence

from tailrace.dsl.lowering import all_columns
from tailrace.dsl.sql.layout import Layout
from tailrace.dsl.sql.pairing import paired, thinned
from tailrace.dsl.sql.syntax import unsupported
from tailrace.plan.expressions import Column, Expression, columns_in
from tailrace.plan.functions import all_of, can_fail, render, when
from tailrace.plan.links import is_within, link_in
from tailrace.plan.nodes import Join, JoinKind, Node


def covered(conditions: Sequence[Expression], *nodes: Node) -> list[Expression]:
    """The conditions that cannot fail and that need no fields but these nodes'."""
    return [condition for condition in conditions if is_within(condition, *nodes) and not can_fail(condition)]


def without(conditions: Sequence[Expression], applied: Sequence[Expression]) -> list[Expression]:
    done = set(applied)
    return [condition for condition in conditions if condition not in done]


def connect(layout: Layout, nodes: Sequence[Node], conditions: Sequence[Expression]) -> tuple[Node, list[Expression]]:
    """Join nodes in the order given, but for those that no key links yet. Return the conditions left to apply."""
    waiting = []
    for node in nodes:
        own = covered(conditions, node)
        conditions = without(conditions, own)
        waiting.append(thinned(layout, layout.keep(node, own), _spared_a_join(node, nodes, conditions)))
    joined = waiting.pop(0)
    while waiting:
        right = _next_linked(joined, waiting, conditions)
        waiting.remove(right)
        links = covered(conditions, joined, right)
        if not any(_key(link, joined, right) for link in links):
            links += [condition for condition in without(conditions, links) if _key(condition, joined, right)]
        conditions = without(conditions, links)
        joined = join(layout, joined, right, "inner", links, conditions)
    return joined, list(conditions)


def _spared_a_join(node: Node, nodes: Sequence[Node], conditions: Sequence[Expression]) -> Sequence[Expression]:
    """The conditions that are worth testing twice. `filter_early` moves one into the side of an outer join."""
    if len(nodes) > 1:
        return conditions
    return [each for each in conditions if isinstance(node, Join) and is_within(each, node.inputs[0])]


def _next_linked(joined: Node, waiting: Sequence[Node], conditions: Sequence[Expression]) -> Node:
    safe = [condition for condition in conditions if not can_fail(condition)]
    linked = (node for links in (safe, conditions) for node in waiting if any(_key(c, joined, node) for c in links))
    return next(linked, waiting[0])


def join(
    layout: Layout,
    left: Node,
    right: Node,
    how: JoinKind,
    conditions: Sequence[Expression],
    tested_later: Sequence[Expression] = (),
) -> Node:
    """Join on all of the conditions. An inner join may also leave out what those `tested_later` would."""
    if how == "right":
        return join(layout, right, left, "left", conditions)
    if how != "outer":
        own = covered(conditions, right)
        right, conditions = layout.keep(right, own), without(conditions, own)
    keyed = {condition: key for condition in conditions if (key := _key(condition, left, right))}
    keyed = {condition: key for condition, key in keyed.items() if not can_fail(*key)} or keyed
    rest = without(conditions, list(keyed))
    if can_fail(*rest) and how != "inner":
        return _join_matches(layout, left, right, how, conditions)
    left, left_keys = _with_keys(layout, left, [key for key, _ in keyed.values()], rest)
    right, right_keys = _with_keys(layout, right, [key for _, key in keyed.values()], rest)
    keys = tuple(zip(left_keys, right_keys, strict=True))
    if how == "inner":
        safe = covered(rest, left, right)
        rest = without(rest, safe)
        return layout.keep(layout.keep(paired(layout, left, right, keys, [*rest, *tested_later]), safe), rest)
    return Join(layout.step, (left, right), how, keys, condition=all_of(rest) if rest or not keys else None)


def join_back(layout: Layout, outer: Node, inner: Node, how: JoinKind, names: Sequence[str]) -> Node:
    """Join rows to what was computed for each distinct value of their fields `names`, null included."""
    inner, new = layout.renamed(inner, names)
    condition = None if names or how == "cross" else all_of([])
    return Join(layout.step, (outer, inner), how, tuple(new.items()), nulls_equal=bool(names), condition=condition)


def _join_matches(layout: Layout, left: Node, right: Node, how: JoinKind, conditions: Sequence[Expression]) -> Node:
    """A join cannot fail on a row, so find the matches with an inner join and a filter, and then look them up."""
    if how == "outer":
        failing = next(condition for condition in conditions if can_fail(condition))
        raise unsupported(f"a FULL JOIN on a condition that can fail ({render(failing)})", instead="Wrap it in try()")
    used = columns_in(*conditions)
    names = [name for name in left.fields if name in used]
    sides = layout.distinct(thinned(layout, left, conditions), names), thinned(layout, right, conditions)
    matches = join(layout, *sides, "inner", conditions)
    return join_back(layout, left, matches, how, names)


def _with_keys(
    layout: Layout, node: Node, keys: Sequence[Expression], others: Sequence[Expression]
) -> tuple[Node, list[str]]:
    """Make a field of each key. One that can fail is not computed for a row that the other conditions rule out."""
    guards = covered(others, node)
    keys = [when(all_of(guards), key) if guards and can_fail(key) else key for key in keys]
    names = [key.name if isinstance(key, Column) else layout.fresh("key") for key in keys]
    computed = {name: key for name, key in zip(names, keys, strict=True) if name not in all_columns(node)}
    return layout.extend(node, computed), names


def _key(condition: Expression, left: Node, right: Node) -> tuple[Expression, Expression] | None:
    """The two sides of an equality, if one belongs to each node."""
    link = link_in(condition, left, right)
    return (link.left, link.right) if link and link.function == "eq" else None
