import datetime as dt
import random
import statistics

import pytest

import tailrace as tr
from tailrace import col
from tests.sql.oracle import SAMPLES, assert_alike, distinct, ordered, rank

FIELDS = {"k": str, "t": int, "x": int, "id": int}


def random_rows(seed):
    pick = random.Random(seed).choice
    return [
        {"k": pick([None, "a", "b", ""]), "t": pick([None, 1, 2, 2, 3, 7]), "x": pick([None, 1, 2, 3, 9]), "id": number}
        for number in range(50)
    ]


def check(engine, rows, cases, order):
    """Each case pairs an expression with a function of the partition's sorted rows and the current row's place."""
    actual = tr.table(rows, FIELDS).assign(**{name: expr for name, (expr, _) in cases.items()}).sort("id")
    expected = []
    for row in rows:
        partition = ordered([other for other in rows if other["k"] == row["k"]], order, "x", "id")
        expected.append(row | {name: compute(partition, partition.index(row)) for name, (_, compute) in cases.items()})
    assert_alike(actual.rows(engine=engine), expected)


def ties(rows, place):
    return [other for other, row in enumerate(rows) if row["t"] == rows[place]["t"]]


def present(rows):
    return [row["x"] for row in rows if row["x"] is not None]


@pytest.mark.parametrize("order", ["t", "-t"])
def test_window_functions_settle_ties_by_the_other_fields(engine, order):
    x = col("x")
    cases = {
        "row_number": (tr.row_number(), lambda rows, i: i + 1),
        "rank": (tr.rank(), lambda rows, i: ties(rows, i)[0] + 1),
        "dense_rank": (tr.dense_rank(), lambda rows, i: len({row["t"] for row in rows[: i + 1]})),
        "percent_rank": (tr.percent_rank(), lambda rows, i: ties(rows, i)[0] / (len(rows) - 1)),
        "cume_dist": (tr.cume_dist(), lambda rows, i: (ties(rows, i)[-1] + 1) / len(rows)),
        "halves": (tr.ntile(2), lambda rows, i: 1 + (i >= (len(rows) + 1) // 2)),
        "lag": (x.lag(), lambda rows, i: rows[i - 1]["x"] if i else None),
        "lead": (x.lead(2, col("id")), lambda rows, i: rows[i + 2]["x"] if i + 2 < len(rows) else rows[i]["id"]),
        "cum_sum": (x.cum_sum(), lambda rows, i: sum(v) if (v := present(rows[: i + 1])) else None),
        "sum": (x.sum(), lambda rows, i: sum(v) if (v := present(rows[: ties(rows, i)[-1] + 1])) else None),
        "first": (x.first_value(), lambda rows, i: rows[0]["x"]),
        "filled": (x.last_value(skip_nulls=True), lambda rows, i: [None, *present(rows[: i + 1])][-1]),
        "step": (col("id") - col("id").lag(default=0), lambda rows, i: rows[i]["id"] - (i and rows[i - 1]["id"])),
    }
    key = col("t").desc() if order == "-t" else "t"
    check(engine, random_rows(1), {name: (expr.over("k", key), f) for name, (expr, f) in cases.items()}, order)


def within_one(rows, i):
    now = rows[i]["t"]
    return [row for row in rows if (row["t"] is None if now is None else row["t"] in (now - 1, now))]


@pytest.mark.parametrize(
    ("window", "frame"),
    [
        ({}, lambda rows, i: rows),
        ({"order_by": "t", "rows": (-2, 1)}, lambda rows, i: rows[max(0, i - 2) : i + 2]),
        ({"order_by": "t", "rows": (1, None)}, lambda rows, i: rows[i + 1 :]),
        ({"order_by": "t", "range": (-1, 0)}, within_one),
        ({"order_by": "t", "range": (-1, None)}, lambda rows, i: rows[rows.index(within_one(rows, i)[0]) :]),
    ],
    ids=["partition", "sliding", "rest", "range", "rest of a range"],
)
def test_any_aggregate_runs_over_a_frame(engine, window, frame):
    x = col("x")

    def of_values(compute):
        return lambda rows: compute(values) if (values := present(rows)) else None

    aggregates = {
        "rows": (tr.count(), len),
        "count": (x.count(), lambda rows: len(present(rows))),
        "different": (x.count_distinct(), lambda rows: len(set(present(rows)))),
        "sum": (x.sum(), of_values(sum)),
        "mean": (x.mean(), of_values(statistics.fmean)),
        "spread": (x.max() - x.min(), of_values(lambda values: max(values) - min(values))),
        "std": (x.std(ddof=0), of_values(statistics.pstdev)),
        "median": (x.median(), of_values(statistics.median)),
        "low": (x.quantile(0.5, interpolate=False), of_values(statistics.median_low)),
        "mode": (x.mode(), of_values(lambda values: min(statistics.multimode(values)))),
        "any": ((x > 3).any(), of_values(lambda values: max(values) > 3)),
        "newest": (x.first(col("id").desc()), lambda rows: (rows and ordered(rows, "-id")[0]["x"]) or None),
        "best": (col("id").max_by(x), lambda rows: ordered(rows, "x", "id")[-1]["id"] if present(rows) else None),
        "list": (x.collect("id"), lambda rows: present(ordered(rows, "id"))),
        "set": (x.collect(distinct=True), lambda rows: distinct(present(rows))),
    }
    cases = {
        name: (expr.over("k", **window), lambda rows, i, compute=compute: compute(frame(rows, i)))
        for name, (expr, compute) in aggregates.items()
    }
    check(engine, random_rows(2), cases, "t")


@pytest.mark.parametrize("start", [-2, 0, 1])
def test_a_frame_to_the_end_has_a_first_and_a_last_row(engine, start):
    def edge(place, pick):
        return lambda rows, i: (pick(rows[max(0, i + start) :]) or [None])[place]

    def every(rows):
        return [row["x"] for row in rows]

    cases = {
        f"{name} {skips}": (
            getattr(col("x"), name)(skip_nulls=skips).over("k", col("t").desc(), rows=(start, None)),
            edge(place, present if skips else every),
        )
        for name, place in (("first_value", 0), ("last_value", -1))
        for skips in (False, True)
    }
    check(engine, random_rows(3), cases, "-t")


def test_equal_rows_have_one_order_in_all_frames(engine):
    counts = {"before": (None, -1), "after": (1, None)}
    pipe = tr.table({"t": [1] * 3}).select(**{n: tr.count().over(order_by="t", rows=r) for n, r in counts.items()})
    assert pipe.sort("before").rows(engine) == [{"before": place, "after": 2 - place} for place in range(3)]


def test_equal_rows_have_one_order_in_windows_that_sort_differently(engine):
    rows, place = tr.table([(n % 2, n // 2 % 3) for n in range(70)], ["a", "b"]), tr.row_number()
    in_group, overall = place.over("a", order_by="b"), place.over(order_by=col("b").desc())
    in_turn = rows.assign(x=in_group).assign(y=overall).sort("y").rows()
    assert rows.assign(x=in_group, y=overall).sort("y").rows(engine) == in_turn
    nested = rows.assign(x=in_group, y=overall, z=in_group.max().over(order_by=col("b").desc(), rows=(-1, -1)))
    assert sorted(row["z"] or 0 for row in nested.rows(engine)) == sorted([0, *(row["x"] for row in in_turn[:-1])])


def test_every_type_ranks_as_it_sorts(engine):
    rows = [
        {"id": i} | {name: [None, *each][i % (len(each) + 1)] for name, (_, each) in SAMPLES.items()} for i in range(12)
    ]
    pipe = tr.table(rows, {"id": int} | {name: kind for name, (kind, _) in SAMPLES.items()})
    ranks = pipe.select("id", **{name: tr.rank().over(order_by=name) for name in SAMPLES}).sort("id")
    expected = [
        {"id": row["id"]} | {name: 1 + sum(rank(other[name]) < rank(row[name]) for other in rows) for name in SAMPLES}
        for row in rows
    ]
    assert ranks.rows(engine=engine) == expected


def test_every_type_is_counted_once_in_a_frame(engine):
    rows = [{"id": i} | {name: each[i % len(each)] for name, (_, each) in SAMPLES.items()} for i in range(20)]
    pipe = tr.table(rows, {"id": int} | {name: kind for name, (kind, _) in SAMPLES.items()})
    counts = pipe.select("id", **{name: col(name).count_distinct().over(order_by="id") for name in SAMPLES})
    expected = {name: len(distinct(values)) for name, (_, values) in SAMPLES.items()}
    assert counts.filter("id = 19").rows(engine=engine) == [{"id": 19, **expected}]


def test_maps_settle_ties_too(engine):
    maps = [None, {"m": None}, {"m": [{}]}, {"m": [{"a": None}]}, {"m": [{"a": 1}]}, {"m": [{"b": 0}]}]
    pipe = tr.table([(0, each) for each in reversed(maps)], {"t": int, "r": {"m": list[dict[str, int]]}})
    numbered = pipe.assign(n=tr.row_number().over(order_by="t")).sort("n")
    assert [row["r"] for row in numbered.rows(engine=engine)] == maps


def test_ranges_of_time_and_at_the_ends_of_the_integers(engine):
    days = [dt.date(2024, 2, 27), dt.date(2024, 2, 29), dt.date(2024, 3, 1)]
    pipe = tr.table(list(zip(days, [-(2**63), 2**63 - 2, 2**63 - 1], strict=True)), {"day": dt.date, "n": int})
    counted = pipe.sort("day").select(
        "day",
        recent=tr.count().over(order_by="day", range=(dt.timedelta(days=-2), 0)),
        near=tr.count().over(order_by=col("n").desc(), range=(-5, 5)),
    )
    assert [(row["recent"], row["near"]) for row in counted.rows(engine=engine)] == [(1, 1), (2, 2), (2, 2)]


def test_a_range_may_reach_far_beyond_the_years(engine):
    pipe = tr.table([(dt.date.min, -(2**31)), (dt.date.max, 2**31 - 1)], {"day": dt.date, "n": "int32"})
    reaches = {"day": lambda size: dt.timedelta(microseconds=size), "n": int}
    counts = {
        f"{key} {size}": tr.count().over(order_by=key, range=(-reach(size), reach(size)))
        for key, reach in reaches.items()
        for size in (2**62 - 1, 2**63 - 1)
    }
    assert pipe.select(**counts).rows(engine) == [dict.fromkeys(counts, 2)] * 2


def test_a_window_can_rank_groups(engine):
    pipe = tr.table([("a", 1), ("b", 2), ("b", 1), ("c", 1)], {"k": str, "x": int})
    total = col("x").sum()
    ranked = pipe.group_by("k").agg(place=tr.row_number().over(order_by=total.desc()), share=total / total.sum().over())
    assert [tuple(row.values()) for row in ranked.sort("k").rows(engine=engine)] == [
        ("a", 2, 0.2),
        ("b", 1, 0.6),
        ("c", 3, 0.2),
    ]


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (tr.rank(), r"rank needs a window: follow it with \.over"),
        (tr.row_number().over("k"), "its window needs an order"),
        (col("x").cum_sum().over("k"), "cum_sum needs a window with an order"),
        (col("x").over("k"), "over must follow an aggregate"),
        (col("x").lag(-1).over(order_by="t"), "lag takes a whole number from 0"),
        (col("x").lag(default="none").over(order_by="t"), "lag of int64 cannot default to text"),
        (tr.rank().over(order_by="t", rows=(-1, 0)), "takes no frame"),
        (tr.count().over(rows=(-1, 0)), "a frame needs an order"),
        (tr.count().over(order_by="t", rows=(1, 0)), "starts at 1, after its end"),
        (tr.count().over(order_by="t", rows=3), "takes a pair"),
        (tr.count().over(order_by="k", range=(-1, 0)), "not by text"),
        (tr.count().over(order_by=["t", "x"], range=(-1, 0)), "a single key"),
        (tr.count().over(order_by="t", range=(dt.timedelta(-1), 0)), "takes a 64-bit integer"),
    ],
)
def test_mistakes_show_when_built(expr, message):
    with pytest.raises(tr.PlanError, match=rf"test_windows.py:\d+: assign: .*{message}"):
        tr.table([], FIELDS).assign(result=expr)
