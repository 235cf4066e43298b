import math
import random
import statistics
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import pytest

import tailrace as tr
from tailrace import col
from tests.sql.oracle import INF, NAN, SAMPLES, assert_alike, distinct, ordered, rank

LARGEST = 2**63 - 1


def groups(values_by_key, kind):
    return tr.table([(key, x) for key, values in values_by_key.items() for x in values], {"k": str, "x": kind})


def by_key(pipe, engine, **aggregates):
    return {row.pop("k"): row for row in pipe.group_by("k").agg(**aggregates).rows(engine=engine)}


def awkward_rows(seed):
    pick = random.Random(seed).choice
    values = {name: [None, *values] for name, (_, values) in SAMPLES.items()}
    return [
        {"k": k, **{name: pick(each) for name, each in values.items()}} for k in range(40) for _ in range(k % 6 + 1)
    ]


def ordering_cases(name, other):
    """Each aggregate that compares values, with the same in Python. `other` is the field that gives the order."""
    x, key = col(name), col(other)

    def values(rows, *order):
        return [row[name] for row in ordered(rows, *order, name)]

    def present(rows, *order):
        return [value for value in values(rows, *order) if value is not None]

    def keyed(rows):
        return values([row for row in rows if row[other] is not None], other) or [None]

    def most_frequent(rows):
        ranks = [rank(value) for value in present(rows)]
        return max(present(rows), key=lambda value: ranks.count(rank(value)), default=None)

    flat = {} if name in ("items", "pair") else {"mode": (x.mode(), most_frequent)}
    return flat | {
        "count": (x.count(), lambda rows: len(present(rows))),
        "count_distinct": (x.count_distinct(), lambda rows: len(distinct(present(rows)))),
        "min": (x.min(), lambda rows: (present(rows) or [None])[0]),
        "max": (x.max(), lambda rows: (present(rows) or [None])[-1]),
        "first": (x.first(key), lambda rows: values(rows, other)[0]),
        "last_descending": (x.last(key.desc()), lambda rows: values(rows, f"-{other}")[-1]),
        "min_by": (x.min_by(key), lambda rows: keyed(rows)[0]),
        "max_by": (x.max_by(other), lambda rows: keyed(rows)[-1]),
        "lower_median": (
            x.quantile(0.5, interpolate=False),
            lambda rows: (v := present(rows) or [None])[(len(v) - 1) // 2],
        ),
        "collect": (x.collect(), present),
        "collect_distinct": (x.collect(distinct=True), lambda rows: distinct(present(rows))),
        "collect_ordered": (x.collect(["flag", key.desc()]), lambda rows: present(rows, "flag", f"-{other}")),
        "collect_nulls": (x.collect(key, keep_nulls=True), lambda rows: values(rows, other)),
    }


@pytest.mark.parametrize("half", [0, 1])
def test_every_type_is_compared_as_python_would(engine, half):
    rows, names = awkward_rows(half), list(SAMPLES)
    pipe = tr.table(rows, {"k": int, **{name: kind for name, (kind, _) in SAMPLES.items()}})
    cases = {
        f"{name} {label}": case
        for place, name in list(enumerate(names))[half::2]
        for label, case in ordering_cases(name, names[(place + 5) % len(names)]).items()
    }
    actual = pipe.group_by("k").agg(**{name: expr for name, (expr, _) in cases.items()}).sort("k").rows(engine=engine)
    expected = [
        {"k": k, **{name: compute([row for row in rows if row["k"] == k]) for name, (_, compute) in cases.items()}}
        for k in range(40)
    ]
    assert_alike(actual, expected)


def test_statistics_equal_pythons(engine):
    generator = random.Random(3)
    data = {f"g{size:02}": [generator.randint(-9, 9) for _ in range(size)] for size in range(2, 14)}
    x, cents = col("x"), col("x").cast("decimal(10,2)")
    aggregates = {
        "sum": (x.sum(), sum),
        "small_sum": (x.cast("int32").sum(), sum),
        "large_sum": ((x * 10**16 + 12345678901).sum(), lambda values: sum(v * 10**16 + 12345678901 for v in values)),
        "constant": (tr.lit(2).sum(), lambda values: 2 * len(values) + 2),
        "constants": (tr.lit("a").collect(tr.lit(1)), lambda values: ["a"] * (len(values) + 1)),
        "decimal_sum": (cents.sum(), sum),
        "float_sum": ((x / 10).sum(), lambda values: sum(values) / 10),
        "positive": ((x > 0).sum(), lambda values: sum(value > 0 for value in values)),
        "share": ((x > 0).mean(), lambda values: sum(value > 0 for value in values) / len(values)),
        "mean": (x.mean(), statistics.fmean),
        "decimal_mean": (cents.mean(), statistics.fmean),
        "std": (x.std(), statistics.stdev),
        "var": (cents.var(), lambda values: float(statistics.variance(values))),
        "population_std": (x.std(ddof=0), statistics.pstdev),
        "population_var": (x.var(ddof=0), lambda values: float(statistics.pvariance(values))),
        "median": (x.median(), lambda values: float(statistics.median(values))),
        "decile": (x.quantile(0.9), lambda values: statistics.quantiles(values, n=10, method="inclusive")[-1]),
        "least": (x.quantile(0, interpolate=False), min),
        "greatest": (x.quantile(1), max),
        "mode": (x.mode(), lambda values: min(statistics.multimode(values))),
        "any": ((x > 7).any(), lambda values: max(values) > 7),
        "all": ((x > -8).all(), lambda values: min(values) > -8),
    }
    with_nulls = groups({key: [None, *values] for key, values in data.items()}, int)
    actual = by_key(with_nulls, engine, **{name: expr for name, (expr, _) in aggregates.items()})
    expected = [{name: compute(values) for name, (_, compute) in aggregates.items()} for values in data.values()]
    assert_alike([actual[key] for key in data], expected)


def test_no_values_give_zero_counts_empty_lists_and_nulls(engine):
    x = col("x")
    counts = {"count": x.count(), "different": x.count_distinct()}
    lists = {"list": x.collect(), "ordered": x.collect("k"), "set": x.collect(distinct=True)}
    nulls = {name: getattr(x, name)() for name in ("sum", "mean", "min", "max", "std", "var", "median", "mode")}
    nulls |= {"any": (x > 0).any(), "all": (x > 0).all(), "first": x.first("k"), "by": col("k").min_by(x)}
    nulls |= {"value": x.quantile(0.5, interpolate=False), "cents": x.cast("decimal(38,2)").sum()}
    only_null = groups({"a": [None]}, int)
    parts = [pipe.agg(rows=tr.count(), **counts, **lists, **nulls) for pipe in (only_null.filter("k = 'b'"), only_null)]
    empty = dict.fromkeys(counts, 0) | {name: [] for name in lists} | dict.fromkeys(nulls)
    assert parts[0].union(parts[1]).sort("rows").rows(engine=engine) == [{"rows": 0, **empty}, {"rows": 1, **empty}]


def test_a_quantile_without_interpolation_counts_its_share_exactly(engine):
    shares = [Fraction(n, 100) for n in (0, 7, 14, 28, 55, 56, 90, 100)] + [Fraction(5, 6), Fraction(1, 3)]
    data = {str(size): list(range(1, size + 1)) for size in (1, 6, 25, 50, 100, 300)}
    for x, value in [(col("x"), lambda n: n), (tr.list_of(col("x")), lambda n: [n])]:
        quantiles = {f"q{n}": x.quantile(float(share), interpolate=False) for n, share in enumerate(shares)}
        assert by_key(groups(data, int), engine, **quantiles) == {
            size: {f"q{n}": value(max(math.ceil(share * int(size)), 1)) for n, share in enumerate(shares)}
            for size in data
        }


def test_infinities_and_nan_pass_through_statistics(engine):
    data = {"inf": [1.0, INF], "infs": [INF, INF], "both": [-INF, INF], "nan": [1.0, 2.0, NAN], "one": [3.0]}
    x = col("x")
    actual = by_key(groups(data, float), engine, sum=x.sum(), mean=x.mean(), std=x.std(), median=x.median())
    expected = [[INF, INF, NAN, INF], [INF, INF, NAN, INF], [NAN] * 4, [NAN, NAN, NAN, 2.0], [3.0, 3.0, None, 3.0]]
    assert_alike([list(actual[key].values()) for key in data], expected)


def test_zeros_that_tie_come_out_unsigned(engine):
    x = col("x")
    pipe = groups({"a": [0.0, -0.0], "b": [-0.0, 0.0]}, float)
    rows = by_key(pipe, engine, min=x.min(), max=x.max(), first=x.first("k"), mode=x.mode(), median=x.median())
    assert {math.copysign(1, value) for row in rows.values() for value in row.values()} == {1}


def test_only_the_total_of_integers_must_fit(engine, tmp_path):
    pipe = groups({"fits": [LARGEST, 1, -1], "over": [LARGEST, 1], "under": [-LARGEST, -2], "low": [-LARGEST, -1]}, int)
    trapped = pipe.trap(tmp_path / "bad.jsonl").group_by("k").agg(sum=col("x").sum(), mean=col("x").mean()).sort("k")
    assert_alike(
        trapped.rows(engine=engine),
        [{"k": "fits", "sum": LARGEST, "mean": LARGEST / 3}, {"k": "low", "sum": -(2**63), "mean": -(2.0**62)}],
    )
    assert len((tmp_path / "bad.jsonl").read_text().splitlines()) == 2


def test_decimals_of_any_length_add_up_exactly(engine):
    rng, kinds = random.Random(5), [(1, 0), (9, 9), (10, 2), (18, 0), (18, 7), (18, 18), (19, 4), (28, 20)]
    columns = {}
    for digits, scale in kinds:
        most = 10**digits - 1
        whole = [most] * 20 + [-most] + [rng.randint(-most, most) for _ in range(20)]
        columns[f"decimal({digits},{scale})"] = [Decimal(f"{each}e-{scale}") for each in whole]
    pipe = tr.table(columns, {kind: kind for kind in columns})
    [totals], [means] = (
        pipe.agg(**{kind: getattr(col(kind), name)() for kind in columns}).rows(engine) for name in ("sum", "mean")
    )
    for kind, values in columns.items():
        exact = sum(map(Fraction, values))
        assert Fraction(totals[kind]) == exact
        assert means[kind] == pytest.approx(float(exact / len(values)), rel=1e-15)


def test_a_decimal_total_beyond_38_digits_is_never_null(engine):
    with pytest.raises(tr.TailraceError, match="does not fit"):
        groups({"a": [Decimal(6 * 10**37)] * 2}, "decimal(38,0)").agg(total=col("x").sum()).rows(engine=engine)


def test_nulls_come_first_inside_a_sorted_group(engine):
    x = col("x")
    rows = by_key(
        groups({"a": [2, None, 1]}, int),
        engine,
        up=x.collect(x, keep_nulls=True),
        down=x.collect(x.desc(), keep_nulls=True),
        first=x.first(x),
        last=x.last(x.desc()),
    )
    assert rows == {"a": {"up": [None, 1, 2], "down": [2, 1, None], "first": None, "last": None}}


def test_a_null_key_is_a_group(engine):
    rows = by_key(groups({"a": [1], None: [2, 3], "": [4]}, int), engine, sum=col("x").sum())
    assert rows == {"a": {"sum": 1}, None: {"sum": 5}, "": {"sum": 4}}


def test_collected_records_are_sorted_by_value(engine):
    generator = random.Random(5)
    words = ["", "a", "ab", "b", "é", "a long text that no prefix settles", "a long text that no prefix settled"]
    rows = [
        {"k": f"g{k}", "a": generator.choice(choices), "b": generator.choice(choices)}
        for k in range(300)
        for choices in [[*words, None] if k % 7 == 0 else words]
        for _ in range(k % 9 + 1)
    ]
    actual = by_key(tr.table(rows), engine, all=tr.record(a=col("a"), b=col("b")).collect())
    for k in Counter(row["k"] for row in rows):
        assert actual[k]["all"] == sorted(({"a": r["a"], "b": r["b"]} for r in rows if r["k"] == k), key=rank)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: col("k").sum(), "sum takes integer or decimal or float or bool, not text"),
        (lambda: col("x").any(), "any takes bool, not int64"),
        (lambda: col("m").collect(), "collect takes any type but a map"),
        (lambda: col("x").first("m"), "maps cannot be compared"),
        (lambda: col("x").first([]), "needs a key to order them by"),
        (lambda: col("x").quantile(50), "from 0 to 1, not 50"),
        (lambda: col("x").std(ddof=2), "ddof=1 for a sample"),
        (lambda: col("x").collect("k", distinct=True), "takes no order_by"),
        (lambda: col("x").min_by("kk"), 'no field "kk".*Did you mean "k"'),
    ],
)
def test_mistakes_show_when_built(build, message):
    with pytest.raises(tr.PlanError, match=rf"test_aggregates.py:\d+: .*{message}"):
        tr.table([], {"k": str, "x": int, "m": dict[str, int]}).agg(result=build())


