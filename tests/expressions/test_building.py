"""What shows when an expression is built: its type, its mistakes, and the shape of its SQL."""

import datetime as dt
import json
import operator
from decimal import Decimal
from functools import reduce
from itertools import count

import pytest

import tailrace as tr
from tailrace import col, lit
from tailrace.engines.sql.dialect import DUCKDB, SPARK
from tailrace.engines.sql.expressions import print_row
from tailrace.plan.declared import as_fields
from tailrace.plan.functions import can_fail, render

FIELDS = as_fields(
    {"n": int, "small": "int32", "x": float, "price": "decimal(15,2)", "s": str, "day": dt.date, "r": {"name": str}}
)
n, small, x, price, s, day, r = map(col, FIELDS)


def printed(*exprs, dialect=DUCKDB):
    names = count()
    roots = [expr.bind(FIELDS) for expr in exprs]
    return print_row(roots, {name: name for name in FIELDS}, dialect, lambda hint: f"{hint}{next(names)}")


def whole_sql(row):
    return " ".join([*(sql for layer in row.bindings for _, sql in layer), *row.values, row.failed or ""])


@pytest.mark.parametrize(
    ("expr", "kind"),
    [
        (small + small, "int64"),
        (small.fill_null(0), "int32"),
        (small.fill_null(2**40), "int64"),
        (n + x, "float64"),
        (price * (1 - price), "decimal(31,4)"),
        (price * price * price, "decimal(38,6)"),
        (price + n, "decimal(22,2)"),
        (price * 1.1, "float64"),
        (price.fill_null(0), "decimal(15,2)"),
        (price.fill_null(0.125), "decimal(16,3)"),
        (lit(Decimal("0.050")), "decimal(3,3)"),
        (lit(10**20), "decimal(21,0)"),
        (lit([1, 2.5, None]), "list<float64>"),
        (lit({"a": 1}), "record<a: int64>"),
        (lit({"a": 1}, dict[str, float]), "map<text, float64>"),
        (tr.when(n > 0, None).otherwise(day), "date"),
        (day + dt.timedelta(hours=1), "timestamp"),
    ],
)
def test_types(expr, kind):
    assert str(expr.bind(FIELDS).type) == kind


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: n + s, r"a \+ b takes \(int64, int64\) or .* but n is int64, s is text"),
        (lambda: s > 1, "s is text, 1 is int64"),
        (lambda: day > "soon", "day is date, 'soon' is text"),
        (lambda: n.str.lower(), r"s.str.lower\(\) takes \(text\), but n is int64"),
        (lambda: col("prise") * 2, 'no field "prise".*Did you mean "price"'),
        (lambda: r.field("nme"), 'no field "nme".*Did you mean "name"'),
        (lambda: day.cast(int), "day is date, which cannot be cast to int64"),
        (lambda: day + 1, "timedelta"),
        (lambda: n > 1 and n < 5, r"Write \(a > 1\) & \(b < 2\) for `and`"),
        (lambda: 1 < n < 5, "is_between"),
        (lambda: n == None, "is_null"),  # noqa: E711
        (lambda: s.is_in("abc"), "give a list"),
        (lambda: lit(object()), "cannot be of the type object. Give a plain value"),
        (lambda: n.is_in([*range(9), "a", 0.5, 9, "b"]), "but n is int64, 'a' is text, 0.5 is float64. Convert"),
        (lambda: lit(10**38), "38 digits"),
        (lambda: x.round(1.5), "whole number of digits"),
        (lambda: x.cast("decimal(38,20)") * x.cast("decimal(38,20)"), "40 decimal places"),
        (lambda: s.str.contains(s), "literal=True"),
        (lambda: s.str.to_date("yyyy-MM-dd"), "as in Python"),
        (lambda: s.str.to_date("%Y %Q"), "uses %Q"),
        (lambda: s.str.to_datetime("%I:%M"), "%I and %p need each other"),
        (lambda: day.dt.strftime("%z"), "has none"),
        (lambda: day.dt.truncate("fortnight"), "the unit is one of year"),
        (lambda: day.dt.from_zone("Europe/Pariss"), 'Did you mean "Europe/Paris"'),
        (lambda: tr.format("%s and %s", n, s), "no place for a value"),
        (lambda: tr.format("{} {}", n), "has no value 1"),
        (lambda: tr.format("{x:e}"), "not a format such as"),
        (lambda: tr.record(a=n, A=n), "letter case"),
    ],
)
def test_mistakes_name_the_line_and_the_way_out(build, message):
    with pytest.raises(tr.PlanError, match=rf"^test_building.py:\d+: .*{message}"):
        tr.table([], FIELDS).select(value=build())


