"""Skip the files of partitions, and the parts of files, that a filter would remove."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tailrace.plan.comparisons import comparison_in
from tailrace.plan.expressions import Call, Column, Expression, columns_in
from tailrace.plan.functions import can_fail
from tailrace.plan.nodes import Filter, Node, Project, Scan, count_uses, rebuild, walk


def narrow_scans(roots: Sequence[Node], settled: Callable[[Node], bool]) -> list[Node]:
    """Copy conditions into the scan that only they read from."""
    uses = count_uses(*roots, stop=settled)
    nodes = [node for node in walk(*roots, stop=settled) if not settled(node)]
    if not any(isinstance(node, Filter) for node in nodes):
        return list(roots)

    conditions: dict[Node, list[Expression]] = {node: [] for node in nodes}
    for node in reversed(nodes):
        if isinstance(node, Filter | Project) and uses[node.input] == 1 and not settled(node.input):
            conditions[node.input] = _conditions_below(node, conditions[node])

    narrowed: dict[Node, Node] = {}
    for node in nodes:
        if isinstance(node, Scan) and conditions[node]:
            partition = set(node.source.partition_fields)
            keep = [condition for condition in conditions[node] if partition and columns_in(condition) <= partition]
            comparisons = filter(None, (comparison_in(each) for each in conditions[node] if each not in keep))
            narrowed[node] = replace(node, keep=(*node.keep, *keep), comparisons=(*node.comparisons, *comparisons))
    return rebuild(*roots, change=lambda node: narrowed.get(node, node), stop=settled)


def _conditions_below(node: Filter | Project, above: list[Expression]) -> list[Expression]:
    """The conditions that may be tested before a node. None passes a step that could fail on the rows it removes."""
    if isinstance(node, Filter):
        return [] if can_fail(node.condition) else [*above, *_conjuncts(node.condition)]
    if can_fail(*node.columns.values(), *node.verified):
        return []
    unchanged = {name for name, value in node.columns.items() if isinstance(value, Column) and value.name == name}
    return [condition for condition in above if columns_in(condition) <= unchanged]


def _conjuncts(condition: Expression) -> Iterator[Expression]:
    pending = [condition]
    while pending:
        part = pending.pop()
        if isinstance(part, Call) and part.function == "and":
            pending.extend(part.arguments)
        else:
            yield part
