"""Hadoop's `-fs`, against a moto server on loopback."""

from pathlib import Path

from tests.commands import succeeds
from tests.outputs.test_s3 import Bucket, endpoint  # noqa: F401

JOB = """
import tailrace as tr

@tr.job
def copy(input: str, output: str):
    words = {name: tr.side_file(name).read_text() for name in ("near", "far")}
    return tr.Flow("copy", tr.read(input).assign(**{name: tr.lit(word) for name, word in words.items()}).write(output))
"""


def test_paths_are_on_the_default_file_system_but_side_files_need_not_be(endpoint, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    bucket = Bucket(endpoint)
    bucket.put("in.csv", b"n\n1\n")
    bucket.put("far", b"remote")
    Path("near").write_text("local")
    Path("job.py").write_text(JOB)
    keys = [f"-D{key}={value}" for key, value in bucket.settings.items()]
    succeeds(f"run job.py -fs s3a://{bucket.name} -files near,{bucket / 'far'} /in.csv /out.csv", *keys)
    written = bucket.client.get_object(Bucket=bucket.name, Key="out.csv")["Body"].read()
    assert written == b"n,near,far\n1,local,remote\n"
