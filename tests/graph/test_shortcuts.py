"""The local engine's rewrites around graphs give the rows of the plain plan."""

import pytest

import tailrace as tr
from tailrace import col
from tailrace.engines.local.scanning import ScanStream
from tailrace.engines.local.shortcuts import narrow_holding
from tailrace.engines.sql.printer import Printer
from tests.graph.test_random_graphs import random_graph
from tests.graph.ways import by_id, rows_by_way


@pytest.mark.parametrize("seed", range(3))
def test_joins_of_results(seed, monkeypatch):
    network, _, starts = random_graph(seed)
    other, components = random_graph(seed + 12)[0], network.components()
    degrees = network.unweighted().degrees().select("degree", vertex=col("id"))
    aligned = components.join(degrees, left_on="id", right_on="vertex", how="left").join(network.triangles(), on="id")
    unaligned = [
        components.join(degrees, left_on="component", right_on="vertex"),
        components.join(degrees.filter("degree > 2"), left_on="id", right_on="vertex", how="left"),
        components.join(network.distances(starts), on="id"),
        components.join(other.components(), on="id"),
        components.join(components, on="id", how="anti"),
    ]
    with monkeypatch.context() as plain:
        plain.setattr("tailrace.engines.local.session.LocalSession.shortcuts", ())
        expected = [rows_by_way("kernel", pipe) for pipe in (aligned, *unaligned)]
    assert [rows_by_way("kernel", pipe) for pipe in unaligned] == expected[1:]
    assert rows_by_way("duckdb", aligned) == expected[0]
    monkeypatch.setattr(Printer, "join", lambda *_: pytest.fail("the engine was asked to join"))
    assert rows_by_way("kernel", aligned) == expected[0]


@pytest.mark.parametrize("filters", [False, True])
@pytest.mark.parametrize(("share", "passes"), [(0.1, 1), (0, 2)])
def test_a_source_shared_with_an_aggregate(local_way, tmp_path, monkeypatch, share, passes, filters):
    reads, read = [], ScanStream.batches
    monkeypatch.setattr(ScanStream, "batches", lambda self: reads.append(self) or read(self))
    monkeypatch.setattr(narrow_holding, "_HELD_SHARE", share)
    (tmp_path / "in.csv").write_text("a,b,1\nb,c,oops\nc,d,2\n")
    edges = tr.read(tmp_path / "in.csv", tr.Delimited({"src": str, "dst": str, "n": int}), trap=tmp_path / "bad.jsonl")
    summed = edges.select("n", "src").filter(col("src") != "z") if filters else edges
    total = summed.agg(total=col("n").sum()).write(tmp_path / "total.csv")
    components = tr.Graph(edges).components().write(tmp_path / "components.csv")
    tr.Flow("shared", components, total).run()
    assert len(reads) == passes
    assert total.read().rows() == [{"total": 3}]
    assert by_id(components.read(), "component") == {"a": "a", "b": "a", "c": "c", "d": "c"}
    assert len((tmp_path / "bad.jsonl").read_text().splitlines()) == 1
