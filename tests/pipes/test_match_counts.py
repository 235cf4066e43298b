"""Counting matches by piece gives the rows of the plain plan."""

import random
from collections import Counter
from unittest import mock

import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines import match_counts, piece_counting
from tailrace.engines.explain import explain
from tailrace.engines.local.session import LocalSession
from tailrace.engines.sql.dialect import DUCKDB
from tests.pipes.helpers import bag

PARTS = [*"aBéİ\u212a語😀7_'-#  \t\0\xa0", "ΟΔΟΣ", "x" * 11]


@pytest.fixture(autouse=True)
def kernel_on_small_inputs(monkeypatch):
    monkeypatch.setattr(match_counts, "_SMALL_BYTES", 1)


def texts(seed):
    rng = random.Random(seed)
    lines = ["".join(rng.choices(PARTS, k=rng.randrange(30))) for _ in range(3000)]
    return tr.table({"id": range(3001), "line": [None, *lines]})


def count(words):
    return words.group_by("word").agg(n=tr.count())


def takes_shortcut(pipe):
    return any(stage.kind == "routine" for stage in explain(DUCKDB, [pipe.node]))


@pytest.mark.parametrize(
    "regex",
    [
        *[r"[\p{L}\p{M}\p{N}]+", r"\S+", r"#\w+", r"[a-z']{2,3}", r"(?i)k|b-?a", r"[^ a]+", r"B?7*é\w*", r"[A-Z]x+|7"],
        *[r"\b\w\w+\b", r"\b[a-z]+\b", r"\b#|é\b", r"(?a)\b[a7]+\b"],
    ],
)
@pytest.mark.parametrize("text", [col("line"), col("line").str.lower()], ids=["as is", "lowered"])
def test_same_rows_as_the_plain_plan(regex, text):
    words = texts(regex).match_rows(text, regex, into="word").filter(col("word") != "7")
    for pipe in (count(words), words.group_by(size=col("word").str.len()).agg(n=tr.count(), again=tr.count())):
        assert takes_shortcut(pipe)
        with mock.patch.object(LocalSession, "shortcuts", ()):
            plain = bag(pipe, "local")
        assert bag(pipe, "local") == plain


def test_a_full_table_is_emptied_and_filled_again(monkeypatch):
    monkeypatch.setattr(piece_counting, "_MOST_COUNTER_BYTES", 1)
    rows = texts(0).union(texts(1))
    expected = Counter(word for row in rows.rows() for word in (row["line"] or "").split(" ") if word)
    assert bag(count(rows.match_rows("line", "[^ ]+", into="word")), "local") == Counter(expected.items())


@pytest.mark.parametrize(
    "build",
    [
        lambda rows: count(rows.match_rows("line", r"\w+ \w+", into="word")),
        lambda rows: count(rows.match_rows("line", r"^\w+", into="word")),
        lambda rows: count(rows.match_rows("line", r"\d+", into="word").cast(word=int)),
        lambda rows: rows.match_rows("line", r"\w+", into="word").group_by("id", "word").agg(n=tr.count()),
    ],
    ids=["spans a space", "anchored", "can fail", "uses another field"],
)
def test_other_plans_are_left_alone(build):
    assert not takes_shortcut(build(texts(0)))
