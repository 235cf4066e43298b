import datetime
import decimal
import uuid

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tailrace as tr
from tailrace import col
from tailrace.dsl.python.from_arrow import as_values
from tailrace.plan.arrow import arrow_type
from tailrace.plan.declared import as_type
from tests.expressions.awkward import TYPES, Generator
from tests.pipes.helpers import bag, trapped, tuples


@pytest.fixture
def numbers():
    return tr.table({"n": range(1, 7)})


def test_a_function_runs_once_a_row_for_several_sinks(numbers, engine, tmp_path):
    def double(row):
        tr.count_up("calls")
        return {"n": row["n"] * 2, "token": uuid.uuid4().hex}

    large = numbers.map(double, {"n": int, "token": str}).filter("n > 6")
    sinks = [large.write(tmp_path / "a.csv"), large.write(tmp_path / "b.parquet")]
    assert tr.Flow("once", *sinks).run(engine).counters == {"calls": 6}
    first, second = (sorted(tuples(sink.read(), "local")) for sink in sinks)
    assert first == second
    assert [n for n, _ in first] == [8, 10, 12]


def test_functions_see_exact_values(engine):
    fields = {
        "big": int,
        "text": str,
        "money": "decimal(38,2)",
        "at": "instant",
        "naive": datetime.datetime,
        "nested": list[dict[str, int]],
        "record": {"day": datetime.date, "raw": bytes},
    }
    row = {
        "big": 2**63 - 1,
        "text": "NaN",
        "money": decimal.Decimal("9" * 36 + ".01"),
        "at": datetime.datetime(2024, 3, 10, 2, 30, 0, 1, datetime.UTC),
        "naive": datetime.datetime(1500, 1, 1),
        "nested": [{"a": None}, None],
        "record": {"day": datetime.date(1, 1, 1), "raw": b"\0"},
    }
    rows = [row, dict.fromkeys(row)]
    seen = (
        tr.table(rows, fields)
        .map(lambda given: {"same": given in rows}, adds={"same": bool})
        .map(dict, {**fields, "same": bool})
    )
    assert seen.sort(col("big").desc()).rows(engine) == [{**each, "same": True} for each in rows]


def test_flat_map_udf_and_batches_keep_a_sort(numbers, engine):
    offset = 100
    pipe = (
        numbers.sort(col("n").desc())
        .flat_map(lambda row: ({"copy": copy} for copy in range(row["n"] % 3)), adds={"copy": int})
        .assign(label=tr.udf(lambda n, by: f"#{n + by + offset}", str)(col("n") * 2, 1).str.lower())
        .map_batches(lambda batch: {"square": pc.power(batch["n"], 2)}, adds={"square": int})
        .drop("n")
    )
    expected = [(copy, f"#{2 * n + 101}", n * n) for n in range(6, 0, -1) for copy in range(n % 3)]
    assert tuples(pipe, engine) == expected


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (int, 1, 2.0),
        (int, 1, True),
        (int, 1, 2**63),
        ("int32", 1, 2**31),
        (str, "a", b"a"),
        (str, "a", "\ud800"),
        (datetime.date, datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 5)),
        ("instant", None, datetime.datetime(2024, 1, 1)),
        ("decimal(4,1)", decimal.Decimal("1.5"), decimal.Decimal("1.55")),
        (list[str], ["a"], "abc"),
        ({"a": int}, {"a": 1}, {"a": 1, "b": 2}),
    ],
)
def test_a_value_of_the_wrong_type_fails_its_row(tmp_path, kind, good, bad):
    rows = tr.table({"n": [1, 2]}).trap(tmp_path / "trap.jsonl")
    assert tuples(rows.map(lambda row: {"v": good if row["n"] == 1 else bad}, adds={"v": kind}), "local") == [(1, good)]
    [record] = trapped(tmp_path / "trap.jsonl")
    assert record["row"] == {"n": 2}
    assert 'the field "v"' in record["reason"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda row: {"m": 1}, 'no value for the field "v"'),
        (lambda row: None, "a row must be a dict, not None"),
        (lambda row: next(iter([])), "StopIteration"),
    ],
)
def test_a_bad_result_is_explained(numbers, function, message):
    with pytest.raises(tr.RowError, match=message):
        numbers.map(function, {"v": int}).rows()


def test_a_failing_batch_traps_only_the_rows_at_fault(numbers, engine, tmp_path):
    def divide(batch):
        tr.count_up("rows", batch.num_rows)
        return {"q": pc.divide_checked(12, pc.subtract(batch["n"], 3))}

    sink = numbers.trap(tmp_path / "trap.jsonl").map_batches(divide, {"q": int}).write(tmp_path / "out.csv")
    assert tr.Flow("batches", sink).run(engine).counters == {"rows": 5}
    assert sorted(tuples(sink.read(), "local")) == [(-12,), (-6,), (4,), (6,), (12,)]
    assert [record["row"] for record in trapped(tmp_path / "trap.jsonl")] == [{"n": 3}]


