"""Reading, computing and writing on executors, on classic Spark and over Connect."""

import datetime as dt
import gc
import gzip
import json
import time
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.choice import using
from tailrace.engines.session import Context
from tailrace.engines.sql.clauses import CLAUSES
from tailrace.errors import EngineError, RowError, SourceError
from tailrace.schemes.output import Output
from tailrace.settings import Settings

pytestmark = pytest.mark.spark

NUMBERS = tr.Delimited({"n": int, "word": str}, sep="\t", header=False, quote=None)
GOOD = [n for n in range(3000) if n % 100]


@pytest.fixture
def numbers(tmp_path, monkeypatch):
    """A file that takes several tasks to read, in which every hundredth line is bad."""
    monkeypatch.setattr("tailrace.engines.spark.scanning._LARGEST_SHARE", 10_000)
    path = tmp_path / "numbers.tsv"
    path.write_text("".join(f"{n}\tw{n % 7}\n" if n % 100 else f"bad {n}\tw\n" for n in range(3000)))
    return path


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_flow_gives_the_local_engines_files_and_counts(each_spark, numbers, tmp_path):
    def inverse(row):
        tr.count_up("calls")
        return {"inverse": 1 // (row["n"] % 500 - 1)}

    def run(engine):
        out = tmp_path / engine
        rows = tr.read(numbers, NUMBERS, trap=out / "lines.jsonl").sort(col("n").desc())
        mapped = rows.trap(out / "rows.jsonl").map(inverse, adds={"inverse": int})
        sinks = [
            mapped.write(out / "one.tsv"),
            mapped.write(f"{out}/three/", tr.Parquet(), parts=3),
            mapped.write(f"{out}/by_word/", tr.Parquet(), partition_by="word"),
        ]
        result = tr.Flow("all", *sinks).run(engine=engine)
        parts = sorted((out / "three").glob("*.parquet"))
        return {
            "one": (out / "one.tsv").read_text(),
            "parts": (len(parts), [n for part in parts for n in pq.ParquetFile(part).read()["n"].to_pylist()]),
            "by_word": tr.read(out / "by_word").sort("n").rows(engine="local"),
            "lines": lines_of(out / "lines.jsonl"),
            "rows": sorted(map(json.dumps, lines_of(out / "rows.jsonl"))),
            "counts": (result.read, [*result.written.values()], sorted(result.trapped.values()), result.counters),
        }

    on_spark = run("spark")
    assert on_spark["counts"] == ({str(numbers): 3000}, [2964] * 3, [6, 30], {"calls": 2970})
    assert on_spark == run("local")


def test_every_type_survives_the_trip_through_spark_and_python(each_spark):
    moment = dt.datetime(1500, 3, 10, 2, 30, 0, 7)
    fields = {
        "small": "int32",
        "single": "float32",
        "raw": bytes,
        "day": dt.date,
        "at": "timestamp",
        "instant": "instant",
        "price": "decimal(38,10)",
        "nested": "list<record<at: timestamp, tags: map<text, list<instant>>>>",
    }
    instant = moment.replace(tzinfo=dt.UTC)
    nested = [{"at": moment, "tags": {"a": [instant, None], "b": None}}, None, {"at": None, "tags": None}]
    rows = [(1, 0.5, b"\0\xff", moment.date(), moment, instant, Decimal("1.0000000001"), nested), (None,) * 8]
    pipe = tr.table(rows, fields).map(lambda row: row, fields).sort("small")
    assert pipe.to_arrow().equals(pipe.to_arrow(engine="local"))


def test_failures_come_back_from_executors_as_they_were_raised(each_spark, numbers, tmp_path):
    class Refused(Exception):
        pass

    def refuse(row):
        raise Refused(row["n"])

    with pytest.raises(RowError, match=r"numbers\.tsv.*bad \d+"):
        tr.read(numbers, NUMBERS).rows()
    with pytest.raises(RowError, match="Refused: 7") as raised:
        tr.table([{"n": 7}]).map(refuse, {"n": int}).rows()
    assert isinstance(raised.value.__cause__, Refused)
    with pytest.raises(RowError, match=r"assign.*zero"):
        tr.table([{"n": 0}]).assign(m=1 // col("n")).rows()
    cut = tmp_path / "cut.txt.gz"
    cut.write_bytes(gzip.compress(b"line\n" * 1000)[:-12])
    with pytest.raises(SourceError, match=r"cut\.txt\.gz"):
        tr.read(cut, tr.TextLine()).rows()


def test_a_loop_of_joins_does_not_slow_down(each_spark):
    def step(rows):
        for _ in range(3):
            rows = rows.join(rows.select("id"), on="id")
        return rows

    # Eight factors a round: were size estimates carried along, they would reach a billion digits.
    assert tr.iterate(tr.table([{"id": 1}]), step, rounds=10).rows() == [{"id": 1}]


def test_a_cache_serves_later_runs_and_is_freed_with_its_pipe(each_spark, tmp_path):
    def global_views():
        with closing(tr.SparkEngine().open(Context("views", each_spark))) as run:
            return set(run._link.spark.sql("SHOW VIEWS IN global_temp").where("namespace = 'global_temp'").collect())

    before = global_views()
    source = tmp_path / "in.txt"
    source.write_text("a\nb\n")
    cached = tr.read(source, tr.TextLine()).select("line").cache()
    assert cached.sort("line").rows() == [{"line": "a"}, {"line": "b"}]
    source.write_text("changed\n")
    assert cached.sort("line").rows() == [{"line": "a"}, {"line": "b"}]
    assert global_views() - before

    del cached
    gc.collect()
    deadline = time.monotonic() + 20
    while global_views() - before:
        assert time.monotonic() < deadline


def test_rows_that_no_query_needed_are_still_counted(on_executors, numbers, tmp_path):
    rows = tr.read(numbers, NUMBERS, trap=tmp_path / "bad.jsonl")
    result = tr.Flow("none", rows.limit(0).write(tmp_path / "out.tsv")).run()
    assert (result.read, len(lines_of(tmp_path / "bad.jsonl"))) == ({str(numbers): 3000}, 30)


def test_more_bad_lines_than_a_tally_holds_are_all_trapped_in_order(on_executors, tmp_path):
    source = tmp_path / "in.tsv"
    source.write_text("1\tgood\n" + "".join(f"bad\t{n:0500}\n" for n in range(1500)))
    counted = tr.read(source, NUMBERS, trap=tmp_path / "bad.jsonl").agg(rows=tr.count())
    assert counted.rows() == [{"rows": 1}]
    assert [line["raw"] for line in lines_of(tmp_path / "bad.jsonl")] == [f"bad\t{n:0500}" for n in range(1500)]


def test_a_single_file_that_is_fetched_in_pieces_keeps_its_order(on_executors, numbers, tmp_path, monkeypatch):
    monkeypatch.setattr("tailrace.engines.spark.classic._LARGEST_RESULT", 8000)
    rows = tr.read(numbers, NUMBERS, trap=tmp_path / "bad.jsonl").select("n").sort("n")
    small_batches = {"spark.sql.execution.arrow.maxRecordsPerBatch": 100}
    tr.Flow("pieces", rows.write(tmp_path / "out.tsv.gz"), settings=small_batches).run()
    assert gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()).decode().split() == ["n", *map(str, GOOD)]


def largest_batch(rows, settings):
    """In rows, of those that a function is given."""
    sizes = rows.map_batches(lambda batch: pa.record_batch({"rows": [batch.num_rows]}), {"rows": int})
    with using(settings=Settings({"tailrace.spark.small": 0, **settings})):
        return sizes.agg(most=col("rows").max()).rows(engine="spark")[0]["most"]


def test_a_batch_for_python_keeps_to_its_limit_in_bytes():
    rows = tr.table([([0] * 1000,)], {"items": "list<int64>"}).explode("items", position="n").select("n")
    assert largest_batch(rows, {}) == 1000
    assert largest_batch(rows, {"spark.sql.execution.arrow.maxBytesPerBatch": "800"}) <= 100
    assert largest_batch(rows.select(text=col("n").cast(str).str.pad_end(100_000, "x")), {}) < 1000


def test_a_single_file_that_executors_encode_is_joined_in_order(on_executors, numbers, tmp_path, monkeypatch):
    monkeypatch.setitem(CLAUSES, "spark", replace(CLAUSES["spark"], stored_before_sorting=0))
    joins, join = [], Output.join
    monkeypatch.setattr(Output, "join", lambda output, pieces: joins.append(len(pieces)) or join(output, pieces))
    rows = tr.read(numbers, NUMBERS, trap=tmp_path / "bad.jsonl").select("n").sort(col("n").desc())
    sinks = [rows.write(tmp_path / name) for name in ("out.csv", "out.avro", "out.parquet")]
    sinks += [rows.filter(col("n") < 0).write(tmp_path / name) for name in ("none.csv", "none.parquet")]
    result = tr.Flow("joined", *sinks, settings={"spark.sql.adaptive.coalescePartitions.enabled": "false"}).run()
    assert (tmp_path / "out.csv").read_text().split() == ["n", *map(str, GOOD[::-1])]
    with open(tmp_path / "out.avro", "rb") as file:
        assert [row["n"] for row in fastavro.reader(file)] == GOOD[::-1]
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {"n": GOOD[::-1]}
    assert (tmp_path / "none.csv").read_text() == "n\n"
    assert pq.read_table(tmp_path / "none.parquet").to_pydict() == {"n": []}
    assert list(result.written.values()) == [*[len(GOOD)] * 3, 0, 0]
    assert min(joins[:3]) > 1


def test_small_inputs_with_a_large_result_go_to_the_executors(tmp_path):
    sides = tr.table([{"n": n} for n in range(30)])
    pairs = sides.join(sides.rename({"n": "m"}), how="cross")
    doubled = pairs.flat_map(lambda row: [row, row], pairs.fields)
    with using(engine="spark", settings=Settings({"tailrace.spark.small": 1000})):
        result = tr.Flow("grown", doubled.write(f"{tmp_path}/out/", tr.Parquet())).run()
    assert list(result.written.values()) == [1800]
    assert len(tr.read(tmp_path / "out").distinct().rows()) == 900


def test_an_object_that_cannot_travel_is_named(on_executors, tmp_path):
    with open(tmp_path / "log", "w") as log, pytest.raises(EngineError, match="cannot be sent to Spark's executors"):
        tr.table([{"n": 1}]).map(lambda row: {"n": log.write("x")}, {"n": int}).rows()
