"""The local engine does not sort rows that already come in order, so each later step must keep them so."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tailrace import col

ROWS = 1_000_000  # enough batches for threads to overtake each other
DIGIT = col("n") % 10

STEPS = {
    "filter": lambda rows: rows.filter(DIGIT.is_in([1, 2, 4, 7, 9])),
    "is_in": lambda rows: rows.assign(x=DIGIT.is_in([1, 2, 4, 7, 9])),
    "replace": lambda rows: rows.assign(x=DIGIT.replace({3 * key: key for key in range(30)})),
    "contains": lambda rows: rows.assign(x=tr.lit([1, 2, 4, 7, 9]).list.contains(DIGIT)),
    "cast": lambda rows: rows.assign(x=(DIGIT % 2).cast(str).cast(bool)),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_test_among_several_values_keeps_the_order(step, tmp_path):
    descending = tr.table(pa.table({"n": np.arange(ROWS)})).sort(col("n").desc())
    rows = STEPS[step](descending.map_batches(lambda batch: batch, {"n": int}))
    tr.Flow("write", rows.write(tmp_path / "out.parquet")).run()
    for result in (rows.to_arrow(), pq.read_table(tmp_path / "out.parquet")):
        assert len(result) == (ROWS // 2 if step == "filter" else ROWS)
        assert (np.diff(result["n"].to_numpy()) < 0).all()
