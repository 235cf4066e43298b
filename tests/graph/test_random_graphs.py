"""On random graphs, kernels and pipes give the same rows, and those are NetworkX's.

TAILRACE_GRAPH_SEEDS sets how many graphs are tried.
"""

import os
import random
from functools import reduce

import networkx as nx
import numpy as np
import pytest

import tailrace as tr
from tailrace import col
from tailrace.graph import hashing, piped
from tests.graph.ways import by_id, graph, groups, rows_by_way

WEIGHTS = [
    None,
    lambda rng: rng.randrange(4),
    lambda rng: rng.choice([0.0, 0.1, 0.2, 0.3, 1e-9, rng.random()]),
    lambda rng: rng.randrange(2**40),
]


def random_graph(seed, vertices=24):
    """Ours and NetworkX's, with loops, parallel edges and lone vertices."""
    rng = random.Random(seed)
    names = [
        "",
        "null",
        "Null",
        "007",
        "7",
        "é",
        "𝄞",
        "￮",
        "a'b",
        *(f"a rather long name {i}" for i in range(vertices)),
    ]
    ids = rng.sample(names if seed % 3 else [-(2**63), 2**63 - 1, *range(-5, vertices)], vertices)
    weigh, directed = WEIGHTS[seed % 4], seed % 5 < 3
    pairs = [rng.choices(ids[2:], k=2) for _ in range(rng.randrange(vertices, 3 * vertices))]
    edges = [(a, b, weigh(rng)) if weigh else (a, b) for a, b in pairs]
    theirs = nx.MultiDiGraph() if directed else nx.MultiGraph()
    listed = ids if seed % 7 < 3 else None
    theirs.add_nodes_from(listed or ())
    theirs.add_weighted_edges_from((*edge, 1)[:3] for edge in edges)
    return graph(edges, listed, directed=directed), theirs, rng.sample(list(theirs), 3)


@pytest.fixture(params=range(int(os.environ.get("TAILRACE_GRAPH_SEEDS", 6))))
def case(request):
    return random_graph(request.param)


def agreed(pipe, field):
    rows = rows_by_way("kernel", pipe)
    assert rows == rows_by_way("duckdb", pipe) == rows_by_way("spread", pipe)
    return {row["id"]: row[field] for row in rows}


def undirected(theirs):
    return nx.MultiGraph([*theirs.edges(data=True)]) if theirs.is_directed() else theirs


def test_degrees(case, local_way):
    ours, theirs, _ = case
    degrees = ours.degrees()
    for name in list(degrees.fields)[1:]:
        expected = getattr(theirs, name.removeprefix("weighted_"))(weight="weight" if "weighted" in name else None)
        assert by_id(degrees, name) == pytest.approx(dict(expected))


@pytest.mark.parametrize(("direction", "limit"), [("out", None), ("in", 2), ("both", None)])
def test_distances_and_paths(case, direction, limit):
    ours, theirs, starts = case
    if theirs.is_directed() and direction != "out":
        theirs = theirs.reverse() if direction == "in" else nx.MultiGraph(undirected(theirs))
        theirs.add_nodes_from(starts)
    expected = nx.multi_source_dijkstra_path_length(theirs, starts, cutoff=limit)
    found = ours.distances(starts, direction=direction, limit=limit, path=True)
    found = agreed(found.select("id", both=tr.record(distance=col("distance"), path=col("path"))), "both")
    assert {vertex: each["distance"] for vertex, each in found.items()} == expected
    for vertex, each in found.items():
        assert (each["path"][0] in starts, each["path"][-1]) == (True, vertex)
        assert nx.path_weight(theirs, each["path"], "weight") == each["distance"]


def test_components(case):
    ours, theirs, _ = case
    expected = {vertex: min(each) for each in nx.connected_components(theirs.to_undirected()) for vertex in each}
    assert agreed(ours.components(), "component") == expected