@pytest.mark.parametrize(
    ("kind", "values", "cause"),
    [
        (str, pa.array([b"a", b"\xff"]).view(pa.string()), "UTF8"),
        (datetime.date, pa.array([0, 2_932_897], pa.date32()), "outside the years"),
        ("decimal(2,0)", pa.array([99, 100], pa.decimal128(3, 0)).view(pa.decimal128(2, 0)), "precision"),
    ],
)
def test_a_batch_value_that_its_type_does_not_hold_fails_its_row(numbers, engine, tmp_path, kind, values, cause):
    def pick(batch):
        return {"v": values.take([int(n == 3) for n in batch["n"].to_pylist()])}

    sink = numbers.trap(tmp_path / "trap.jsonl").map_batches(pick, {"v": kind}).write(tmp_path / "out.parquet")
    tr.Flow("batches", sink).run(engine)
    assert tuples(sink.read(), "local") == [(values[0].as_py(),)] * 5
    [record] = trapped(tmp_path / "trap.jsonl")
    assert record["row"] == {"n": 3}
    assert cause in record["reason"]


def test_null_and_nan_keys_are_groups_and_nulls_sort_first(engine):
    nan = float("nan")
    rows = tr.table({"k": [1.0, None, None, nan, nan, 0.0, -0.0], "v": [1, 2, None, 4, 3, 6, 5]})
    listed = rows.group_by("k").apply(
        lambda group: {"vs": [row["v"] for row in group]}, {"k": float, "vs": list[int]}, "v"
    )
    assert {str(k): vs for k, vs in tuples(listed, engine)} == {
        "1.0": [1],
        "None": [None, 2],
        "nan": [3, 4],
        "0.0": [5, 6],
    }


@pytest.mark.parametrize("trap", [None, "trap.jsonl"])
def test_a_group_streams_across_batches(engine, tmp_path, trap):
    def running_total(rows):
        total = 0
        for row in rows:
            total += row["n"]
            yield {"n": row["n"], "total": total}

    rows = tr.table({"n": range(70_000)}).trap(trap and tmp_path / trap)
    totals = rows.group_by(odd=col("n") % 2).apply(running_total, {"n": int, "total": int}, sort_by=col("n").desc())
    assert bag(totals.filter("n < 2"), engine) == {(start, sum(range(start, 70_000, 2))): 1 for start in (0, 1)}


def test_a_failure_further_up_is_not_blamed_on_the_function(engine, tmp_path):
    rows = tr.table({"text": ["1", "x"]}).cast(text=int).trap(tmp_path / "trap.jsonl")
    with pytest.raises(tr.RowError, match="cast: "):
        rows.group_by().apply(list, {"text": int}).rows(engine)


def test_debug_prints_and_changes_nothing(numbers, capsys):
    assert numbers.debug("seen", every=4).rows() == numbers.rows()
    assert capsys.readouterr().err == "seen: {'n': 1}\nseen: {'n': 5}\n"


def test_cache_computes_once_across_runs(numbers, engine):
    tokens = numbers.map(lambda row: {"token": uuid.uuid4().hex}, adds={"token": str})
    cached = tokens.sort(col("n").desc()).select("token").cache()
    first = cached.rows(engine)
    assert cached.filter(col("token") != "").rows(engine) == first
    assert len(first) == 6
    assert tokens.rows(engine) != tokens.rows(engine)


@pytest.mark.parametrize("kind", [*TYPES, as_type("list<record<a: map<date, list<instant>>>>")], ids=str)
def test_values_reach_python_as_arrow_would_give_them(kind):
    generator = Generator(1)
    column = pa.array([generator.value(kind) for _ in range(400)], arrow_type(kind))
    for part in (column[7:], column.drop_null()[3:-2], pa.chunked_array([column[:200], column[:0], column[200:]])):
        assert repr(as_values(part)) == repr(part.to_pylist(maps_as_pydicts="lossy"))


MODERN_JOB = """
from dataclasses import dataclass
import tailrace as tr

type Count = int
type Row[T] = dict[str, T | Row[T] | Unimported]

@dataclass
class Scale:
    by: Unimported

def doubled[T: Unimported](row: Row[T], unused: Unimported = None) -> Row[T]:
    return {"n": row["n"] * Scale(2).by}

def again[T: Unimported](row: Row[T]) -> Row[Count]:
    return doubled(row)

rows = tr.table({"n": [2]}).map(again, {"n": Count})
"""


def test_a_function_may_use_pythons_newer_typing(engine):
    exec(MODERN_JOB, script := {"__name__": "__main__"})
    assert script["rows"].rows(engine) == [{"n": 4}]
