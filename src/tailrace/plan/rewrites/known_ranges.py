"""Drop the checks of arithmetic, such as for overflow, that the sources' statistics show no row to need.

An engine can then skip rows, and a join need not store its input first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Column, Expression, columns_in, parts, substitute
from tailrace.plan.functions import call, can_fail
from tailrace.plan.functions.build import may_fail
from tailrace.plan.functions.ranges import RANGED, Range, range_of, uncast

Ranges = Mapping[str, Range]  # by field, for some of the numbers

_DECIDED_BY_LAST = {"divide", "floor_divide", "quotient", "modulo", "remainder", "sqrt", "ln", "log10"}


def use_known_ranges(
    roots: Sequence[n.Node], settled: Callable[[n.Node], bool], of_scan: Callable[[n.Scan], Ranges]
) -> list[n.Node]:
    """`of_scan` is asked only about the sources whose numbers reach checked arithmetic."""
    nodes = [node for node in n.walk(*roots, stop=settled) if not settled(node)]
    checked = {node: calls for node in nodes if (calls := _checked_arithmetic(node))}
    wanted: dict[n.Node, set[str]] = defaultdict(set)
    for node in reversed(nodes if checked else ()):
        names = _origins(node, wanted[node]) | columns_in(*checked.get(node, ()))
        for each in node.inputs:
            wanted[each] |= {name for name in names if each.fields.get(name) in RANGED}
    ranges: dict[n.Node, Ranges] = defaultdict(dict)
    for node in filter(wanted.get, nodes):
        ranges[node] = of_scan(node) if isinstance(node, n.Scan) else _passed_on(node, ranges)
    grafts = {node: (node.input, _remaker(node, ranges[node.input])) for node in checked if ranges[node.input]}
    return n.graft(*roots, grafts=grafts, stop=settled)


def _origins(node: n.Node, names: set[str]) -> set[str]:
    if isinstance(node, n.Project):
        return columns_in(*(node.columns[name] for name in names))
    return names.intersection(node.keys) if isinstance(node, n.Aggregate) else names


def _checked_arithmetic(node: n.Node) -> list[Call]:
    match node:
        case n.Project():
            expressions = [*node.columns.values(), *node.verified]
        case n.Filter() | n.Check():
            expressions = [node.condition]
        case _:
            return []
    calls = (part for part in parts(*expressions) if isinstance(part, Call))
    return [part for part in calls if _hangs_on_ranges(part) and may_fail(part)]


def _hangs_on_ranges(part: Call) -> bool:
    if part.function in ("add", "subtract", "multiply"):
        return part.type in t.INTEGERS
    return part.function in _DECIDED_BY_LAST and uncast(part.arguments[-1]).type in RANGED


def _passed_on(node: n.Node, ranges: Mapping[n.Node, Ranges]) -> Ranges:
    inputs = [ranges[each] for each in node.inputs]
    if not any(inputs):
        return {}
    match node:
        case n.Project():
            numbers = {name: value for name, value in node.columns.items() if value.type in RANGED}
            return dict(zip(numbers, map(range_of, _told(numbers.values(), *inputs)), strict=True))
        case n.Filter() | n.Check() | n.Sort() | n.Limit() | n.Window() | n.Explode() | n.Join():
            return {name: known for each in inputs for name, known in each.items() if name in node.fields}
        case n.Aggregate():
            return {name: known for name, known in inputs[0].items() if name in node.keys}
        case n.Union():
            shared = (name for name in node.fields if all(name in each for each in inputs))
            return {name: Range.spanning(end for each in inputs for end in each[name]) for name in shared}
    return {}


def _remaker(node: n.Node, known: Ranges) -> Callable[[n.Node], n.Node]:
    if isinstance(node, n.Project):
        computed = {name: value for name, value in node.columns.items() if not isinstance(value, Column)}
        told = _told([*computed.values(), *node.verified], known)
        columns = {**node.columns, **dict(zip(computed, told, strict=False))}
        verified = tuple(filter(can_fail, told[len(computed) :]))
        return lambda below: replace(node, inputs=(below,), columns=columns, verified=verified)
    assert isinstance(node, n.Filter | n.Check)
    return lambda below: replace(node, inputs=(below,), condition=_told([node.condition], known)[0])


def _told(expressions: Iterable[Expression], known: Ranges) -> tuple[Expression, ...]:
    """The expressions, with the range of each field noted on it."""

    def noted(part: Expression) -> Expression:
        if isinstance(part, Column) and part.name in known:
            return call("within", part, options=(known[part.name],))
        return part

    return substitute(Expression(t.NULL, tuple(expressions)), noted).arguments  # one root, to keep what they share