def test_personalised_pagerank(case, local_way):
    ours, theirs, starts = case
    homes = dict(zip(starts, [1, 0, 2.5], strict=True))
    arcs = nx.MultiDiGraph(theirs)
    if not theirs.is_directed():  # NetworkX walks a loop one way, and we, as igraph does, both ways
        arcs.add_edges_from(list(nx.selfloop_edges(theirs, data=True)))
    expected = nx.pagerank(arcs, 0.5, personalization=homes, tol=1e-12)
    assert by_id(ours.pagerank(0.5, personalize=homes, tolerance=1e-5), "rank") == pytest.approx(expected, abs=1e-5)


def test_triangles(case):
    ours, theirs, _ = case
    simple = nx.Graph(theirs)
    assert agreed(ours.triangles(), "triangles") == nx.triangles(simple)
    assert agreed(ours.triangles(directed=True), "clustering").keys() == set(simple)
    assert agreed(ours.triangles(), "clustering") == pytest.approx(nx.clustering(simple))


def test_settled_labels_are_the_heaviest_around_each_vertex(case):
    ours, theirs, _ = case
    agreed(ours.label_propagation(3, synchronous=True), "community")
    found = agreed(
        ours.label_propagation(40).select("id", both=tr.record(c=col("community"), s=col("settled"))), "both"
    )
    assert all(
        group and found[min(group)]["c"] == min(group) for group in groups({v: e["c"] for v, e in found.items()})
    )
    links = undirected(theirs)
    for vertex in (vertex for vertex in links if found[vertex]["s"]):
        votes = dict.fromkeys((each["c"] for each in found.values()), 0)
        for _, other, weight in links.edges(vertex, data="weight"):
            votes[found[other]["c"]] += weight * (other != vertex)
        assert votes[found[vertex]["c"]] == pytest.approx(max(votes.values()))


def test_louvain_and_modularity(case):
    ours, theirs, _ = case
    labels = agreed(ours.louvain(), "community")
    links = nx.MultiGraph(undirected(theirs))
    links.add_nodes_from(theirs)
    expected = nx.community.modularity(links, groups(labels), resolution=0.5)
    measured = ours.modularity(tr.table(list(labels.items()), ["id", "community"]), resolution=0.5)
    for way in ("kernel", "duckdb"):
        assert rows_by_way(way, measured) == [{"modularity": pytest.approx(expected)}]
    best = nx.community.modularity(links, nx.community.louvain_communities(links, seed=1))
    assert nx.community.modularity(links, groups(labels)) > best - 0.08


@pytest.mark.spark
def test_spark_gives_the_same_rows():
    ours, _, starts = random_graph(2, vertices=10)
    results = [
        ours.distances(starts, direction="in", keep_unreached=True),
        ours.unweighted().degrees(),
        ours.louvain(2),
    ]
    joined = results[0].join(results[1], on="id").join(results[2], on="id")
    assert rows_by_way("spark", joined) == rows_by_way("kernel", joined)


def every_algorithm(ours, starts):
    results = [
        ours.unweighted().distances(starts, direction="in", keep_unreached=True),
        ours.components(),
        ours.label_propagation(3),
        ours.pagerank(rounds=2).assign(rank=col("rank").round(9)),
    ]
    return reduce(lambda left, right: left.join(right, on="id"), results)


@pytest.mark.spark
def test_kernels_on_sparks_executors_give_the_same_rows():
    ours, _, starts = random_graph(5)
    assert rows_by_way("spread on spark", every_algorithm(ours, starts)) == rows_by_way(
        "kernel", every_algorithm(ours, starts)
    )


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (hashing, "hashes", lambda ids, seed: 2 * np.array([len(id) for id in ids.to_pylist()])),
        (hashing, "_MOST_REMEMBERED_BYTES", 0),
        (piped, "MOST_SHARDED", 0),
        (piped, "_FEW_SOUGHT", 0),
    ],
    ids=["hashes clash", "many ids in a task", "many vertices", "many starts"],
)
def test_a_cluster_gives_the_same_rows_past_each_limit(monkeypatch, module, name, value):
    ours, _, starts = random_graph(5)
    monkeypatch.setattr(module, name, value)
    assert rows_by_way("spread", every_algorithm(ours, starts)) == rows_by_way("kernel", every_algorithm(ours, starts))
