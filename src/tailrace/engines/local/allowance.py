"""A run's budget of memory for the rows that it holds."""

import threading


class Allowance:
    """Bytes of memory that held streams share."""

    def __init__(self, size: int) -> None:
        self._left = size
        self._lock = threading.RLock()

    def take(self, size: int) -> bool:
        with self._lock:
            enough = size <= self._left
            self._left -= size * enough
            return enough

    def give_back(self, size: int) -> None:
        with self._lock:
            self._left += size
