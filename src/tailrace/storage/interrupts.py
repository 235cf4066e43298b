"""Keeps Ctrl-C out of the middle of a commit."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tailrace.storage.stoppable import shielded


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back the first Ctrl-C or SIGTERM that Python would handle until the block ends. A second gets through."""
    with signals_held() if threading.current_thread() is threading.main_thread() else shielded():
        yield


@contextmanager
def signals_held(on_signal: Callable[[], object] = lambda: None) -> Iterator[None]:
    """The main thread's part of `uninterrupted`. `on_signal` may hasten the end of the block."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    handlers = {number: handler for number, handler in handlers.items() if callable(handler)}
    held: list[int] = []

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def hold(number: int, _: object) -> None:
        held.append(number)
        restore()
        on_signal()

    for number in handlers:
        signal.signal(number, hold)
    try:
        yield
    finally:
        restore()
        for waiting in held:
            signal.raise_signal(waiting)
