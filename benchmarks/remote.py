"""Time reading from S3 and writing to it, beside Polars. The store is `store.py`, on this machine.

Usage: python benchmarks/remote.py [--rows 10000000] [--runs 3] [CASE ...]
"""

import os
import sys
from datetime import date

from timing import WORK, chosen_options, compare, python, report

ROWS = """SELECT i AS id, DATE '2020-01-01' + (i * 1000 // {rows})::INT AS day, hash(i) % 1000000 / 100 AS price,
    'city ' || hash(i, 1) % 5000 AS city, (hash(i, 2) % 50)::INT AS shop, md5(i::TEXT) AS note
    FROM range({rows}) r(i)"""
FILES = {
    "small groups.parquet": "FORMAT parquet",
    "large groups.parquet": "FORMAT parquet, ROW_GROUP_SIZE 2000000",
    "days": "FORMAT parquet, PARTITION_BY day",
    "rows.csv": "FORMAT csv",
    "rows.csv.zst": "FORMAT csv, COMPRESSION zstd",
    "csv days": "FORMAT csv, PARTITION_BY day",
}
STORE_OPTIONS = ["AWS_ENDPOINT_URL", "AWS_ALLOW_HTTP", "AWS_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
DAY = date(2021, 6, 1)
# The source, whether to keep one day only, and the fields to take the maximum of.
FEW, ALL = ["price"], ["id", "day", "price", "city", "note"]
CASES = {
    "parquet": ("small groups.parquet", False, ALL),
    "parquet_few_fields": ("small groups.parquet", False, FEW),
    "parquet_one_day": ("small groups.parquet", True, ALL),
    "large_groups": ("large groups.parquet", False, ALL),
    "large_groups_few_fields": ("large groups.parquet", False, FEW),
    "partitions": ("days", False, ALL),
    "pattern": ("days/*/*.parquet", False, ALL),
    "one_partition": ("days", True, ALL),
    "csv": ("rows.csv", False, ALL),
    "zstd": ("rows.csv.zst", False, ALL),
    "csv_partitions": ("csv days", False, ALL),
}
# What to copy the rows to, from a local file, and by which field.
WRITES = {
    "write_parquet": ("out.parquet", None),
    "write_csv": ("out.csv", None),
    "write_partitions": ("out", "day"),
}


def write_with_tailrace(name, key, folder):
    import tailrace as tr

    rows = tr.read("bucket/small groups.parquet")
    tr.Flow("remote", rows.write(f"s3://bucket/{folder}/{name}", partition_by=key or ())).run()


def write_with_polars(name, key, folder):
    import polars as pl

    rows, url = pl.scan_parquet("bucket/small groups.parquet"), f"s3://bucket/{folder}/{name}"
    if name.endswith(".csv"):
        rows.sink_csv(url, **polars_options())
    else:
        rows.sink_parquet(pl.PartitionBy(url, key=key) if key else url, compression="snappy", **polars_options())


def polars_options():
    return {"storage_options": {name.lower(): os.environ[name] for name in STORE_OPTIONS}, "credential_provider": None}


def with_tailrace(source, one_day, fields, output):
    import tailrace as tr

    rows = tr.read(f"s3://bucket/{source}")
    rows = rows.filter(tr.col("day") == DAY) if one_day else rows
    tr.Flow("remote", rows.group_by("shop").agg(**{name: tr.col(name).max() for name in fields}).write(output)).run()


def with_polars(source, one_day, fields, output):
    if "days" in source:  # or it would have only a few files under way
        os.environ.update(POLARS_MAX_CONCURRENT_SCANS="32", POLARS_NUM_READERS_PRE_INIT="32")
    import polars as pl

    url = f"s3://bucket/{source}" + "/" * source.endswith("days")
    options = polars_options()
    if "csv" not in source:
        rows = pl.scan_parquet(url, hive_partitioning="days" in source, **options)
    elif source.endswith("days"):
        rows = pl.scan_csv(url, include_file_paths="day", **options)
        rows = rows.with_columns(pl.col("day").str.slice(len(url) + len("day="), 10))
    else:
        rows = pl.scan_csv(url, **options)
    rows = rows.filter(pl.col("day") == DAY) if one_day else rows
    rows.group_by("shop").agg(pl.col(fields).max()).sink_csv(output)


def time_read(case, runs):
    import duckdb

    outputs = {tool: f"{tool}.csv" for tool in ("tailrace", "polars")}
    commands = {tool: python(__file__, "--run", tool, case, output) for tool, output in outputs.items()}
    report(case, compare(commands, runs, outputs))
    ours, theirs = (duckdb.sql(f"FROM '{output}' ORDER BY ALL").fetchall() for output in outputs.values())
    if ours != theirs or not ours:
        sys.exit(f"{case}: the rows differ")


def time_write(case, runs):
    import polars as pl

    report(case, compare({tool: python(__file__, "--write", tool, case) for tool in ("tailrace", "polars")}, runs))
    name, key = WRITES[case]
    scan = pl.scan_csv if name.endswith(".csv") else pl.scan_parquet
    written = scan(f"s3://bucket/tailrace/**/{name}" + "/*/*.parquet" * bool(key), **polars_options())
    totals = (
        rows.select(pl.len(), pl.col("id", "shop").cast(pl.Int64).sum()).collect().row(0)
        for rows in (written, pl.scan_parquet("bucket/small groups.parquet"))
    )
    if next(totals) != tuple(runs * total for total in next(totals)):
        sys.exit(f"{case}: the rows differ")


def main():
    import duckdb
    from store import serving

    options = chosen_options(__doc__)
    (folder := WORK / f"remote-{options.rows}" / "bucket").mkdir(parents=True, exist_ok=True)
    os.chdir(folder.parent)
    for name, how in FILES.items():
        if not (folder / name).exists():
            duckdb.execute(f"COPY ({ROWS.format(rows=options.rows)}) TO '{folder / name}' ({how})")
    with serving(folder) as variables:
        os.environ.update(variables)
        for case in options.only or [*CASES, *WRITES]:
            (time_write if case in WRITES else time_read)(case, options.runs)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--run", tool, case, output]:
            {"tailrace": with_tailrace, "polars": with_polars}[tool](*CASES[case], output)
        case ["--write", tool, case]:
            write = {"tailrace": write_with_tailrace, "polars": write_with_polars}[tool]
            write(*WRITES[case], f"{tool}/{os.getpid()}")
        case _:
            main()
