"""Setting the shared DuckDB database up for one run, and clearing it afterwards."""

import json
from collections.abc import Iterable
from weakref import WeakKeyDictionary

import duckdb

from tailrace.storage.database import borrow, give_back

_LEAST_TO_SHARE = 1 << 30  # of memory; under a lower limit, the next user might fail to sniff a file
_ROW_BY_ROW = {"PROJECTION", "FILTER", "UNNEST"}
_sizes: WeakKeyDictionary[duckdb.DuckDBPyConnection, tuple[int, int]] = WeakKeyDictionary()


def open_database(memory: int, threads: int, spill_folder: str) -> duckdb.DuckDBPyConnection:
    database, folder = borrow(), spill_folder.replace("'", "''")
    if _sizes.get(database) != (memory, threads):  # setting the limit flushes the allocator, even to the same value
        database.execute(f"SET memory_limit = '{memory}B'; SET threads = {threads}")
        _sizes[database] = memory, threads
    # Without large buffers, a few thousand long texts would not fit in one batch.
    database.execute(f"SET temp_directory = '{folder}'; SET GLOBAL arrow_large_buffer_size = true")
    return database


def clear_database(database: duckdb.DuckDBPyConnection, tables: Iterable[str]) -> None:
    """Drop the run's tables and give the database back, unless it has spilled and is tied to its folder."""
    if _sizes[database][0] < _LEAST_TO_SHARE:
        return database.close()
    try:
        database.execute("".join(f"DROP TABLE IF EXISTS {name}; " for name in tables) + "SET temp_directory = ''")
    except duckdb.Error:
        database.close()
    else:
        give_back(database)


def register(cursor: duckdb.DuckDBPyConnection, name: str, stream: object, about_rows: int | None) -> None:
    """Name an Arrow stream for one query.

    DuckDB takes every stream for one row, and would build a join's hash table on the larger side. A branch that seems
    to have `about_rows`, and gives none, is the one way to tell it better.
    """
    if not about_rows:
        cursor.register(name, stream)
        return
    columns = cursor.register(f"{name}_stream", stream).table(f"{name}_stream").columns
    nothing = f"SELECT NULL AS {columns[0]} FROM (FROM range({about_rows}) LIMIT (SELECT CAST(random() * 0 AS INT)))"
    cursor.execute(f"CREATE TEMP VIEW {name} AS FROM {name}_stream UNION ALL BY NAME {nothing}")


def keeps_order(cursor: duckdb.DuckDBPyConnection, sql: str) -> bool:
    """Whether DuckDB takes one scan's rows through the query in order. It makes joins of some tests, such as IN."""
    [(_, plan)] = cursor.execute(f"EXPLAIN (FORMAT json) {sql}").fetchall()
    [operator] = json.loads(plan)
    while operator["name"] in _ROW_BY_ROW:
        [operator] = operator["children"]
    return not operator["children"]
