"""Avro beside polars-avro and fastavro: whole processes that read a file into memory, or write one from Arrow.

Usage: python benchmarks/avro.py [flat] [nested] [memory] [--scale 1] [--runs 3] [--without-fastavro]
"""

import argparse
import json
import sys
from functools import partial

from timing import WORK, compare, python, report, time_once

ROWS = {"flat": 6_000_000, "nested": 2_000_000}  # of nested data, the records inside the lists


def arrow_table(path):
    import pyarrow as pa

    return pa.ipc.open_file(pa.memory_map(path)).read_all()


def read_with_tailrace(source):
    import tailrace as tr

    return tr.read(source).to_arrow()


def read_with_polars_avro(source):
    import polars_avro

    return polars_avro.read_avro(source)


def read_with_fastavro(source):
    import fastavro

    with open(source, "rb") as file:
        return sum(1 for _ in fastavro.reader(file))


def write_with_tailrace(source, target):
    import tailrace as tr

    tr.Flow("write", tr.table(arrow_table(source)).write(target, mode="replace")).run()


def write_with_polars_avro(source, target):
    import polars as pl
    import polars_avro

    polars_avro.write_avro(pl.read_ipc(source), target, codec=polars_avro.Codec.Snappy)


def write_with_fastavro(source, target):
    import fastavro

    rows = (row for batch in arrow_table(source).to_batches(2048) for row in batch.to_pylist())
    with open(f"{source}.avsc") as schema, open(target, "wb") as file:
        fastavro.writer(file, json.load(schema), rows, codec="snappy")


def copy_with_tailrace(target, *sources):
    import tailrace as tr

    tr.Flow("copy", tr.read(sources).write(target, mode="replace")).run()


def generate(shape, count, path):
    import duckdb
    import pyarrow as pa

    import tailrace as tr

    rows = f"""SELECT i AS id, 'Diver ' || hash(i) % 30000 AS diver, 'http://example.org/dive/' || i AS url,
        DATE '2000-01-01' + (hash(i, 1) % 5000)::INT AS day, hash(i, 2) % 18000 / 100 AS latitude,
        CASE WHEN hash(i, 3) % 10 > 0 THEN (hash(i, 4) % 60)::INT END AS depth, hash(i, 5) % 2 = 0 AS guided,
        CASE WHEN hash(i, 6) % 4 > 0 THEN 'Récif ' || hash(i, 7) % 40000 END AS site FROM range({count}) t(i)"""
    if shape == "nested":
        rows = f"""SELECT count(*) AS dives, {{'name': min(diver), 'since': min(day)}} AS leader, list(depth) AS depths,
            list({{'dive': r, 'notes': [diver, url, site]}}) AS log FROM ({rows}) r GROUP BY id // 4"""
    table = tr.table(duckdb.sql(rows).to_arrow_table()).to_arrow()
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=1 << 16)
    with open(f"{path}.avsc", "w") as file:
        file.write(tr.Avro().for_writing(tr.table(table).fields).schema)


def check(source, ours, *theirs):
    """polars-avro reads our file, and we read everyone's, as the rows that were written."""
    import polars as pl

    expected = pl.read_ipc(source)
    frames = [read_with_polars_avro(ours), *(pl.from_arrow(read_with_tailrace(path)) for path in (ours, *theirs))]
    if not all(frame.equals(expected) for frame in frames):
        sys.exit("the results differ")


def command(function, *arguments):
    """A process of its own, also for untimed work: a child's peak memory starts from its parent's."""
    return python(__file__, "--call", function, *arguments)


def prepared(shape, scale):
    source = WORK / f"avro-{shape}-{scale}.arrow"
    if not source.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        time_once(command("generate", shape, int(ROWS[shape] * scale), source))
    return source


def speed(shape, scale, runs, tools):
    source = prepared(shape, scale)
    files = {tool: WORK / f"avro-{shape}-{tool}.avro" for tool in tools}
    writers = {tool: command(f"write_with_{tool}", source, files[tool]) for tool in tools}
    time_once(writers["tailrace"])  # compiles the kernels if need be
    timings = {"write": compare(writers, runs)}
    time_once(command("check", source, *files.values()))
    timings["read"] = compare({tool: command(f"read_with_{tool}", files["polars_avro"]) for tool in tools}, runs)
    for work, by_tool in timings.items():
        for peer in tools[1:]:
            report(f"{work} {shape} Avro", {tool: by_tool[tool] for tool in ("tailrace", peer)})


def memory(scale):
    for shape in ROWS:
        small, large, copy = (WORK / f"avro-{shape}-{name}.avro" for name in ("small", "large", "copy"))
        time_once(command("write_with_tailrace", prepared(shape, scale), small))
        time_once(command("copy_with_tailrace", large, *[small] * 4))
        for path in (small, large):
            timing = time_once(command("copy_with_tailrace", copy, path))
            print(f"copy {path.stat().st_size >> 20:,} MB of {shape} Avro: {timing}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        globals()[sys.argv[2]](*sys.argv[3:])
        sys.exit()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*ROWS, "memory"])
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--without-fastavro", action="store_true", help="it takes most of the time")
    options = parser.parse_args()
    compared = ["tailrace", "polars_avro", "fastavro"][: 3 - options.without_fastavro]
    for part in options.parts:
        (memory if part == "memory" else partial(speed, part, runs=options.runs, tools=compared))(options.scale)