def test_names_from_other_libraries_get_a_hint():
    for name, hint in [("isin", 'Did you mean "is_in"'), ("alias", "keyword"), ("fillna", "fill_null")]:
        with pytest.raises(AttributeError, match=hint):
            getattr(n, name)
    with pytest.raises(AttributeError, match='Did you mean "starts_with"'):
        s.str.startswith("a")


def test_evaluate():
    assert (col("price") * col("qty") > 100).evaluate(price=2.5, qty=41, unused="x") is True
    assert col("tags").list.len().evaluate(tags=["a", "b"]) == 2
    assert col("s").str.upper().evaluate(s=None) is None
    with pytest.raises(tr.PlanError, match='no field "qty"'):
        col("qty").evaluate(price=1)
    with pytest.raises(tr.RowError, match='cannot cast "x" to int64'):
        col("s").cast(int).evaluate(s="x")


def test_render():
    assert render(((n + 1) * 2 > n).bind(FIELDS)) == "((n + 1) * 2) > n"


@pytest.mark.parametrize(
    "expr",
    [
        price * (1 - price),
        small * small + 1,
        n // 7,
        x / 2,
        s.str.len() - 1,
        n.cast(str),
        (n + 1).or_null(),
        lit("7").cast(int, strict=False),
    ],
)
def test_what_cannot_fail_has_no_guard(expr):
    assert not can_fail(expr.bind(FIELDS))
    assert printed(expr).failed is None


@pytest.mark.parametrize("dialect", [DUCKDB, SPARK])
def test_a_comparison_with_constants_leaves_the_field_bare(dialect):
    """An engine skips blocks of a file only by such comparisons."""
    end = lit(dt.date(1998, 12, 1)).dt.add(months=-3) - dt.timedelta(days=1)
    row = printed(
        day <= end, day > "1995-01-01", small < 24, price >= lit(Decimal("0.06")) - Decimal("0.01"), dialect=dialect
    )
    assert (row.bindings, row.failed) == ([], None)
    assert row.values == [
        "(day <= DATE '1998-08-31')",
        "(day > DATE '1995-01-01')",
        "(small < 24)",
        "(price >= CAST('0.05' AS DECIMAL(15,2)))",
    ]


def test_a_regex_is_run_once_for_all_its_groups_and_its_failure():
    row = printed(*(s.str.groups("(a)(b)(c)").list.get(place) for place in range(3)))
    assert whole_sql(row).count("(a)(b)(c)") == 1


def test_shared_parts_keep_the_sql_linear():
    doubled = reduce(lambda value, _: value + value, range(200), n)
    assert len(whole_sql(printed(doubled))) < 200 * 200


def test_long_and_shared_expressions_run(engine):
    size = 1200 if engine == "local" else 100  # Spark plans slowly
    rows = tr.table([{"n": 1, "x": 1.0}]).select(
        long=reduce(operator.add, [x] * size),
        shared=reduce(lambda value, _: value + value, range(25), n),
        either=reduce(operator.or_, [n == each for each in range(size, 0, -1)]),
    )
    assert rows.rows(engine=engine) == [{"long": size, "shared": 2**25, "either": True}]


def test_a_failure_reaches_the_trap_with_its_value(engine, tmp_path):
    trap = tmp_path / "bad.jsonl"
    numbers = tr.table([{"x": value} for value in (0.5, 1.5, 2.7, -2.7, 1e30)]).trap(str(trap)).select(n=x.cast(int))
    assert sorted(row["n"] for row in numbers.rows(engine=engine)) == [-2, 0, 1, 2]
    assert json.loads(trap.read_text())["reason"] == "cannot cast 1e+30 to int64"
