"""`pivot`: an aggregate for each group and each listed value of one field."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from tailrace.dsl import lowering
from tailrace.plan.expressions import AggregateCall, Call, Column, Expression, PythonCall, WindowCall, parts, substitute
from tailrace.plan.functions import call, can_fail, literal
from tailrace.plan.functions.aggregates import aggregate
from tailrace.plan.nodes import HIDDEN, Node
from tailrace.plan.steps import Step

_CELL = f"{HIDDEN}cell"
_FEW_VALUES = 8  # with more, an aggregate for each costs more than grouping by the field too
_TOTALS = ("count_rows", "count", "sum", "mean", "min", "max", "quantile")


def pivot(
    step: Step, node: Node, keys: Mapping[str, Expression], on: Column, values: Mapping[str, object], agg: Expression
) -> Node:
    def picks(field: Expression) -> dict[str, Expression]:
        return {
            name: call("is_null", field) if value is None else call("eq", field, literal(value))
            for name, value in values.items()
        }

    on_rows = picks(on)
    apart = on.name not in keys and not any(isinstance(part, WindowCall | PythonCall) for part in parts(agg))
    if apart and len(values) <= _FEW_VALUES and _is_total(step, agg):
        return lowering.aggregate(step, node, keys, {name: _total(picked, agg) for name, picked in on_rows.items()})

    cell_key: Expression = on
    if apart and all(value is not None for value in values.values()):
        # The other values, which may be very many, share one cell, in which nothing is collected.
        listed = call("is_in", on, *map(literal, values.values()))
        cell_key = _where(listed, on)
        agg = _where(call("is_not_null", on), substitute(agg, lambda part: _leaving_out(listed, part)))
    cells = lowering.aggregate(step, node, {**keys, on.name: cell_key}, {_CELL: agg})
    fields = lowering.all_columns(cells)
    spread = {name: aggregate("max", _where(picked, fields[_CELL])) for name, picked in picks(fields[on.name]).items()}
    return lowering.aggregate(step, cells, {name: fields[name] for name in keys}, spread)


def _is_total(step: Step, agg: Expression) -> bool:
    """Whether `_total` has the same result as a group for each cell, also where something fails."""
    if isinstance(agg, Call) and agg.function == "cast" and not step.trap:  # as around a sum of integers
        [agg] = agg.arguments
    return isinstance(agg, AggregateCall) and agg.function in _TOTALS and not can_fail(agg)


def _total(picked: Expression, agg: Expression) -> Expression:
    """The aggregate of the picked rows alone, or null if there is none."""
    if not isinstance(agg, AggregateCall):
        return replace(agg, arguments=(_total(picked, *agg.arguments),))
    if agg.function in ("count_rows", "count"):
        return aggregate("sum", _where(picked, call("is_not_null", *agg.arguments or [literal(True)])))
    return _leaving_out(picked, agg)


def _leaving_out(wanted: Expression, part: Expression) -> Expression:
    """An aggregate is given nulls for the rows that are not wanted, unless that could hide a failure."""
    if not isinstance(part, AggregateCall) or not part.arguments or can_fail(part):
        return part
    return replace(part, arguments=(_where(wanted, part.arguments[0]), *part.arguments[1:]))


def _where(condition: Expression, value: Expression) -> Expression:
    return call("when", condition, value, literal(None))
