"""Time users' flows that have the bundled jobs' shapes, but another regex, key or schema, beside hand-written peers.

Usage: python benchmarks/lookalikes.py [CASE ...]
"""

import string
import sys

from timing import WORK, compare, python, report, time_once

CAPITALISED = r"\p{Lu}\p{Ll}{2,}"
WORD = r"[\p{L}\p{M}\p{N}]+"
PATTERNS = {"names": CAPITALISED, "cyrillic": WORD, "chunks": r"[^\s,]+", "bounded": r"\b\w\w+\b"}
CLICKS = {"prev": str, "curr": str, "type": str, "n": int}
DIVE = {"id": "c0", "site": "c25", "species": "c40"}
WHOLE_DIVE = DIVE | {"day": "c18", "country": "c23", "reef": "c26", "lat": "c32", "lon": "c33", "page": "c39"}
COLLECTED = {"dives-avro": ("c14", WHOLE_DIVE), "dives": ("c14", DIVE), "hot-key": ("c1", DIVE)}  # c1 has one value
SIGHTINGS = {f"c{number}": str for number in range(49)}


def ours(case, path):
    import tailrace as tr
    from tailrace import col

    def table(fields):
        return tr.read(path, tr.Delimited(fields, sep="\t", header=False, quote=None))

    if case in PATTERNS:
        line = col("line").str.lower() if case == "cyrillic" else col("line")
        names = tr.read(path, tr.TextLine()).match_rows(line, PATTERNS[case], into="name")
        return names.group_by("name").agg(n=tr.count())
    if case in COLLECTED:
        key, fields = COLLECTED[case]
        dives = tr.record(**{name: col(field) for name, field in fields.items()}).collect()
        return table(SIGHTINGS).group_by(diver=col(key)).agg(n=tr.count(), dives=dives).sort("diver")
    if case == "hops":
        return tr.Graph(table(CLICKS), src="prev", dst="curr").distances("other-search")
    graph = tr.Graph(table({"actor": str, "movie": str}), src="movie", dst="actor")
    sizes = graph.components().group_by("component").agg(size=tr.count())
    return sizes.group_by("size").agg(n=tr.count())


def peer(case, path):
    import polars as pl
    from peers import scan_tsv

    if case in PATTERNS:
        line = pl.col("line").str.to_lowercase() if case == "cyrillic" else pl.col("line")
        names = pl.scan_lines(path).select(name=line.str.extract_all(PATTERNS[case]))
        return names.explode("name").drop_nulls().group_by("name").len("n").collect()
    if case in COLLECTED:
        rows, (key, fields) = scan_tsv(path, schema=dict.fromkeys(SIGHTINGS, pl.String)), COLLECTED[case]
        return rows.group_by(diver=key).agg(n=pl.len(), dives=pl.struct(**fields)).sort("diver").collect()

    import numpy as np
    from scipy.sparse import csgraph, csr_array

    kind = pl.Categorical(pl.Categories("id"))
    others = {"type": pl.String, "n": pl.Int64} if case == "hops" else {}
    edges = scan_tsv(path, schema={"a": kind, "b": kind, **others}).select("a", "b").collect()
    ends = tuple(edges[name].to_physical().to_numpy().astype(np.int32) for name in "ab")
    size = 1 + max(int(end.max()) for end in ends)
    graph = csr_array((np.ones(len(edges)), ends), shape=(size, size))
    if case == "islands":
        sizes = np.bincount(csgraph.connected_components(graph, directed=False)[1])
        return pl.DataFrame({"size": sizes}).group_by("size").len("n")
    ids = pl.concat([edges["a"].unique(), edges["b"].unique()]).unique()
    hops = csgraph.dijkstra(
        graph, indices=ids.filter(ids.cast(pl.String) == "other-search").to_physical()[0], unweighted=True
    )
    found = pl.DataFrame({"id": ids.cast(pl.String), "distance": hops[ids.to_physical().to_numpy()]})
    return found.filter(pl.col("distance").is_finite()).cast({"distance": pl.Int64})


WORKLOADS = {
    **dict.fromkeys(PATTERNS, "text"),
    **dict.fromkeys(COLLECTED, "sealife"),
    "hops": "clickstream",
    "islands": "bacon",
}


def in_cyrillic(path):
    """The first half of a text, with each letter two bytes long."""
    respelled, letters = path.with_suffix(".cyrillic.txt"), "".join(map(chr, range(0x430, 0x44A)))
    if not respelled.exists():
        table = str.maketrans(string.ascii_letters, letters + letters.upper())
        with path.open() as text:
            respelled.write_text("".join(text.readlines(path.stat().st_size // 2)).translate(table), encoding="utf-8")
    return respelled


def output(tool, case):
    return WORK / "out" / f"{tool}.{'avro' if case.endswith('avro') else 'parquet'}"


def run(tool, case, path):
    """One measured process."""
    if tool == "tailrace":
        import tailrace as tr

        tr.Flow(case, ours(case, path).write(output(tool, case), mode="replace")).run()
    elif case.endswith("avro"):
        import polars as pl
        import polars_avro

        rows = peer(case, path).cast({"n": pl.Int64})
        polars_avro.write_avro(rows, output(tool, case), codec=polars_avro.Codec.Snappy)
    else:
        peer(case, path).write_parquet(output(tool, case), compression="snappy")


def result(path):
    import polars as pl
    import polars_avro

    table = (polars_avro.read_avro if path.suffix == ".avro" else pl.read_parquet)(path)
    table = table.with_columns(pl.col(pl.UInt32).cast(pl.Int64))
    table = table.explode("dives").unnest("dives") if "dives" in table.columns else table
    return table.sort(pl.all())


def main(cases):
    from jobs import generated

    for case in cases or WORKLOADS:
        path = generated(WORKLOADS[case], 1)
        path = in_cyrillic(path) if case == "cyrillic" else path
        commands = {tool: python(__file__, "--run", tool, case, path) for tool in ("tailrace", "polars")}
        time_once(commands["tailrace"])  # compiles the kernels
        report(case, compare(commands, outputs={tool: output(tool, case) for tool in commands}))
        if not result(output("tailrace", case)).equals(result(output("polars", case))):
            sys.exit(f"{case}: the rows differ")


if __name__ == "__main__":
    run(*sys.argv[2:]) if sys.argv[1:2] == ["--run"] else main(sys.argv[1:])
