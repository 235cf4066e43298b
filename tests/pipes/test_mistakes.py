"""The likeliest mistakes, each with what its message must say."""

import re

import pytest

import tailrace as tr
from tailrace import col

cast = tr.table({"actor": ["a"], "n": [1]}).named("cast")
films = tr.table({"movie": ["m"], "n": ["1"]}).named("films")

MISTAKES = [
    (lambda: cast.select("actr"), 'no field "actr" in pipe "cast". Did you mean "actor"? Fields: actor, n'),
    (lambda: cast.join(films, on="actor"), 'no field "actor" in pipe "films"'),
    (lambda: cast.join(films, on="n"), "differ in type; cast one"),
    (lambda: cast.join(cast, on="n", how="full"), 'Did you mean "outer"?'),
    (lambda: cast.join(cast), "give the keys as on="),
    (lambda: cast.union(films), "only one pipe has the field"),
    (lambda: cast.filter(col("n") > 1 and col("n") < 3), "(a > 1) & (b < 2)"),
    (lambda: cast.filter(col("n") > 1 & col("n") < 3), "(a > 1) & (b < 2)"),
    (lambda: cast.filter(col("n") > 1, col("n") < 3), "Write it as filter(("),
    (lambda: cast.filter(col("actor") > 1), ".cast()"),
    (lambda: cast.filter(col("n")), "must be true or false"),
    (lambda: cast.filter(lambda row: True), "tr.udf(function, bool)"),
    (lambda: cast.filter(col("n") == None), ".is_null()"),  # noqa: E711
    (lambda: cast.assign(x=lambda row: 1), "map(fn, adds="),
    (lambda: cast.assign(x=col("n").sum()), "use it in agg()"),
    (lambda: cast.select(col("n") + 1), "needs a name"),
    (lambda: cast.select(label=f"{col('n')}!"), "tr.format("),
    (lambda: cast.select(both=tr.concat("actor", "n")), 'Write col("actor")'),
    (lambda: cast.select(loud=tr.udf(str.upper, str)("actor")), 'Write col("actor")'),
    (lambda: cast.assign(a=1, b=col("a")), "use it in a later one"),
    (lambda: tr.read("in.csv", sep=";"), "tr.Delimited(sep="),
    (lambda: cast.select("n", "n"), "would appear twice"),
    (lambda: cast.cast(n="integr"), 'Did you mean "int"?'),
    (lambda: cast.rename(n="m"), 'rename({"old": "new"})'),
    (lambda: cast.sort("n", descending=True), 'col("n").desc()'),
    (lambda: cast.parse("actor", "(a", into="x"), "unterminated subpattern"),
    (lambda: cast.parse("actor", "(a)(?=b)", into="x"), "lookahead"),
    (lambda: cast.parse("actor", "(a)(b)", into="x"), "gives 2 values, and into names 1"),
    (lambda: cast.parse("actor", "a", into="n"), "exists already"),
    (lambda: cast.assign(day=col("actor").str.to_date("yyyy-MM-dd")), "%Y-%m-%d"),
    (lambda: cast.group_by("actor").agg(m=col("n")), 'col("n").max()'),
    (lambda: cast.group_by("actor").agg(m="sum(n)"), "must be an aggregate"),
    (lambda: cast.group_by("actor").agg(tr.count()), "agg(n=tr.count())"),
    (lambda: cast.map(dict), 'fields={"n": int}'),
    (lambda: cast.write("out.csv", mode="overwrite"), "Modes: replace"),
    (lambda: tr.table([(1, 2)]), "need fields"),
    (lambda: tr.table([{"a": 1}, {"a": "x"}]), "have no one type"),
    (lambda: tr.Flow("flow", cast), "pipe.write(path)"),
]


@pytest.mark.parametrize(("mistake", "advice"), MISTAKES, ids=[advice[:30] for _, advice in MISTAKES])
def test_a_mistake_points_at_its_line_and_says_what_to_do(mistake, advice):
    with pytest.raises(tr.PlanError, match=re.escape(advice)) as raised:
        mistake()
    assert str(raised.value).startswith(f"test_mistakes.py:{mistake.__code__.co_firstlineno}: ")


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: cast.groupby, 'Did you mean "group_by"?'),
        (lambda: cast.actor, 'col("actor")'),
        (lambda: cast.group_by("n").count, "agg(n=tr.count()"),
        (lambda: cast.write("out.csv").run, "tr.Flow(name"),
    ],
)
def test_a_missing_method_names_the_right_one(mistake, advice):
    with pytest.raises(AttributeError, match=re.escape(advice)):
        mistake()
