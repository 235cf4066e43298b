"""`pivot`: an aggregate for each group and each listed value of one field."""

from collections.abc import Mapping
from dataclasses import replace

from tailrace.dsl import lowering
from tailrace.plan import expressions as e
from tailrace.plan.expressions import AggregateCall, Column, Expression
from tailrace.plan.functions import call, literal, when
from tailrace.plan.functions.aggregates import aggregate
from tailrace.plan.nodes import HIDDEN, Node
from tailrace.plan.steps import Step

_CELL = f"{HIDDEN}cell"
_FEW_VALUES = 8  # with more, an aggregate for each costs more than grouping by the field too
_TOTALS = ("count_rows", "count", "sum", "mean", "min", "max", "quantile")

Named = Mapping[str, Expression]


def pivot(step: Step, node: Node, keys: Named, on: Column, values: Mapping[str, object], agg: Expression) -> Node:
    picks = {
        name: call("is_null", on) if value is None else call("eq", on, literal(value)) for name, value in values.items()
    }
    if not any(isinstance(part, e.WindowCall | e.PythonCall) for part in e.parts(agg)):  # which see every cell
        node, keys, agg = _over_fields(step, node, keys, agg)
        is_key = on.name in keys or on.name in e.columns_in(*keys.values())
        if len(picks) <= _FEW_VALUES and isinstance(agg, AggregateCall) and agg.function in _TOTALS and not is_key:
            return lowering.aggregate(step, node, keys, {name: _total(picked, agg) for name, picked in picks.items()})
        present = [literal(value) for value in values.values() if value is not None]
        listed = call("is_in", on, *present)
        if len(present) < len(values):
            listed = call("or", call("is_null", on), listed)
        elif not is_key:  # the other values, which may be very many, share one cell
            node, listed = lowering.extend(step, node, {on.name: when(listed, on)}), call("is_not_null", on)
        agg = when(listed, e.substitute(agg, lambda part: _only_of(listed, part)))
    cells = lowering.aggregate(step, node, {**keys, on.name: on}, {_CELL: agg})
    fields = lowering.all_columns(cells)
    spread = {name: aggregate("max", when(picked, fields[_CELL])) for name, picked in picks.items()}
    return lowering.aggregate(step, cells, {name: fields[name] for name in keys}, spread)


def _over_fields(step: Step, node: Node, keys: Named, agg: Expression) -> tuple[Node, Named, Expression]:
    """Compute the keys and what is aggregated for every row, so that one fails whether its value is listed or not."""
    calls = (part for part in e.parts(agg) if isinstance(part, AggregateCall))
    node, plain = lowering.as_fields(step, node, [*keys.values(), *lowering.computed_arguments(calls)])
    return node, {name: plain[key] for name, key in keys.items()}, e.replace_parts(agg, plain)


def _total(picked: Expression, agg: AggregateCall) -> Expression:
    """The aggregate of the picked rows alone, or null if there is none."""
    if agg.function in ("count_rows", "count"):
        return aggregate("sum", when(picked, call("is_not_null", *agg.arguments or [literal(True)])))
    return _only_of(picked, agg)


def _only_of(wanted: Expression, part: Expression) -> Expression:
    """An aggregate is given nulls for the rows that are not wanted, so that it holds none of their values."""
    if not isinstance(part, AggregateCall) or not part.arguments:
        return part
    return replace(part, arguments=(when(wanted, part.arguments[0]), *part.arguments[1:]))
