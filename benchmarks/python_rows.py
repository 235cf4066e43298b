"""Time a Python row function beside PySpark's row UDF and Beam's default local runner: Parquet in, Parquet out.

Usage: python benchmarks/python_rows.py [BEAM_PYTHON]
Beam needs an older PyArrow, so give the Python of an environment that has apache-beam.
Its default runner downloads a program; without a network, set BEAM_RUNNER=FnApiRunner, to which it falls back.
"""

import os
import sys

from timing import WORK, compare, python, report

FOLDER = WORK / "python_rows"
ROWS = 2_000_000
INPUT = str(FOLDER / "in.parquet")


def label(name, visits):
    return f"{name.title().replace(' ', '-')}/{visits % 7}"


def with_tailrace(out, engine="local"):
    import tailrace as tr

    rows = tr.read(INPUT).map(lambda row: {"label": label(row["name"], row["visits"])}, adds={"label": str})
    tr.Flow("Labels", rows.write(f"{out}/", tr.Parquet(), mode="replace")).run(engine)


def with_pyspark(out):
    from peers import spark
    from pyspark.sql.functions import udf

    rows = spark().read.parquet(INPUT)
    rows.withColumn("label", udf(label, "string")("name", "visits")).write.mode("overwrite").parquet(out)


def with_beam(out):
    import apache_beam as beam
    import pyarrow as pa

    schema = pa.schema({"name": pa.string(), "visits": pa.int64(), "label": pa.string()})
    with beam.Pipeline(os.environ.get("BEAM_RUNNER")) as pipeline:
        rows = pipeline | beam.io.ReadFromParquet(INPUT)
        labelled = rows | beam.Map(lambda row: {**row, "label": label(row["name"], row["visits"])})
        labelled | beam.io.WriteToParquet(f"{out}/part", schema, file_name_suffix=".parquet")


TOOLS = {
    "tailrace": with_tailrace,
    "tailrace-spark": lambda out: with_tailrace(out, "spark"),
    "pyspark": with_pyspark,
    "beam": with_beam,
}


def main(beam_python=None):
    import duckdb

    FOLDER.mkdir(parents=True, exist_ok=True)
    rows = f"SELECT 'name ' || hash(i) % 100000 AS name, (hash(i, 1) % 1000)::BIGINT AS visits FROM range({ROWS}) r(i)"
    duckdb.execute(f"COPY ({rows}) TO ?", [INPUT])
    commands = {tool: python(__file__, "--run", tool) for tool in TOOLS if beam_python or tool != "beam"}
    if beam_python:
        commands["beam"][0] = beam_python
    timings = compare(commands)
    digest = "SELECT count(*), sum(hash(name, visits, label)) FROM read_parquet(?)"
    if len({duckdb.execute(digest, [f"{FOLDER}/{tool}/*.parquet"]).fetchall()[0] for tool in commands}) > 1:
        sys.exit("the rows differ")
    for ours, peer in [("tailrace", "pyspark"), ("tailrace-spark", "pyspark"), ("tailrace", "beam")]:
        if peer in timings:
            report(f"map, {ROWS:,} rows", {name: timings[name] for name in (ours, peer)}, ours)


if __name__ == "__main__":
    TOOLS[sys.argv[2]](str(FOLDER / sys.argv[2])) if sys.argv[1:2] == ["--run"] else main(*sys.argv[1:])
