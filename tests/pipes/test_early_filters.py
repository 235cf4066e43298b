"""A filter is tested as early as it may be, and then skips what it can of a source."""

import pytest

import tailrace as tr
from tailrace import col
from tests.pipes.helpers import tuples

DAYS = tr.table({"day": [1, 2, 3], "name": ["one", "two", "three"]})


@pytest.fixture
def sales(tmp_path):
    """Reading any day but the first fails."""
    for day, text in enumerate(["5", "bad"], 1):
        (folder := tmp_path / f"day={day}").mkdir()
        (folder / "part.csv").write_text(f"n\n{text}\n")
    return lambda: tr.read(tmp_path, tr.Delimited({"n": int}, sep=",", header=True), partitions={"day": int})


@pytest.mark.parametrize(
    ("build", "rows"),
    [
        (lambda sales: sales().join(DAYS, "day"), 1),
        (lambda sales: DAYS.join(sales(), "day", "left"), 1),
        (lambda sales: DAYS.join(sales(), "day", "anti"), 0),
        (lambda sales: sales().join(DAYS.select("name"), how="cross"), 3),
        (lambda sales: sales().union(sales()).sort("n"), 2),
        (lambda sales: sales().assign(both=tr.list_of(col("n"), col("day"))).explode("both"), 2),
        (lambda sales: sales().group_by("day").agg(n=col("n").max()), 1),
        (lambda sales: sales().distinct("day"), 1),
        (lambda sales: sales().cast(day=float).join(DAYS.select("name"), how="cross"), 3),
        (lambda sales: tr.sql("SELECT * FROM d JOIN s USING (day)", d=DAYS, s=sales()), 1),
    ],
)
def test_a_later_filter_skips_partitions(engine, sales, build, rows):
    pipe = build(sales).rename({"day": "when"})
    assert len(pipe.filter(col("when") == 1).rows(engine)) == rows
    with pytest.raises(tr.RowError, match="bad"):
        pipe.filter(col("when") < 3).rows(engine)


def test_readers_of_one_source_skip_the_partitions_that_none_wants(engine, sales, tmp_path):
    (tmp_path / "day=3").mkdir()
    (tmp_path / "day=3" / "part.csv").write_text("n\n7\n")
    shared = sales().rename({"day": "when"})
    first, last = (shared.filter((col("when") == day) & (col("n") > 0)).select("n") for day in (1, 3))
    assert tuples(first.join(last, how="cross"), engine) == [(5, 7)]
    with pytest.raises(tr.RowError, match="bad"):
        first.union(shared.filter(col("n") > 0).select("n")).rows(engine)


def test_a_filter_does_not_pass_a_step_that_can_fail_or_rows_that_others_read(sales):
    shared = sales()
    for pipe in (sales().assign(n=1 // col("n")), shared.union(shared.assign(day=tr.lit(1)))):
        with pytest.raises(tr.RowError, match="bad"):
            pipe.filter(col("day") == 1).rows()


@pytest.mark.parametrize("how", ["left", "outer"])
def test_a_filter_sees_the_nulls_of_an_outer_join(engine, how):
    pipe = DAYS.join(tr.table({"day": [1, 2], "n": [5, None]}), "day", how)
    assert tuples(pipe.filter(col("n").is_null()).select("day").sort("day"), engine) == [(2,), (3,)]


def test_a_window_sees_the_rows_that_a_later_filter_drops(engine):
    rows = tr.table({"a": [1, 1, 2], "b": [1, 2, 2]})
    counted = rows.assign(by_a=tr.count().over("a"), by_both=tr.count().over(["a", "b"]), by_b=tr.count().over("b"))
    assert tuples(counted.filter((col("a") == 1) & (col("b") == 2)), engine) == [(1, 2, 2, 1, 2)]


@pytest.mark.parametrize("how", ["inner", "left", "outer"])
def test_a_test_of_one_zero_is_not_put_to_the_other(engine, how):
    left, right = tr.table({"x": [-0.0]}), tr.table({"y": [0.0], "n": [2]})
    pipe = left.join(right, left_on="x", right_on="y", how=how)
    assert tuples(pipe.filter(col("x").cast(str) == "-0.0").select("n"), engine) == [(2,)]
    assert pipe.filter(col("x").cast(str) == "0.0").rows(engine) == []


def test_both_zeros_are_in_a_window_whose_rows_are_filtered_by_sign(engine):
    rows, is_positive = tr.table({"x": [-0.0, 0.0], "n": [1, 2]}), col("x").cast(str) == "0.0"
    assert tuples(rows.assign(n=tr.count().over("x")).filter(is_positive).select("n"), engine) == [(2,)]
    assert rows.group_by("x").top(1, by="n").filter(is_positive).rows(engine) == []


def test_a_filter_spares_a_later_one_a_value_that_is_too_large(engine):
    texts = tr.table({"text": ["ab" * 2_000_000, "ab"]}).assign(size=col("text").str.len())
    assert tuples(texts.filter(col("size") < 100).filter(col("text").str.fullmatch("(a|bb?)+")), engine) == [("ab", 2)]
