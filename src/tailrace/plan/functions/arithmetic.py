"""The operators on numbers. Integers are computed in 64 bits, and floats as doubles."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Expression
from tailrace.plan.functions.literals import UNROUNDED, constant_of
from tailrace.plan.functions.ranges import RANGED, always_fits, range_of, uncast
from tailrace.plan.functions.signatures import DECIMAL, EXACT, capped_decimal, takes, whole_digits
from tailrace.plan.functions.spelling import INFINITY
from tailrace.plan.functions.table import Failure, Function, Site, Spelling

_INTEGERS = takes(t.INT64, t.INT64, gives=t.INT64)
_FLOATS = takes(t.FLOAT64, t.FLOAT64, gives=t.FLOAT64)
_NARROW = 18  # DuckDB holds a decimal of up to this many digits in 64 bits


def _sum_digits(kinds: Sequence[Any]) -> tuple[int, int]:
    return max(map(whole_digits, kinds)) + 1, max(kind.scale for kind in kinds)


def _product_digits(kinds: Sequence[Any]) -> tuple[int, int]:
    if (scale := sum(kind.scale for kind in kinds)) > t.MAX_PRECISION:
        raise PlanError(f"{kinds[0]} * {kinds[1]} needs {scale} decimal places. Round or cast one of them first")
    return sum(map(whole_digits, kinds)), scale


def _is_uncapped(call: Call) -> bool:
    digits = _product_digits if call.function == "multiply" else _sum_digits
    return sum(digits([argument.type for argument in call.arguments])) <= t.MAX_PRECISION


def _decimal_sum(symbol: str, name: str) -> Spelling:
    def spell(site: Site) -> str:
        # DuckDB brings both to the result's type first, which may itself overflow.
        a, b = (site.cast(sql, kind, site.call.type) for sql, kind in zip(site.arguments, site.types, strict=True))
        return f"try_{name}({a}, {b})" if site.spark else f"try({a} {symbol} {b})"

    return spell


def _decimal_product(site: Site) -> str:
    if site.spark:
        return site.fill("CAST(try_multiply({0}, {1}) AS {type})")
    a, b = site.arguments
    kinds: Sequence[Any] = site.types
    if kinds[0].precision + kinds[1].precision > _NARROW >= max(kind.precision for kind in kinds):
        a = site.cast(a, kinds[0], t.Decimal(_NARROW + 1, kinds[0].scale))  # or DuckDB would stop at 18 digits
    product = f"{a} * {b}" if _is_uncapped(site.call) else f"try({a} * {b})"
    return f"CAST({product} AS {site.type_name(site.call.type)})"


def _operator(name: str, symbol: str, meaning: str, fold: Callable[[Any, Any], Any]) -> Iterator[Function]:
    usage, plain = f"a {symbol} b", f"{{0}} {symbol} {{1}}"
    yield Function(
        name,
        _INTEGERS,
        usage,
        meaning,
        # With `try`, one overflow would have DuckDB go through its 2,048 neighbours one by one.
        f"TRY_CAST(CAST({{0}} AS HUGEINT) {symbol} CAST({{1}} AS HUGEINT) AS BIGINT)",
        f"try_{name}({{0}}, {{1}})",
        Failure("the result exceeds 64 bits", f"integer overflow: {plain}", unless=always_fits),
        unguarded=plain,
        fold=fold,
    )
    is_product = name == "multiply"
    digits = _product_digits if is_product else _sum_digits
    yield Function(
        name,
        takes(DECIMAL, DECIMAL, gives=lambda kinds, _: capped_decimal(*digits(kinds))),
        usage,
        "Exact, with " + ("the sum of the scales." if is_product else "the greater scale."),
        _decimal_product if is_product else _decimal_sum(symbol, name),
        fails=Failure("the result exceeds 38 digits", f"decimal overflow: {plain}", unless=_is_uncapped),
        unguarded=None if is_product else f"CAST({plain} AS {{type}})",
        fold=getattr(UNROUNDED, name),
    )
    yield Function(name, _FLOATS, usage, "As IEEE 754 defines it: too large a result is infinite.", plain, fold=fold)


def _never_is(number: Expression, value: int) -> bool:
    number = uncast(number)
    return not range_of(number).holds(value) if number.type in RANGED else constant_of(number) not in (None, value)


def _is_safe_divisor(call: Call) -> bool:
    return _never_is(call.arguments[1], 0)


def _divisor(site: Site) -> str:
    return site[1] if _is_safe_divisor(site.call) else site.share(site.fill("CASE WHEN {1} <> 0 THEN {1} END"))


def _remainder(site: Site) -> str:
    return site.share(f"{site[0]} % {_divisor(site)}")


def _rounds_up(site: Site) -> str:
    """Whether cutting the quotient off moved it up, where Python's goes down."""
    remainder = _remainder(site)
    return f"{remainder} <> 0 AND ({remainder} < 0) <> ({site[1]} < 0)"


def _modulo(site: Site) -> str:
    total = (
        f"{_remainder(site)} + CASE WHEN {_rounds_up(site)} THEN {site[1]} ELSE {site.constant(0, site.types[1])} END"
    )
    return f"CAST({total} AS {site.type_name(site.call.type)})"


