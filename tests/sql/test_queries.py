import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tailrace as tr
from tailrace import col
from tests.sql.oracle import assert_alike, plain_duckdb, rank, tables

SEEDS = int(os.environ.get("TAILRACE_SQL_SEEDS", "0"))
CASES = re.findall(r"^([^-\n].*);( -- spark)?$", (Path(__file__).parent / "queries.sql").read_text(), re.M)


def runs():
    for query, on_spark in CASES:
        yield pytest.param(query, "local", id=f"local-{query}")
        if on_spark or SEEDS:
            yield pytest.param(query, "spark", id=f"spark-{query}", marks=pytest.mark.spark)


@pytest.mark.parametrize(("query", "engine"), list(runs()))
def test_query_equals_plain_duckdb(query, engine):
    is_ordered = "ORDER BY" in re.sub(r"\(.*\)", "", query)
    for seed in range(SEEDS if SEEDS and engine == "local" else 1):
        data = tables(seed)
        pipe = tr.sql(query, **{name: tr.table(table) for name, table in data.items()})
        actual, expected = [tuple(row.values()) for row in pipe.rows(engine=engine)], plain_duckdb(query, data)
        assert_alike(*(rows if is_ordered else sorted(rows, key=rank) for rows in (actual, expected)))


@pytest.fixture
def pipes():
    return {name: tr.table(table) for name, table in tables(0).items()}


def test_outputs_are_named_as_written_and_clashes_gain_underscores(pipes):
    pipe = tr.sql("SELECT A.ID, b.id, (x), COUNT(*), sum(y)+1, k AS K FROM a JOIN b USING (k) GROUP BY ALL", **pipes)
    assert list(pipe.fields) == ["id", "id_", "x", "count(*)", "sum(y) + 1", "K"]


def test_fields_that_differ_in_case_are_told_apart():
    pipe = tr.table([{"ab": 1, "AB": 2}])
    assert tr.sql("SELECT AB, ab FROM t", t=pipe).rows() == [{"AB": 2, "ab": 1}]
    with pytest.raises(tr.PlanError, match='"Ab" is ambiguous'):
        tr.sql("SELECT Ab FROM t", t=pipe)


def test_an_order_holds_into_and_out_of_a_query(engine, pipes):
    top = tr.sql("SELECT id, -id AS minus FROM a LIMIT 3", a=pipes["a"].sort(col("id").desc()))
    assert top.select("minus").rows(engine=engine) == [{"minus": -19}, {"minus": -18}, {"minus": -17}]


def test_a_condition_never_fails_on_a_row_that_a_join_or_a_guard_drops(engine):
    t = tr.table([(1, "10"), (2, "x"), (3, "0")], {"k": int, "text": str})
    u = tr.table([(1, 10), (3, 0)], {"k": int, "n": int})
    query = """
        SELECT t.k FROM t, u WHERE CAST(text AS INT) > 5 AND t.k = u.k AND n <> 0 AND 1 / n > 0
        UNION ALL SELECT count(n) FROM t LEFT JOIN u ON text <> 'x' AND CAST(text AS BIGINT) = n
        UNION ALL SELECT count(*) FROM u WHERE EXISTS (SELECT 1 FROM t WHERE t.k = u.k AND CAST(text AS INT) < 0)
        ORDER BY k
    """
    assert tr.sql(query, t=t, u=u).rows(engine=engine) == [{"k": 0}, {"k": 1}, {"k": 2}]


def test_the_left_side_of_in_fails_only_where_it_is_needed(engine):
    tables = {"t": tr.table({"v": [0, 2, 4]}), "u": tr.table({"x": [2, 2]})}
    test = "4 // v IN (SELECT x FROM u)"
    guarded = f"SELECT CASE WHEN v <> 0 THEN {test} END, v = 0 OR {test}, try({test}) FROM t ORDER BY v"
    rows = [list(row.values()) for row in tr.sql(guarded, **tables).rows(engine)]
    assert rows == [[None, True, None], [True] * 3, [False] * 3]
    for failing in (f"v = 2 OR {test}", "4 // v IN (SELECT x FROM u WHERE x < 0)"):
        with pytest.raises(tr.RowError, match="4 // 0"):
            tr.sql(f"SELECT {failing} FROM t", **tables).rows(engine)


def test_failing_rows_go_to_the_pipes_trap(engine, tmp_path):
    t = tr.table([("1",), ("x",)], {"text": str}).trap(tmp_path / "bad.jsonl")
    assert tr.sql("SELECT CAST(text AS INT) AS n FROM t", t=t).rows(engine=engine) == [{"n": 1}]
    trapped = json.loads((tmp_path / "bad.jsonl").read_text())
    assert trapped["row"] == {"text": "x"}
    assert re.fullmatch(r"test_queries.py:\d+: sql", trapped["step"])


def test_a_scalar_subquery_with_several_rows_fails(engine, pipes):
    with pytest.raises(tr.RowError, match="gave several rows"):
        tr.sql("SELECT (SELECT y FROM b WHERE b.k = a.k) FROM a", **pipes).rows(engine=engine)


def test_long_chains_need_no_recursion(pipes):
    wanted = " OR ".join(f"id = {-number}" for number in range(1500))
    assert tr.sql(f"SELECT id FROM a WHERE {wanted}", **pipes).rows() == [{"id": 0}]
    assert list(tr.sql(" UNION ALL ".join(["SELECT id FROM a"] * 1500), **pipes).fields) == ["id"]


