"""Sort, join and group an input five times the size of `tailrace.memory`. The process must stay under twice that.

python benchmarks/memory.py [--gigabytes 5] [--memory 1024] [sort] [join] [group]
"""

import argparse
import multiprocessing
import shutil
import sys

from timing import WORK, python, time_once

ROW_BYTES = 114
STEP = 1_000_003  # a prime, so that `key` is `id` shuffled

# What each output must add up to, in terms of the number of rows.
CHECKS = {
    "sort": "count(*) = {rows} AND bool_and(key = file_row_number)",
    "join": f"count(*) = {{rows}} AND bool_and(other = repeat(md5((id * {STEP} % {{rows}})::TEXT), 3))",
    "group": "count(*) = {rows} // 2 AND bool_and(rows = 2 AND length(text) = 96)",
}


def work(name, source, output, memory):
    import tailrace as tr
    from tailrace import col

    rows = tr.read(source, tr.Delimited({"id": int, "key": int, "text": str}))
    others = tr.read(source, tr.Delimited({"id": int, "key": int, "text": str})).select(
        key=col("id"), other=col("text")
    )
    pipes = {
        "sort": rows.sort("key"),
        "join": rows.join(others, on="key"),
        "group": rows.group_by(pair=col("key") // 2).agg(rows=tr.count(), text=col("text").min()),
    }
    tr.Flow(name, pipes[name].write(output), settings={"tailrace.memory": f"{memory}MB"}).run()


def query(sql):
    import duckdb

    return duckdb.execute(sql).fetchall()


def query_elsewhere(sql):
    """A child starts with its parent's peak memory, so this process must stay small."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(query, [sql])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CHECKS))
    parser.add_argument("--gigabytes", type=float, default=5)
    parser.add_argument("--memory", type=int, default=1024, help="in MB")
    options = parser.parse_args()
    rows = int(options.gigabytes * 2**30 / ROW_BYTES) // 2 * 2
    source, folder = WORK / f"memory-{rows}.tsv", WORK / "memory"
    WORK.mkdir(parents=True, exist_ok=True)
    if not source.exists():
        made = f"SELECT id, id * {STEP} % {rows} AS key, repeat(md5(id::TEXT), 3) AS text FROM range({rows}) t(id)"
        query_elsewhere(f"COPY ({made}) TO '{source}' (DELIMITER '\t', USE_TMP_FILE)")
    within = True
    for name in options.names:
        output = folder / f"{name}.parquet"
        timing = time_once(python(__file__, "work", name, source, output, options.memory))
        check = CHECKS[name].format(rows=rows)
        if query_elsewhere(f"SELECT {check} FROM read_parquet('{output}', file_row_number = true)") != [(True,)]:
            sys.exit(f"{name} gave the wrong rows")
        shutil.rmtree(folder)
        print(f"{name:5} {source.stat().st_size / 2**30:.1f} GB with memory set to {options.memory} MB: {timing}")
        within &= timing.peak_mb < 2 * options.memory
    sys.exit(0 if within else "a process went over twice the setting")


if __name__ == "__main__":
    work(*sys.argv[2:]) if sys.argv[1:2] == ["work"] else main()
