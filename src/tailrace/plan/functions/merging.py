"""An aggregate of a group, from aggregates of the parts that the group is divided into."""

from collections.abc import Sequence

from tailrace.plan import types as t
from tailrace.plan.expressions import AggregateCall, Expression
from tailrace.plan.functions.aggregates import NARROW_DECIMAL, aggregate
from tailrace.plan.functions.build import call, cast, literal

_OF_THEMSELVES = ("sum", "min", "max", "any", "all")


def shares_of(whole: Expression) -> list[Expression]:
    """What to aggregate in each part, or nothing if that would not be enough."""
    assert isinstance(whole, AggregateCall)
    if whole.function in (*_OF_THEMSELVES, "count", "count_rows"):
        return [whole]
    if whole.function != "mean":
        return []
    [value] = whole.arguments
    if isinstance(value.type, t.Decimal) and not NARROW_DECIMAL.admits(value.type):
        value = cast(value, t.FLOAT64)
    total = aggregate("sum", value)
    unnarrowed = total.arguments[0] if value.type in t.INTEGERS else total
    return [unnarrowed, aggregate("count", value)]


def merged(share: Expression, of_parts: Expression) -> Expression:
    """A share for the whole group, given the field that holds it for each part."""
    assert isinstance(share, AggregateCall)
    if share.function in _OF_THEMSELVES:
        return aggregate(share.function, of_parts)
    return call("coalesce", aggregate("sum", of_parts), literal(0))


def from_shares(shares: Sequence[Expression]) -> Expression:
    """The aggregate, given fields that hold `shares_of` it."""
    if len(shares) == 1:
        return shares[0]
    total, count = (cast(share, t.FLOAT64) for share in shares)
    return call("divide", total, call("null_if", count, literal(0)))
