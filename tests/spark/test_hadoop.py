"""Hadoop's file systems, through a viewfs mount of a local folder. PyArrow alone cannot reach one."""

import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.choice import using
from tailrace.errors import RowError, SourceError, UsageError
from tailrace.schemes.output import Output
from tailrace.settings import Settings

pytestmark = pytest.mark.spark


@pytest.fixture
def mounted(tmp_path):
    def mount(**more):
        keys = {"fs.viewfs.mounttable.lake.link./data": tmp_path.as_uri(), **more}
        return using(engine="spark", settings=Settings(keys))

    return mount


@pytest.mark.parametrize("small", ["1MB", 0], ids=["on the driver", "on executors"])
def test_a_cascade_lists_reads_writes_and_skips_through_hadoop(mounted, tmp_path, small):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a [1].csv").write_text("n,kind\n1,x y\n2,é\n")
    (tmp_path / "in" / "b%20.csv").write_text("n,kind\n3,x y\n")
    root = "viewfs://lake/data"

    def cascade():
        parts = tr.read(f"{root}/in").write(f"{root}/parts/", tr.Parquet(), partition_by="kind")
        totals = parts.read().group_by("kind").agg(n=col("n").sum()).sort("kind").write(f"{root}/totals.tsv")
        return tr.Cascade("lake", tr.Flow("parts", parts), tr.Flow("totals", totals))

    with mounted(**{"tailrace.spark.small": small}):
        cascade().run()
        assert [flow.status for flow in cascade().run().flows] == ["skipped", "skipped"]
    assert (tmp_path / "totals.tsv").read_text() == "kind\tn\nx y\t4\né\t2\n"
    assert (tmp_path / "parts" / "_SUCCESS").exists()
    assert [path.name for path in tmp_path.rglob("*.crc")] == []


def test_a_parquet_file_is_joined_from_the_executors_pieces(mounted, tmp_path, monkeypatch):
    monkeypatch.setattr("tailrace.engines.spark.scanning._LARGEST_SHARE", 4000)
    joins, join = [], Output.join
    monkeypatch.setattr(Output, "join", lambda output, pieces: joins.append(len(pieces)) or join(output, pieces))
    (tmp_path / "in.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(2000)))
    with mounted(**{"tailrace.spark.small": 0}):
        tr.Flow("joined", tr.read("viewfs://lake/data/in.csv").write("viewfs://lake/data/out.parquet")).run()
    assert sorted(pq.read_table(tmp_path / "out.parquet")["n"].to_pylist()) == list(range(2000))
    assert joins[0] > 1


def test_an_output_is_replaced_whole_or_not_at_all(mounted, tmp_path):
    def write(n):
        rows = tr.table([{"n": n}]).select(n=6 // col("n"))
        tr.Flow("replace", rows.write("viewfs://lake/data/out.tsv")).run()

    with mounted():
        write(1)
        write(2)
        with pytest.raises(RowError):
            write(0)
    assert (tmp_path / "out.tsv").read_text() == "n\n3\n"


def test_what_hadoop_cannot_find_is_named(mounted):
    with mounted():
        with pytest.raises(SourceError, match=r"viewfs://lake/data/none\.csv"):
            tr.read("viewfs://lake/data/none.csv", tr.TextLine()).rows()
        with pytest.raises(UsageError, match=r"Hadoop cannot reach nosuch://.*nosuch"):
            tr.read("nosuch:///a.csv", tr.TextLine()).rows()
