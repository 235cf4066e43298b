"""Functions of one number."""

import operator
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from math import inf, ulp
from typing import Any

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Call
from tailrace.plan.functions.literals import LIMITS, UNROUNDED
from tailrace.plan.functions.ranges import Range, range_of
from tailrace.plan.functions.signatures import DECIMAL, capped_decimal, takes, whole_digits
from tailrace.plan.functions.spelling import INFINITY
from tailrace.plan.functions.table import Failure, Function, Site

_INTEGER = takes(t.INT64, gives=t.INT64)
_FLOAT = takes(t.FLOAT64, gives=t.FLOAT64)
_SAME_DECIMAL = takes(DECIMAL, gives=lambda kinds, _: kinds[0])
_SIGN = "CASE WHEN {0} > 0 THEN 1 WHEN {0} < 0 THEN -1 WHEN {0} = 0 THEN 0 END"
_MOST_DIGITS = 18


def _signed(name: str, usage: str, meaning: str, template: str, fold: Callable[[Any], Any]) -> Iterator[Function]:
    safe = template.format(f"(CASE WHEN {{0}} > -{2**63 - 1} - 1 THEN {{0}} END)")
    failure = Failure("`a` is the smallest 64-bit integer", f"integer overflow: {name}({{0}})")
    yield Function(name, _INTEGER, usage, meaning, safe, fails=failure, fold=fold)
    # Spark's own minus and abs round a decimal to 34 digits.
    spark = "CAST({0} * " + ("-1" if name == "negate" else _SIGN) + " AS {type})"
    yield Function(name, _SAME_DECIMAL, usage, meaning, template, spark, fold=getattr(UNROUNDED, f"copy_{name}"))
    yield Function(name, _FLOAT, usage, meaning, template, fold=fold)


def _check_digits(call: Call) -> None:
    digits = call.options[0]
    if not isinstance(digits, int) or not -_MOST_DIGITS <= digits <= t.MAX_PRECISION:
        raise PlanError(f"round to a whole number of digits from -{_MOST_DIGITS} to {t.MAX_PRECISION}, not {digits!r}")


def _keeps_whole_digits(call: Call) -> bool:
    return isinstance(digits := call.options[0], int) and digits >= 0


def _rounded_type(kinds: Sequence[Any], options: tuple[Any, ...]) -> t.Type:
    digits = options[0] if isinstance(options[0], int) else 0
    return kinds[0] if digits >= kinds[0].scale else capped_decimal(whole_digits(kinds[0]) + 1, max(digits, 0))


def _round_exact(site: Site) -> str:
    digits, kind, result = site.options[0], site.types[0], site.call.type
    if digits >= 0:
        return site.cast(site[0], kind, result)
    wide = capped_decimal(whole_digits(kind) + 1, 0)
    whole = site.apply("trunc", (site[0], kind))
    whole = f"CAST({whole} AS {site.type_name(wide)})"
    if whole_digits(kind) == t.MAX_PRECISION:
        limit = 10**t.MAX_PRECISION - 5 * 10 ** (-digits - 1)
        low, high = (site.constant(Decimal(bound), wide) for bound in (-limit, limit))
        whole = f"CASE WHEN {site[0]} > {low} AND {site[0]} < {high} THEN {site[0]} END"
    return f"TRY_CAST(round({whole}, {digits}) AS {site.type_name(result)})"


def _round_float(site: Site) -> str:
    digits = site.options[0]
    there, back = "*/" if digits >= 0 else "/*"
    scaled = site.share(f"{site[0]} {there} 1e{abs(digits)}")
    # Given the digits, Spark would round the float's shortest text, and DuckDB the float itself.
    return f"CASE WHEN abs({scaled}) < {2**52}e0 THEN round({scaled}) {back} 1e{abs(digits)} + 0e0 ELSE {site[0]} END"


def _whole(name: str, usage: str, meaning: str) -> Iterator[Function]:
    duckdb = name + "({0})"
    spark = "CASE WHEN {0} < 0 THEN ceil({0}) ELSE floor({0}) END" if name == "trunc" else duckdb
    yield Function(name, _INTEGER, usage, meaning, "{0}")
    whole = takes(DECIMAL, gives=lambda kinds, _: capped_decimal(whole_digits(kinds[0]) + 1, 0))
    yield Function(name, whole, usage, meaning, f"CAST({duckdb} AS {{type}})", f"CAST({spark} AS {{type}})")
    within = f"CASE WHEN {{0}} >= -{LIMITS[t.INT64]}e0 AND {{0}} < {LIMITS[t.INT64]}e0 THEN {{0}} END"
    yield Function(
        name,
        takes(t.FLOAT64, gives=t.INT64),
        usage,
        meaning,
        f"CAST({duckdb.format(within)} AS BIGINT)",
        f"CAST({within if name == 'trunc' else spark.format(within)} AS BIGINT)",
        Failure("`a` is NaN or exceeds 64 bits", "{0} is not within the range of int64"),
    )


