"""Time each graph algorithm beside NetworKit on the clickstream's links, and check the results.

Usage: python benchmarks/graphs.py [ALGORITHM ...] [--scale 1] [--runs 3] [--engine spark]

GraphFrames has no jar on PyPI. So on Spark its times are estimated, from those that it took at scale 1 as multiples
of the PySpark peer for `bacon`.
"""

import argparse
import sys
from functools import cache

import polars as pl
from jobs import generated
from polars.testing import assert_frame_equal
from timing import HERE, WORK, compare, python, report, time_once

COMMUNITIES = ("label_propagation", "louvain")
ALGORITHMS = ("degrees", "hops", "distances", "components", "pagerank", "triangles", *COMMUNITIES)
LEAST_MODULARITY = 0.98  # of NetworKit's
GRAPHFRAMES = {"components": 128 / 109, "unweighted_propagation": 300 / 109}
GRAPHFRAMES_LOADING = 79 / 109


def links(scale):
    path = WORK / f"links-{scale:g}.parquet"
    if not path.exists():
        names = ["src", "dst", "type", "weight"]
        options = {"separator": "\t", "has_header": False, "quote_char": None, "new_columns": names}
        clicks = pl.scan_csv(generated("clickstream", scale), **options)
        clicks.filter(pl.col("type") == "link").drop("type").sink_parquet(path)
    return path


def modularity(edges, labels):
    for end in ("src", "dst"):
        edges = edges.join(labels.rename({"id": end}), on=end).drop(end).rename({"value": end})
    total = edges["weight"].sum()
    volumes = pl.concat(edges.select("weight", end=end) for end in ("src", "dst")).group_by("end").sum()["weight"]
    return edges.filter(pl.col("src") == pl.col("dst"))["weight"].sum() / total - ((volumes / total / 2) ** 2).sum()


def check(algorithm, edges, ours, theirs):
    if algorithm in COMMUNITIES:
        found, best = (modularity(pl.read_parquet(edges), labels) for labels in (ours, theirs))
        print(f"{'':34} modularity {found:.4f}, {found / best:.1%} of NetworKit's {best:.4f}")
        return found >= LEAST_MODULARITY * best
    if algorithm == "components":
        return ours.equals(theirs.with_columns(value=pl.col("id").min().over("value")))
    gap = (ours["value"] - theirs["value"]).abs().max()
    return ours["id"].equals(theirs["id"]) and gap <= 1e-6 * theirs["value"].max()


@cache
def bacon_on_spark(scale, out):
    return time_once(python(HERE / "peers.py", "bacon", "spark", generated("bacon", scale), out)).seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--engine", choices=["local", "spark"], default="local")
    options = parser.parse_args()
    edges, out = links(options.scale), WORK / "out" / "graphs"
    start = pl.read_parquet(edges, n_rows=1)["src"][0]
    out.mkdir(parents=True, exist_ok=True)

    def command(side, algorithm):
        return python(HERE / "graph_sides.py", side, algorithm, edges, out / f"{side}.parquet", start)

    if options.engine == "spark":
        for algorithm in options.algorithms or GRAPHFRAMES:
            seconds = compare({"ours": command("spark", algorithm)}, options.runs)["ours"].seconds
            print(f"{algorithm:34} tailrace {seconds:.0f} s", flush=True)
            if algorithm in GRAPHFRAMES:
                theirs = (GRAPHFRAMES_LOADING + GRAPHFRAMES[algorithm]) * bacon_on_spark(options.scale, out)
                print(f"{'':34} {theirs / seconds:5.2f}x   GraphFrames about {theirs:.0f} s")
            time_once(command("local", algorithm))
            results = (pl.read_parquet(out / f"{side}.parquet").sort("id") for side in ("spark", "local"))
            assert_frame_equal(*results, rel_tol=1e-9, abs_tol=0)
        return
    for algorithm in options.algorithms or ALGORITHMS:
        commands = {"tailrace": command("local", algorithm), "networkit": command("networkit", algorithm)}
        time_once(commands["tailrace"])  # compiles the kernels
        report(f"{algorithm}, scale {options.scale:g}", compare(commands, options.runs))
        results = (pl.read_parquet(out / f"{side}.parquet").sort("id") for side in ("local", "networkit"))
        if not check(algorithm, edges, *results):
            sys.exit(f"{algorithm}: our result falls short of NetworKit's, or differs")


if __name__ == "__main__":
    main()
