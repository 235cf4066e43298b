"""Give the engine a range join where a filter compares computed values across a cross join.

It would otherwise make every pair. The filter stays, and is spared only pairs for which it is sure to be false.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from tailrace.plan import nodes as n
from tailrace.plan.expressions import Column, Expression
from tailrace.plan.functions import any_of, call, can_fail
from tailrace.plan.links import Link, link_in, tried, tried_in, within_bounds
from tailrace.plan.rewrites.filters import tests_of


def join_on_ranges(roots: Sequence[n.Node], settled: Callable[[n.Node], bool]) -> list[n.Node]:
    """A join of SQL's may have been given its bounds already."""
    nodes = [node for node in n.walk(*roots, stop=settled) if not settled(node)]
    if not (crossing := {node for node in nodes if _is_cross_join(node)}):
        return list(roots)
    uses = n.count_uses(*roots, stop=settled)
    reader = {each: node for node in nodes for each in node.inputs if uses[each] == 1}
    made: dict[n.Node, n.Node] = {}
    for node in nodes:
        made[node] = n.with_inputs(node, (made.get(each, each) for each in node.inputs))
        if node in crossing and not any(isinstance(each, n.Project) and tried_in(each) for each in node.inputs):
            made[node] = _on_ranges(made[node], list(_conditions_after(node, reader)))
    return [made.get(root, root) for root in roots]


def _is_cross_join(node: n.Node) -> bool:
    """One that multiplies rows, as one with a total does not."""
    is_cross = isinstance(node, n.Join) and node.how in ("inner", "cross") and not node.keys
    return is_cross and not any(map(_is_one_row, node.inputs))


def _is_one_row(node: n.Node) -> bool:
    while isinstance(node, n.Project):
        node = node.input
    return isinstance(node, n.Aggregate) and not node.keys


def _conditions_after(join: n.Node, reader: Mapping[n.Node, n.Node]) -> Iterator[tuple[Expression, n.Filter]]:
    """Each, in turn and in the join's fields, up to the first step that can fail."""
    values = n.columns_of(join, join.fields)
    node = reader.get(join)
    while isinstance(node, n.Filter | n.Project):
        if isinstance(node, n.Filter):
            for test in tests_of(node):
                if not (known := test.in_terms_of(values)):
                    return
                yield known.condition, node
            if can_fail(node.condition):
                return
        elif can_fail(*node.columns.values(), *node.verified):
            return
        else:
            copied = {name: value.name for name, value in node.columns.items() if isinstance(value, Column)}
            values = {name: values[origin] for name, origin in copied.items() if origin in values}
        node = reader.get(node)


def _on_ranges(join: n.Node, conditions: Sequence[tuple[Expression, n.Filter]]) -> n.Node:
    plain, doubtful = list[Link](), list[Link]()
    for condition, source in conditions:
        if link := link_in(condition, *join.inputs):
            (doubtful if can_fail(source.condition) else plain).extend(_inequalities(link))
        elif can_fail(condition):
            break
    bounds = [*plain, *_holding_in_doubt(doubtful)]
    if all(isinstance(side, Column) for link in bounds for side in (link.left, link.right)):
        return join
    step, (left, right) = conditions[-1][1].step, join.inputs
    return within_bounds(step, left, right, bounds, lambda *sides: n.with_inputs(join, sides))


def _inequalities(link: Link) -> list[Link]:
    return [link._replace(function=each) for each in ("le", "ge")] if link.function == "eq" else [link]


def _holding_in_doubt(links: Sequence[Link]) -> list[Link]:
    """A null does not end a chain of `&`, so a row with one may still fail a later part, and must keep its pairs."""
    if not links:
        return []
    sides = [link.left for link in links], [link.right for link in links]
    on_left, on_right = (any_of([call("is_null", tried(value)) for value in values]) for values in sides)
    return [bound for link in links if (bound := link.holding_where(on_left, on_right))]
