"""Folders named after values."""

import datetime
import decimal
import os
import random
import resource

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace.errors import OutputError
from tailrace.plan.declared import as_fields
from tailrace.schemes import partitioned
from tailrace.testing import assert_rows
from tests.outputs.helpers import tree, write

AWKWARD = [
    "a/b",
    "..",
    ".",
    "",
    None,
    "x=y",
    "50%",
    "%2F",
    " é ",
    "a\nb",
    "007",
    "__HIVE_DEFAULT_PARTITION__",
    "*",
    "_",
]


def test_values_stay_values(tmp_path, engine):
    rows = [{"n": n, "key": key} for n, key in enumerate(AWKWARD)]
    write(tr.table(rows), tmp_path / "out", engine, partition_by="key")
    assert os.listdir(tmp_path) == ["out"]
    assert len(os.listdir(tmp_path / "out")) == len(AWKWARD) + 1
    assert_rows(tr.read(tmp_path / "out").rows(), rows)


def test_keys_come_back_with_their_types(tmp_path, engine):
    fields = {"n": int, "t": str, "i": "int32", "b": bool, "d": datetime.date, "m": "decimal(5,2)", "f": float}
    fields |= {"at": datetime.datetime}
    day, moment = datetime.date(2024, 2, 29), datetime.datetime(2024, 1, 2, 3, 4, 5, 6)
    rows = [(1, "12", -3, True, day, decimal.Decimal("1.50"), 0.1, moment), (2, *[None] * 7)]
    pipe = tr.table(rows, fields)
    sink = pipe.write(tmp_path / "out", tr.JsonLines(), partition_by=list(fields)[1:])
    tr.Flow("typed", sink).run(engine=engine)
    assert_rows(sink.read().rows(), rows)
    assert_rows(tr.read(tmp_path / "out").rows(), rows)


def test_more_partitions_than_open_files(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    count = len(os.listdir("/dev/fd")) + 300
    pipe = tr.table([(n, n % count) for n in range(2 * count)], {"n": int, "key": int})
    resource.setrlimit(resource.RLIMIT_NOFILE, (count - 200, limits[1]))
    try:
        write(pipe, tmp_path / "out.csv", partition_by="key")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    files = [content for name, content in tree(tmp_path / "out.csv").items() if name.endswith(".csv")]
    assert sorted(files) == sorted(b"n\n%d\n%d\n" % (n, n + count) for n in range(count))


@pytest.mark.parametrize("held_bytes", [1, 500, 10**9])
def test_each_partition_gets_its_rows_in_order_however_much_spills(tmp_path, monkeypatch, held_bytes):
    monkeypatch.setattr(partitioned, "HELD_BYTES", held_bytes)
    rng = random.Random(held_bytes)
    rows = [{"n": n, "a": rng.choice(["x", "y"]), "b": rng.randrange(3)} for n in range(300)]
    batches = pa.Table.from_pylist(rows).to_batches(max_chunksize=7)
    expected = {}
    for row in rows:
        expected.setdefault(f"a={row['a']}/b={row['b']}", []).append({"n": row["n"]})
    keys = as_fields({"a": str, "b": int})
    with partitioned.by_partition([*batches, batches[0][:0]], keys, str(tmp_path)) as groups:
        assert {folder: pa.Table.from_batches(group).to_pylist() for folder, group in groups.items()} == expected
    assert not os.listdir(tmp_path)


def test_a_partition_that_cannot_be_written_fails_the_run_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(partitioned, "HELD_BYTES", 1)
    rows = tr.table([(str(n % 40), "a\tb" if n == 57 else "a") for n in range(100)], {"key": str, "text": str})
    sink = rows.write(tmp_path / "out.tsv/", tr.Delimited(sep="\t", quote=None), partition_by="key")
    with pytest.raises(OutputError, match="would not read back"):
        tr.Flow("write", sink).run()
    assert not os.listdir(tmp_path)


def test_limits_are_refused_with_their_cause(tmp_path, monkeypatch):
    with pytest.raises(OutputError, match="over 255 bytes"):
        write(tr.table([{"n": 1, "key": "é" * 200}]), tmp_path / "out", partition_by="key")
    monkeypatch.setattr(partitioned, "MOST_PARTITIONS", 2)
    with pytest.raises(OutputError, match="more than 2 folders"):
        write(tr.table([{"n": n, "key": n} for n in range(3)]), tmp_path / "out", partition_by="key")
    assert not os.listdir(tmp_path)


def test_values_that_differ_in_case_are_kept_apart_or_refused(tmp_path, monkeypatch):
    pipe = tr.table([{"n": 1, "key": "us"}, {"n": 2, "key": "US"}])
    (tmp_path / "probe").touch()
    if not (tmp_path / "PROBE").exists():
        write(pipe, tmp_path / "apart", partition_by="key")
        assert_rows(tr.read(tmp_path / "apart").rows(), pipe.rows())
    monkeypatch.setattr("tailrace.storage.staging.Staging.ignores_case", True)
    with pytest.raises(OutputError, match="cannot tell the partitions key=US and key=us apart"):
        write(pipe, tmp_path / "out", partition_by="key")
