"""Binds calls in SQL: scalar functions, aggregates with their modifiers, and windows."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from sqlglot import exp

from tailrace.dsl.sql import constants, functions
from tailrace.dsl.sql.bound import GroupingMark, Order, found
from tailrace.dsl.sql.syntax import Tree, only, unsupported, whole_number
from tailrace.errors import PlanError, suggestion
from tailrace.plan import expressions as e
from tailrace.plan import types as t
from tailrace.plan.expressions import AggregateCall, Expression, WindowCall
from tailrace.plan.functions import call, cast, literal, when
from tailrace.plan.functions.aggregates import aggregate
from tailrace.plan.functions.windows import RUNNING, Frame, Offset, Over, edge_value, offset_window, window, windowed

if TYPE_CHECKING:
    from tailrace.dsl.sql.scalars import Binder

# SQL's names of the aggregates, each with the name in our table.
AGGREGATES = {
    **{name: name for name in ("count", "sum", "min", "max", "mode", "first", "last", "min_by", "max_by", "median")},
    **dict.fromkeys(["avg", "mean"], "mean"),
    **dict.fromkeys(["stddev", "stddev_samp"], "std"),
    **dict.fromkeys(["variance", "var_samp"], "var"),
    **dict.fromkeys(["bool_and", "every"], "all"),
    **dict.fromkeys(["array_agg", "list", "collect_list"], "collect"),
    **dict.fromkeys(["string_agg", "listagg"], "string_agg"),
    **dict.fromkeys(["percentile_cont", "quantile_cont", "percentile"], "quantile"),
    **dict.fromkeys(["percentile_disc", "quantile_disc"], "quantile_value"),
    "stddev_pop": "std_population",
    "var_pop": "var_population",
    "bool_or": "any",
    "any_value": "min",
    "arg_min": "min_by",
    "arg_max": "max_by",
    "count_if": "count_if",
}
RANKINGS = ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist")
WINDOW_FUNCTIONS = (*RANKINGS, "ntile", "lag", "lead", "first_value", "last_value")

_REFUSED = {
    **dict.fromkeys(["now", "today", "random", "rand", "uuid"], "Its value differs from run to run"),
    **dict.fromkeys(["unnest", "explode"], "Write FROM t, UNNEST(items) AS u (item)"),
    **dict.fromkeys(["dayofweek", "weekday"], "The engines number days differently: use isodow"),
    "log": "The engines use different bases: use ln or log10",
    "split": "The engines read its separator differently: use string_split or regexp_split",
    "approx_count_distinct": "The engines estimate differently: use count(DISTINCT x)",
}
_TAKE_TWO = {"min_by", "max_by", "quantile", "quantile_value", "string_agg"}
_EDGES = {"first_value": "first", "last_value": "last"}


@dataclass
class _Call:
    """A call with the modifiers that SQL scatters inside and after its brackets."""

    name: str = ""
    arguments: list[Tree] = field(default_factory=list)
    distinct: bool = False
    order: Tree | None = None
    within_group: bool = False
    where: Tree | None = None
    skip_nulls: bool = False
    window: Tree | None = None


def bind_call(binder: Binder, tree: Tree) -> Expression:
    written = _gathered(tree)
    if written is None:
        return functions.special(tree, binder.bind)
    over = _over(binder, written.window) if written.window else binder.over
    inside = replace(binder, over=None)
    if written.name in AGGREGATES:
        return _aggregate(inside, written, over)
    if written.distinct or written.order or written.where:
        raise unsupported(f"DISTINCT, ORDER BY or FILTER in {written.name}", tree)
    if written.name in WINDOW_FUNCTIONS:
        return _window_function(inside, written, over)
    if written.name == "grouping" and binder.query and written.arguments:
        return GroupingMark(t.INT64, tuple(map(binder.bind, written.arguments)), binder.query.layout.fresh("grouping"))
    if written.name not in functions.NAMES:
        if written.name in _REFUSED:
            raise unsupported(written.name, tree, _REFUSED[written.name])
        hint = suggestion(written.name, [*functions.NAMES, *AGGREGATES, *WINDOW_FUNCTIONS], closeness=0.8)
        raise PlanError(f'no function "{written.name}".{hint or " The manual lists those that SQL has"}')
    if written.window or written.skip_nulls:
        raise PlanError(f"{written.name} is not an aggregate or a window function")
    return functions.written(written.name, written.arguments, binder.bind)


def _gathered(tree: Tree) -> _Call | None:
    written = _Call()
    while not isinstance(tree, exp.Anonymous):
        match tree:
            case exp.Window():
                written.window = tree
            case exp.Filter():
                written.where = tree.expression.this
            case exp.WithinGroup():
                written.order, written.within_group = tree.expression, True
            case exp.IgnoreNulls() | exp.RespectNulls():
                written.skip_nulls = isinstance(tree, exp.IgnoreNulls)
            case _:
                return None
        tree = tree.this
    written.name = tree.name.lower()
    for argument in tree.expressions:
        while isinstance(argument, exp.Order | exp.IgnoreNulls | exp.RespectNulls):
            written.order = argument if isinstance(argument, exp.Order) else written.order
            written.skip_nulls |= isinstance(argument, exp.IgnoreNulls)
            argument = argument.this
        written.distinct |= isinstance(argument, exp.Distinct)
        written.arguments += argument.expressions if isinstance(argument, exp.Distinct) else filter(None, [argument])
    return written


def _aggregate(binder: Binder, written: _Call, over: Over | None) -> Expression:
    name, trees = AGGREGATES[written.name], written.arguments
    order = binder.order(written.order)
    if written.within_group and name in ("quantile", "quantile_value", "mode"):
        if len(order) != 1 or order[0][1]:
            raise unsupported(f"{written.name} within anything but one ascending key", written.order)
        trees = [written.order.expressions[0].this, *trees] if written.order else trees
    counts_rows = name == "count" and all(isinstance(tree, exp.Star) for tree in trees) and not written.distinct
    arguments = [literal(True)] if counts_rows else [binder.bind(tree) for tree in trees]
    if len(arguments) != (wanted := 2 if name in _TAKE_TWO else 1):
        raise PlanError(f"{written.name} takes {wanted} argument{'s' * (wanted > 1)}, not {len(arguments)}")
    where = binder.bind(written.where) if written.where else None
    inputs = [*arguments, *(key for key, _ in order), *filter(None, [where])]
    if found(WindowCall if over else (AggregateCall, WindowCall), *inputs):
        raise PlanError(f"{written.name} cannot hold an aggregate or a window function; use a subquery")
    if (used := e.columns_in(*inputs)) and used <= binder.scope.borrowed.keys() and not over:
        raise unsupported(f"{written.name} of nothing but an enclosing query's fields")
    if counts_rows and not where:
        built = aggregate("count_rows")
    else:
        built = _aggregate_of(name, arguments, order, where, written)
    return windowed(built, over) if over else built


def _aggregate_of(
    name: str, arguments: list[Expression], order: Order, where: Expression | None, written: _Call
) -> Expression:
    """A FILTER turns the rows that it rules out into the nulls that the aggregate skips."""
    value, second = when(where, arguments[0]) if where else arguments[0], arguments[-1]
    if written.distinct and name not in ("count", "min", "max", "any", "all", "collect", "string_agg", "sum", "mean"):
        raise unsupported(f"{written.name}(DISTINCT ...)")
    match name:
        case "count_if":
            return aggregate("count", when(value, literal(True)))
        case "count" if written.distinct:
            return aggregate("count_distinct", value)
        case "sum" | "mean" if written.distinct:
            total = call("list_sum", aggregate("collect_distinct", value))
            count = call("null_if", aggregate("count_distinct", value), literal(0))
            return when(call("is_not_null", count), total) if name == "sum" else call("divide", total, count)
        case "median":
            return aggregate("quantile", value, fraction=0.5)
        case "quantile" | "quantile_value":
            fraction = cast(second, t.FLOAT64)
            if not (isinstance(fraction, e.Literal) and isinstance(fraction.value, float)):
                raise PlanError(f"{written.name} takes a constant fraction from 0 to 1")
            return aggregate(name, value, fraction=fraction.value)
        case "min_by" | "max_by":
            return aggregate(name, value, [(when(where, second) if where else second, False)])
        case "first" | "last":
            if where or written.skip_nulls:
                raise unsupported(f"FILTER or IGNORE NULLS in {name}", instead="Use min_by or max_by")
            return aggregate(name, value, order)
        case "collect":
            return _collected(value, order, written)
        case "string_agg":
            texts = _collected(value, order, written)
            return when(
                call("gt", call("list_len", texts), literal(0)), functions.apply("array_to_string", [texts, second])
            )
    return aggregate(name, value)


def _collected(value: Expression, order: Order, written: _Call) -> Expression:
    if not written.distinct:
        return aggregate("collect", value, order)
    terms = written.order.expressions if written.order else []
    if any(term.this != written.arguments[0] for term in terms):
        raise unsupported(f"{written.name}(DISTINCT ...) in the order of another value", written.order)
    values = aggregate("collect_distinct", value)
    return call("list_reverse", values) if terms and terms[0].args.get("desc") else values


def _window_function(binder: Binder, written: _Call, over: Over | None) -> Expression:
    name, trees = written.name, written.arguments
    if over is None:
        raise PlanError(f"{name} needs a window: follow it with OVER (ORDER BY ...)")
    if written.skip_nulls and name not in _EDGES:
        raise unsupported(f"IGNORE NULLS in {name}")
    match trees:
        case [] if name in RANKINGS:
            return window(name, replace(over, frame=None))
        case [buckets] if name == "ntile":
            return window(name, replace(over, frame=None), n=whole_number(buckets, name))
        case [value] if name in _EDGES:
            framed = replace(over, frame=RUNNING) if over.order and not over.frame else over
            return edge_value(_EDGES[name], framed, binder.bind(value), written.skip_nulls)
        case [value, *rest] if name in ("lag", "lead") and len(rest) <= 2:
            n = whole_number(rest[0], f"the offset of {name}") if rest else 1
            default = binder.bind(rest[1]) if rest[1:] else literal(None)
            return offset_window(name, replace(over, frame=None), binder.bind(value), n, default)
    raise PlanError(f"{name} does not take {len(trees)} arguments")


def _over(binder: Binder, tree: Tree) -> Over:
    clauses: dict[str, Any] = {}
    names = []
    while True:
        only(tree, "this", "partition_by", "order", "spec", "alias", "over")
        clauses = {**{name: clause for name, clause in tree.args.items() if clause}, **clauses}
        if not tree.alias:
            break
        names.append(tree.alias.lower())
        if names[-1] not in binder.windows or names[-1] in names[:-1]:
            raise PlanError(f'no window "{tree.alias}".{suggestion(tree.alias, binder.windows.keys() - names)}')
        tree = binder.windows[names[-1]]
    binder = replace(binder, over=None)
    partition = tuple(map(binder.bind, clauses.get("partition_by", [])))
    over = Over(
        partition, binder.order(clauses.get("order")), _frame(binder, clauses["spec"]) if "spec" in clauses else None
    )
    if found(WindowCall, *partition, *(key for key, _ in over.order)):
        raise PlanError("a window cannot be defined by another window function; use a subquery")
    return over


def _frame(binder: Binder, spec: Tree) -> Frame:
    only(spec, "kind", "start", "start_side", "end", "end_side")
    if spec.text("kind").lower() not in ("rows", "range"):
        raise unsupported(f"a frame of {spec.text('kind').upper()}", spec)
    unit: Literal["rows", "range"] = "rows" if spec.text("kind").lower() == "rows" else "range"
    return Frame(unit, _offset(binder, spec, "start"), _offset(binder, spec, "end"))


def _offset(binder: Binder, spec: Tree, edge: str) -> Offset:
    bound, back = spec.args.get(edge), spec.text(f"{edge}_side").lower() == "preceding"
    if bound is None or bound == "CURRENT ROW":
        return 0
    if bound == "UNBOUNDED":
        if back != (edge == "start"):
            raise PlanError("a frame cannot start at UNBOUNDED FOLLOWING or end at UNBOUNDED PRECEDING")
        return None
    sign = -1 if back else 1
    if not isinstance(bound, exp.Interval):
        return sign * whole_number(bound, "a frame")
    function, amount = constants.interval(bound, binder.bind)
    if function == "add_months" or not (isinstance(amount, e.Literal) and isinstance(amount.value, int)):
        raise unsupported("a frame of months, or of a length that is not constant", bound)
    size = amount.value * (86_400_000_000 if function == "add_days" else 1)
    if not 0 <= size < 2**63:
        raise PlanError("a frame's interval cannot be negative, or longer than 292,000 years")
    return sign * datetime.timedelta(microseconds=size)
