"""The 22 TPC-H queries through `tr.sql`, against plain DuckDB on the same Parquet files.

python benchmarks/tpch.py [--scale 1] [--runs 3]

The target is a total, for the whole process, within 1.25 times DuckDB's. The data comes from `tpchgen-cli`.
"""

import argparse
import math
import pickle
import re
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

TARGET = 1.25
TABLES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")

_NUMBERED = re.findall(r"^-- (\d+):.*?\n(.*?);", (Path(__file__).parent / "tpch.sql").read_text(), re.M | re.S)
QUERIES = {int(number): text for number, text in _NUMBERED}


def generate(folder, scale):
    generator = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
    subprocess.run([generator, "parquet", "--quiet", f"--scale-factor={scale}", f"--output-dir={folder}"], check=True)


def with_duckdb(folder):
    """A function from a query to its result, as an Arrow table."""
    import duckdb

    connection = duckdb.connect()
    for table in TABLES:
        connection.read_parquet(f"{folder}/{table}.parquet").create_view(table)
    return lambda query: connection.sql(query).to_arrow_table()


def with_tailrace(folder, engine="local"):
    import tailrace as tr

    pipes = {table: tr.read(f"{folder}/{table}.parquet") for table in TABLES}
    return lambda query: tr.sql(query, **pipes).to_arrow(engine=engine)


def agree(ours, theirs):
    """The same names, and the same rows in the same order. Only floats may differ, in their last digits."""
    if (ours.column_names, ours.num_rows) != (theirs.column_names, theirs.num_rows):
        return False
    pairs = (
        pair for name in ours.column_names for pair in zip(*(t[name].to_pylist() for t in (ours, theirs)), strict=True)
    )
    return all(math.isclose(a, b, rel_tol=1e-12) if {type(a), type(b)} == {float} else a == b for a, b in pairs)


def run_all(side, folder):
    run, results = {"tailrace": with_tailrace, "duckdb": with_duckdb}[side](folder), {}
    for number, query in QUERIES.items():
        started = time.perf_counter()
        results[number] = run(query), time.perf_counter() - started
    (folder / f"{side}.pickle").write_bytes(pickle.dumps(results))


def main():
    import timing

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--side", help=argparse.SUPPRESS)
    options = parser.parse_args()
    folder = timing.WORK / f"tpch-{options.scale:g}"
    if options.side:
        return run_all(options.side, folder)

    generate(folder, options.scale)  # which leaves the files that exist
    commands = {
        side: timing.python(__file__, "--scale", options.scale, "--side", side) for side in ("tailrace", "duckdb")
    }
    timings = timing.compare(commands, options.runs)
    ours, theirs = (pickle.loads((folder / f"{side}.pickle").read_bytes()) for side in commands)
    for number in QUERIES:
        (rows, seconds), (expected, plain) = ours[number], theirs[number]
        if not agree(rows, expected):
            return f"query {number} gives other rows than DuckDB does"
        print(f"query {number:2}: {seconds:6.3f} s; duckdb {plain:6.3f} s; {seconds / plain:4.2f} times as long")
    slowdown = 1 / timing.report(f"TPC-H at scale {options.scale:g}", timings)
    queries = sum(seconds for _, seconds in ours.values()) / sum(seconds for _, seconds in theirs.values())
    print(
        f"The process takes {slowdown:.2f} times as long as DuckDB's, and the last run's queries {queries:.2f} times."
    )
    print(f"The target is {TARGET}.")
    return None


if __name__ == "__main__":
    sys.exit(main())
