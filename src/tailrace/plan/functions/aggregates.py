"""The table of aggregates. Each row gives one function's types and its spelling on each engine.

A spelling is a template. `engines.sql.aggregates` fills in:

- `{x}`: the value, and `{exact}`: the value with a zero's sign dropped, for functions that compare it
- `{unsigned}`: what drops that sign from a result instead, which costs less
- `{over}`: the window, or nothing in a group. It follows each of the engine's own aggregates
- `{key}`: one value that sorts by the call's order and then by `x`; `{by}`: the first field of that order
- `{sorted}`: the list of the values that are not null, sorted by `{key}`; `{sorted_with_nulls}`; `{sorted_distinct}`
- `{digits}`: a short decimal as an integer, which counts its `{unit}`
- `{type}`: the result's type, `{fraction}`: a quantile's fraction, and `{share}`: the same as a decimal
"""

from collections.abc import Callable, Sequence

from tailrace.errors import PlanError
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.expressions import AggregateCall, Expression
from tailrace.plan.functions import cast
from tailrace.plan.types import Type


@frozen
class Domain:
    """The types that a function takes."""

    name: str
    admits: Callable[[Type], bool]


NOTHING = Domain("no value", lambda kind: False)
ANYTHING = Domain("any type", lambda kind: True)
ORDERABLE = Domain("any type but a map", t.is_orderable)
FLAT = Domain("any type but a list, record or map", lambda kind: not t.holds(kind, t.List, t.Record, t.Map))
BOOLEAN = Domain("bool", lambda kind: kind == t.BOOL)
INTEGER = Domain("integer", lambda kind: kind in t.INTEGERS)
FLOAT = Domain("float", lambda kind: kind in t.FLOATS)
DECIMAL = Domain("decimal", lambda kind: isinstance(kind, t.Decimal))
NUMBER = Domain("number", lambda kind: INTEGER.admits(kind) or FLOAT.admits(kind) or DECIMAL.admits(kind))


def _decimal_of(digits: int) -> Domain:
    name = f"decimal of up to {digits} digits"
    return Domain(name, lambda kind: isinstance(kind, t.Decimal) and kind.precision <= digits)


SHORT_DECIMAL, NARROW_DECIMAL = _decimal_of(18), _decimal_of(t.SUMMABLE_DIGITS)


@frozen
class Gives:
    """A result's type, from that of the value."""

    name: str
    of: Callable[[Type], Type]


def always(kind: Type) -> Gives:
    return Gives(str(kind), lambda _: kind)


SAME = Gives("the same", lambda kind: kind)
LIST = Gives("list", t.List)
WIDEST = Gives("decimal(38, same scale)", lambda kind: t.Decimal(t.MAX_PRECISION, getattr(kind, "scale", 0)))
COUNT, REAL, TRUTH = always(t.INT64), always(t.FLOAT64), always(t.BOOL)


@frozen
class Row:
    """One function for one domain. Of several rows with one name, the first that admits the value counts."""

    name: str
    usage: str
    meaning: str
    takes: Domain
    gives: Gives
    duckdb: str
    spark: str = ""  # the same as DuckDB's, unless given


@frozen
class Settings:
    """The one option of an aggregate call, whose arguments are its value and then the keys of its order."""

    descending: tuple[bool, ...] = ()
    fraction: float = 0.0


_QUANTILE_PLACE = "greatest(CAST(ceil({share} * count({x}){over}) AS INTEGER), 1)"
_DOUBLE = "CAST({x} AS DOUBLE)"
_EXACT_MEAN = "(CAST(sum({x}){over} AS DOUBLE) / nullif(count({x}){over}, 0))"
# Spark adds decimals four times as slowly as integers. Each third of the bits fits 64 for two trillion rows.
_IN_THIRDS = (
    "(CAST(sum(shiftright({0}, 42)){{over}} AS DECIMAL(19,0)) * 4398046511104BD"
    " + CAST(sum(shiftright({0}, 21) & 2097151){{over}} AS DECIMAL(19,0)) * 2097152BD"
    " + CAST(sum({0} & 2097151){{over}} AS DECIMAL(38,0)))"
)
_SPARK_TOTAL = _IN_THIRDS.format("CAST({x} AS BIGINT)")
_SPARK_DECIMAL_TOTAL = f"({_IN_THIRDS.format('{digits}')} * {{unit}})"
_SPARK_MEAN = "try_divide(CAST({} AS DOUBLE), count({{x}}){{over}})"

