"""A pipe with its keys, waiting to be told what to make of each group."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from tailrace.dsl import lowering
from tailrace.dsl.arguments import (
    Condition,
    Order,
    bind_columns,
    bind_condition,
    bind_order,
    earlier_sort,
    orderings,
    require_count,
)
from tailrace.dsl.checks import checked
from tailrace.dsl.expr import Expr, as_condition, col
from tailrace.dsl.hints import missing_method, usage
from tailrace.dsl.pivoting import pivot
from tailrace.dsl.python.steps import require_function
from tailrace.dsl.windows import row_number
from tailrace.errors import PlanError
from tailrace.plan import nodes
from tailrace.plan.declared import FieldsLike, as_fields
from tailrace.plan.expressions import AggregateCall, Column, Expression, column, substitute
from tailrace.plan.functions import render
from tailrace.plan.functions.aggregates import aggregate
from tailrace.plan.nodes import HIDDEN

if TYPE_CHECKING:
    from tailrace.dsl.pipe import Pipe

_COLLECTING = ("collect", "collect_with_nulls")

GroupFunction = Callable[[Iterator[dict[str, Any]]], Iterable[Mapping[str, Any]] | Mapping[str, Any] | None]


class Grouped:
    """What `Pipe.group_by` returns. Null keys form a group of their own."""

    def __init__(self, pipe: Pipe, keys: dict[str, Expression]) -> None:
        self._pipe, self._keys = pipe, keys

    @usage("agg(n=tr.count())")
    def agg(self, /, **values: Expr) -> Pipe:
        """A row for each group: its keys, then these aggregates. `agg(n=tr.count(), best=col("score").max())`"""
        pipe = self._pipe
        with pipe._step("agg") as step:
            return pipe._then(lowering.aggregate(step, pipe.node, self._keys, self._aggregates(values)))

    @usage('top(3, by=col("n").desc())')
    def top(self, n: int, by: Order, *, rank: str | None = None) -> Pipe:
        """The first `n` rows of each group in the order `by`, as `sort` reads it: for the largest, `col("x").desc()`.

        Ties are settled by the other fields. `rank` names a field for each row's place, from 1.
        """
        with self._pipe._step("top"):
            require_count("n", n)
            rows, keys = self._with_keys()
            if rank in rows.fields:
                raise PlanError(f'the field "{rank}" exists already')
            place = rank or f"{HIDDEN}place"
            ranked = rows.assign(**{place: row_number().over(partition_by=keys, order_by=orderings(by))})
            kept = ranked.filter(col(place) <= n)
            return kept if rank else kept.drop(place)

    def apply(self, function: GroupFunction, fields: FieldsLike, sort_by: Order = ()) -> Pipe:
        """Call `function(rows)` with an iterator over each group's rows, as dicts, by `sort_by` or an earlier `sort`.

        It returns or yields dicts with `fields`, the whole output; a key among them is filled in if left out.
        Rows stream in and out, so a group may be larger than memory.
        """
        from tailrace.dsl.python.groups import GroupTask

        with self._pipe._step("apply") as step:
            require_function(function)
            rows, keys = self._with_keys()
            node, order = bind_order(step, rows.node, orderings(sort_by) or earlier_sort(rows.node, "sort_by="))
            output = as_fields(fields)
            task = partial(GroupTask, function, rows.fields.pick(keys), output)
            return rows._then(nodes.Transform(step, (node,), task, output, tuple(keys), order))

    def pivot(self, on: str, values: Iterable[object] | Mapping[str, object], agg: Expr) -> Pipe:
        """A field for each of `values` of the field `on`, holding the aggregate `agg`, or null where there is no row.

        A dict gives each field's name and then its value. Other values of `on` give no field.
        """
        pipe = self._pipe
        with pipe._step("pivot") as step:
            named = values if isinstance(values, Mapping) else {str(value): value for value in values}
            if not isinstance(on, str):
                raise PlanError("on is the name of a field; assign an expression to a field first")
            field, cell = column(on, pipe.fields.type_of(on)), self._aggregates({"agg": agg})["agg"]
            return pipe._then(pivot(step, pipe.node, self._keys, field, named, cell))

    def check(self, condition: Condition, message: str | None = None, level: str = "strict") -> Pipe:
        """Pass the rows on, and fail every row of a group for which an aggregate condition is not true."""
        with self._pipe._step("check") as step:
            rows, keys = self._with_keys()
            per_row = bind_condition(rows.fields, as_condition(condition).over(partition_by=keys))
            message = message or render(bind_condition(rows.fields, condition))
            return rows._then(checked(step, rows.node, per_row, message, level, shown=keys))

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise missing_method(self, "a grouping", name)

    def _aggregates(self, values: Mapping[str, Expr]) -> dict[str, Expression]:
        for name, value in values.items():
            if not isinstance(value, Expr):
                raise PlanError(f'"{name}" must be an aggregate, such as col("x").sum(), not {value!r:.100}')
        bound = bind_columns(self._pipe.fields, (), values)
        return {name: substitute(value, self._collecting_in_order) for name, value in bound.items()}

    def _collecting_in_order(self, part: Expression) -> Expression:
        """A `collect` that was given no order follows the pipe's."""
        if not isinstance(part, AggregateCall) or part.function not in _COLLECTING or len(part.arguments) > 1:
            return part
        keys = earlier_sort(self._pipe.node, "collect(order_by=...)")
        order = [(key.expr.bind(self._pipe.fields), key.descending) for key in keys]
        return aggregate(part.function, part.arguments[0], order) if order else part

    def _with_keys(self) -> tuple[Pipe, list[str]]:
        """The pipe with a field for each computed key."""
        computed = {name: key for name, key in self._keys.items() if not isinstance(key, Column) or key.name != name}
        with self._pipe._step("group_by") as step:
            return self._pipe._then(lowering.extend(step, self._pipe.node, computed)), list(self._keys)
