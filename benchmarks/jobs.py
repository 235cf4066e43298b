"""Time the bundled jobs beside their hand-written peers, and check that the results agree.

Usage: python benchmarks/jobs.py [JOB ...] [--scale 1] [--seed 0] [--runs 3] [--engine spark]
"""

import argparse
import shutil
import sys

import polars as pl
import polars_avro
from timing import HERE, WORK, compare, python, report, tailrace, time_once

# Each job's workload, its arguments after the input, and the peers that are ever the fastest.
JOBS = {
    "wordcount": ("text", ["{out}/counts.tsv"], ["polars", "duckdb"]),
    "bacon": ("bacon", ["{out}"], ["duckdb", "polars_scipy"]),
    "sealife": ("sealife", ["{out}", "--only", "rank", "--force"], ["polars_avro", "polars"]),
    "clickstream": ("clickstream", ["{out}"], ["polars_networkit"]),
}


def generated(workload, scale, seed=0):
    path = WORK / f"{workload}-{scale:g}{f'-seed{seed}' if seed else ''}.tsv"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        time_once(python(HERE / "generate.py", workload, partial, "--scale", scale, "--seed", seed))
        partial.rename(path)
    return path


def tsv(path, *, header):
    """A table as text, in sorted order, from a file or from the folder that Spark writes in its place."""
    files = path if path.exists() else path.with_suffix("") / "part-*"
    table = pl.read_csv(files, separator="\t", has_header=header, quote_char=None, infer_schema=False)
    return table.rename({name: str(place) for place, name in enumerate(table.columns)}).sort(pl.all())


def same_table(name):
    return lambda ours, theirs: tsv(ours / name, header=True).equals(tsv(theirs / name, header=False))


def same_ranking(ours, theirs):
    def ranking(folder):
        files = sorted(folder.glob("ranking/*.avro")) or [folder / "ranking.avro"]
        records = pl.concat(polars_avro.read_avro(file) for file in files)
        ids = pl.col("dbRecordList").list.eval(pl.element().struct.field("id")).list.sort()
        return records.select("counter", "scientificName", "country", ids)

    return ranking(ours).equals(ranking(theirs))


def same_articles(ours, theirs):
    """Components are named differently, so compare their sizes. Communities are judged in graphs.py."""

    def articles(folder):
        table = pl.read_parquet(folder / "articles.parquet")
        numbers = (pl.col("degree"), pl.col("link_degree"), pl.len().over("component"))
        return table.select(pl.col("title").cast(pl.String), *(each.cast(pl.Int64) for each in numbers)).sort("title")

    return same_table("types.tsv")(ours, theirs) and articles(ours).equals(articles(theirs))


AGREES = {
    "wordcount": same_table("counts.tsv"),
    "bacon": same_table("detail.tsv"),
    "sealife": same_ranking,
    "clickstream": same_articles,
}


def race(job, path, engine, runs, title):
    _, arguments, peers = JOBS[job]
    peers = ["spark"] if engine == "spark" else peers
    out = WORK / "out" / job
    shutil.rmtree(out, ignore_errors=True)
    options = ["--engine", engine, *(argument.format(out=out / "tailrace") for argument in arguments)]
    commands = {"tailrace": tailrace("run", job, path, *options)}
    commands |= {peer: python(HERE / "peers.py", job, peer, path, out / peer) for peer in peers}
    if engine == "local":
        time_once(commands["tailrace"])  # compiles the kernels
    report(title, compare(commands, runs, {name: out / name for name in commands}))
    if not AGREES[job](out / "tailrace", out / peers[0]):
        sys.exit(f"{job}: our result differs from that of {peers[0]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--engine", choices=["local", "spark"], default="local")
    options = parser.parse_args()
    for job in options.jobs:
        if (job, options.engine) != ("clickstream", "spark"):  # its peer, GraphFrames, is not on PyPI
            path = generated(JOBS[job][0], options.scale, options.seed)
            race(job, path, options.engine, options.runs, f"{job}, scale {options.scale:g}")


if __name__ == "__main__":
    main()
