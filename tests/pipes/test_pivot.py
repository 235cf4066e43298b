import datetime
import random

import pytest

import tailrace as tr
from tailrace import col
from tests.pipes.helpers import bag, trapped, tuples

DAYS = [datetime.date(2024, 1, day) for day in range(1, 15)]
N = col("n")
AGGREGATES = {
    "count_rows": tr.count(),
    "count": N.count(),
    "sum": N.sum(),
    "mean": (N * 2).mean(),
    "max": N.cast(str).max(),
    "median": N.median(),
    "distinct": N.count_distinct(),
    "first": N.first("id"),
    "collect": N.collect(keep_nulls=True),
    "with the field": N.min() % 7 + col("day").dt.day(),
    "over cells": tr.count() / tr.count().sum().over("key"),
}


@pytest.mark.parametrize("name", AGGREGATES)
def test_a_cell_holds_the_aggregate_of_its_rows(name, engine):
    chance, agg = random.Random(name), AGGREGATES[name]
    choices = [None, *"abcdefgh"], [None, *DAYS], [None, None, 1, 2, 5]
    rows = [(place, *map(chance.choice, choices)) for place in range(150)] + [(150, "unlisted", DAYS[0], 1)]
    table = tr.table(rows, {"id": int, "key": str, "day": datetime.date, "n": int})
    cells = {(key, day): cell for key, day, cell in tuples(table.group_by("key", "day").agg(cell=agg), engine)}
    keys = {key for key, _ in cells}
    for count, null in ((3, chance.choice([[], [None]])), (10, []), (10, [None])):
        days = chance.sample(DAYS[1:], count) + null
        wide = tuples(table.group_by("key").pivot("day", [day and str(day) for day in days], agg), engine)
        assert sorted(map(repr, wide)) == sorted(repr((key, *(cells.get((key, day)) for day in days))) for key in keys)


@pytest.mark.parametrize("others", [[], [None], range(2, 12)], ids=["few", "with null", "many"])
def test_only_a_listed_cell_can_overflow(others, engine, tmp_path):
    huge, trap = 2**63 - 1, tmp_path / "bad.jsonl"
    rows = tr.table([("a", 0, 1), ("a", 1, huge), ("a", 1, huge), ("a", 99, huge), ("a", 99, huge)], ["key", "on", "n"])
    assert bag(rows.group_by("key").pivot("on", [0, *others], N.sum()).select("0"), engine) == {(1,): 1}
    wide = rows.group_by("key").pivot("on", [0, 1, *others], N.sum()).select("0", "1").write(tmp_path / "out.csv")
    with pytest.raises(tr.RowError, match="pivot"):
        tr.Flow("wide", wide).run(engine)
    tr.Flow("wide", wide, settings={"tailrace.trap": str(trap)}).run(engine)
    assert (tmp_path / "out.csv").read_text() == "0,1\n1,\n"
    assert [record["row"] for record in trapped(trap)] == [{"key": "a", "on": 1}]


@pytest.mark.parametrize("values", [2, 12])
def test_a_key_may_be_made_of_the_field(values, engine):
    rows = tr.table({"on": [0, 1, 1, 99], "n": [1, 2, 3, 4]})
    for key, expected in (
        (col("on") // 50, [(0, 1, 3), (1, None, None)]),
        (col("on"), [(0, 1, None), (1, None, 3), (99, None, None)]),
    ):
        wide = rows.group_by(key=key).pivot("on", range(values), N.max()).select("key", "0", "1")
        assert tuples(wide.sort("key"), engine) == expected


@pytest.mark.parametrize("values", [2, 12])
def test_a_row_that_fails_does_so_whatever_its_value(values, engine):
    rows = tr.table([("a", 0, "1"), ("a", 99, "x")], ["key", "on", "n"])
    with pytest.raises(tr.RowError, match='"x"'):
        rows.group_by("key").pivot("on", range(values), N.cast(int).max()).rows(engine)


@pytest.mark.parametrize(("on", "message"), [("dya", 'pivot: .*"dya".*day'), (col("day"), "name of a field")])
def test_a_mistaken_field_is_named(on, message):
    with pytest.raises(tr.PlanError, match=message):
        tr.table([], {"key": str, "day": int}).group_by("key").pivot(on, [1], tr.count())
