import json
import math
import pickle
import random
import subprocess
import sys
from decimal import Decimal
from itertools import pairwise

import pytest

import tailrace as tr
from tailrace import col
from tailrace.graph import loading, piped, running
from tests.graph.ways import by_id, graph, groups, rows_by_way, take_way

TRIANGLES = [(a + shift, b + shift, 9) for shift in (0, 3) for a, b in [(1, 2), (2, 3), (1, 3)]]
CREDITS = [("Ann", "Ray"), ("Ray", "Ray"), ("Ray", "Up"), ("Bo", "Up"), ("Al", "Ray"), ("Al", "Up"), ("Cy", "Ann")]


def everything(network, start):
    return [
        network.degrees(),
        network.distances(start, path=True, keep_unreached=True),
        network.components(),
        network.pagerank(rounds=2).assign(rank=col("rank").round(9)),
        network.triangles(),
        network.label_propagation(),
        network.louvain(),
        network.modularity(network.label_propagation()).assign(modularity=col("modularity").round(9)),
    ]


def test_a_component_is_named_by_its_smallest_id(local_way):
    expected = {"p": "p", "q": "p", "r": "p", "y": "y", "z": "y"}
    assert by_id(graph("q-p r-q z-y").components(), "component") == expected
    assert by_id(graph("z-y r-q q-p").components(), "component") == expected


def test_long_chains_take_few_rounds(way, monkeypatch):
    rounds = []
    monkeypatch.setattr(piped.Workspace, "start_round", lambda _: rounds.append(1))
    shuffled = random.Random(1).sample(range(5000), 5000)
    in_order = range(5000, 5000 if way == "spark" else 10_000)  # it takes many queries, and Spark's are slow
    found = by_id(graph([*pairwise(shuffled), *pairwise(in_order)]).components(), "component", way)
    assert found == dict.fromkeys(shuffled, 0) | dict.fromkeys(in_order, 5000)
    assert len(rounds) <= math.log2(5000)


def test_labels_settle_and_follow_weights(way):
    star = [(a, b, 1) for a, b in [(11, 12), (12, 13), (11, 13), (14, 15), (14, 16), (14, 17)]]
    heavy = [*TRIANGLES, (7, 1, 1), (7, 2, 1), (7, 6, 5)]
    parallel = [(a + 20, b + 20, w) for a, b, w in [*heavy[:-1], *[(7, 6, 1)] * 5]]
    for rounds in (10,) if way == "spark" else (10, 11):
        rows = graph(star + heavy + parallel).label_propagation(rounds).rows(engine=way)
        assert {(row["id"], row["community"], row["settled"]) for row in rows} == {
            (shift + i, shift + (1 if i < 4 else 4), True) for shift in (0, 10, 20) for i in range(1, 8)
        }


def test_labels_that_swap_for_ever_say_so(local_way):
    assert set(by_id(graph("4-5 4-6 4-7").label_propagation(synchronous=True), "settled").values()) == {False}


@pytest.mark.parametrize(
    ("split", "whole", "joins"),
    [
        ([1e16, 1.0, 1.0, 1.0], 1e16 + 2, 4),  # floats added from the left would lose the ones
        ([Decimal("0.1"), Decimal("0.2")], Decimal("0.3"), 1),  # a tie, which the smaller label takes
        ([2**53, 1], 2**53, 4),
        ([1e-300, 2e-300], 2.5e-300, 4),
    ],
)
def test_weights_are_compared_exactly(local_way, split, whole, joins):
    edges = [(1, 2, whole * 2), (4, 5, whole * 2), (7, 1, whole), *((7, 4, part) for part in split)]
    assert by_id(graph(edges).label_propagation(), "community")[7] == joins


def test_louvain_merges_a_ring_whose_ids_are_in_order(local_way):
    ring = graph([(i, (i + 1) % 400) for i in range(400)])
    assert ring.modularity(ring.louvain()).rows()[0]["modularity"] > 0.88  # the best is 0.9


