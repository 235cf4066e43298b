"""Window functions: values that come from the rows around the current one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, Self

from tailrace.errors import PlanError
from tailrace.plan.expressions import Expression, WindowCall, parts
from tailrace.plan.functions.windows import Frame, Offset, Over, edge_value, offset_window, window
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    from tailrace.dsl.expr import Expr, Ordering

type Binder = Callable[[Fields], Expression]
type Keys = str | Expr | Sequence[str | Expr]
type Order = str | Expr | Ordering | Sequence[str | Expr | Ordering]


class InWindow(Fields):
    """A row's fields as an expression sees them under `.over`: with the window that its aggregates run over."""

    def __init__(self, row: Fields, over: Over) -> None:
        super().__init__(row)
        self.row, self.over = row, over


def row_of(fields: Fields) -> Fields:
    return fields.row if isinstance(fields, InWindow) else fields


def bind_order(order: Order | None, fields: Fields) -> tuple[tuple[Expression, bool], ...]:
    from tailrace.dsl.expr import as_ordering

    keys = () if order is None else order if isinstance(order, Sequence) and not isinstance(order, str) else [order]
    return tuple((key.expr.bind(fields), key.descending) for key in map(as_ordering, keys))


def _window_of(name: str, fields: Fields) -> Over:
    if not isinstance(fields, InWindow):
        raise PlanError(f'{name} needs a window: follow it with .over(order_by="...")')
    return fields.over


def _frame(rows: tuple[Offset, Offset] | None, span: tuple[Offset, Offset] | None) -> Frame | None:
    if rows is not None and span is not None:
        raise PlanError("a window takes rows= or range=, not both")
    unit: Literal["rows", "range"] = "range" if rows is None else "rows"
    match span if rows is None else rows:
        case None:
            return None
        case (start, end):
            return Frame(unit, start, end)
    raise PlanError(f"{unit}= takes a pair such as (-2, 0), in which None means unbounded")


class WindowMethods:
    """The methods of `Expr` that look at other rows and keep every row."""

    if TYPE_CHECKING:

        def __init__(self, bind: Binder) -> None: ...

        def bind(self, fields: Fields) -> Expression: ...

    def over(
        self,
        partition_by: Keys | None = None,
        order_by: Order | None = None,
        *,
        rows: tuple[int | None, int | None] | None = None,
        range: tuple[Offset, Offset] | None = None,
    ) -> Self:
        """Compute this expression's aggregates and window functions over the rows that share `partition_by`.

        An aggregate sees the whole partition or, given an order, the rows up to this one and its ties.
        `rows=(-2, 0)` narrows that to this row and the two before it; `range=(-2, 0)` counts in the order's
        key instead. None means unbounded. Spark sends all the rows of a partition to one task.

            col("price") / col("price").sum().over("shop")
        """

        def bind(fields: Fields) -> Expression:
            row = row_of(fields)
            partition = tuple(key for key, _ in bind_order(partition_by, row))
            bound = self.bind(InWindow(row, Over(partition, bind_order(order_by, row), _frame(rows, range))))
            if not any(isinstance(part, WindowCall) for part in parts(bound)):
                raise PlanError("over must follow an aggregate or a window function, such as .sum() or tr.rank()")
            return bound

        return type(self)(bind)

    def lag(self, n: int = 1, default: object = None) -> Self:
        """The value `n` rows earlier in the window, or `default` where there is no such row."""
        return self._offset("lag", n, default)

    def lead(self, n: int = 1, default: object = None) -> Self:
        """The value `n` rows later in the window, or `default` where there is no such row."""
        return self._offset("lead", n, default)

    def first_value(self, *, skip_nulls: bool = False) -> Self:
        """The value of the first row of the window's frame."""
        return self._edge("first", skip_nulls)

    def last_value(self, *, skip_nulls: bool = False) -> Self:
        """The value of the last row of the window's frame. With `skip_nulls`, this fills nulls forward."""
        return self._edge("last", skip_nulls)

    def _edge(self, edge: str, skip_nulls: bool) -> Self:
        def bind(fields: Fields) -> Expression:
            return edge_value(edge, _window_of(f"{edge}_value", fields), self.bind(row_of(fields)), skip_nulls)

        return type(self)(bind)

    def _offset(self, name: str, n: int, default: object) -> Self:
        from tailrace.dsl.expr import as_expr

        def bind(fields: Fields) -> Expression:
            row = row_of(fields)
            return offset_window(name, _window_of(name, fields), self.bind(row), n, as_expr(default).bind(row))

        return type(self)(bind)


def _ranking(name: str, n: int | None = None) -> Expr:
    from tailrace.dsl.expr import Expr

    return Expr(lambda fields: window(name, _window_of(name, fields), n=n))


def row_number() -> Expr:
    """The row's place in its window, from 1. Rows that tie are numbered by their other fields.

    tr.row_number().over("shop", order_by=col("price").desc())
    """
    return _ranking("row_number")


def rank() -> Expr:
    """One more than the number of rows before this one and its ties: 1, 2, 2, 4."""
    return _ranking("rank")


def dense_rank() -> Expr:
    """A rank that leaves no gap after ties: 1, 2, 2, 3."""
    return _ranking("dense_rank")


def percent_rank() -> Expr:
    """The rank on a scale from 0 to 1."""
    return _ranking("percent_rank")


def cume_dist() -> Expr:
    """The share of the window's rows that come before this one or tie with it."""
    return _ranking("cume_dist")


def ntile(n: int) -> Expr:
    """Which of `n` runs of near-equal size the row is in, from 1."""
    return _ranking("ntile", n)