# fmt: off
AGGREGATES = (
    Row("count_rows", "tr.count()", "The number of rows.", NOTHING, COUNT, "count(*){over}"),
    Row("count", "x.count()", "The number of values that are not null.", ANYTHING, COUNT, "count({x}){over}"),
    Row("count_distinct", "x.count_distinct()", "The number of different values, null aside.", ORDERABLE, COUNT,
        "count(DISTINCT {x}){over}"),
    Row("sum", "x.sum()", "The exact total. One beyond int64 is a row failure.", INTEGER, COUNT,
        "sum({x}){over}", _SPARK_TOTAL),  # DuckDB's HUGEINT stands in for the decimal, and is far quicker to narrow
    Row("sum", "x.sum()", "The exact total.", SHORT_DECIMAL, WIDEST, "sum({x}){over}", _SPARK_DECIMAL_TOTAL),
    Row("sum", "x.sum()", "The exact total. One beyond 38 digits fails the run.", DECIMAL, WIDEST,
        "sum({x}){over}",
        "CASE WHEN count({x}){over} > 0 THEN coalesce(try_sum(CAST({x} AS {type})){over}, "
        "raise_error('Overflow in SUM of DECIMAL: the result does not fit in DECIMAL(38)')) END"),
    Row("sum", "x.sum()", "The total, whose last digits depend on the order of the rows.", FLOAT, REAL,
        f"sum({_DOUBLE}){{over}}"),
    Row("sum", "x.sum()", "The number of true values.", BOOLEAN, COUNT,
        "CAST(sum(CAST({x} AS INT)){over} AS BIGINT)"),
    Row("mean", "x.mean()", "The exact total over the count.", INTEGER, REAL,
        _EXACT_MEAN, _SPARK_MEAN.format(_SPARK_TOTAL)),
    Row("mean", "x.mean()", "The exact total over the count.", SHORT_DECIMAL, REAL,
        _EXACT_MEAN, _SPARK_MEAN.format(_SPARK_DECIMAL_TOTAL)),
    Row("mean", "x.mean()", "The exact total over the count.", NARROW_DECIMAL, REAL, _EXACT_MEAN),
    Row("mean", "x.mean()", "The total of the values as floats, over the count.", NUMBER, REAL,
        f"avg({_DOUBLE}){{over}}"),
    Row("mean", "x.mean()", "The share of true values.", BOOLEAN, REAL, "avg(CAST({x} AS INT)){over}"),
    Row("min", "x.min()", "The smallest value.", FLAT, SAME, "(min({x}){over}{unsigned})"),
    Row("min", "x.min()", "The smallest value. A null inside one is smaller than any other.", ORDERABLE, SAME,
        "arg_min({x}, {key}){over}", "min({x}){over}"),
    Row("max", "x.max()", "The largest value. NaN is larger than any other float.", FLAT, SAME,
        "(max({x}){over}{unsigned})"),
    Row("max", "x.max()", "The largest value.", ORDERABLE, SAME, "arg_max({x}, {key}){over}", "max({x}){over}"),
    Row("first", "x.first(order_by)", "The value, even a null, of the first row. Of tied rows, the smallest.",
        ORDERABLE, SAME, "arg_min_null({exact}, {key}){over}", "(min({key}){over}).v"),
    Row("last", "x.last(order_by)", "The value, even a null, of the last row. Of tied rows, the largest.",
        ORDERABLE, SAME, "arg_max_null({exact}, {key}){over}", "(max({key}){over}).v"),
    Row("min_by", "x.min_by(key)", "`first`, among the rows whose key is not null.", ORDERABLE, SAME,
        "arg_min_null({exact}, {key}) FILTER (WHERE {by} IS NOT NULL){over}",
        "(min(CASE WHEN {by} IS NOT NULL THEN {key} END){over}).v"),
    Row("max_by", "x.max_by(key)", "`last`, among the rows whose key is not null.", ORDERABLE, SAME,
        "arg_max_null({exact}, {key}) FILTER (WHERE {by} IS NOT NULL){over}",
        "(max(CASE WHEN {by} IS NOT NULL THEN {key} END){over}).v"),
    Row("mode", "x.mode()", "The most frequent value. Of tied values, the smallest.", FLAT, SAME,
        "mode({exact} ORDER BY {exact}){over}", "mode({exact}, true){over}"),
    Row("var", "x.var()", "The sample variance; null for one value.", NUMBER, REAL, f"var_samp({_DOUBLE}){{over}}"),
    Row("var_population", "x.var(ddof=0)", "The population variance.", NUMBER, REAL,
        f"covar_pop({_DOUBLE}, {_DOUBLE}){{over}}", f"var_pop({_DOUBLE}){{over}}"),
    Row("std", "x.std()", "The sample standard deviation; null for one value.", NUMBER, REAL,
        f"sqrt(var_samp({_DOUBLE}){{over}})"),
    Row("std_population", "x.std(ddof=0)", "The population standard deviation.", NUMBER, REAL,
        f"sqrt(covar_pop({_DOUBLE}, {_DOUBLE}){{over}})", f"sqrt(var_pop({_DOUBLE}){{over}})"),
    Row("quantile", "x.quantile(q), x.median()", "The exact quantile, on the line between the two nearest values.",
        NUMBER, REAL,
        "quantile_cont(CAST({exact} AS DOUBLE), {fraction}){over}",
        "percentile(CAST({exact} AS DOUBLE), {fraction}){over}"),
    Row("quantile_value", "x.quantile(q, interpolate=False)",
        "The smallest value that at least the share `q` of the values do not exceed.", FLAT, SAME,
        "quantile_disc({exact}, {share}){over}", f"try_element_at({{sorted}}, {_QUANTILE_PLACE})"),
    Row("quantile_value", "x.quantile(q, interpolate=False)", "The same, in the order of `min`.", ORDERABLE, SAME,
        f"({{sorted}})[{_QUANTILE_PLACE}]", f"try_element_at({{sorted}}, {_QUANTILE_PLACE})"),
    Row("any", "x.any()", "Whether some value is true.", BOOLEAN, TRUTH, "bool_or({x}){over}"),
    Row("all", "x.all()", "Whether no value is false.", BOOLEAN, TRUTH, "bool_and({x}){over}"),
    Row("collect", "x.collect(order_by=None)", "The values that are not null, sorted by the order and then by value.",
        ORDERABLE, LIST, "{sorted}"),
    Row("collect_with_nulls", "x.collect(keep_nulls=True)", "`collect`, with the nulls.", ORDERABLE, LIST,
        "{sorted_with_nulls}"),
    Row("collect_distinct", "x.collect(distinct=True)", "The different values, sorted, null aside.", ORDERABLE, LIST,
        "{sorted_distinct}"),
)
# fmt: on


