"""Sends a file to the disk while it is still being written, so that a commit has little left to wait for."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tailrace.storage.place import LocalPlace

INTERVAL_SECONDS = 0.05


@contextmanager
def flushing(path: str) -> Iterator[None]:
    file, written = LocalPlace(path), threading.Event()
    failures: list[OSError] = []

    def flush() -> None:
        while not failures and not written.wait(INTERVAL_SECONDS):
            try:
                if file.exists():
                    file.sync()
            except OSError as error:
                failures.append(error)

    thread = threading.Thread(target=flush, name="tailrace-flush", daemon=True)
    thread.start()
    try:
        yield
    finally:
        written.set()
        thread.join()
    if failures:  # the system reports a failed write only once, so the commit would not learn of it
        raise failures[0]
