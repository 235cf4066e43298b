"""Comparisons, conditions and nulls."""

from tailrace.plan import types as t
from tailrace.plan.functions.signatures import ANY, COMPARABLE, SCALAR, T, is_nested, takes
from tailrace.plan.functions.spelling import without_negative_zero
from tailrace.plan.functions.table import Failure, Function, Site, Spelling

MANY_VALUES = 24  # from here, a hash table is quicker than a comparison with each


def _same(site: Site) -> str:
    return f"{site[0]} IS NOT DISTINCT FROM {site[1]}"


def _equal(site: Site) -> str:
    if not is_nested(site.types[0]):
        return site.fill("{0} = {1}")
    return site.fill("CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN {0} IS NOT DISTINCT FROM {1} END")


def _unequal(site: Site) -> str:
    return f"NOT ({_equal(site)})" if is_nested(site.types[0]) else site.fill("{0} <> {1}")


def _is_in(site: Site) -> str:
    """Many constants come as the options, which spares the plan a part for each."""
    kind, (value, *candidates), constants = site.types[0], site.arguments, site.options
    if not candidates and not constants:
        return "false"
    if is_nested(kind):
        return " OR ".join(site.apply("eq", (value, kind), (candidate, kind)) for candidate in candidates)
    if kind in t.FLOATS:  # Spark looks a long list up in a set, where -0.0 is not 0.0
        value, *candidates = (f"{each} + 0e0" for each in site.arguments)
        kind, constants = t.FLOAT64, tuple(None if each is None else each + 0.0 for each in constants)
    listed = site.constants(constants, kind) if constants else ", ".join(candidates)
    return is_among(site, value, listed, many=len(constants or candidates) >= MANY_VALUES)


def is_among(site: Site, value: str, candidates: str, *, many: bool) -> str:
    """Many candidates are tested ahead of any branch, inside which DuckDB would try them one by one."""
    return site.share(f"{value} IN ({candidates})", ahead=many and not site.spark)


def _case(site: Site, results: list[str]) -> str:
    branches = zip(site.arguments[:-1:2], results, strict=False)
    return f"CASE {' '.join(f'WHEN {test} THEN {result}' for test, result in branches)} ELSE {results[-1]} END"


def _when(site: Site) -> str:
    return _case(site, [*site.arguments[1::2], site[-1]])


def _when_reaches(site: Site, position: int) -> str | None:
    if position == 0:
        return None
    taken = site.share(_case(site, [str(branch) for branch in range(len(site.arguments) // 2 + 1)]))
    return f"{taken} {'=' if position % 2 else '>='} {position // 2}"


def _coalesce_reaches(site: Site, position: int) -> str | None:
    return " AND ".join(f"{earlier} IS NULL" for earlier in site.arguments[:position]) or None


def _extreme(name: str) -> Spelling:
    def spell(site: Site) -> str:
        chosen = site.fill(name + "({all})") if len(site.arguments) > 1 else site[0]
        return without_negative_zero(site, chosen, site.call.type)

    return spell


def _ordering(name: str, operator: str) -> Function:
    meaning = "Text compares by code point; NaN is above every other number."
    return Function(name, takes(SCALAR, SCALAR, gives=t.BOOL), f"a {operator} b", meaning, f"{{0}} {operator} {{1}}")


_EQUALITY = takes(COMPARABLE, COMPARABLE, gives=t.BOOL)
_CONNECTIVE = takes(t.BOOL, t.BOOL, gives=t.BOOL)
_EXTREME = takes(SCALAR, repeated=(SCALAR,), gives=SCALAR)

ROWS = [
    Function("eq", _EQUALITY, "a == b", "Null if either is null. NaN equals NaN.", _equal),
    Function("ne", _EQUALITY, "a != b", "Null if either is null.", _unequal),
    _ordering("lt", "<"),
    _ordering("le", "<="),
    _ordering("gt", ">"),
    _ordering("ge", ">="),
    Function("eq_missing", _EQUALITY, "a.eq_missing(b)", "Equality in which null equals null. Never null.", _same),
    Function(
        "is_in",
        takes(COMPARABLE, repeated=(COMPARABLE,), gives=t.BOOL),
        "a.is_in(values)",
        "Whether `a` equals one of the values. Null if it equals none and one of them is null.",
        _is_in,
    ),
    Function(
        "and",
        _CONNECTIVE,
        "a & b",
        "False if either is false, else null if either is null. `b` is not evaluated where `a` is false.",
        "{0} AND {1}",
        reaches=lambda site, position: f"coalesce({site[0]}, true)" if position else None,
    ),
    Function(
        "or",
        _CONNECTIVE,
        "a | b",
        "True if either is true, else null if either is null. `b` is not evaluated where `a` is true.",
        "{0} OR {1}",
        reaches=lambda site, position: f"NOT coalesce({site[0]}, false)" if position else None,
    ),
    Function("not", takes(t.BOOL, gives=t.BOOL), "~a", "The opposite; null stays null.", "NOT {0}"),
    Function("is_null", takes(ANY, gives=t.BOOL), "a.is_null()", "NaN and empty text are not null.", "{0} IS NULL"),
    Function(
        "is_not_null", takes(ANY, gives=t.BOOL), "a.is_not_null()", "Whether there is a value.", "{0} IS NOT NULL"
    ),
    Function(
        "when",
        takes(t.BOOL, T, repeated=(t.BOOL, T), last=(T,), gives=T),
        "tr.when(c, a).otherwise(b)",
        "The value of the first true condition. No other value, and no later condition, is evaluated.",
        _when,
        reaches=_when_reaches,
    ),
    Function(
        "coalesce",
        takes(T, repeated=(T,), gives=T),
        "tr.coalesce(a, b, ...)",
        "The first value that is not null; later ones are not evaluated. `a.fill_null(b)` is the case of two.",
        "coalesce({all})",
        reaches=_coalesce_reaches,
    ),
    Function(
        "null_if",
        takes(COMPARABLE, COMPARABLE, gives=COMPARABLE),
        "a.null_if(b)",
        "Null where `a` equals `b`, else `a`.",
        "CASE WHEN {0} IS DISTINCT FROM {1} THEN {0} END",
    ),
    Function("least", _EXTREME, "tr.least(a, b, ...)", "The smallest value, skipping nulls.", _extreme("least")),
    Function(
        "greatest", _EXTREME, "tr.greatest(a, b, ...)", "The largest value, skipping nulls.", _extreme("greatest")
    ),
    Function(
        "fail",
        takes(t.TEXT, gives=lambda kinds, options: options[0]),
        "tr.fail(reason, type)",
        "Stands for a value of `type`, usually in a branch of `tr.when`.",
        "CAST(NULL AS {type})",
        fails=Failure("it is evaluated", "{0!s}", condition="true"),
    ),
    # The printer knows these two, which change what counts as a failure.
    Function("or_null", takes(T, gives=T), "a.or_null()", "Null wherever anything inside `a` would fail.", "{0}"),
    Function("lenient", takes(T, gives=T), "strict=False", "Null where that one function would fail.", "{0}"),
]

TRIED = Function("tried", takes(ANY, gives=lambda kinds, _: kinds[0]), "", "The value; see `plan.links.tried`.", "{0}")
