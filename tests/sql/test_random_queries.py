"""Random joins, groupings and nested subqueries against plain DuckDB. TAILRACE_SQL_QUERIES sets how many."""

import os
import random
from itertools import count

import tailrace as tr
from tests.sql.oracle import plain_duckdb, rank, tables

QUERIES = int(os.environ.get("TAILRACE_SQL_QUERIES", "60"))
COLUMNS = {"a": ("k", "x"), "b": ("k", "y")}
COMPARISONS = ("=", "=", "=", "<", ">=", "<>")


class Writer:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count()
        self.pick = self.random.choice

    def chance(self, share):
        return self.random.random() < share

    def value(self, columns):
        first, second = self.pick(columns), self.pick(columns)
        return self.pick([first, first, first, f"{first} + 1", f"{first} - {second}", f"coalesce({first}, 2)"])

    def comparison(self, near, far):
        return f"{self.value(near)} {self.pick(COMPARISONS)} {self.value(far) if self.chance(0.8) else 1}"

    def condition(self, near, far, depth):
        if depth and self.chance(0.6):
            inner, value = self.select(near + far, depth - 1), self.value(near)
            quantified = f"{value} {self.pick(COMPARISONS)} {self.pick(['ANY', 'ALL'])}"
            return f"{self.pick(['EXISTS', 'NOT EXISTS', f'{value} IN', f'{value} NOT IN', quantified])} ({inner})"
        if depth and self.chance(0.5):
            return f"{self.value(near)} {self.pick(COMPARISONS)} ({self.select(near + far, depth - 1, one_row=True)})"
        if self.chance(0.3):
            return f"({self.comparison(near, near + far)} OR {self.condition(near, far, depth)})"
        return self.comparison(near, far or near)

    def table(self):
        name, alias = self.pick("ab"), f"t{next(self.numbers)}"
        return f"{name} {alias}", [f"{alias}.{column}" for column in COLUMNS[name]]

    def source(self, joins):
        sql, columns = self.table()
        for _ in range(joins):
            table, added = self.table()
            how = self.pick(["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "SEMI", "ANTI"])
            links = [self.comparison(added, columns) for _ in range(self.pick([1, 2]))]
            sql += f" {how} JOIN {table} ON {' AND '.join(links)}"
            columns += [] if how in ("SEMI", "ANTI") else added
        return sql, columns

    def select(self, outer, depth, one_row=False):
        source, columns = self.source(self.pick([0, 0, 1] if outer else [0, 1, 2]))
        where = " AND ".join(self.condition(columns, outer, depth) for _ in range(self.pick([1, 1, 2])))
        value, key = self.value(columns), self.pick(columns)
        total = f"{self.pick(['count', 'sum', 'min', 'max'])}({value})"
        output, rest = self.pick(
            [(total, ""), (total, f"HAVING count({key}) <> 1"), (value, f"ORDER BY {key} DESC, 1 LIMIT 1")]
            + ([] if one_row else [(value, "")] * 3 + [(f"DISTINCT {value}", ""), (total, f"GROUP BY {key}")])
        )
        return f"SELECT {output} FROM {source} WHERE {where} {rest}"

    def query(self):
        source, columns = self.source(self.pick([0, 1, 2]))
        shown = ", ".join([*columns, *[self.condition(columns, [], 2)] * self.chance(0.4)])
        return f"SELECT {shown} FROM {source} WHERE {self.condition(columns, [], 2)}"


def test_random_queries_equal_plain_duckdb(engine):
    queries, answered = QUERIES if engine == "local" else QUERIES // 30, 0
    for seed in range(queries):
        query, data = Writer(seed).query(), tables(seed)
        rows = tr.sql(query, **{name: tr.table(table) for name, table in data.items()}).rows(engine=engine)
        actual = sorted((tuple(row.values()) for row in rows), key=rank)
        assert actual == sorted(plain_duckdb(query, data), key=rank), query
        answered += bool(rows)
    assert answered >= queries // 3
