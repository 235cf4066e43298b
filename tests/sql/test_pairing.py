"""A condition that can fail narrows its join, and gives the rows and the failures that it would after the join."""

import random
from itertools import product

import pytest

import tailrace as tr
from tests.pipes.helpers import trapped, tuples

TEXTS = {
    "INT": ["-2147483648", "0", "7", "2147483647"],
    "BIGINT": ["-9223372036854775808", "0", "7", "9223372036854775807"],
    "DECIMAL(4, 2)": ["-99.99", "0", "0.07", "99.99"],
    "FLOAT": ["-inf", "0", "inf", "nan"],
    "DOUBLE": ["-inf", "-0.0", "0", "nan"],
    "DATE": ["0001-01-01", "2024-02-29", "9999-12-31"],
    "TIMESTAMP": ["0001-01-01", "2024-02-29 10:00", "9999-12-31 23:59:59.999999"],
    "TIMESTAMPTZ": ["0001-01-01", "2024-02-29 10:00", "9999-12-31 23:59:59.999999"],
    "BOOLEAN": ["true", "false"],
}
JOINS = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "SEMI JOIN", "ANTI JOIN"]


def outcome(query, rows, trap, engine):
    trap.unlink(missing_ok=True)
    fields = {"id": int, "k": int, "text": str}
    tables = {name: tr.table(rows, fields).trap(trap, allow_all=True) for name in "ab"}
    result = sorted(tuples(tr.sql(query, **tables), engine), key=repr)
    return result, sorted(repr((bad["reason"], bad["row"])) for bad in trapped(trap)) if trap.exists() else []


@pytest.mark.parametrize("kind", TEXTS)
def test_a_link_gives_what_a_condition_that_hides_it_does(engine, kind, tmp_path):
    rng = random.Random(kind)
    rows = [(n, *values) for n, values in enumerate(product([0, 1, None], [*TEXTS[kind], "bad"]))]
    for comparison in ["=", "<", "<=", ">", ">="] if engine == "local" else [rng.choice(["=", "<", ">="])]:
        a, b = rng.choice([("CAST", "CAST"), ("TRY_CAST", "CAST"), ("CAST", "TRY_CAST")])
        sides = [f"{a}(a.text AS {kind})", f"{b}(b.text AS {kind})"]
        rng.shuffle(sides)
        known = " AND ".join(f"{side} IS NOT NULL" for side in sides if side.startswith("TRY")) or "true"
        key = "a.k = b.k" if comparison == "=" else rng.choice(["a.k = b.k", "true"])
        query = f"SELECT * FROM a {rng.choice(JOINS)} b ON {key} AND {known} AND {{}}"
        link = f" {comparison} ".join(sides)
        expected = outcome(query.format(f"coalesce({link}, false)"), rows, tmp_path / "bad.jsonl", "local")
        assert outcome(query.format(link), rows, tmp_path / "bad.jsonl", engine) == expected, query.format(link)
        assert expected[1]


@pytest.mark.parametrize(
    ("join", "pairs"),
    [
        ("JOIN t b ON b.n BETWEEN a.n - 1 AND a.n + 1", 599_998),
        ("JOIN t b ON a.k = b.k AND b.n = a.n + 1", 199_999),
        ("JOIN t b USING (k) WHERE a.n + 1 = 5", 200_000),
        ("LEFT JOIN t b USING (k) WHERE a.n + 1 = 5", 200_000),
        ("LEFT JOIN t b ON a.k = b.k AND b.n + 1 = 5 AND a.n + 1 > b.n", 200_000),
        ("JOIN t b USING (k) WHERE a.n > (SELECT max(n) FROM t) - 2", 400_000),
    ],
)
def test_not_every_pair_is_made(join, pairs):
    """There would be 40 billion."""
    rows = tr.table({"n": range(200_000), "k": [0] * 200_000})
    assert tuples(tr.sql(f"SELECT count(*) FROM t a {join}", t=rows), "local") == [(pairs,)]


@pytest.mark.parametrize(
    ("join", "rows"),
    [
        ("LEFT JOIN b ON a.k = b.k AND CAST(text AS INT) = n", 3),
        ("JOIN b ON a.k = b.k AND CAST(text AS INT) < n", 0),
        ("JOIN b USING (k) WHERE CAST(text AS INT) > 100", 0),
        ("JOIN b USING (k) WHERE CAST(text AS INT) = (SELECT max(n) FROM b)", 0),
    ],
)
def test_one_bad_row_is_trapped_although_no_good_one_matches(engine, tmp_path, join, rows):
    a = tr.table({"k": [1, 1, 1], "text": ["5", "x", "7"]}).trap(tmp_path / "bad.jsonl")
    assert len(tr.sql(f"SELECT text FROM a {join}", a=a, b=tr.table({"k": [1], "n": [1]})).rows(engine)) == rows
    assert [bad["row"]["text"] for bad in trapped(tmp_path / "bad.jsonl")] == ["x"]


@pytest.mark.parametrize(
    "condition", ["= n", "< n", "< n + 1", "> 100", "> 0 AND n + 1 > 0", "= (SELECT max(n) FROM b)"]
)
def test_a_condition_that_fails_for_every_row_stops_the_run(engine, tmp_path, condition):
    a, b = tr.table({"k": [1, 1], "text": ["x", "y"]}).trap(tmp_path / "bad.jsonl"), tr.table({"k": [1], "n": [1]})
    with pytest.raises(tr.RowError, match="every row failed, 2 in all"):
        tr.sql(f"SELECT text FROM a JOIN b USING (k) WHERE CAST(text AS INT) {condition}", a=a, b=b).rows(engine)


def test_a_row_whose_side_fails_stops_the_run_only_if_it_has_a_pair(engine):
    a = tr.table([(1, 5), (2, 2**63 - 1), (3, None)], {"k": int, "n": int})
    for rest in ("= b.n", "<= b.n", "= 6", "= (SELECT max(n) FROM b)"):
        query = f"SELECT a.k FROM a, b WHERE a.k = b.k AND a.n + 1 {rest}"
        assert tuples(tr.sql(query, a=a, b=tr.table({"k": [1, 3], "n": [6, 6]})), engine) == [(1,)]
        with pytest.raises(tr.RowError, match="integer overflow"):
            tr.sql(query, a=a, b=tr.table({"k": [1, 2], "n": [6, 6]})).rows(engine)
