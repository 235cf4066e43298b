"""Ties are settled by every field. They need no settling among rows that look alike to all that reads them."""

from collections.abc import Container, Sequence
from dataclasses import replace

from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Column, WindowCall, columns_in
from tailrace.plan.functions.windows import depends_on_ties, shape_of, window_of
from tailrace.plan.order import is_ordered, sort_keys


def read_by_limit(node: n.Limit, wanted: set[str]) -> set[str]:
    """The wanted fields, and those before them, which settle ties first."""
    if node.any_rows:
        return wanted
    if not all(t.is_orderable(node.fields[name]) for name in wanted):  # a map is chosen by all the other fields
        return set(node.fields)
    unsorted = wanted - {key.name for key in sort_keys(node.input) or ()}
    return wanted | set(_up_to_last(list(node.fields), unsorted))


def with_short_order(node: n.Window, wanted: set[str]) -> n.Window:
    """End the window's order with the last key that could tell two rows of the result apart."""
    settling = {name: call for name, call in node.calls.items() if depends_on_ties(call)}
    if not settling or is_ordered(node.input):  # an earlier sort would show how a tie was settled
        return node
    keys, partition, _ = window_of(next(iter(settling.values())))
    others = [call for name, call in node.calls.items() if name not in settling]
    values = [value for call in settling.values() for value in call.arguments[: shape_of(call).own]]
    read = (wanted - node.calls.keys()) | columns_in(*others, *values)
    seen = {origin for name in read for origin in ([name] if name in keys else _origins(node.input, name))}
    if not seen <= set(keys):
        return node
    length = max(len(_up_to_last(keys, seen)) - partition, 1)
    return replace(node, calls={**node.calls, **{name: _shortened(call, length) for name, call in settling.items()}})


def _origins(rows: n.Node, name: str) -> set[str]:
    """A computed argument is in a field that is no key, and follows from the others."""
    if isinstance(rows, n.Project):
        names = columns_in(rows.columns[name])
        if all(isinstance(value := rows.columns.get(each), Column) and value.name == each for each in names):
            return names
    return {name}


def _up_to_last[T](items: Sequence[T], among: Container[object]) -> Sequence[T]:
    return items[: max((place for place, item in enumerate(items, 1) if item in among), default=0)]


def _shortened(call: WindowCall, length: int) -> WindowCall:
    shape = shape_of(call)
    options = (replace(shape, descending=shape.descending[:length]), *call.options[1:])
    return replace(call, arguments=call.arguments[: shape.own + shape.partition + length], options=options)
