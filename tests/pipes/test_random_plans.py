"""Random plans over awkward values. Set TAILRACE_RANDOM_PLANS for a longer run."""

import os
import random
from unittest import mock

import pytest

import tailrace as tr
from tailrace import col

PLANS = int(os.environ.get("TAILRACE_RANDOM_PLANS", "25"))
VALUES = {
    "i": [None, 0, 1, 2, -3, 2**63 - 1, -(2**63)],
    "f": [None, 0.0, -0.0, 1.5, float("nan"), float("-inf")],
    "t": [None, "", "1", "2 2", "é ж", "'\"", "${x}"],
}
FIELDS = {"i": int, "f": float, "t": str}


def source(rng):
    return tr.table([tuple(map(rng.choice, VALUES.values())) for _ in range(rng.choice([0, 3, 8, 8]))], FIELDS)


def step(rng, pipe, other):
    """One more operation; the fields stay i, f and t."""
    i, f, t = map(col, FIELDS)
    key = rng.choice(list(FIELDS))
    order = [col(name).desc() if rng.random() < 0.5 else name for name in rng.sample(list(FIELDS), 2)]
    joined = pipe.join(other, key, rng.choice(["inner", "left", "right", "outer"]), rng.random() < 0.5)
    rest = [name for name in FIELDS if name != key]
    choices = [
        lambda: pipe.assign(i=rng.choice([i + 1, 6 // i, t.cast(int), i % 2, t.str.len()])),
        lambda: pipe.assign(unused=rng.choice([i * 2, f.cast(int)])).drop("unused"),
        lambda: pipe.filter(rng.choice([i > 0, f.is_nan(), t != "1", 6 // i > 1, tr.lit(False), f == 0])),
        lambda: pipe.check(rng.choice([i.is_not_null(), t.fill_null("") != "1"])),
        lambda: pipe.union(other),
        lambda: pipe.distinct(),
        lambda: pipe.sort(*order).limit(rng.choice([0, 2, 5])),
        lambda: pipe.group_by(key).top(1, by=order),
        lambda: pipe.group_by("f").agg(i=rng.choice([i.sum(), tr.count()]), t=t.max()).select(*FIELDS),
        lambda: pipe.assign(i=tr.row_number().over(key, order_by=order)),
        lambda: joined.assign(**{rest[0]: col(rest[0] + "_")}).select(*FIELDS),
        lambda: pipe.join(other, key, rng.choice(["semi", "anti"]), rng.random() < 0.5),
        lambda: pipe.match_rows("t", r"\S+", into="word").select("i", "f", t=col("word")),
    ]
    return rng.choice(choices)()


def plan(seed, trap, fewest_fields=1):
    rng = random.Random(seed)
    trap = trap if rng.random() < 0.6 else None
    pipes = [source(rng).trap(trap, allow_all=True) for _ in range(2)]
    for _ in range(rng.randint(2, 5)):
        pipes.append(step(rng, pipes[-1], rng.choice(pipes)))
    return pipes[-1].select(*rng.sample(list(FIELDS), rng.randint(fewest_fields, 3)))


def outcome(pipe, engine, trap):
    """The rows and the trapped rows, in a form that compares; zeros are equal, so either may be the one kept."""
    trap.unlink(missing_ok=True)
    try:
        rows = [repr(row) for row in pipe.rows(engine)]
    except tr.RowError:
        return "a row failed"
    lines = trap.read_text().splitlines() if trap.exists() else []
    return [sorted(text.replace("-0.0", "0.0") for text in texts) for texts in (rows, lines)]


@pytest.mark.spark
@pytest.mark.parametrize("seed", range(PLANS))
def test_engines_agree(seed, tmp_path):
    pipe = plan(seed, trap := tmp_path / "trap.jsonl")
    assert outcome(pipe, "spark", trap) == outcome(pipe, "local", trap)


@pytest.mark.parametrize("seed", range(1000, 1000 + 2 * PLANS))
def test_pruning_changes_nothing(seed, tmp_path):
    pipe = plan(seed, trap := tmp_path / "trap.jsonl")
    pruned = outcome(pipe, "local", trap)
    with mock.patch("tailrace.plan.rewrites.prune_fields", lambda roots, settled: roots):
        assert outcome(pipe, "local", trap) == pruned


@pytest.mark.parametrize("seed", range(3000, 3000 + 6 * PLANS))
def test_filtering_early_changes_nothing(seed, tmp_path):
    rng, (i, f, t) = random.Random(seed), map(col, FIELDS)
    tests = [i > 0, i.is_null(), t.fill_null("") != "1", t.is_null() | (i < 2), f.cast(str) != "nan", tr.lit(True)]
    pipe = plan(seed, trap := tmp_path / "trap.jsonl", fewest_fields=3)
    pipe = step(rng, pipe.select(*FIELDS), source(rng)).filter(rng.choice(tests) & rng.choice(tests))
    early = outcome(pipe, "local", trap)
    with mock.patch("tailrace.plan.rewrites.filter_early", lambda roots, settled: roots):
        assert outcome(pipe, "local", trap) == early


@pytest.mark.parametrize("seed", range(2000, 2000 + 2 * PLANS))
def test_repeating_steps_gives_what_storing_their_rows_does(seed, tmp_path):
    pipe = plan(seed, trap := tmp_path / "trap.jsonl")
    repeated = outcome(pipe, "local", trap)
    with mock.patch("tailrace.engines.sql.relation.Relation.is_repeatable", False):
        assert outcome(pipe, "local", trap) == repeated