def _integer_quotient(site: Site) -> str:
    divisor = site[1]
    if not _is_safe_integer_divisor(site.call):
        divisor = site.fill(f"CASE WHEN {{1}} <> 0 AND ({{1}} <> -1 OR {{0}} >= -{2**63 - 1}) THEN {{1}} END")
    return f"{site[0]} {'div' if site.spark else '//'} {divisor}"


def _is_safe_integer_divisor(call: Call) -> bool:
    return _is_safe_divisor(call) and _never_is(call.arguments[1], -1)


def _decimal_quotient(site: Site) -> str:
    a, b = (f"abs({site.cast(sql, site.types[0], t.FLOAT64)})" for sql in site.arguments)
    divisor = f"CASE WHEN {a} < {b} * 1e18 THEN {site[1]} END"  # Spark's quotient must fit 64 bits
    if site.spark:
        return f"{site[0]} div {divisor}"
    unscaled = "CAST(replace(CAST({} AS VARCHAR), '.', '') AS HUGEINT)"  # DuckDB would divide decimals as doubles
    exact = f"CAST({unscaled.format(site[0])} // {unscaled.format(divisor)} AS BIGINT)"
    near = f"CAST(CAST({site[0]} - {_remainder(site)} AS DOUBLE) / CAST({site[1]} AS DOUBLE) AS BIGINT)"
    return f"CASE WHEN {a} < {b} * 1e13 THEN {near} ELSE {exact} END"  # doubles settle a short, whole quotient


def _float_quotient(site: Site) -> str:
    whole = f"({site[0]} - {_remainder(site)}) / {_divisor(site)}"
    return f"rint({whole}) + 0e0" if site.spark else f"round_even({whole}, 0) + 0e0"


def _floored(quotient: Callable[[Site], str]) -> Spelling:
    return lambda site: f"({quotient(site)}) - CASE WHEN {_rounds_up(site)} THEN 1 ELSE 0 END"


def _by_zero(symbol: str) -> Failure:
    reason = f"division by zero: {{0}} {symbol} 0"
    return Failure("`b` is zero", reason, "{1} = 0 AND {0} IS NOT NULL", _is_safe_divisor)


def _divisions() -> Iterator[Function]:
    decimals, too_large = takes(EXACT, EXACT, gives=t.INT64), "division by zero or overflow: {0} // {1}"
    for signature, quotient, failure in [
        (
            _INTEGERS,
            _integer_quotient,
            Failure("`b` is zero, or on overflow", too_large, None, _is_safe_integer_divisor),
        ),
        (decimals, _decimal_quotient, Failure("`b` is zero, or the result exceeds 18 digits", too_large)),
        (_FLOATS, _float_quotient, _by_zero("//")),
    ]:
        yield Function("floor_divide", signature, "a // b", "Rounds down.", _floored(quotient), fails=failure)
        yield Function("quotient", signature, "a DIV b", "In SQL text. Rounds toward zero.", quotient, fails=failure)
    for signature in (_INTEGERS, takes(EXACT, EXACT, gives=EXACT), _FLOATS):
        yield Function("modulo", signature, "a % b", "Has the sign of `b`.", _modulo, fails=_by_zero("%"))
        meaning = "In SQL text. Has the sign of `a`."
        yield Function("remainder", signature, "mod(a, b)", meaning, _remainder, fails=_by_zero("%"))


def _power(site: Site) -> str:
    finite = f"abs({{0}}) < {INFINITY} AND abs({{1}}) < {INFINITY}"
    undefined = f"{finite} AND ({{0}} = 0 AND {{1}} < 0 OR {{0}} < 0 AND {{1}} % 1e0 <> 0)"
    # Java's pow gives NaN for 1 ** NaN and for an infinite power of 1 or -1, where C's and Python's give 1.
    one = f"{{0}} = 1 AND {{1}} IS NOT NULL OR {{0}} = -1 AND abs({{1}}) = {INFINITY}"
    return site.fill(f"CASE WHEN {undefined} THEN NULL WHEN {one} THEN 1e0 ELSE pow({{0}}, {{1}}) END")


ROWS = [
    *_operator("add", "+", "The sum.", operator.add),
    *_operator("subtract", "-", "The difference.", operator.sub),
    *_operator("multiply", "*", "The product.", operator.mul),
    Function(
        "divide",
        _FLOATS,
        "a / b",
        "Always a float, also of integers and decimals.",
        lambda site: f"{site[0]} / {_divisor(site)}",
        fails=_by_zero("/"),
        fold=operator.truediv,
    ),
    *_divisions(),
    Function(
        "power",
        _FLOATS,
        "a ** b",
        "Always a float.",
        _power,
        fails=Failure("zero is raised to a negative power, or a negative to a fraction", "undefined: {0} ** {1}"),
    ),
    Function("bit_and", _INTEGERS, "a & b", "The bits that both integers have.", "{0} & {1}"),
    Function("bit_or", _INTEGERS, "a | b", "The bits that either integer has.", "{0} | {1}"),
    Function("bit_xor", _INTEGERS, "a ^ b", "The bits that just one integer has.", "xor({0}, {1})", "{0} ^ {1}"),
]
