"""Time what a user waits for before any real work: imports, help, a small job, long plans and the first compile.

Usage: python benchmarks/startup.py [TEXT_FILE]
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from jobs import JOBS, generated, race
from timing import WORK, compare, python, report, tailrace, time_once

import tailrace as tr
from tailrace import col
from tailrace.engines.explain import explain
from tailrace.engines.sql.dialect import DUCKDB


def long_pipe(pipe):
    for number in range(1000):
        pipe = pipe.assign(**{f"n{number % 50}": col("n0") + number})
    return pipe


def wide_pipe(pipe):
    wide = pipe.assign(**{f"n{number}": col("n0") + number for number in range(2000)})
    return wide.assign(**{name: col(name) * 2 for name in wide.fields}).filter(col("n7") > 0).sort("n1")


def diamonds(pipe):
    for _ in range(30):
        pipe = pipe.filter(col("n0") > 0).union(pipe.filter(col("n0") <= 0))
    return pipe


def time_plans():
    start = tr.table({"n0": [1]})
    for build in (long_pipe, wide_pipe, diamonds):
        started = time.perf_counter()
        explain(DUCKDB, [build(start).node])
        print(f"build and compile {build.__name__}: {time.perf_counter() - started:.2f} s")


def time_first_runs():
    """What the four jobs take with no kernel cached, less what they take afterwards."""
    shutil.rmtree(WORK / "first", ignore_errors=True)
    commands = [
        tailrace("run", job, generated(workload, 0.1), *(each.format(out=WORK / "first" / job) for each in arguments))
        for job, (workload, arguments, _) in JOBS.items()
    ]
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        first, second = (sum(time_once(command).seconds for command in commands) for _ in range(2))
    print(f"compiling the four jobs' kernels: {first - second:.1f} s")


if __name__ == "__main__":
    polars = python("-c", "import polars")
    report("import tailrace", compare({"tailrace": python("-c", "import tailrace"), "import polars": polars}, 9))
    report("tailrace --help", compare({"tailrace": tailrace("--help"), "import polars": polars}, 9))
    small = Path(sys.argv[1]) if sys.argv[1:] else generated("text", 0.001)
    race("wordcount", small, "local", 9, f"wordcount, {small.stat().st_size // 1000} KB")
    time_plans()
    time_first_runs()
