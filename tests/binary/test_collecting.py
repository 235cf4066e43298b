"""The local engine's shortcut for "group, count and collect" gives the rows of the plain plan."""

import random
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.local.session import LocalSession
from tailrace.engines.local.shortcuts import collecting
from tailrace.engines.local.shortcuts.collecting import groups
from tailrace.plan.arrow import arrow_schema
from tailrace.plan.declared import as_fields

VALUES = {
    "text": [
        "",
        "a",
        "a\0",
        " a\u2003",
        "é",
        "魚",
        "same first 8 a",
        "same first 8 b",
        "z" * 100,
        "z" * 255,
        "y" * 300,
    ],
    "bytes": [b"", b"\0", b"\xff" * 8, b"\xff" * 9],
    "bool": [False, True],
    "int32": [-(2**31), -1, 0, 7],
    "int64": [-(2**63), 0, 5, 2**63 - 1],
    "date": [date(1, 1, 1), date(2020, 2, 29)],
    "timestamp": [datetime(1969, 12, 31), datetime(2020, 1, 1, 0, 0, 0, 1)],
    "decimal(30,2)": [Decimal("-1.50"), Decimal("0.00"), Decimal("1e25")],
    "float32": [-1.5, 0.0, float("nan"), float("inf")],
    "float64": [-float("inf"), -2.0, -1.0, 0.0, 1e-300, float("nan"), -float("nan")],
}


@pytest.fixture
def taken(monkeypatch):
    """Makes small inputs take the shortcut, in small batches, and lists the times that they did."""
    made, build = [], groups.Groups.finish
    monkeypatch.setattr(collecting, "FEWEST_ROWS", 0)
    monkeypatch.setattr(groups, "_BATCH_BYTES", 2000)
    monkeypatch.setattr(groups.Groups, "finish", lambda *arguments: made.append(1) or build(*arguments))
    return made