def test_sqlglot_loads_only_for_sql():
    script = "import sys, tailrace as tr; tr.sql, tr.expr, tr.Pipe, tr.count(); assert 'sqlglot' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT idd FROM a", 'no field "idd". Did you mean "id"? Fields: id, k, x, s'),
        ("SELECT b.x FROM a, b", 'no field "x" in pipe "b". Fields: id, k, y'),
        ("SELECT c.x FROM a", 'no table "c". Tables: a'),
        ("SELECT * FROM sales", 'no table "sales". Pass it as sales=pipe. Tables: a, b'),
        ("SELECT k FROM a, b", '"k" is ambiguous: it could be a.k, b.k'),
        ("SELECT 1 FROM a, a", 'the table "a" appears twice'),
        ("SELECT uper(s) FROM a", 'no function "uper". Did you mean "upper"?'),
        ("SELECT id FROM a\nWHERE x >", 'cannot be parsed at ">" (line 2, column 9)'),
        ("SELECT 'open FROM a", "a quote or a comment that is not closed"),
        ("SELECT 1; SELECT 2", "one statement, not 2"),
        ("", "one statement, not 0"),
        ("SELECT " + "(" * 2000 + "1" + ")" * 2000, "nests too deeply"),
        ("SELECT s + 1 FROM a", "in s + 1: "),
        ("SELECT 1 FROM a WHERE x", "WHERE must be true or false, and x is int64"),
        ("SELECT 1 FROM a WHERE sum(x) > 1", "WHERE cannot hold an aggregate"),
        ("SELECT sum(max(x)) FROM a", "sum cannot hold an aggregate"),
        ("SELECT x FROM a GROUP BY k", '"x" must be in the GROUP BY'),
        ("SELECT (SELECT y FROM b WHERE y = x) FROM a GROUP BY k", '"x" must be in the GROUP BY'),
        ("SELECT DISTINCT k FROM a ORDER BY x", '"x" must be selected'),
        ("SELECT k FROM a ORDER BY 2", "the select list has no column 2"),
        ("SELECT k FROM a OFFSET 1", "an OFFSET with no LIMIT needs an ORDER BY"),
        ("SELECT k FROM a LIMIT -1", "LIMIT takes a whole number"),
        ("SELECT first(x) FROM a", "first depends on the order of the rows"),
        ("SELECT row_number() OVER () FROM a", "its window needs an order"),
        ("SELECT rank() OVER w FROM a", 'no window "w"'),
        ("SELECT (SELECT k, y FROM b) FROM a", "must give one column, not 2"),
        ("SELECT k FROM a UNION SELECT k, y FROM b", "UNION needs the same number of columns throughout, not 1 and 2"),
        ("SELECT s FROM a UNION SELECT y FROM b", 'UNION mixes text and int64 in the column "s"'),
        ("SELECT 1 FROM a LEFT JOIN b", "a LEFT JOIN needs ON or USING"),
        ("SELECT 1 FROM a JOIN b USING (x)", 'no field "x"'),
        ("SELECT 1 FROM a GROUP BY CUBE (" + "k, " * 40 + "k)", "256 groupings at most"),
        ("DELETE FROM a", "a statement other than a query is not supported"),
        ("SELECT * INTO c FROM a", "INTO is not supported"),
        ("WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r", "WITH RECURSIVE is not supported. Write the loop with"),
        ("SELECT * FROM read_csv('a.csv')", "reading anything but a pipe or a subquery is not supported"),
        ("SELECT * FROM a TABLESAMPLE (10 PERCENT)", "SAMPLE is not supported"),
        ("SELECT * FROM a PIVOT (sum(x) FOR k IN (1, 2))", "PIVOTS is not supported"),
        ("SELECT * FROM a, LATERAL (SELECT x) t", "LATERAL is not supported"),
        ("SELECT * FROM a ASOF JOIN b ON x > y", "ASOF JOIN is not supported"),
        ("SELECT k FROM a UNION BY NAME SELECT k FROM b", "BY NAME is not supported"),
        ("SELECT k FROM a ORDER BY k FETCH FIRST 2 ROWS WITH TIES", "WITH TIES is not supported"),
        ("SELECT 1 FROM a FULL JOIN b ON x / y > 1", "a FULL JOIN on a condition that can fail"),
        ("SELECT (k, x) NOT IN (SELECT k, y FROM b) FROM a", "a row IN a subquery"),
        ("SELECT (SELECT max(n) FROM (SELECT x AS n FROM b)) FROM a", "of an enclosing query inside FROM"),
        ("SELECT (SELECT max(x) FROM b) FROM a", "max of nothing but an enclosing query's fields"),
        ("SELECT sum(x) OVER (ORDER BY id ROWS 1 PRECEDING EXCLUDE TIES) FROM a", "EXCLUDE is not supported"),
        ("SELECT current_date", "the clock, which differs from run to run, is not supported"),
        ("SELECT random()", "random is not supported: random(). Its value differs from run to run"),
        ("SELECT log(x) FROM a", "use ln or log10"),
        ("SELECT CAST(x AS DECIMAL) FROM a", "the type is not supported: DECIMAL"),
        ("SELECT s COLLATE nocase FROM a", "COLLATE is not supported"),
        ("SELECT x ^ 2 FROM a", "BITWISE XOR is not supported"),
        ("SELECT s LIKE s FROM a", "a LIKE pattern must be text in single quotes"),
    ],
    ids=lambda text: text[:50],
)
def test_what_is_wrong_or_not_portable_is_refused_when_built(pipes, query, message):
    with pytest.raises(tr.PlanError, match=rf"(?s)^test_queries.py:\d+: sql: .*{re.escape(message)}"):
        tr.sql(query, **pipes)