@pytest.mark.parametrize("seed", range(2))
def test_each_level_of_a_rollup_is_as_if_grouped_alone(engine, seed):
    rows = [{**row, "half": row["k"] % 2, "price": row["k"] * Decimal("0.25")} for row in awkward_rows(seed)]
    kinds = {name: kind for name, (kind, _) in SAMPLES.items()}
    table = tr.table(rows, {"k": int, "half": int, "price": "decimal(9,2)", **kinds})
    calls = [f"{function}({name})" for name in SAMPLES for function in ("min", "max", "count")]
    calls += [f"avg({name})" for name in ("flag", "small", "big", "real", "single", "money", "price")]
    calls += [f"sum({name})" for name in ("flag", "small", "real", "single", "price")]
    selected = ", ".join(f"{each} AS c{place}" for place, each in enumerate(calls))
    levels = {"half, k": "GROUP BY half, k", "half, NULL": "GROUP BY half", "NULL, NULL": ""}
    alone = " UNION ALL ".join(f"SELECT {keys}, {selected} FROM t {grouping}" for keys, grouping in levels.items())
    rolled_up = f"SELECT half, k, {selected} FROM t GROUP BY ROLLUP (half, k)"
    actual, expected = (tr.sql(f"{query} ORDER BY 1, 2", t=table) for query in (rolled_up, alone))
    assert actual.fields == expected.fields
    assert_alike(actual.rows(engine), expected.rows(engine))
