"""Subqueries inside expressions, written as expressions over the `Lookup` fields that joins will supply."""

from collections.abc import Sequence

from tailrace.dsl.sql.bound import Block, Lookup, Match, Summary
from tailrace.dsl.sql.layout import Layout
from tailrace.dsl.sql.logic import UNKNOWN
from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Column, Expression
from tailrace.plan.functions import any_of, call, literal
from tailrace.plan.functions.aggregates import aggregate

_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
# If a comparison holds for any value, it holds for one of these.
_WITNESSES = {"eq": (), "ne": ("min", "max"), "lt": ("max",), "le": ("max",), "gt": ("min",), "ge": ("min",)}


def scalar(layout: Layout, block: Block) -> Expression:
    """The subquery's one value; null if it has no row, and a row failure if it has several."""
    value = _only_field(block)
    if block.gives_one_row_at_most:
        return Lookup(value.type, tuple(block.borrowed.values()), value.name, block)
    rows, least = _summaries(layout, block, aggregate("count_rows"), aggregate("min", value))
    failure = call("fail", literal("a subquery that stands for one value gave several rows"), options=(least.type,))
    return call("when", call("gt", rows, literal(1)), failure, least)


def matches(layout: Layout, block: Block, probes: Sequence[Expression] = ()) -> Expression:
    if probes and len(probes) != len(block.outputs):
        raise PlanError(f"IN compares {len(probes)} values with a subquery of {len(block.outputs)} columns")
    return Match(t.BOOL, (*probes, *block.borrowed.values()), layout.fresh("found"), block)


def for_any(layout: Layout, block: Block, comparison: str, probe: Expression) -> Expression:
    """`probe < ANY (...)`: true if it holds for some row; otherwise null if some row leaves it unknown."""
    value = _only_field(block)
    counts = aggregate("count_rows"), aggregate("count", value)
    extremes = (aggregate(name, value) for name in _WITNESSES[comparison])
    rows, present, *witnesses = _summaries(layout, block, *counts, *extremes)
    holds = [_surely(call(comparison, probe, witness)) for witness in witnesses] or [matches(layout, block, [probe])]
    lacks_a_value = call("or", call("is_null", probe), call("gt", rows, present))
    unknown = _surely(call("and", call("gt", rows, literal(0)), lacks_a_value))
    return call("or", any_of(holds), call("and", unknown, UNKNOWN))


def for_all(layout: Layout, block: Block, comparison: str, probe: Expression) -> Expression:
    return call("not", for_any(layout, block, _OPPOSITE[comparison], probe))


def _surely(condition: Expression) -> Expression:
    return call("coalesce", condition, literal(False))


def _only_field(block: Block) -> Column:
    if len(block.outputs) != 1:
        raise PlanError(f"a subquery in an expression must give one column, not {len(block.outputs)}")
    return block.outputs[0].field


def _summaries(layout: Layout, block: Block, *aggregates: Expression) -> list[Expression]:
    calls = tuple((layout.fresh("subquery"), each) for each in aggregates)
    return [Summary(each.type, tuple(block.borrowed.values()), name, block, calls) for name, each in calls]