def test_direction_is_explicit(local_way):
    network = graph("a-b b-c d-b")
    searches = [network.distances("a", direction=each).assign(direction=each) for each in ("out", "in", "both")]
    found = {(row["direction"], row["id"], row["distance"]) for row in tr.Pipe.union(*searches).rows()}
    along = [("a", 0), ("b", 1), ("c", 2)]
    assert found == {
        ("in", "a", 0),
        *(("out", *each) for each in along),
        *(("both", *each) for each in [*along, ("d", 2)]),
    }


def test_an_unknown_vertex_is_an_error_that_names_it(way):
    with pytest.raises(tr.UnknownVertex, match='no vertex "x"') as raised:
        graph("a-b").distances(["z", "a", "x"]).rows(engine=way)
    assert pickle.loads(pickle.dumps(raised.value)).id == "x"


def test_limit_targets_and_unreached(local_way):
    network = graph("a-b b-c c-d e-a")
    assert by_id(network.distances("a", limit=0), "distance") == {"a": 0}
    near = network.distances("a", limit=2, keep_unreached=True)
    assert by_id(near, "distance") == {"a": 0, "b": 1, "c": 2, "d": None, "e": None}
    assert by_id(network.distances("a", to=["c", "e"], path=True), "path") == {"c": ["a", "b", "c"]}
    assert by_id(network.distances("a", to="e", path=True, keep_unreached=True), "path") == {"e": None}
    assert by_id(network.distances(tr.table({"name": ["c", "e", "c"]}), to="d"), "distance") == {"d": 1}
    with pytest.raises(tr.UnknownVertex, match='"f"'):
        network.distances("a", to="f").rows()


def test_the_sides_of_a_bipartite_graph_stay_apart(way):
    network = tr.Graph(tr.table(CREDITS, ["actor", "movie"]), "actor", "movie", directed=False, bipartite=True)
    rows = network.distances("Ann", path=True, keep_unreached=True).rows(engine=way)
    assert {(row["side"], row["id"]): row["path"] for row in rows} == {
        ("actor", "Ann"): ["Ann"],
        ("movie", "Ray"): ["Ann", "Ray"],
        ("actor", "Ray"): ["Ann", "Ray", "Ray"],
        ("actor", "Al"): ["Ann", "Ray", "Al"],
        ("movie", "Up"): ["Ann", "Ray", "Al", "Up"],
        ("actor", "Bo"): ["Ann", "Ray", "Al", "Up", "Bo"],
        ("actor", "Cy"): None,
        ("movie", "Ann"): None,
    }


@pytest.mark.parametrize("credits", [CREDITS, [(1, 1), (2, 1), (2, 10), (3, 2), (10, 10)]])
def test_every_algorithm_takes_a_bipartite_graph(credits):
    network = tr.Graph(tr.table(credits, ["actor", "movie"]), "actor", "movie", bipartite=True)
    for result in everything(network, credits[0][0]):
        assert rows_by_way("kernel", result) == rows_by_way("duckdb", result)
    assert len({(row["component"], row["component_side"]) for row in network.components().rows()}) == 2
    assert len(network.vertices.rows()) == len(network.degrees().rows())


def test_graphs_without_edges():
    none = tr.table([], {"src": str, "dst": str, "w": float})
    empty = tr.Graph(none, weight="w")
    for result in (empty.degrees(), empty.components(), empty.pagerank(), empty.triangles(), empty.louvain()):
        assert result.rows() == []
    filtered = graph([("a", "b", 0.5)]).filter_edges(col("w") > 1)
    lone = tr.Graph(none, weight="w", vertices=tr.table({"id": ["a", "b"]}))
    for ours, other in zip(everything(filtered, "a"), everything(lone, "a"), strict=True):
        assert rows_by_way("kernel", ours) == rows_by_way("duckdb", ours) == sorted(other.rows(), key=repr)
    assert by_id(lone.louvain(), "community") == {"a": "a", "b": "b"}
    assert lone.modularity(lone.louvain()).rows() == [{"modularity": None}]


