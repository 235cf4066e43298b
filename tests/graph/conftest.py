import pytest

from tests.graph.ways import take_way


@pytest.fixture(params=["kernel", "duckdb", "spread", pytest.param("spark", marks=pytest.mark.spark)])
def way(request, monkeypatch):
    """The name of an engine, on which graphs are made to take one way and no other."""
    return take_way(request.param, monkeypatch)


@pytest.fixture(params=["kernel", "duckdb", "spread"])
def local_way(request, monkeypatch):
    return take_way(request.param, monkeypatch)
