"""An in-memory DuckDB database, lent to one user at a time. A new one costs more than a small run does."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

_idle: list[duckdb.DuckDBPyConnection] = []
os.register_at_fork(before=_idle.clear)  # a child has none of its threads, and would crash on closing it


def borrow() -> duckdb.DuckDBPyConnection:
    try:
        return _idle.pop()
    except IndexError:
        return duckdb.connect(config={"autoinstall_known_extensions": False, "python_enable_replacements": False})


def give_back(database: duckdb.DuckDBPyConnection) -> None:
    """Keep a database that holds no table for the next user."""
    if _idle:
        database.close()
    else:
        _idle.append(database)


@contextmanager
def borrowed() -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection for a question or two about a file."""
    database = borrow()
    try:
        with database.cursor() as cursor:
            cursor.execute("SET enable_progress_bar_print = false")
            yield cursor
    finally:
        give_back(database)
