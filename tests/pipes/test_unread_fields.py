"""A window, a limit or a `udf` reads no field that cannot change its result."""

import random
from unittest import mock

import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.local.session import LocalSession
from tests.pipes.helpers import trapped, tuples

FIELDS = {"a": int, "b": str, "m": dict[str, int], "c": int, "d": int, "e": int}


def tied_rows(rng):
    choices = [[0, 1, None], "xy", [{}, {"k": 1}], [0, 1], [0, 1, 2], range(99)]
    return tr.table([tuple(map(rng.choice, choices)) for _ in range(60)], FIELDS)


def step(rng, pipe):
    key, other, order = rng.sample("abcd", 3)
    value = rng.choice([col("c"), col("d"), col("c") * 3 + col("e")])
    over = {"partition_by": rng.choice([key, []]), "order_by": rng.choice([order, col(order).desc()])}
    calls = [
        tr.row_number().over(**over),
        value.lag().over(**over),
        value.sum().over(**over, rows=(-1, 0)),
        value.max().over(other),
        tr.rank().over(order_by=other),
        tr.row_number().over(order_by=other),
    ]
    return rng.choice(
        [
            lambda: pipe.assign(**{rng.choice("cde"): rng.choice(calls[:3])}),
            lambda: pipe.assign(**dict(zip(rng.sample("cde", 2), rng.sample(calls, 2), strict=True))),
            lambda: pipe.group_by(key).top(7, by=order),
            lambda: pipe.sort(order).limit(30, offset=3),
            lambda: pipe.limit(40),
            lambda: pipe.assign(d=tr.udf(lambda x: x, int)(value)),
        ]
    )()


def test_the_rows_are_those_of_reading_every_field(engine):
    for seed in range(150 if engine == "local" else 6):
        rng = random.Random(seed)
        pipe = step(rng, step(rng, tied_rows(rng))).select(*rng.sample(list(FIELDS), rng.randint(1, 3)))
        with mock.patch("tailrace.plan.rewrites.prune_fields", lambda roots, settled: roots):
            expected = sorted(tuples(pipe, "local"), key=repr)
        assert sorted(tuples(pipe, engine), key=repr) == expected, seed


def test_an_earlier_sort_shows_how_a_window_settled_its_ties(engine):
    rows = tr.table({"k": [0] * 5, "s": [3, 1, 4, 0, 2]}).sort(col("s").desc())
    assert tuples(rows.select(r=tr.row_number().over(order_by="k")), engine) == [(5,), (4,), (3,), (2,), (1,)]


@pytest.mark.parametrize(
    ("build", "read"),
    [
        (lambda rows: rows.select("a", before=col("a").lag().over("c", order_by="b")), "abc"),
        (lambda rows: rows.group_by("c").top(1, by="a").select("b"), "abc"),
        (lambda rows: rows.sort("d").limit(1).select("b", "d"), "abd"),
        (lambda rows: rows.select("a", n=tr.udf(abs, int)(col("d"))), "ad"),
    ],
)
def test_later_fields_are_not_read(tmp_path, monkeypatch, build, read):
    (tmp_path / "in.csv").write_text("a,b,c,d,e\n1,2,3,4,5\n")
    scanned, scan = [], LocalSession.scan
    monkeypatch.setattr(LocalSession, "scan", lambda *given: scanned.extend(given[3]) or scan(*given))
    assert len(build(tr.read(tmp_path / "in.csv")).rows()) == 1
    assert scanned == list(read)


def test_the_trap_of_a_udf_still_gets_the_whole_row(engine, tmp_path):
    rows = tr.table({"text": ["1", "x"], "other": [5, 6]}).trap(tmp_path / "bad.jsonl")
    assert tuples(rows.select(n=tr.udf(int, int)(col("text"))), engine) == [(1,)]
    assert [bad["row"] for bad in trapped(tmp_path / "bad.jsonl")] == [{"text": "x", "other": 6}]