def plain_rows(pipe, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(LocalSession, "shortcuts", ())
        return pipe.rows()


def random_flow(rng):
    keys = {f"k{place}": rng.choice(list(VALUES)[:-2]) for place in range(rng.randint(1, 3))}
    values = {f"v{place}": rng.choice(list(VALUES)) for place in range(3)}
    kinds = keys | values | {"word": "text", "n": "int32"}
    choices = {name: VALUES[kind] + [None] * rng.randrange(2) for name, kind in kinds.items()}
    rows = [{name: rng.choice(some) for name, some in choices.items()} for _ in range(rng.choice([3, 40, 300]))]
    for row in rows:
        row["pair"] = rng.choice([None, {"a": row["v1"], "b": row["word"]}, {"a": None, "b": None}])
    schema = arrow_schema(as_fields(kinds | {"pair": {"a": values["v1"], "b": str}}))
    pipe = tr.table(pa.Table.from_batches(pa.Table.from_pylist(rows, schema).to_batches(rng.choice([7, 1000]))))

    tests = [
        col("word") != "a",
        (col("n") > -1) | col("v0").is_null(),
        ~(col("word") < "é"),
        col("word").str.contains("a"),
    ]
    for test in rng.sample(tests, rng.randrange(3)):
        pipe = pipe.filter(test)
    shapes = [
        col("v0"),
        col("pair"),
        tr.record(a=col("v0"), b=col("word").str.strip().fill_null("?"), c=col("pair"), d=tr.lit(1)),
    ]
    lists = {
        f"list{place}": rng.choice(shapes).collect(
            rng.choice([None, None, "v2", [col("v2").desc(), "word"], col("pair").desc()]),
            keep_nulls=rng.random() < 0.3,
        )
        for place in range(rng.randint(1, 2))
    }
    grouped = pipe.group_by(*keys).agg(rows=tr.count(), **lists)
    order = [col(name).desc() if rng.random() < 0.5 else name for name in rng.sample([*keys, "rows"], len(keys) + 1)]
    return (grouped.sort(*order), True) if rng.random() < 0.7 else (grouped, False)


def test_random_flows_give_the_plain_rows(taken, monkeypatch):
    for seed in range(100):
        pipe, ordered = random_flow(random.Random(seed))
        before = len(taken)
        quick, plain = ([repr(row) for row in rows] for rows in (pipe.rows(), plain_rows(pipe, monkeypatch)))
        assert (quick == plain) if ordered else (sorted(quick) == sorted(plain)), seed
        assert len(taken) == before + bool(plain), seed


def sightings(count):
    table = pa.table({"kind": [f"k{n * n % 7}" for n in range(count)], "n": [str(n) for n in range(count)]})
    return tr.table(table)


def test_later_steps_see_the_order(taken, monkeypatch):
    ranked = (
        sightings(50).group_by("kind").agg(rows=tr.count(), all=col("n").collect()).sort(col("rows").desc(), "kind")
    )
    for pipe in (ranked.limit(2), ranked.select("kind", size=col("all").list.len()).filter(col("size") > 8)):
        assert pipe.rows() == plain_rows(pipe, monkeypatch)
    assert len(taken) == 2


def test_large_groups_that_arrive_in_many_batches(taken, monkeypatch):
    rng = random.Random(0)
    texts = [
        None if 900 < row < 950 else "x" * rng.choice([0, 3, 300]) + str(rng.randrange(500)) for row in range(3000)
    ]
    table = pa.table({"kind": rng.choices("aaaabbc", k=3000), "text": texts, "n": rng.choices(range(50), k=3000)})
    rows = tr.table(pa.Table.from_batches(table.to_batches(70)))
    lists = {"texts": col("text").collect(), "both": tr.record(n=col("n"), text=col("text")).collect()}
    pipe = rows.group_by("kind").agg(**lists).sort("kind")
    assert pipe.rows() == plain_rows(pipe, monkeypatch)
    assert taken == [1]


def test_bad_rows_are_trapped_once(tmp_path, taken):
    (tmp_path / "in.csv").write_text("a,1\nb\na,x\na,2\n")
    rows = tr.read(tmp_path / "in.csv", tr.Delimited(["k", "v"], header=False), trap=tmp_path / "bad.jsonl")
    grouped = rows.trap(tmp_path / "bad.jsonl").cast(v=int).group_by("k").agg(all=col("v").collect())
    result = tr.Flow("collect", grouped.write(tmp_path / "out.avro")).run()
    assert tr.read(tmp_path / "out.avro").rows() == [{"k": "a", "all": [1, 2]}]
    assert (list(result.trapped.values()), list(result.read.values()), taken) == ([2], [4], [1])


def test_a_source_that_another_branch_shares(tmp_path, taken, monkeypatch):
    (tmp_path / "in.csv").write_text("k,v\n a ,2\nb,3\na,1\n,4\n")
    rows = tr.read(tmp_path / "in.csv").filter(col("v") != 3).assign(k=col("k").str.strip())
    pipe = rows.group_by("k").agg(all=col("v").collect()).join(rows.agg(n=tr.count()), how="cross").sort("k")
    assert (
        pipe.rows()
        == plain_rows(pipe, monkeypatch)
        == [{"k": None, "all": [4], "n": 3}, {"k": "a", "all": [1, 2], "n": 3}]
    )
    assert taken == [1]


def test_an_input_too_large_to_hold_is_left_to_duckdb(taken, monkeypatch):
    monkeypatch.setattr(collecting, "_MEMORY_SHARE", 1e-12)
    pipe = sightings(50).filter(col("n") != "3").group_by("kind").agg(all=col("n").collect()).sort("kind")
    assert pipe.rows() == plain_rows(pipe, monkeypatch)
    assert taken == []


@pytest.mark.parametrize("kind", ["int32", "int64"])
def test_integer_keys_that_lie_close_together(kind, taken, monkeypatch):
    rng, end = random.Random(0), 2 ** (int(kind[3:]) - 1)
    for least in (-end, -3, end - 9):
        for choices in (range(least, least + 9, 2), [None, least, least + 8], [None]):
            table = pa.table({"k": pa.array(rng.choices(choices, k=60), kind), "n": range(60)})
            rows = tr.table(pa.Table.from_batches(table.to_batches(7)))
            pipe = rows.group_by("k").agg(all=col("n").collect()).sort(rng.choice(["k", col("k").desc()]))
            assert pipe.rows() == plain_rows(pipe, monkeypatch)
    assert len(taken) == 9


def test_keys_too_many_to_pack_in_one_integer(taken, monkeypatch):
    rng = random.Random(0)
    rows = [{f"k{place}": rng.randrange(400) for place in range(9)} for _ in range(400)] * 2
    pipe = tr.table(rows).group_by(*rows[0]).agg(all=col("k0").collect()).sort(*rows[0])
    assert pipe.rows() == plain_rows(pipe, monkeypatch)
    assert taken == [1]
