"""An in-memory DuckDB database, lent to one user at a time. A new one costs more than a small run does."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from tailrace.storage.interrupts import interrupts_restored

_idle: list[duckdb.DuckDBPyConnection] = []
_starting: list[threading.Thread] = []


def start_early() -> None:
    """Start a database on another core, while this one imports what the run needs."""
    if not _idle and not _starting:
        _starting.append(threading.Thread(target=lambda: give_back(_connect()), name="tailrace-connect"))
        _starting[0].start()


def borrow() -> duckdb.DuckDBPyConnection:
    _await_start()
    try:
        return _idle.pop()
    except IndexError:
        return _connect()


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
        with interrupts_restored(), database.cursor() as cursor:
            cursor.execute("SET enable_progress_bar_print = false")
            yield cursor
    finally:
        give_back(database)


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "python_enable_replacements": False})


def _await_start() -> None:
    for thread in _starting:
        thread.join()


def _before_fork() -> None:
    """A child has none of a database's threads, and would crash on closing it."""
    _await_start()
    _idle.clear()


os.register_at_fork(before=_before_fork)
