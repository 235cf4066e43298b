"""Ctrl-C that reaches every thread that runs a flow, but never in the middle of a commit."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_shielded: set[int] = set()
_guard = threading.Lock()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back the first Ctrl-C or SIGTERM that Python would handle until the block ends. A second gets through."""
    with signals_held() if threading.current_thread() is threading.main_thread() else _thread_shielded():
        yield


def interrupt(thread: threading.Thread) -> bool:
    """Raise KeyboardInterrupt in a thread when it next runs Python. False if that is not safe just now."""
    import ctypes

    with _guard:
        if thread.ident is None or thread.ident in _shielded:
            return False
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(KeyboardInterrupt))
        return True


@contextmanager
def _thread_shielded() -> Iterator[None]:
    try:
        with _guard:
            _shielded.add(threading.get_ident())
        yield
    finally:
        _shielded.discard(threading.get_ident())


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
