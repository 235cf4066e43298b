"""Steering graphs to kernels or to pipes, and building small ones."""

import pytest

import tailrace as tr
from tailrace.graph import loading, running, sharded


def take_way(name, monkeypatch):
    """`spread` is the way of a large graph on a cluster, which DuckDB can be made to take too."""
    monkeypatch.setattr(sharded, "_LINKS_A_SHARD", 16 if name == "spread" else 64)
    monkeypatch.setattr(loading, "SMALL_GRAPH", 0 if name == "kernel" else 10**9)
    monkeypatch.setattr(running, "ROUNDS_ON_A_SMALL_GRAPH", None)
    monkeypatch.setattr(loading, "_spread_bytes", lambda *_: int(name.startswith("spread")))
    other = (running, "Piped") if name == "kernel" else (loading.Loaded, "_intern")
    monkeypatch.setattr(*other, lambda *_: pytest.fail(f"the graph left the way {name}"))
    return "spark" if name.endswith("spark") else "local"


def rows_by_way(name, pipe, **settings):
    with pytest.MonkeyPatch.context() as monkeypatch:
        return sorted(pipe.rows(engine=take_way(name, monkeypatch), **settings), key=repr)


def graph(edges, vertices=None, **options):
    """From `"a-b b-c"`, or from tuples with or without a weight."""
    if isinstance(edges, str):
        edges = [tuple(int(end) if end.isdigit() else end for end in edge.split("-")) for edge in edges.split()]
    weighted = len(edges[0]) == 3
    return tr.Graph(
        tr.table(edges, ["src", "dst", "w"][: 2 + weighted]),
        weight="w" if weighted else None,
        vertices=None if vertices is None else tr.table({"id": list(vertices)}),
        **options,
    )


def by_id(pipe, field, engine="local"):
    rows = pipe.rows(engine=engine)
    values = {row["id"]: row[field] for row in rows}
    assert len(values) == len(rows)
    return values


def groups(labels):
    members = {}
    for vertex, label in labels.items():
        members.setdefault(label, set()).add(vertex)
    return sorted(members.values(), key=min)
