"""Outputs on S3, against a moto server on loopback."""

import json
import logging
import subprocess
import sys
import time
import uuid

import pyarrow as pa
import pytest

import tailrace as tr
from tailrace.engines.choice import using
from tailrace.errors import OutputError, RowError, SourceError
from tailrace.storage import locks, s3, uploads
from tailrace.storage.place import Place
from tests.outputs.helpers import days, held, numbers, write


@pytest.fixture(scope="module")
def endpoint():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        server.start()
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        server.stop()


class Bucket:
    def __init__(self, endpoint):
        import boto3

        self.name = uuid.uuid4().hex
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        self.client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", **keys)
        self.client.create_bucket(Bucket=self.name)
        hadoop = {"endpoint": endpoint, "endpoint.region": "us-east-1", "access.key": "test", "secret.key": "test"}
        self.settings = {f"fs.s3a.{key}": value for key, value in hadoop.items()}

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def names(self):
        found = self.client.list_objects_v2(Bucket=self.name).get("Contents", [])
        return sorted(item["Key"] for item in found if not item["Key"].endswith("/") or "staging" in item["Key"])


@pytest.fixture
def bucket(endpoint):
    bucket = Bucket(endpoint)
    settings = tr.Settings(bucket.settings)
    with using(settings=settings), tr.LocalEngine().file_systems(settings):
        yield bucket


