"""One graph algorithm from a Parquet file of edges to one of `id` and `value`: ours, or Polars with NetworKit.

Usage: python graph_sides.py local|spark|networkit ALGORITHM EDGES OUTPUT START
"""

import sys
from functools import cache

PAGERANK_ROUNDS = 20


def ours(engine, algorithm, edges, output, start):
    import tailrace as tr

    graph = tr.Graph(tr.read(edges), weight="weight", directed=False)
    result, field = {
        "degrees": lambda: (graph.degrees(), "weighted_degree"),
        "hops": lambda: (graph.unweighted().distances(start), "distance"),
        "distances": lambda: (graph.distances(start), "distance"),
        "components": lambda: (graph.components(), "component"),
        "pagerank": lambda: (graph.pagerank(rounds=PAGERANK_ROUNDS), "rank"),
        "triangles": lambda: (graph.triangles(), "clustering"),
        "label_propagation": lambda: (graph.label_propagation(), "community"),
        "unweighted_propagation": lambda: (graph.unweighted().label_propagation(), "community"),
        "louvain": lambda: (graph.louvain(), "community"),
    }[algorithm]()
    tr.Flow(algorithm, result.select("id", value=tr.col(field)).write(output, mode="replace")).run(engine=engine)


def networkit(algorithm, edges, output, start):
    import networkit as nk
    import numpy as np
    import polars as pl

    title = pl.Categorical(pl.Categories("title"))
    rows = pl.scan_parquet(edges).cast({"src": title, "dst": title}).collect()
    ids = pl.concat([rows["src"].unique(), rows["dst"].unique()]).unique()
    ids = ids.gather(ids.to_physical().arg_sort())
    src, dst = (rows[end].to_physical().to_numpy().astype(np.uint64) for end in ("src", "dst"))
    weights = rows["weight"].to_numpy().astype(np.float64)

    @cache  # some of NetworKit's algorithms do not keep their graph alive
    def graph(weighted=True):
        built = nk.Graph(len(ids), weighted=weighted)
        built.addEdges((weights, (src, dst)) if weighted else (src, dst))
        return built

    def search(kind, network):
        found = np.array(kind(network, ids.index_of(start), storePaths=False).run().getDistances())
        return pl.Series(found).set(pl.Series(found > 1e300), None)

    def pagerank():
        walk = nk.centrality.PageRank(graph(), tol=0)
        walk.maxIterations = PAGERANK_ROUNDS
        return walk.run().scores()

    def clustering():
        simple = graph(weighted=False)
        simple.removeMultiEdges()
        return nk.centrality.LocalClusteringCoefficient(simple, turbo=True).run().scores()

    def labels(finder):
        return finder.run().getPartition().getVector()

    values = {
        "degrees": lambda: sum(np.bincount(end.astype(np.int64), weights, len(ids)) for end in (src, dst)),
        "hops": lambda: search(nk.distance.BFS, graph(weighted=False)),
        "distances": lambda: search(nk.distance.Dijkstra, graph()),
        "components": lambda: labels(nk.components.ParallelConnectedComponents(graph(weighted=False))),
        "pagerank": pagerank,
        "triangles": clustering,
        "label_propagation": lambda: labels(nk.community.PLP(graph(), maxIterations=10)),
        "louvain": lambda: labels(nk.community.PLM(graph())),
    }[algorithm]()
    pl.DataFrame({"id": ids.cast(pl.String), "value": values}).drop_nulls().write_parquet(output)


if __name__ == "__main__":
    side, *arguments = sys.argv[1:]
    networkit(*arguments) if side == "networkit" else ours(side, *arguments)