def test_filtering_vertices_drops_their_edges(local_way):
    people = tr.table({"id": [1, 2, 3, 4, 4], "age": [30, 10, 40, 50, 50]})
    adults = tr.Graph(tr.table([(1, 2), (2, 3), (3, 1), (3, 9)], ["src", "dst"]), vertices=people).filter_vertices(
        "age > 18"
    )
    assert by_id(adults.degrees(), "degree") == {1: 1, 3: 1, 4: 0}
    assert adults.edges.rows() == [{"src": 3, "dst": 1}]
    assert by_id(graph("1-2 2-3").filter_vertices(col("id") > 1).degrees(), "degree") == {2: 1, 3: 1}


def test_filtering_edges_keeps_every_vertex(local_way):
    network = graph([(1, 2, 0), (2, 3, 4), (3, 4, 8)])
    network.filter_edges(8 // col("w") > 0)  # never run, so it never divides by zero
    positive = network.filter_edges("w > 0")
    light = positive.filter_edges(8 // col("w") > 1)
    assert by_id(positive.components(), "component") == {1: 1, 2: 2, 3: 2, 4: 2}
    assert by_id(light.components(), "component") == {1: 1, 2: 2, 3: 2, 4: 4}
    assert light.edges.rows() == [{"src": 2, "dst": 3, "w": 4}]


def test_a_family_is_read_and_interned_once(monkeypatch):
    take_way("kernel", monkeypatch)
    reads, read = [], loading.Loaded._read
    monkeypatch.setattr(loading.Loaded, "_read", lambda self: reads.append(read(self)))
    network = graph(TRIANGLES)
    low = network.filter_edges(col("src") < 3)
    joined = network.components().join(low.unweighted().degrees(), on="id").join(low.louvain(), on="id")
    assert (len(joined.rows()), len(reads)) == (6, 1)


@pytest.mark.parametrize(
    "bad", [(None, 2, 1.0), (1, None, 1.0), (1, 2, None), (1, 2, -1.0), (1, 2, math.nan), (1, 2, math.inf)]
)
def test_a_bad_edge_fails_or_is_trapped(local_way, tmp_path, bad):
    edges = tr.table([(3, 4, 1.0), bad], {"src": int, "dst": int, "w": float})
    sink = tr.Graph(edges, weight="w").components().write(tmp_path / "failed.csv")
    with pytest.raises(tr.TailraceError, match=r"test_graph.py:\d+: Graph: .*must"):
        tr.Flow("bad", sink, settings={"tailrace.checks": "none"}).run()
    sink = tr.Graph(edges.trap(tmp_path / "bad.jsonl"), weight="w").components().write(tmp_path / "out.csv")
    tr.Flow("trapped", sink).run()
    assert by_id(sink.read(), "component") == {3: 3, 4: 3}
    assert len([json.loads(line) for line in (tmp_path / "bad.jsonl").read_text().splitlines()]) == 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda e: tr.Graph(e, src="scr"), 'no field "scr". Did you mean "src"'),
        (lambda e: tr.Graph(e, dst="w"), '"w" is float64, and a vertex\'s id is an integer or text'),
        (lambda e: tr.Graph(e, dst="name"), "differ in type"),
        (lambda e: tr.Graph(e, weight="name"), "a weight is a number"),
        (lambda e: tr.Graph([(1, 2)]), "edges must be a pipe"),
        (lambda e: tr.Graph(e, vertices=e), 'no field "id"'),
        (lambda e: tr.Graph(e, vertices=e.select("src"), bipartite=True), "bipartite"),
        (lambda e: tr.Graph(e).distances("1"), "start has '1', and the graph's ids are int64"),
        (lambda e: tr.Graph(e).distances([]), "start names no vertex"),
        (lambda e: tr.Graph(e).distances(1, direction="up"), "Directions: out, in, both"),
        (lambda e: tr.Graph(e).distances(1, limit=-1), "limit must be a number from 0"),
        (lambda e: tr.Graph(e).pagerank(1), "damping must be a number from 0 to below 1"),
        (lambda e: tr.Graph(e).pagerank(personalize={1: -1}), "the weight of 1 must be"),
        (lambda e: tr.Graph(e).louvain(0), "rounds must be"),
        (lambda e: tr.Graph(e).filter_edges(col("w")), "must be true or false"),
    ],
)
def test_mistakes_show_when_built(build, message):
    with pytest.raises(tr.TailraceError, match=r"^test_graph.py:\d+: ") as raised:
        build(tr.table([{"src": 1, "dst": 2, "w": 1.0, "name": "x"}]))
    assert message in str(raised.value)


