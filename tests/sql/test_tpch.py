import pytest

from benchmarks import tpch


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    tpch.generate(folder, scale=0.02)  # the smallest at which every query gives a row
    return folder


@pytest.mark.parametrize("number", range(1, 23))
def test_query_equals_plain_duckdb(folder, engine, number):
    expected = tpch.with_duckdb(folder)(tpch.QUERIES[number])
    assert expected.drop_null().num_rows
    assert tpch.agree(tpch.with_tailrace(folder, engine)(tpch.QUERIES[number]), expected)
