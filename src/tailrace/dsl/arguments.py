"""What users pass to pipe methods, as typed expressions."""

from collections.abc import Iterable, Mapping, Sequence

from tailrace.dsl.expr import Expr, Ordering, as_expr, as_ordering, col
from tailrace.dsl.lowering import as_fields
from tailrace.dsl.selectors import Selection, resolve
from tailrace.errors import PlanError
from tailrace.plan import nodes as n
from tailrace.plan.expressions import Column, Expression, SortKey, column
from tailrace.plan.functions import render
from tailrace.plan.order import sort_keys
from tailrace.plan.sorting import ComputedKey
from tailrace.plan.steps import Step
from tailrace.plan.types import Fields, MissingField

type Condition = Expr | str
type Order = str | Expr | Ordering | ComputedKey | Sequence[Order]


def bind_condition(fields: Fields, condition: Condition) -> Expression:
    if isinstance(condition, str):
        from tailrace.dsl.sql import expr

        condition = expr(condition)
    if callable(condition) or not isinstance(condition, Expr):
        raise PlanError(
            f'a condition is an expression, such as col("n") > 1, or text, such as "n > 1", not {condition!r:.100}. '
            "For a Python function, use tr.udf(function, bool)"
        )
    bound = condition.bind(fields)
    n.require_condition(bound)
    return bound


def bind_columns(
    fields: Fields, picked: Iterable[Selection | Expr], computed: Mapping[str, object]
) -> dict[str, Expression]:
    """Fields that are picked, followed by those computed."""
    pairs: list[tuple[str, Expression]] = []
    for each in picked:
        if not isinstance(each, Expr):
            pairs += [(name, column(name, fields[name])) for name in resolve(fields, each)]
        elif isinstance(bound := each.bind(fields), Column):
            pairs.append((bound.name, bound))
        else:
            raise PlanError(f"{render(bound)} needs a name: pass it as name=expression")
    if functions := [name for name, value in computed.items() if callable(value)]:
        raise PlanError(
            f'"{functions[0]}" is a function. Call it, with (), or use map(fn, adds=...) or tr.udf(fn, type)(col("x"))'
        )
    try:
        pairs += [(name, as_expr(value).bind(fields)) for name, value in computed.items()]
    except MissingField as missing:
        if missing.name not in computed or len(computed) == 1:
            raise
        raise PlanError(f'"{missing.name}" is made in this same step; use it in a later one') from None
    Fields((name, value.type) for name, value in pairs)  # refuses a name used twice
    return dict(pairs)


def orderings(order: Order) -> list[Ordering]:
    if isinstance(order, list | tuple):
        return [key for each in order for key in orderings(each)]
    return [as_ordering(order)]  # type: ignore[arg-type]


def bind_order(step: Step, node: n.Node, order: Order) -> tuple[n.Node, tuple[SortKey, ...]]:
    """Sort keys, and the node with a hidden field for each that is computed."""
    keys = [(key.expr.bind(node.fields), key.descending) for key in orderings(order)]
    node, plain = as_fields(step, node, (value for value, _ in keys))
    return node, tuple(SortKey(plain[value].name, descending) for value, descending in keys)


def earlier_sort(node: n.Node, instead: str) -> list[Ordering]:
    """The pipe's order, for a step that depends on one and was given none. It is empty if there was no sort."""
    keys = sort_keys(node)
    if keys is None:
        raise PlanError(f"the rows are sorted by something that is no longer a field; give the order as in {instead}")
    return [Ordering(col(key.name), key.descending) for key in keys]


def require_count(name: str, value: object, least: int = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value < 1 << 31:
        raise PlanError(f"{name} must be a whole number from {least} to 2**31, not {value!r}")