def row_for(table: Sequence[Row], name: str, kind: Type) -> Row:
    """The row that defines a function for a value of this type."""
    rows = [row for row in table if row.name == name]
    for row in rows:
        if row.takes is NOTHING or row.takes.admits(kind):
            return row
    wanted = " or ".join(row.takes.name for row in rows if row.takes not in (SHORT_DECIMAL, NARROW_DECIMAL))
    raise PlanError(f"{name} takes {wanted}, not {kind}")


def value_type(arguments: Sequence[Expression]) -> Type:
    return arguments[0].type if arguments else t.NULL


def require_orderable(*keys: Expression) -> None:
    for key in keys:
        if not t.is_orderable(key.type):
            raise PlanError(f"maps cannot be compared, sorted or grouped, and this key is {key.type}")


def aggregate(
    name: str,
    value: Expression | None = None,
    order: Sequence[tuple[Expression, bool]] = (),
    fraction: float | None = None,
) -> Expression:
    """Check and build a call. `order` pairs each key with whether it descends."""
    if value is not None and value.type == t.NULL:
        value = cast(value, t.BOOL if name in ("any", "all") else t.INT64)
    if name.startswith("quantile") and not (isinstance(fraction, int | float) and 0 <= fraction <= 1):
        raise PlanError(f"a quantile's fraction is from 0 to 1, not {fraction!r}")
    if name in ("first", "last", "min_by", "max_by") and not order:
        raise PlanError(f"{name} depends on the order of the rows, so it needs a key to order them by")
    keys = tuple(key for key, _ in order)
    require_orderable(*keys)
    arguments = () if value is None else (value, *keys)
    kind = value_type(arguments)
    result = row_for(AGGREGATES, name, kind).gives.of(kind)
    settings = Settings(tuple(descending for _, descending in order), float(fraction or 0))
    if name == "sum" and kind in t.INTEGERS:
        # Added up in 38 digits, so that only the total can overflow, whatever the order of the rows.
        return cast(AggregateCall(WIDEST.of(kind), arguments, name, (settings,)), result)
    return AggregateCall(result, arguments, name, (settings,))
