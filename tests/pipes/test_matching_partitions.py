"""A join reads only the partitions that the other side matches."""

import datetime as dt

import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines import matching_partitions
from tests.pipes.helpers import trapped, tuples

DAYS = [dt.date(2024, 1, 1), dt.date(2024, 1, 2), dt.date(2024, 2, 1), None]
WANTED = tr.table({"day": [DAYS[0], DAYS[0], dt.date(2030, 1, 1), None], "tag": [*"abcd"]})
NAMES = tr.table({"n": range(8), "name": [*"stuvwxyz"]})


@pytest.fixture
def sales(tmp_path):
    rows = tr.table({"n": range(8), "day": DAYS * 2})
    tr.Flow("sales", rows.write(tmp_path / "sales", tr.Parquet(), partition_by="day")).run()
    return lambda: tr.read(tmp_path / "sales")


def rows_and_read(pipe, folder, engine):
    sink = pipe.write(folder / "out.parquet")
    [flow] = tr.Flow("join", sink).run(engine).flows
    return sorted(tuples(sink.read(), "local"), key=repr), sum(flow.read.values())


@pytest.mark.parametrize(
    ("build", "read"),
    [
        (lambda sales: sales().join(WANTED, "day"), 2),
        (lambda sales: sales().join(WANTED, "day", "semi"), 2),
        (lambda sales: WANTED.join(sales(), "day", "left"), 2),
        (lambda sales: WANTED.join(sales(), "day", "anti"), 2),
        (lambda sales: sales().filter(col("n") > 0).join(NAMES, "n", "left").join(WANTED, "day"), 2),
        (lambda sales: sales().assign(month=col("day").dt.month()).join(tr.table({"month": [1]}), "month"), 4),
        (lambda sales: sales().join(WANTED.filter(col("tag") == "none"), "day"), 0),
        (lambda sales: tr.sql("SELECT * FROM s WHERE day IN (SELECT day FROM w)", s=sales(), w=WANTED), 2),
        (lambda sales: sales().join(WANTED, "day", "left"), 8),
        (lambda sales: sales().join(WANTED, "day", "anti"), 8),
        (lambda sales: sales().join(WANTED, "day", nulls_equal=True), 8),
        (lambda sales: sales().assign(n=8 // (col("n") + 1)).check(col("n") > 0).join(WANTED, "day"), 8),
        (lambda sales: sales().assign(total=tr.count().over()).join(WANTED, "day"), 8),
        (lambda sales: (rows := sales()).join(WANTED, "day", "semi").union(rows), 8),
    ],
)
def test_the_rows_are_those_of_reading_all(engine, sales, tmp_path, monkeypatch, build, read):
    expected, _ = rows_and_read(build(sales), tmp_path, "local")
    monkeypatch.setattr(matching_partitions, "FEWEST_BYTES", 1)
    assert rows_and_read(build(sales), tmp_path, engine) == (expected, read)


def test_a_bad_row_of_the_other_side_is_trapped_once(engine, sales, tmp_path, monkeypatch):
    monkeypatch.setattr(matching_partitions, "FEWEST_BYTES", 1)
    wanted = tr.table({"day": ["2024-01-02", "soon"]}).trap(tmp_path / "bad.jsonl").cast(day="date")
    assert rows_and_read(sales().join(wanted, "day").select("n"), tmp_path, engine) == ([(1,), (5,)], 2)
    assert len(trapped(tmp_path / "bad.jsonl")) == 1