def test_mistakes_in_given_rows_show_when_run(local_way):
    network = graph("1-2 2-3")
    with pytest.raises(tr.TailraceError, match="3 vertices, and they have 3 rows for 2"):
        network.modularity(tr.table({"id": [1, 1, 2], "community": ["a", "b", "a"]})).rows()
    with pytest.raises(tr.TailraceError, match="weight is above 0"):
        network.pagerank(personalize={1: 0}).rows()


def test_weights_that_could_overflow_are_left_to_the_engine(monkeypatch):
    monkeypatch.setattr(loading, "SMALL_GRAPH", 0)
    network = graph([(1, 2, 2**62), (1, 2, 2**62), (3, 4, 1)])
    assert groups(by_id(network.label_propagation(), "community")) == [{1, 2}, {3, 4}]
    with pytest.raises(tr.TailraceError, match=str(2**63)):
        network.degrees().rows()


def test_a_small_graph_that_needs_many_rounds_moves_to_a_kernel():
    assert by_id(graph([(i, i + 1) for i in range(20_000)]).distances(0), "distance") == {i: i for i in range(20_001)}


@pytest.mark.spark
@pytest.mark.parametrize(("length", "memory"), [(3000, 2 << 30), (3, 0)])
def test_a_long_search_on_spark_ends_on_the_driver_if_it_fits(tmp_path, monkeypatch, length, memory):
    monkeypatch.setattr(running, "ROUNDS_ON_A_CLUSTER", 2)
    monkeypatch.setattr(loading, "_MEMORY_ON_A_DRIVER", memory)
    (tmp_path / "in.csv").write_text("".join(f"v{i},v{i + 1},2\n" for i in range(length)) + "v0,v9,far\n")
    edges = tr.read(tmp_path / "in.csv", tr.Delimited({"src": str, "dst": str, "w": int}), trap=tmp_path / "bad.jsonl")
    sink = tr.Graph(edges, weight="w").distances("v0").write(tmp_path / "out.csv")
    result = tr.Flow("far", sink, settings={"tailrace.spark.small": 0}).run("spark")
    assert by_id(sink.read(), "distance") == {f"v{i}": 2 * i for i in range(length + 1)}
    assert (sum(result.read.values()), sum(result.trapped.values())) == (length + 1, 1)


def test_a_small_graph_loads_no_kernel():
    script = (
        "import sys, tailrace as tr; graph = tr.Graph(tr.table([('a', 'b')], ['src', 'dst']));"
        "print(graph.components().sort('id').rows()); print('llvmlite' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed == "[{'id': 'a', 'component': 'a'}, {'id': 'b', 'component': 'a'}]\nFalse\n"


def test_a_run_leaves_nothing_behind_even_when_it_fails(engine, tmp_path):
    (tmp_path / "scratch").mkdir()
    network, settings = graph("a-b"), {"tailrace.scratch": tmp_path / "scratch"}
    tr.Flow("good", network.components().write(tmp_path / "good.csv"), settings=settings).run(engine=engine)
    with pytest.raises(tr.UnknownVertex):
        tr.Flow("bad", network.distances("c").write(tmp_path / "bad.csv"), settings=settings).run(engine=engine)
    assert by_id(tr.read(tmp_path / "good.csv"), "component") == {"a": "a", "b": "a"}
    assert list((tmp_path / "scratch").iterdir()) == []
    if engine == "spark":
        from pyspark.sql import SparkSession

        assert SparkSession.builder.getOrCreate().sparkContext._jsc.getPersistentRDDs().isEmpty()
