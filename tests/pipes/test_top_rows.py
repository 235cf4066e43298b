"""Dropping rows before they are ranked gives the rows of the plain plan."""

import datetime
import math
import random
from decimal import Decimal
from unittest import mock

import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.local.session import LocalSession
from tailrace.engines.local.shortcuts import top_rows
from tests.pipes.helpers import bag

FIELDS = {"key": str, "part": float, "n": int, "x": float, "text": str, "day": datetime.date, "price": "decimal(5,2)"}
FLOATS = [None, math.nan, math.inf, -math.inf, 0.0, -0.0]


@pytest.fixture
def bounded(monkeypatch):
    """The plans for which bounds were found."""
    monkeypatch.setattr(top_rows, "FEWEST_BYTES", 0)
    with mock.patch.object(top_rows._Top, "_bounds", autospec=True, side_effect=top_rows._Top._bounds) as spy:
        yield spy.call_args_list


def stored(chance, path):
    def row():
        values = (
            chance.randrange(40),
            chance.choice([*FLOATS, *range(-9, 9)]),
            chance.choice("aBé語😀") * chance.randrange(4),
        )
        more = datetime.date(2000, 1, 1 + chance.randrange(28)), Decimal(chance.randrange(-50, 50)) / 4
        key = "rare" if chance.random() < 0.004 else chance.choice([None, "a", "я"])
        return (
            key,
            chance.choice([0.0, -0.0, math.nan]),
            *(None if chance.random() < 0.01 else each for each in values + more),
        )

    sink = tr.table([row() for _ in range(700)], FIELDS).write(path)
    tr.Flow("store", sink).run()
    return sink.read()


@pytest.mark.parametrize("seed", range(24))
def test_same_rows_as_the_plain_plan(seed, bounded, tmp_path):
    chance = random.Random(seed)
    rows = stored(chance, tmp_path / chance.choice(["rows.parquet", "rows.jsonl"]))
    rows = rows.filter(col("n") != 7).assign(text=col("text").str.lower()) if seed % 3 else rows
    keys, first = chance.choice([["key"], ["key", "part"]]), col(list(FIELDS)[2 + seed % 5])
    order, wanted = [chance.choice([first, first.desc()]), *chance.choice([[], ["n"]])], chance.randrange(1, 6)
    place = chance.choice([tr.rank(), tr.dense_rank()]).over(keys, order_by=order)
    for pipe in (
        rows.group_by(*keys).top(wanted, by=order, rank="place"),
        rows.assign(place=place).filter(col("place") == wanted),
        rows.sort(col("key").desc(), *order).distinct(*keys),
        rows.distinct(*keys),
    ):
        with mock.patch.object(LocalSession, "shortcuts", ()):
            plain = bag(pipe.drop("part", "x"), "local")
        assert bag(pipe.drop("part", "x"), "local") == plain
    assert len(bounded) == 4


def test_rows_are_kept_for_a_step_that_needs_them_and_in_small_groups(bounded, tmp_path):
    rows = stored(random.Random(0), tmp_path / "rows.parquet")
    ranked = rows.assign(place=tr.row_number().over("key", order_by=col("n").desc()))
    with pytest.raises(tr.RowError, match="zero"):
        ranked.assign(share=1 // col("n")).filter(col("place") <= 1).rows()
    counted = ranked.assign(size=tr.count().over("key")).filter(col("place") <= 1)
    assert sum(row["size"] for row in counted.rows()) == 700
    assert len(rows.group_by("n", "day").top(700, by="price").rows()) == 700
    assert not bounded


def test_large_groups_are_found_although_the_first_rows_are_all_of_different_ones(bounded, monkeypatch, tmp_path):
    monkeypatch.setattr(top_rows, "_SAMPLE_ROWS", 100)
    sink = tr.table({"key": list(range(2000)) * 10, "n": list(range(20000, 0, -1))}).write(tmp_path / "rows.parquet")
    tr.Flow("store", sink).run()
    assert bag(sink.read().distinct("key"), "local") == {(key, 2000 - key): 1 for key in range(2000)}
    latest = sink.read().sort(col("n").desc()).distinct("key").rows()
    assert latest == [{"key": key, "n": 20000 - key} for key in range(2000)]
    assert len(bounded) == 2


@pytest.mark.parametrize("keys", [2, 500])
def test_steps_that_can_fail_see_each_row_once(bounded, tmp_path, keys):
    (tmp_path / "in.csv").write_text("".join(f"{n % keys if n % 50 else 'x'},{n}\n" for n in range(500)))
    rows = tr.read(tmp_path / "in.csv", tr.Delimited({"key": str, "n": int}, sep=","))

    def latest(rows):
        cleaned = rows.cast(key=int).check(col("n") != 499).filter(1 // (col("n") - 498) < 2)
        return cleaned.group_by("key").top(1, by=col("n").desc())

    sink = latest(rows.trap(tmp_path / "bad.jsonl")).sort(col("n").desc()).write(tmp_path / "out.csv")
    result = tr.Flow("top", sink).run()
    assert [row["n"] for row in sink.read().rows()] == [n for n in range(497, 0, -1) if n % 50][:keys]
    assert (sum(result.read.values()), sum(result.trapped.values()), bool(bounded)) == (500, 12, keys == 2)
    with pytest.raises(tr.RowError):
        latest(rows).rows()


def test_each_line_is_counted_and_trapped_once(bounded, tmp_path):
    (tmp_path / "in.csv").write_text("".join(f"{n % 2},{n}\n" if n % 50 else "bad\n" for n in range(500)))
    rows = tr.read(tmp_path / "in.csv", tr.Delimited({"key": int, "n": int}, sep=","), trap=tmp_path / "bad.jsonl")
    sink = rows.group_by("key").top(2, by=col("n").desc()).sort("n").write(tmp_path / "out.csv")
    result = tr.Flow("top", sink).run()
    assert (tmp_path / "out.csv").read_text() == "key,n\n0,496\n1,497\n0,498\n1,499\n"
    assert (sum(result.read.values()), sum(result.trapped.values()), len(bounded)) == (500, 10, 1)
