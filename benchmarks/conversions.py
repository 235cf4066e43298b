"""Time `tailrace convert` on typed and on nested rows, beside DuckDB and Polars. Each side finds the types itself.

Usage: python benchmarks/conversions.py [--rows 10000000] [--runs 3]
"""

import os
import sys

from timing import WORK, compare, python, report, tailrace

TYPED = """SELECT i AS id, DATE '2015-01-01' + (hash(i, 2) % 3000)::INT AS day,
    TIMESTAMP '2020-01-01' + to_seconds(i * 7) AS moment, (hash(i) % 1000000 / 100)::DECIMAL(12, 2) AS price,
    i % 3 = 0 AS paid, 'Город "' || hash(i, 1) % 5000 || '", улица' AS city, (hash(i, 5) % 50)::INT AS shop
    FROM range({rows}) r(i)"""
NESTED = "SELECT id, {shop: shop, city: city} AS place, [shop, shop + 1, id] AS items FROM 'typed.parquet'"
PARTITIONED = "folders"
CASES = [
    *(("typed.csv", "parquet"), ("typed.jsonl", "parquet"), ("typed.parquet", "csv"), ("typed.parquet", "jsonl")),
    *(("nested.jsonl", "parquet"), ("nested.parquet", "jsonl"), ("nested.parquet", "parquet")),
    ("typed.parquet", PARTITIONED),
]


def with_duckdb(source, output):
    import duckdb

    options = "(FORMAT parquet, PARTITION_BY shop)" if output.endswith(PARTITIONED) else ""
    duckdb.execute(f"SET enable_progress_bar = false; COPY (FROM '{source}') TO '{output}' {options}")


def with_polars(source, output):
    import polars as pl

    rows = {"csv": pl.scan_csv, "jsonl": pl.scan_ndjson, "parquet": pl.scan_parquet}[source.split(".")[1]](source)
    {
        "csv": lambda: rows.sink_csv(output),
        "jsonl": lambda: rows.sink_ndjson(output),
        "parquet": lambda: rows.sink_parquet(output, compression="snappy"),
        PARTITIONED: lambda: rows.collect().write_parquet(output, partition_by="shop", compression="snappy"),
    }[output.rpartition("-")[2].removeprefix("out.")]()


def make_inputs(duckdb, rows):
    for name, query in (("typed", TYPED.format(rows=rows)), ("nested", NESTED)):
        duckdb.execute(f"COPY ({query}) TO '{name}.parquet'; COPY (FROM '{name}.parquet') TO '{name}.jsonl'")
    duckdb.execute("COPY (FROM 'typed.parquet') TO 'typed.csv'")


def digest(duckdb, original, path):
    """Of the rows, once they are in the original's types."""
    files = f"{path}/*/*.parquet" if os.path.isdir(path) else path
    casts = (f"{name}::{kind}" for name, kind, *_ in duckdb.sql(f"DESCRIBE '{original}'").fetchall())
    return duckdb.sql(f"SELECT count(*), sum(hash({', '.join(casts)})) FROM '{files}'").fetchall()


def main():
    import argparse

    import duckdb

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    (folder := WORK / f"conversions-{options.rows}").mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if not os.path.exists("typed.csv"):
        make_inputs(duckdb, options.rows)
    for source, kind in CASES:
        ending, flags = (kind, ["--partition-by", "shop"]) if kind == PARTITIONED else (f"out.{kind}", [])
        outputs = {tool: f"{tool}-{ending}" for tool in ("tailrace", "duckdb", "polars")}
        commands = {tool: python(__file__, "--run", tool, source, output) for tool, output in outputs.items()}
        commands["tailrace"] = tailrace("convert", source, outputs["tailrace"], *flags)
        report(f"{source} to {kind}", compare(commands, options.runs, outputs))
        original = f"{source.split('.')[0]}.parquet"
        if digest(duckdb, original, outputs["tailrace"]) != digest(duckdb, original, original):
            sys.exit(f"{source} to {kind}: the rows differ")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--run", tool, *paths]:
            {"duckdb": with_duckdb, "polars": with_polars}[tool](*paths)
        case _:
            main()