def test_a_file_is_written_replaced_and_left_by_a_failure(bucket):
    write(numbers(1), bucket / "a/out.csv")
    write(numbers(2), bucket / "a/out.csv")
    with pytest.raises(RowError):
        write(numbers(0).select(n=1 // tr.col("n")), bucket / "a/out.csv")
    assert held(bucket / "a/out.csv") == [2]
    assert bucket.names() == ["a/.tailrace/out.csv.manifest", "a/out.csv"]
    bucket.put("a/out.csv", b"n\n10\n")
    with pytest.raises(OutputError, match="has changed"):
        write(numbers(3), bucket / "a/out.csv")


@pytest.fixture
def large_rows(monkeypatch):
    """Three parts of the least size that S3 takes."""
    monkeypatch.setattr(s3, "PART_BYTES", 5 << 20)
    return tr.table(pa.table({"n": pa.arange(10**15, 10**15 + 700_000)}))


@pytest.mark.parametrize("name", ["ö +%41&?#.csv", "folder/"])
def test_a_large_file_is_copied_in_parts(bucket, large_rows, name):
    tr.Flow("large", large_rows.write(bucket / name, tr.Delimited())).run()
    assert tr.read(bucket / name, tr.Delimited({"n": int})).to_arrow() == large_rows.to_arrow()
    [key] = [key for key in bucket.names() if key.endswith(".csv")]
    assert bucket.client.head_object(Bucket=bucket.name, Key=key)["ETag"].endswith('-3"')
    tr.Flow("again", numbers(1).write(bucket / name, tr.Delimited())).run()


@pytest.mark.parametrize("name", ["out.csv", "out/"])
def test_a_copy_that_fails_half_way_leaves_the_old_output(bucket, large_rows, monkeypatch, name):
    from moto.s3.exceptions import AccessForbidden
    from moto.s3.models import S3Backend

    def refusing_the_last(backend, bucket_name, upload, number, *arguments, **options):
        if number == 3:
            raise AccessForbidden("no more")
        return copy_part(backend, bucket_name, upload, number, *arguments, **options)

    copy_part = S3Backend.upload_part_copy
    monkeypatch.setattr(S3Backend, "upload_part_copy", refusing_the_last)
    tr.Flow("old", numbers(1).write(bucket / name, tr.Delimited())).run()
    with pytest.raises(OutputError, match=r"cannot write .*no more"):
        tr.Flow("new", large_rows.write(bucket / name, tr.Delimited())).run()
    assert held(bucket / name) == [1]
    assert "Uploads" not in bucket.client.list_multipart_uploads(Bucket=bucket.name)
    tr.Flow("again", numbers(2).write(bucket / name, tr.Delimited())).run()
    assert held(bucket / name) == [2]


def test_a_commit_waits_for_a_slow_copy(bucket, monkeypatch):
    from moto.s3.models import S3Backend

    def slowly(backend, source, bucket_name, name, *arguments, **options):
        time.sleep(6 * (name == "out.csv"))
        return copy_object(backend, source, bucket_name, name, *arguments, **options)

    copy_object = S3Backend.copy_object
    monkeypatch.setattr(S3Backend, "copy_object", slowly)
    write(numbers(1), bucket / "out.csv")
    assert held(bucket / "out.csv") == [1]


def test_a_writer_waits_for_the_store(bucket, monkeypatch):
    flush, waits = uploads._Paced.flush, []
    monkeypatch.setattr(uploads, "WAITING_BYTES", 1000)
    monkeypatch.setattr(uploads._Paced, "flush", lambda stream: waits.append(flush(stream)))
    write(tr.table(pa.table({"n": pa.arange(0, 5000)})), bucket / "out.parquet")
    assert waits
    assert held(bucket / "out.parquet") == list(range(5000))


def test_many_partitions_are_written_and_replaced_whole(bucket):
    for first in (0, 20):
        rows = tr.table([(n, n // 10, n % 10) for n in range(first, first + 40)], {"n": int, "a": int, "b": int})
        write(rows, bucket / "out", partition_by=["a", "b"], mode="replace")
    assert held(bucket / "out") == list(range(20, 60))
    keys = [item["Key"] for item in bucket.client.list_objects_v2(Bucket=bucket.name)["Contents"]]
    assert [key for key in keys if key.startswith(("out/a=0", "out/a=1", "out/."))] == []


def test_the_modes_of_a_folder(bucket):
    out = bucket / "out"
    write(days(a=[1], b=[2]), out, partition_by="day")
    write(days(b=[3]), out, partition_by="day", mode="partitions")
    write(days(b=[4]), out, partition_by="day", mode="append")
    assert held(out) == [1, 3, 4]
    write(days(c=[5]), out, partition_by="day", mode="replace")
    assert [key.partition("part-")[0] for key in bucket.names()] == ["out/_SUCCESS", "out/day=c/"]


def test_a_cascade_skips_until_an_input_changes_even_within_the_second(bucket):
    def statuses():
        copy = tr.read(bucket / "in.csv", tr.Delimited({"n": int})).write(bucket / "copy.parquet")
        cascade = tr.Cascade("c", tr.Flow("a", copy), tr.Flow("b", copy.read().write(bucket / "out")))
        return [flow.status for flow in cascade.run().flows]

    bucket.put("in.csv", b"n\n1\n")
    assert [statuses(), statuses()] == [["ran", "ran"], ["skipped", "skipped"]]
    bucket.put("in.csv", b"n\n2\n")
    assert (statuses(), held(bucket / "out")) == (["ran", "ran"], [2])


KILLED_IN_COMMIT = """
import json, os, sys
import tailrace as tr
from tailrace.storage import journal

journal._finish = lambda *_: os.kill(os.getpid(), 9)
tr.Flow("killed", tr.table([{"n": 2}]).write(sys.argv[1]), settings=json.loads(sys.argv[2])).run()
"""


def test_a_kill_in_the_commit_is_marked_and_repaired(bucket):
    write(numbers(1), bucket / "out")
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_COMMIT, bucket / "out", json.dumps(bucket.settings)])
    assert killed.returncode == -9
    with pytest.raises(SourceError, match="unfinished"):
        held(bucket / "out")
    write(numbers(3), bucket / "out")
    assert held(bucket / "out") == [3]
    assert len(bucket.names()) == 2


def test_the_claim_of_a_machine_that_went_away_runs_out(bucket, monkeypatch):
    monkeypatch.setattr(locks, "BEAT_SECONDS", 0.2)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1)
    Place.of(bucket / "out/.tailrace-staging/gone.claim").write(b'{"machine": "another", "process": 1}')
    write(numbers(1), bucket / "out")
    assert held(bucket / "out") == [1]
    assert len(bucket.names()) == 2
