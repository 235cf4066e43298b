"""A run of trapped steps is computed in one go, and gives what its steps give one at a time."""

import random

import pytest

import tailrace as tr
from tailrace import col
from tests.pipes.helpers import trapped, tuples

FIELDS = {"id": int, "n": int, "text": str, "items": "list<int64>"}
STEPS = [
    lambda pipe: pipe.assign(n=col("text").cast(int)),
    lambda pipe: pipe.assign(text=(60 // col("n")).cast(str), n=col("text").str.len()),
    lambda pipe: pipe.assign(n=col("items").list.get(1), items=tr.list_of(col("n"), col("id"))),
    lambda pipe: pipe.assign(text=col("text").str.extract(r"(\d)") + "0"),
    lambda pipe: pipe.assign(text=col("text").str.upper()),
    lambda pipe: pipe.select("id", "items", "text", n=col("id")),
    lambda pipe: pipe.assign(unused=col("id") % (col("text").str.len() - 2)).drop("unused"),
    lambda pipe: pipe.check(col("text") != "12"),
    lambda pipe: pipe.filter(col("text").cast(float) != 7),
    lambda pipe: pipe.trap(None).assign(id=col("id") * 1),
]
QUICK_STEPS = [  # which are repeated, not stored
    lambda pipe: pipe.assign(n=60 // col("n")),
    lambda pipe: pipe.assign(n=col("id") % 4, id=col("id") * 2**57 // 2**57),
    lambda pipe: pipe.check(col("id") % 7 != 3),
    lambda pipe: pipe.filter(9 % (col("n") - 1) != 2),
    lambda pipe: pipe.trap(None).assign(id=col("id") * 1),
]


def bad_rows(path):
    return [repr((bad["reason"], bad["row"])) for bad in trapped(path)] if path.exists() else []


@pytest.mark.parametrize(("seed", "steps"), [(seed, STEPS if seed < 8 else QUICK_STEPS) for seed in range(12)])
def test_steps_in_one_go_trap_what_they_do_one_by_one(engine, seed, steps, tmp_path):
    rng, trap = random.Random(seed), tmp_path / "bad.jsonl"
    texts, lists = ["1", "7", "12", "0", "345", "x5", "é", None], [[1, 2], [4, 0, 5], [3, 1], [1], None]
    rows = [(n, rng.choice([0, 1, 5, 30, None]), rng.choice(texts), rng.choice(lists)) for n in range(80)]
    whole, expected_bad = tr.table(rows, FIELDS).sort(col("id").desc()), []
    whole = whole.assign(text=col("text") + "") if steps is STEPS else whole
    rows.reverse()
    for step in rng.choices(steps, k=6):
        whole = step(whole.trap(trap, allow_all=True)).select(*FIELDS)
        rows = tuples(step(tr.table(rows, FIELDS).trap(trap, allow_all=True)).select(*FIELDS), "local")
        expected_bad += bad_rows(trap)
        trap.unlink(missing_ok=True)
    assert tuples(whole, engine) == rows
    assert sorted(bad_rows(trap)) == sorted(expected_bad)


def cleaned(texts, trap):
    return tr.table([(text,) for text in texts], {"text": str}).trap(trap).assign(text=col("text").str.lower())


def test_the_rows_are_stored_once(engine, tmp_path):
    pipe = cleaned(["1", "x", "0", "3"], tmp_path / "bad.jsonl").assign(n=col("text").cast(int))
    pipe = pipe.assign(share=6 // col("n")).check(col("share") > 2).assign(x=col("text").cast(float))
    [flow] = tr.Flow("clean", pipe.write(tmp_path / "out.csv")).run(engine).flows
    assert [stage.rows for stage in flow.stages if not stage.name.startswith("count")] == [4, 1, 1, 1, 1]


def test_a_step_that_loses_every_row_that_reaches_it_fails_the_run(engine, tmp_path):
    pipe = cleaned(["x", "0", "0"], tmp_path / "bad.jsonl").assign(n=col("text").cast(int)).assign(n=1 // col("n"))
    with pytest.raises(tr.RowError, match=r"every row failed, 2 in all\. The first: division by zero"):
        pipe.rows(engine)


def test_a_step_without_a_trap_does_not_fail_on_a_trapped_row(engine, tmp_path):
    pipe = cleaned(["x", "2"], tmp_path / "bad.jsonl").check(col("text") != "x").trap(None).cast(text=int)
    assert tuples(pipe, engine) == [(2,)]


def test_a_check_spares_later_steps_a_value_that_is_too_large(engine, tmp_path):
    pipe = cleaned(["ab" * 2_000_000, "ab"], tmp_path / "bad.jsonl").check(col("text").str.len() < 100)
    assert tuples(pipe.select(fits=col("text").str.fullmatch("(a|bb?)+")), engine) == [(True,)]