def _partial(
    name: str, usage: str, meaning: str, sql: str, outside: str, when: str, domain: Range | None = None
) -> Function:
    """A function that some numbers are outside the domain of. NaN goes through."""

    def is_inside(call: Call) -> bool:
        return domain is not None and all(map(domain.holds, range_of(call.arguments[0])))

    value = f"{sql}(CASE WHEN NOT ({outside}) THEN {{0}} END)"
    failure = Failure(when, f"undefined: {name}({{0}})", outside, is_inside)
    return Function(name, _FLOAT, usage, meaning, value, fails=failure, unguarded=sql + "({0})")


def _logarithm(name: str, usage: str, meaning: str) -> Function:
    return _partial(name, usage, meaning, name, "{0} <= 0", "`a` is not positive", Range(ulp(0), inf))


def _circular(name: str) -> Function:
    infinite = "abs({0}) = " + INFINITY
    return _partial(name, f"a.{name}()", "Of an angle in radians.", name, infinite, "`a` is infinite")


def _inverse(name: str) -> Function:
    outside = "abs({0}) > 1 AND NOT isnan({0})"
    return _partial(f"arc{name}", f"a.arc{name}()", "In radians.", f"a{name}", outside, "`a` is outside -1 to 1")


_HALVES = "Halves go away from zero."
_OVERFLOW = "overflow: rounding {0}"

ROWS = [
    *_signed("negate", "-a", "The opposite.", "-{0}", operator.neg),
    *_signed("abs", "a.abs()", "The number without its sign.", "abs({0})", abs),
    Function("sign", takes(DECIMAL, gives=t.INT64), "a.sign()", "-1, 0 or 1.", f"CAST({_SIGN} AS BIGINT)"),
    Function("sign", _FLOAT, "a.sign()", "NaN stays NaN.", f"CASE WHEN isnan({{0}}) THEN {{0}} ELSE {_SIGN} END"),
    Function(
        "round",
        _INTEGER,
        "a.round(digits)",
        _HALVES,
        _round_exact,
        fails=Failure("the result exceeds 64 bits", _OVERFLOW, unless=_keeps_whole_digits),
        check=_check_digits,
    ),
    Function(
        "round",
        takes(DECIMAL, gives=_rounded_type),
        "a.round(digits)",
        f"{_HALVES} The scale drops to `digits`.",
        _round_exact,
        fails=Failure(
            "the result exceeds 38 digits",
            _OVERFLOW,
            unless=lambda call: whole_digits(call.arguments[0].type) < t.MAX_PRECISION,
        ),
        check=_check_digits,
    ),
    Function(
        "round", _FLOAT, "a.round(digits)", f"{_HALVES} Scales, rounds, scales back.", _round_float, check=_check_digits
    ),
    *_whole("floor", "a.floor()", "Rounds down to a whole number."),
    *_whole("ceil", "a.ceil()", "Rounds up to a whole number."),
    *_whole("trunc", "a.trunc()", "Rounds toward zero."),
    _partial("sqrt", "a.sqrt()", "The square root.", "sqrt", "{0} < 0", "`a` is negative", Range(0, inf)),
    Function("exp", _FLOAT, "a.exp()", "e to the power of `a`.", "exp({0})"),
    _logarithm("ln", "a.log(base)", "Natural, unless a base is given."),
    _logarithm("log10", "a.log10()", "The logarithm to base 10."),
    *map(_circular, ["sin", "cos", "tan"]),
    *map(_inverse, ["sin", "cos"]),
    Function("arctan", _FLOAT, "a.arctan()", "In radians.", "atan({0})"),
    Function(
        "arctan2",
        takes(t.FLOAT64, t.FLOAT64, gives=t.FLOAT64),
        "tr.arctan2(y, x)",
        "The angle of a point, in radians.",
        "atan2({0} + 0e0, {1} + 0e0)",  # Spark's ignores the sign of zero
    ),
    Function(
        "is_nan",
        takes(t.FLOAT64, gives=t.BOOL),
        "a.is_nan()",
        "Null for null. `a.fill_nan(b)` uses `b` in place of NaN.",
        "{0} = CAST('NaN' AS DOUBLE)",
    ),
    Function(
        "is_finite",
        takes(t.FLOAT64, gives=t.BOOL),
        "a.is_finite()",
        "Neither NaN nor infinite.",
        "abs({0}) < " + INFINITY,
    ),
]
