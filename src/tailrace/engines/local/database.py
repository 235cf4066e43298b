"""An in-memory DuckDB database, lent to one run at a time. A new one costs more than a small run does."""

import os
from collections.abc import Iterable
from contextlib import suppress
from weakref import WeakKeyDictionary

import duckdb

_idle: list[duckdb.DuckDBPyConnection] = []
_sizes: WeakKeyDictionary[duckdb.DuckDBPyConnection, tuple[int, int]] = WeakKeyDictionary()
os.register_at_fork(before=_idle.clear)  # a child has none of its threads, and would crash on closing it


def borrow(memory: int, threads: int, spill_folder: str) -> duckdb.DuckDBPyConnection:
    try:
        database = _idle.pop()
    except IndexError:
        database = duckdb.connect(config={"autoinstall_known_extensions": False, "python_enable_replacements": False})
    folder = spill_folder.replace("'", "''")
    if _sizes.get(database) != (memory, threads):  # setting the limit flushes the allocator, even to the same value
        database.execute(f"SET memory_limit = '{memory}B'; SET threads = {threads}")
        _sizes[database] = memory, threads
    database.execute(f"SET temp_directory = '{folder}'")
    return database


def give_back(database: duckdb.DuckDBPyConnection, tables: Iterable[str]) -> None:
    """Drop the run's tables and keep the database, unless it has spilled: it is then tied to its folder."""
    with suppress(duckdb.Error):
        if not _idle:
            database.execute("".join(f"DROP TABLE IF EXISTS {name}; " for name in tables) + "SET temp_directory = ''")
            _idle.append(database)
            return
    database.close()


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
