"""Sources on S3, against a moto server on loopback."""

import gzip
import io
import logging
import pickle
import random
import zipfile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tailrace.engines.local import scanning
from tailrace.schemes.parquet import writing as parquet_writing
from tailrace.storage import downloads, files
from tailrace.storage.files import using_file_systems
from tailrace.storage.listing import list_files
from tailrace.storage.manifest import UNFINISHED
from tailrace.storage.remote import ArrowFileSystems
from tests.formats.helpers import clean, copy, save, scan, tuples
from tests.outputs.test_s3 import bucket, endpoint  # noqa: F401


@pytest.fixture
def store(bucket):  # noqa: F811
    bucket.put("in/k=1/a.csv", b'n,s\n1,"two\nlines"\n2,x\n')
    bucket.put("in/k=2/b.csv.gz", gzip.compress(b"n,s\n3,y\n"))
    bucket.put("in/_SUCCESS", b"")
    return bucket


ROWS = [(1, "two\nlines", 1), (2, "x", 1), (3, "y", 2)]


def test_folders_patterns_and_splits(store):
    assert (
        sorted(tuples(tr.read(store / "in"), "local"))
        == clean(store / "in/k={1,2}/*", size=8, partitions={"k": int})
        == ROWS
    )
    assert clean(f"{store / 'in/k=2/b.csv.gz'}, {store / 'in/k=2/'}".replace("s3:", "s3a:")) == [(3, "y")] * 2
    with pytest.raises(tr.SourceError, match=r"in/c\.csv does not exist"):
        scan(store / "in/c.csv")


def test_a_tree_is_listed_as_on_disk_and_not_folder_by_folder(store, tmp_path, caplog):
    odd = ["a", "a b/é+%20/c", "a.b/c", "k=1/_hidden/x", "k=1/.x", "k=1/deep/er/x", "_tmp/x", "z/x"]
    for name in [*odd, *(f"day={number}/part" for number in range(20))]:
        store.put(f"tree/{name}", name.encode())
        save(tmp_path / name, name)
    store.put("tree/empty/", b"")
    store.put("tree2/other", b"")

    def listed(root):
        return [(file.path.removeprefix(root), file.size, file.partition) for file in list_files(root)]

    with caplog.at_level(logging.INFO, "werkzeug"):
        assert listed(store / "tree") == listed(str(tmp_path))
    assert 0 < len(caplog.records) < 15
    store.put(f"tree/z/{UNFINISHED}", b"")
    with pytest.raises(tr.SourceError, match="tree/z is unfinished"):
        list_files(store / "tree")


@pytest.mark.parametrize(
    "pattern", ["*", "*/*", "*/in/*.csv", "*/in/1.csv", "d1*/*/*", "**/1.csv", "{d1,d2}/**", "d[3]/*"]
)
def test_a_pattern_matches_as_on_disk_in_few_requests(store, tmp_path, caplog, pattern):
    for name in ["d[3]/x", "d1/_hidden/1.csv", *(f"d{day}/in/{part}.csv" for day in range(40) for part in (1, 2))]:
        store.put(f"tree/{name}", b"n")
        save(tmp_path / name, "n")
    with caplog.at_level(logging.INFO, "werkzeug"):
        found = [file.path.removeprefix(store / "tree") for file in list_files(store / f"tree/{pattern}")]
    assert found == [file.path.removeprefix(str(tmp_path)) for file in list_files(f"{tmp_path}/{pattern}")]
    assert 0 < len(caplog.records) < (120 if pattern.startswith("d1") else 40)


@pytest.mark.parametrize("days", [2, 40])
@pytest.mark.parametrize("folder", ["tree", "tree/d1", "tree/d1/in"])
def test_a_pattern_does_not_reach_into_an_unfinished_output(store, days, folder):
    for day in range(days):
        store.put(f"tree/d{day}/in/a.csv", b"n")
    store.put(f"{folder}/{UNFINISHED}", b"")
    for pattern in ("*/in/*.csv", "*/in/a.csv", "*/*", "**/a.csv"):
        with pytest.raises(tr.SourceError, match="is unfinished"):
            list_files(store / f"tree/{pattern}")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.csv.gz", "a.csv.zst", "a.avro", "a.parquet"])
