"""Skip the files of partitions, and the parts of files, that a filter would remove."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tailrace.plan.comparisons import comparison_in
from tailrace.plan.expressions import Call, Column, Expression, columns_in
from tailrace.plan.functions import can_fail
from tailrace.plan.nodes import Filter, Node, Project, Scan, count_uses, rebuild, walk

type _Conditions = list[tuple[Expression, set[str]]]  # each with the fields that it reads


def narrow_scans(roots: Sequence[Node], settled: Callable[[Node], bool]) -> list[Node]:
    """Copy conditions into the scan that only they read from."""
    uses = count_uses(*roots, stop=settled)
    nodes = [node for node in walk(*roots, stop=settled) if not settled(node)]
    if not any(isinstance(node, Filter) for node in nodes):
        return list(roots)

    conditions: dict[Node, _Conditions] = {node: [] for node in nodes}
    for node in reversed(nodes):
        if isinstance(node, Filter | Project) and uses[node.input] == 1 and not settled(node.input):
            conditions[node.input] = _conditions_below(node, conditions[node])

    narrowed: dict[Node, Node] = {}
    for node in nodes:
        if isinstance(node, Scan) and conditions[node]:
            partition = set(node.source.partition_fields)
            keep = [condition for condition, names in conditions[node] if partition and names <= partition]
            comparisons = filter(None, (comparison_in(each) for each, _ in conditions[node] if each not in keep))
            narrowed[node] = replace(node, keep=(*node.keep, *keep), comparisons=(*node.comparisons, *comparisons))
    return rebuild(*roots, change=lambda node: narrowed.get(node, node), stop=settled)


def _conditions_below(node: Filter | Project, above: _Conditions) -> _Conditions:
    """The conditions that may be tested before a node. None passes a step that could fail on the rows it removes."""
    if isinstance(node, Filter):
        own = ((part, columns_in(part)) for part in _conjuncts(node.condition))
        return [] if can_fail(node.condition) else [*above, *own]
    if can_fail(*node.columns.values(), *node.verified):
        return []
    unchanged = {name for name, value in node.columns.items() if isinstance(value, Column) and value.name == name}
    return [(condition, names) for condition, names in above if names <= unchanged]


def _conjuncts(condition: Expression) -> Iterator[Expression]:
    pending = [condition]
    while pending:
        part = pending.pop()
        if isinstance(part, Call) and part.function == "and":
            pending.extend(part.arguments)
        else:
            yield part
