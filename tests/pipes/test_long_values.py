"""A few thousand long texts are more than one Arrow batch can hold."""

import pytest

import tailrace as tr
from tailrace import col

LONG = 550_000


def batch_sizes(pipe, engine):
    """The bytes and the rows of each batch that reaches a function."""
    sizes = pipe.map_batches(lambda batch: {"size": [batch.nbytes], "rows": [len(batch)]}, {"size": int, "rows": int})
    return sizes.agg(most=col("size").max(), rows=col("rows").sum()).rows(engine)[0]


def test_the_local_engine_hands_them_over_in_pieces():
    sizes = batch_sizes(tr.table({"n": range(4096)}).assign(text="x" * LONG), "local")
    assert sizes["rows"] == 4096
    assert sizes["most"] < 32 << 20


def test_an_exception_that_quotes_one_is_cut_short():
    with pytest.raises(tr.RowError, match="could not convert") as raised:
        tr.table({"text": ["x" * LONG]}).select(n=tr.udf(float, float)(col("text"))).rows()
    assert len(str(raised.value)) < 3000


@pytest.mark.parametrize(
    "grow",
    [
        lambda rows: rows.map(lambda row: {"text": "x" * LONG}, adds={"text": str}),
        lambda rows: rows.assign(text=tr.udf(lambda n: "x" * LONG, str)(col("n"))),
        lambda rows: rows.flat_map(lambda row: [{"text": "x" * LONG}], {"text": str}),
        lambda rows: rows.group_by("n").apply(lambda group: {"text": "x" * LONG}, {"text": str}),
    ],
)
def test_a_function_that_makes_them_is_given_few_rows_at_a_time(grow):
    sizes = batch_sizes(grow(tr.table({"n": range(200)})), "local")
    assert sizes["rows"] == 200
    assert sizes["most"] < 32 << 20
