"""A filter across a cross join is spared most pairs, and gives the rows and the failures that it would on all."""

import random
from unittest import mock

import pytest

import tailrace as tr
from tailrace import col
from tests.pipes.helpers import tuples
from tests.pipes.test_random_plans import outcome

VALUES = [None, 0, 1, 2, 5, 2**63 - 1]


def condition(rng):
    a, b, x, y = map(col, "abxy")
    sides = [rng.choice([first, first + 1, 6 // first, first % 3, second * 2]) for first, second in ((a, b), (x, y))]
    rng.shuffle(sides)
    left, right = sides
    return rng.choice([left < right, left <= right, left > right, left == right, left != right, a // y > 0, b > 0])


def test_random_filters(engine, tmp_path):
    trap, answered = tmp_path / "bad.jsonl", 0
    for seed in range(120 if engine == "local" else 4):
        rng = random.Random(seed)
        left, right = (
            tr.table([rng.choices(VALUES, k=2) for _ in range(8)], dict.fromkeys(names, int)) for names in ("ab", "xy")
        )
        pipe = left.join(right, how="cross").trap(trap if seed % 5 else None, allow_all=True)
        pipe = pipe.filter(condition(rng) & condition(rng)).filter(condition(rng))
        with mock.patch("tailrace.plan.rewrites.join_on_ranges", lambda roots, settled: roots):
            expected = outcome(pipe, "local", trap)
        assert outcome(pipe, engine, trap) == expected, seed
        answered += expected != "a row failed"
    assert answered > seed // 2


@pytest.mark.parametrize(
    ("build", "pairs"),
    [
        (lambda rows: rows.filter(col("m").is_between(col("n") - 1, col("n") + 1)), 599_998),
        (lambda rows: rows.filter(col("m") >= col("n")).filter(col("m") < col("n") + 2), 399_999),
        (lambda rows: rows.rename({"m": "next"}).filter(col("next") == col("n") + 1), 199_999),
    ],
)
def test_not_every_pair_is_made(build, pairs):
    """There would be 40 billion."""
    numbers = tr.table({"n": range(200_000)})
    rows = build(numbers.join(numbers.rename({"n": "m"}), how="cross"))
    assert tuples(rows.agg(pairs=tr.count()), "local") == [(pairs,)]


@pytest.mark.parametrize(("texts", "fails"), [(["x", "7"], False), (["x", "y"], True)])
def test_a_trap_may_take_all_the_pairs_that_are_left_but_not_every_pair(engine, tmp_path, texts, fails):
    pairs = tr.table({"text": texts}).join(tr.table({"n": [1]}), how="cross").trap(tmp_path / "bad.jsonl")
    for bound in (col("n"), col("n") + 1):
        result = outcome(pairs.filter(col("text").cast(int) < bound), engine, tmp_path / "bad.jsonl")
        assert (result == "a row failed") == fails
