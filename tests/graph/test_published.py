"""LDBC Graphalytics' validation outputs and SNAP's figures. Where they can, several graphs run side by side as one."""

import gzip
import math
from collections import Counter

import pytest

from tests.graph.ways import by_id, graph, groups

APART = 100_000  # the ids of the nth graph start at n times this
KINDS = ("dir", "undir", "example-directed", "example-undirected")
UNREACHED = (math.inf, 9223372036854775807)


def numbers(path):
    text = gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()
    lines = (line.split() for line in text.splitlines() if line.strip() and not line.startswith("#"))
    return [[int(cell) if cell.isdigit() else float(cell) for cell in line] for line in lines]


def validation(data, algorithm, *kinds):
    """One directed graph made of these kinds, and the published value for each of its vertices."""
    edges, expected = [], {}
    for kind in kinds:
        example, shift = kind.startswith("example"), KINDS.index(kind) * APART
        stem = data / "graphalytics" / ("example" if example else algorithm) / kind
        if algorithm == "sssp":
            own = numbers(stem.with_name(f"{kind}.e" if example else f"{kind}-input.e"))
            own += [[b, a, weight] for a, b, weight in own if "undir" in kind]
        else:
            own = [[a, b] for a, *others in numbers(stem.with_name(f"{kind}-input")) for b in others]
        edges += [(a + shift, b + shift, *weight) for a, b, *weight in own]
        output = numbers(stem.with_name(f"{kind}-{algorithm.upper() if example else 'output'}"))
        expected |= {vertex + shift: value for vertex, value in output}
    return graph(edges, expected), expected


@pytest.mark.parametrize("algorithm", ["bfs", "sssp"])
def test_distances(data, way, algorithm):
    network, expected = validation(data, algorithm, *KINDS)
    starts = [1, APART + 1, 2 * APART + 1, 3 * APART + 2]
    reached = {vertex: value for vertex, value in expected.items() if value not in UNREACHED}
    assert by_id(network.distances(starts), "distance", way) == pytest.approx(reached, rel=1e-9)


def test_weak_components(data, way):
    network, expected = validation(data, "wcc", *KINDS)
    published = groups({vertex: (vertex // APART, label) for vertex, label in expected.items()})
    assert groups(by_id(network.components(), "component", way)) == published


@pytest.mark.parametrize(("kind", "rounds"), list(zip(KINDS, [14, 26, 2, 2], strict=True)))
def test_pagerank(data, way, kind, rounds):
    network, expected = validation(data, "pr", kind)
    assert by_id(network.pagerank(rounds=rounds), "rank", way) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("kinds", "rounds"), [(KINDS[:2], 5), (KINDS[2:], 2)])
def test_synchronous_label_propagation(data, way, kinds, rounds):
    network, expected = validation(data, "cdlp", *kinds)
    labels = by_id(network.label_propagation(rounds, synchronous=True), "community", way)
    assert {vertex: label % APART for vertex, label in labels.items()} == expected


def test_local_clustering(data, way):
    network, expected = validation(data, "lcc", *KINDS)
    assert by_id(network.triangles(directed=True), "clustering", way) == pytest.approx(expected, abs=1e-6)


def test_snap_figures(data, way):
    published = {
        "email-Eu-core.txt": (1005, 20, 986, 105_461, 0.3994),
        "CA-GrQc.txt.gz": (5242, 355, 4158, 48_260, 0.5296),
        "facebook_combined.txt.gz": (4039, 1, 4039, 1_612_010, 0.6055),
    }
    files = enumerate(data / "graphs" / name for name in published)
    network = graph([(a + place * APART, b + place * APART) for place, path in files for a, b in numbers(path)])
    rows = network.components().join(network.triangles(), on="id").rows(engine=way)
    for place, figures in enumerate(published.values()):
        own = [row for row in rows if row["id"] // APART == place]
        sizes = Counter(row["component"] for row in own).values()
        clustering = round(sum(row["clustering"] for row in own) / len(own), 4)
        assert (len(own), len(sizes), max(sizes), sum(row["triangles"] for row in own) / 3, clustering) == figures


def test_louvain_finds_communities_in_a_dense_graph(data, local_way):
    network = graph([tuple(edge) for edge in numbers(data / "graphs/email-Eu-core.txt") if edge[0] != edge[1]])
    [row] = network.modularity(network.louvain()).rows()
    assert row["modularity"] > 0.98 * 0.427  # NetworKit's PLM
