"""The kit that users test their jobs with."""

import math
import os
import subprocess
import sys

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace import col, testing
from tailrace.errors import PlanError, SourceError


def count_big(row):
    tr.count_up("big", int(row["amount"] > 5))
    return row


@tr.job
def totals(input: str, output: str, least: int = 0):
    scheme = tr.Delimited({"name": str, "amount": int}, sep=";", header=False)
    sales = tr.read(input, scheme, trap=f"{output}/bad.jsonl").map(count_big, scheme.fields).checkpoint(f"{output}/mid")
    summed = sales.group_by("name").agg(total=col("amount").sum()).write(f"{output}/totals.parquet")
    best = summed.read().filter(col("total") >= least).sort(col("total").desc()).write(f"{output}/best.tsv")
    return tr.Cascade("totals", tr.Flow("best", best), tr.Flow("sum", summed))


ROWS = [("a", 1), ("b", 9), ("a", 2)]


@pytest.fixture(autouse=True)
def nothing_real_is_written(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    yield
    assert os.listdir() == []


def test_a_real_job_on_text_with_a_bad_line(tmp_path, engine):
    out = str(tmp_path / "here/out")
    result = testing.run(totals, "sales.gz", out, least=3, sources={"sales.gz": "a;1\nb;9\nc;x\na;2\n"}, engine=engine)
    result.assert_sink(f"{out}/best.tsv", [("b", 9), {"name": "a", "total": 3}], ordered=True)
    result.assert_trap(f"{out}/bad.jsonl", [{"raw": "c;x"}])
    result.assert_counters({"big": 1, "never": 0})
    assert (result.statistics.read["sales.gz"], result.statistics["sum"].engine) == (4, engine)


@pytest.mark.parametrize("kind", ["tuples", "dicts", "arrow", "bytes", "file"])
def test_each_kind_of_source(tmp_path, kind):
    dicts, text = [{"name": name, "amount": amount} for name, amount in ROWS], b"a;1\nb;9\na;2\n"
    (tmp_path / "real").write_bytes(text)
    given = {"tuples": ROWS, "dicts": dicts, "arrow": pa.Table.from_pylist(dicts), "bytes": text}
    result = testing.run(totals, "in", "out", sources={"in": given.get(kind, tmp_path / "real")})
    result.assert_sink("out/totals.parquet", [("a", 3), ("b", 9)])
    result.assert_trap("out/bad.jsonl", [])


def test_remote_paths_and_undeclared_fields_are_swapped_too():
    def copy():
        return tr.Flow("copy", tr.read("hdfs:///logs/a.avro, hdfs:///logs/b.avro").write("hdfs:///out"))

    sources = {"hdfs:///logs/a.avro": [{"n": 1}], "hdfs:///logs/b.avro": [{"n": 2}]}
    assert testing.run(copy, sources=sources).sinks == {"hdfs:///out": [{"n": 1}, {"n": 2}]}


def test_mistakes_in_the_test_are_named(tmp_path):
    (tmp_path / "real").write_text("a;1\n")
    with pytest.raises(SourceError, match="reads only its `sources`: other") as raised:
        testing.run(totals, str(tmp_path / "real"), "out", sources={"other": ROWS})
    assert f" {tmp_path / 'real'} does not exist" in str(raised.value)
    with pytest.raises(PlanError, match="rows given for in do not fit"):
        testing.run(totals, "in", "out", sources={"in": [("a", "many")]})


def test_each_assertion_can_fail():
    result = testing.run(totals, "in", "out", sources={"in": "a;1\nb;9\nc;x\n"})
    with pytest.raises(AssertionError) as raised:
        result.assert_sink("out/best.tsv", [("a", 1), ("b", 8)])
    assert str(raised.value).splitlines() == [
        "rows of out/best.tsv: expected 2 and found 2",
        "missing:",
        "- {'name': 'b', 'total': 8}",
        "unexpected:",
        "+ {'name': 'b', 'total': 9}",
        "nearest to the first missing row: total is 9, not 8",
    ]
    with pytest.raises(AssertionError, match="another order"):
        result.assert_sink("out/best.tsv", [("a", 1), ("b", 9)], ordered=True)
    with pytest.raises(AssertionError, match=r'Did you mean "out/best\.tsv"'):
        result.assert_sink("out/best.csv", [])
    with pytest.raises(AssertionError, match="c;x"):
        result.assert_trap("out/bad.jsonl", [])
    with pytest.raises(AssertionError, match="big is 1, not 0"):
        result.assert_counters({})


@pytest.mark.parametrize(
    ("found", "expected", "same"),
    [
        ([0.1 + 0.2, math.nan, 2.0], [math.nan, 2, 0.3], True),
        ([[{"x": 0.1 + 0.2}]], [[{"x": 0.3}]], True),
        ([0.3001], [0.3], False),
        ([1, 1, 2], [1, 2, 2], False),
        ([10**18], [10**18 + 1], False),
        ([True], [1], False),
        ([None], [""], False),
        ([[1, 2]], [[2, 1]], False),
    ],
)
def test_what_counts_as_the_same_rows(found, expected, same):
    try:
        testing.assert_rows([{"v": value} for value in found], [(value,) for value in expected])
    except AssertionError:
        assert not same
    else:
        assert same


def test_the_fixture_gives_a_test_each_engine(tmp_path):
    (tmp_path / "test_job.py").write_text("def test_it(tailrace_engine): pass\n")
    command = [sys.executable, "-m", "pytest", "-p", "tailrace.testing.plugin", "-q", "--collect-only"]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    listed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert listed.split()[:2] == ["test_job.py::test_it[local]", "test_job.py::test_it[spark]"]
