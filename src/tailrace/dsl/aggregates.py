"""Aggregates: one value from the rows of a group or, under `.over`, of a window."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Self

from tailrace.dsl.windows import InWindow, Order, WindowMethods, bind_order, row_of
from tailrace.errors import PlanError
from tailrace.plan.expressions import Expression
from tailrace.plan.functions.aggregates import aggregate
from tailrace.plan.functions.windows import ROW_BY_ROW, windowed
from tailrace.plan.steps import building
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    from tailrace.dsl.expr import Expr


def count() -> Expr:
    """The number of rows. `col("x").count()` leaves out those where x is null."""
    from tailrace.dsl.expr import Expr

    return Expr(lambda fields: _placed(aggregate("count_rows"), fields))


def _placed(aggregated: Expression, fields: Fields) -> Expression:
    return windowed(aggregated, fields.over) if isinstance(fields, InWindow) else aggregated


class AggregateMethods(WindowMethods):
    """The methods of `Expr` that sum up many rows.

    They skip nulls. With no values left, a count is 0, a list is empty, and any other result is null.
    """

    def count(self) -> Self:
        """The number of values that are not null."""
        return self._aggregate("count")

    def count_distinct(self) -> Self:
        """The exact number of different values, null aside."""
        return self._aggregate("count_distinct")

    def sum(self) -> Self:
        """The total: exact for integers and decimals, and the number of true values for booleans."""
        return self._aggregate("sum")

    def mean(self) -> Self:
        """The average, as a float."""
        return self._aggregate("mean")

    def min(self) -> Self:
        """The smallest value."""
        return self._aggregate("min")

    def max(self) -> Self:
        """The largest value. NaN is larger than any other float."""
        return self._aggregate("max")

    def first(self, order_by: Order) -> Self:
        """The value, even a null, of the first row in an order. Null keys come first; ties give the smallest value.

        col("status").first(order_by=col("time").desc())
        """
        return self._aggregate("first", order_by)

    def last(self, order_by: Order) -> Self:
        """The value, even a null, of the last row in an order. Ties give the largest value."""
        return self._aggregate("last", order_by)

    def min_by(self, key: str | Expr) -> Self:
        """The value where `key` is smallest, skipping null keys. Ties give the smallest value."""
        return self._aggregate("min_by", key)

    def max_by(self, key: str | Expr) -> Self:
        """The value where `key` is largest, skipping null keys. Ties give the largest value."""
        return self._aggregate("max_by", key)

    def mode(self) -> Self:
        """The most frequent value. Ties give the smallest."""
        return self._aggregate("mode")

    def std(self, ddof: int = 1) -> Self:
        """The standard deviation of a sample or, with `ddof=0`, of a population."""
        return self._spread("std", ddof)

    def var(self, ddof: int = 1) -> Self:
        """The variance of a sample or, with `ddof=0`, of a population."""
        return self._spread("var", ddof)

    def median(self) -> Self:
        """The exact median, as a float. A group's values must fit in memory."""
        return self.quantile(0.5)

    def quantile(self, q: float, *, interpolate: bool = True) -> Self:
        """The exact quantile, for `q` from 0 to 1. A group's values must fit in memory.

        It is a float between the two nearest values or, without `interpolate`, one of the values.
        """
        return self._aggregate("quantile" if interpolate else "quantile_value", fraction=q)

    def any(self) -> Self:
        """Whether some value is true."""
        return self._aggregate("any")

    def all(self) -> Self:
        """Whether no value is false."""
        return self._aggregate("all")

    def collect(self, order_by: Order | None = None, *, distinct: bool = False, keep_nulls: bool = False) -> Self:
        """A list of the values, sorted by `order_by` and then by themselves. It must fit in memory.

        tr.record(day=col("day"), price=col("price")).collect(order_by="day")
        """
        if distinct and (order_by is not None or keep_nulls):
            with building("collect"):
                raise PlanError("distinct=True sorts by value and skips nulls, so it takes no order_by or keep_nulls")
        name = "collect_distinct" if distinct else "collect_with_nulls" if keep_nulls else "collect"
        return self._aggregate(name, order_by)

    def cum_sum(self) -> Self:
        """The running total, row by row. `sum` over the same window would give tied rows one total.

        col("amount").cum_sum().over("account", order_by="day")
        """

        def bind(fields: Fields) -> Expression:
            if not isinstance(fields, InWindow) or not fields.over.order or fields.over.frame:
                raise PlanError('cum_sum needs a window with an order and no frame: add .over(order_by="...")')
            return windowed(aggregate("sum", self.bind(fields.row)), replace(fields.over, frame=ROW_BY_ROW))

        return type(self)(bind)

    def _spread(self, name: str, ddof: int) -> Self:
        if ddof not in (0, 1):
            with building(name):
                raise PlanError(f"give ddof=1 for a sample or ddof=0 for a population, not {ddof!r}")
        return self._aggregate(name if ddof else f"{name}_population")

    def _aggregate(self, name: str, order: Order | None = None, fraction: float | None = None) -> Self:
        def bind(fields: Fields) -> Expression:
            row = row_of(fields)
            return _placed(aggregate(name, self.bind(row), bind_order(order, row), fraction), fields)

        return type(self)(bind)