def test_a_file_of_many_blocks_and_splits_gives_the_rows_that_it_does_on_disk(store, tmp_path, monkeypatch, name):
    monkeypatch.setattr(downloads, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(files, "_SMALL_BYTES", 0)
    monkeypatch.setattr(parquet_writing, "_GROUP_ROWS", 1000)
    rows = [(n, f"line\n{n**3}") for n in range(20_000)]
    copy(tr.table(rows, {"n": int, "s": str}), tmp_path / name, "local")
    store.put(name, (tmp_path / name).read_bytes())
    assert clean(store / name, size=50_000) == clean(store / name) == rows


def test_small_files_keep_their_order_their_names_and_their_bad_lines(store):
    for number in range(70):
        store.put(f"many/k={number:02}/a.csv", f"n\n{'bad' if number == 41 else number}\n".encode())
    scheme, partitions = tr.Delimited({"n": int}), {"k": int}
    rows, [bad] = scan(store / "many", scheme, partitions=partitions, path_field="path")
    assert rows == [(n, n, store / f"many/k={n:02}/a.csv") for n in range(70) if n != 41]
    assert (bad.file, bad.line, bad.raw) == (store / "many/k=41/a.csv", 2, "bad")


def test_only_the_wanted_fields_and_row_groups_are_fetched(store, monkeypatch):
    table, fetched, fetch = io.BytesIO(), [], downloads._fetch
    rows = pa.table({"n": pa.arange(0, 400_000), "other": pc.random(400_000)})
    pq.write_table(rows, table, row_group_size=100_000, use_dictionary=False, compression="none")
    store.put("a.parquet", table.getvalue())
    monkeypatch.setattr(downloads, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(downloads, "_fetch", lambda *asked: fetched.append(asked[-1]) or fetch(*asked))
    assert tuples(tr.read(store / "a.parquet").filter(tr.col("n") == 150_000).select("n"), "local") == [(150_000,)]
    assert 800_000 < sum(fetched) < 1_500_000


def test_a_few_fields_of_a_wide_file_take_few_splits(store, monkeypatch):
    table, opened, open_remote = io.BytesIO(), [], files.open_remote
    pq.write_table(pa.table({f"f{n}": pa.arange(0, 20_000) for n in range(10)}), table, row_group_size=500)
    store.put("a.parquet", table.getvalue())
    pipe = tr.read(store / "a.parquet").select("f3")
    monkeypatch.setattr(scanning, "_SPLIT_BYTES", table.tell() // 39)
    monkeypatch.setattr(files, "open_remote", lambda path: opened.append(path) or open_remote(path))
    assert tuples(pipe, "local") == [(n,) for n in range(20_000)]
    assert len(opened) == 1 + 4  # the footer, and each split


def test_a_damaged_footer_neither_hangs_nor_crashes(store, monkeypatch):
    monkeypatch.setattr(files, "_SMALL_BYTES", 0)
    pq.write_table(pa.table({"n": range(100)}), table := io.BytesIO(), row_group_size=50, store_schema=False)
    whole, dice, refusals = table.getvalue(), random.Random(0), 0
    footer = int.from_bytes(whole[-8:-4], "little")
    for _ in range(40):
        at = len(whole) - 8 - dice.randrange(1, footer)
        damaged = whole[:at] + dice.choice([b"\xfe" * 8, b"\xff", b"\x80"]) + whole[at:-8]
        store.put("a.parquet", damaged + (footer + len(damaged) + 8 - len(whole)).to_bytes(4, "little") + b"PAR1")
        try:
            clean(store / "a.parquet", tr.Parquet({"n": int}))
        except tr.SourceError:
            refusals += 1
    assert refusals > 10


@pytest.mark.usefixtures("bucket")
def test_a_missing_bucket_is_not_called_damage():
    with pytest.raises(tr.SourceError, match=r"cannot read s3://nowhere/\*\.csv: .*BUCKET"):
        list_files("s3://nowhere/*.csv")


def test_parquet_and_a_member_of_a_zip(store):
    table, archive = io.BytesIO(), io.BytesIO()
    pq.write_table(pa.table({"n": [1]}), table)
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("a.csv", "n\n2\n")
    store.put("a.parquet", table.getvalue())
    store.put("a.zip", archive.getvalue())
    assert clean([store / "a.parquet", store / "a.zip/a.csv"]) == [(1,), (2,)]


def test_the_standard_variables_stand_in_for_settings(store, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", store.settings["fs.s3a.endpoint"])
    for name, value in {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "REGION": "us-east-1"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    with using_file_systems(pickle.loads(pickle.dumps(ArrowFileSystems()))):
        assert clean(store / "in") == ROWS


def test_an_unknown_protocol_is_refused():
    with pytest.raises(tr.UsageError, match="reads local paths, s3:// and hdfs://"):
        scan("gopher://localhost/a.csv")
