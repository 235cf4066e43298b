"""An in-memory DuckDB database, lent to one run at a time. A new one costs more than a small run does."""

import os
from contextlib import suppress

import duckdb

_idle: list[duckdb.DuckDBPyConnection] = []
os.register_at_fork(after_in_child=_idle.clear)


def borrow(memory: int, threads: int, spill_folder: str) -> duckdb.DuckDBPyConnection:
    try:
        database = _idle.pop()
    except IndexError:
        database = duckdb.connect(config={"autoinstall_known_extensions": False, "python_enable_replacements": False})
    folder = spill_folder.replace("'", "''")
    database.execute(f"SET memory_limit = '{memory}B'; SET threads = {threads}; SET temp_directory = '{folder}'")
    return database


def give_back(database: duckdb.DuckDBPyConnection, leftovers: list[str]) -> None:
    """Drop the run's tables and views, and keep the database, unless it has spilled: it is then tied to its folder."""
    with suppress(duckdb.Error):
        if not _idle:
            database.execute("".join(f"DROP {leftover}; " for leftover in leftovers) + "SET temp_directory = ''")
            _idle.append(database)
            return
    database.close()
