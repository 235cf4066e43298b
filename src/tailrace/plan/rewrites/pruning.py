"""Drop the fields that nothing reads, so that readers skip them and stored rows are narrow."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from tailrace.plan import nodes as n
from tailrace.plan.expressions import Column, Expression, columns_in
from tailrace.plan.functions import can_fail
from tailrace.plan.rewrites.ties import read_by_limit, with_short_order


def prune_fields(roots: Sequence[n.Node], settled: Callable[[n.Node], bool]) -> list[n.Node]:
    """A pruned node has at least the fields that its readers need. A step that can fail still does."""
    nodes = [node for node in n.walk(*roots, stop=settled) if not settled(node)]
    needed: dict[n.Node, set[str]] = defaultdict(set, {root: set(root.fields) for root in roots})
    narrowed = {}
    for node in reversed(nodes):
        wanted = needed[node] = needed[node] or {list(node.fields)[-1]}  # rows need a field to be counted by
        narrowed[node] = _narrow(node, wanted)
        reads = _reads(narrowed[node], wanted)
        for each in node.inputs:
            needed[each] |= set(each.fields) if reads is None else reads.intersection(each.fields)

    pruned: dict[n.Node, n.Node] = {}
    for node in nodes:
        inputs = [pruned.get(each, each) for each in node.inputs]
        if isinstance(node, n.Union):
            names = [name for name in node.fields if name in needed[node]]
            inputs = [n.selection(node.step, each, names) for each in inputs]
        elif isinstance(node, n.Transform) and node.arguments is not None:
            inputs = [n.selection(node.step, inputs[0], list(narrowed[node].fields)[:-1])]
        pruned[node] = n.with_inputs(narrowed[node], inputs)
    return [pruned.get(root, root) for root in roots]


def _narrow(node: n.Node, wanted: set[str]) -> n.Node:
    """Stop a node from making fields that are not wanted."""
    if len(wanted) == len(node.fields):
        return node
    match node:
        case n.Scan(columns=columns):
            return replace(node, columns=tuple(name for name in columns if name in wanted))
        case n.Project(columns=columns, verified=verified):
            dropped = (value for name, value in columns.items() if name not in wanted and not isinstance(value, Column))
            kept = {name: value for name, value in columns.items() if name in wanted}
            return replace(node, columns=kept, verified=(*verified, *filter(can_fail, dropped)))
        case n.Aggregate():
            return replace(node, calls={name: call for name, call in node.calls.items() if name in wanted})
        case n.Window():
            calls = {name: call for name, call in node.calls.items() if name in wanted}
            return with_short_order(replace(node, calls=calls), wanted)
        case n.Transform(arguments=tuple(arguments)) if not node.step.trap:
            *passed, made = node.fields
            kept_names = [name for name in passed if name in wanted or name in arguments] or passed[-1:]
            return replace(node, output=node.fields.pick([*kept_names, made]))
    return node


def _reads(node: n.Node, wanted: set[str]) -> set[str] | None:
    """The input fields that a node needs to give the wanted ones; None for all."""
    match node:
        case n.Project(columns=columns, verified=verified):
            computed = [value for value in columns.values() if not isinstance(value, Column)]
            copied = {value.name for value in columns.values() if isinstance(value, Column)}
            return _reads_of_fallible(node, copied, *computed, *verified)
        case n.Filter(condition=condition):
            return _reads_of_fallible(node, wanted, condition)
        case n.Check(condition=condition, reason=reason):
            return None if node.step.trap else wanted | columns_in(condition, reason)
        case n.Explode(name=name):
            return wanted | {name}
        case n.Aggregate(keys=keys, calls=calls):
            return {*keys} | columns_in(*calls.values())
        case n.Window(calls=calls):
            return wanted | columns_in(*calls.values())
        case n.Join(keys=pairs, condition=residual):
            return wanted | {key for pair in pairs for key in pair} | (columns_in(residual) if residual else set())
        case n.Sort(keys=order):
            return wanted | {key.name for key in order}
        case n.Limit():
            return read_by_limit(node, wanted)
        case n.Transform(arguments=tuple()):
            return set(node.fields)
        case n.Union() | n.Checkpoint():
            return wanted
    return None


def _reads_of_fallible(node: n.Node, passed: set[str], *expressions: Expression) -> set[str] | None:
    # A trap records the whole input row.
    return None if node.step.trap and can_fail(*expressions) else passed | columns_in(*expressions)
