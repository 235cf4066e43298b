"""Long, wide and branching plans."""

import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.explain import explain
from tailrace.engines.sql.dialect import SPARK


def diamonds(count):
    pipe = tr.table({"n": [1, 2]})
    for _ in range(count):
        pipe = pipe.filter(col("n") % 2 == 0).union(pipe.filter(col("n") % 2 == 1))
    return pipe


def test_a_thousand_steps(engine):
    pipe = tr.table({"n": [0, 1]})
    for step in range(500):
        pipe = pipe.assign(n=col("n") + 1).filter(col("n") > step + (step == 499))
    assert pipe.rows(engine) == [{"n": 501}]


def test_two_thousand_fields(engine):
    row = {f"f{number}": number for number in range(2000)}
    pipe = tr.table([row]).assign(**{name: col(name) + 1 for name in row}).filter("f7 = 8").sort("f0")
    assert pipe.rows(engine) == [{name: number + 1 for name, number in row.items()}]


def test_thirty_diamonds(engine):
    assert diamonds(30).sort("n").rows(engine) == [{"n": 1}, {"n": 2}]


def test_sql_grows_in_step_with_the_diamonds():
    short, long = (sum(len(stage.sql or "") for stage in explain(SPARK, [diamonds(n).node])) for n in (15, 30))
    assert long < 2.3 * short


def test_a_filter_over_values_that_double_at_each_step(engine):
    pipe, value = tr.table({"x": [1.0, -1.0]}), col("x")
    for _ in range(25):
        pipe, value = pipe.assign(x=col("x") + col("x")), value + value
    assert pipe.filter(col("x") > 0).filter(value > 0).rows(engine) == [{"x": 2.0**25}]


@pytest.mark.parametrize("joins", [1, 13])
def test_a_filter_after_joins_of_values_that_double(engine, tmp_path, joins):
    tr.Flow("save", tr.table({"id": [1, 2], "x": [1.0, -1.0]}).write(path := tmp_path / "in.parquet")).run()
    pipe, ids = tr.read(path), tr.table({"id": [1, 2]})
    for _ in range(joins):
        for _ in range(26 // joins):
            pipe = pipe.assign(x=col("x") + col("x"))
        pipe = pipe.join(ids, "id")
    joined = pipe.join(tr.table({"least": [0.0]}), how="cross").filter(col("x") > col("least"))
    assert joined.filter(col("x") > 1).rows(engine) == [{"id": 1, "x": 2.0**26, "least": 0.0}]
