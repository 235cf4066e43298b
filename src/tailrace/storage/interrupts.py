"""Ctrl-C that stops a run, but never in the middle of a commit."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType

from tailrace.storage.stoppable import StoppableThread, shielded

_POLL_SECONDS = 0.1

type _Handler = Callable[[int, FrameType | None], object]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back the first Ctrl-C or SIGTERM that Python would handle until the block ends. A second gets through."""
    with signals_held(), shielded():
        yield


@contextmanager
def signals_held(on_signal: Callable[[], object] = lambda: None) -> Iterator[None]:
    """The main thread's part of `uninterrupted`, and nothing elsewhere. `on_signal` may hasten the block's end."""
    handlers = _handlers()
    held: list[int] = []

    def hold(number: int, _: object) -> None:
        held.append(number)
        _install(handlers)
        on_signal()

    _install(dict.fromkeys(handlers, hold))
    try:
        yield
    finally:
        _install(handlers)
        for waiting in held:
            handlers[waiting](waiting, None)


@contextmanager
def interrupts_restored() -> Iterator[None]:
    """Ctrl-C leaves the block as itself. DuckDB makes an ordinary error of it, after which a cascade would go on."""
    handlers = _handlers()
    raised: list[BaseException] = []

    def note(number: int, frame: FrameType | None) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            raised.append(error)
            raise

    _install(dict.fromkeys(handlers, note))
    try:
        yield
    except Exception:
        if raised and not isinstance(raised[-1], Exception):
            raise raised[-1] from None
        raise
    finally:
        _install({number: handler for number, handler in handlers.items() if signal.getsignal(number) is note})


def cancellable[T](call: Callable[[], T], cancel: Callable[[], object]) -> T:
    """Make a long call into a library that is deaf to signals. It runs on another thread, so that this one hears."""
    if not _handlers():
        return call()
    results: list[T] = []
    errors: list[BaseException | None] = []
    thread = StoppableThread("tailrace-call", lambda: results.append(call()), errors.append)
    try:
        with signals_held():
            thread.start()
        while thread.is_alive():
            thread.join(_POLL_SECONDS)  # the system may hand a signal to any thread, which would not end this wait
    finally:
        while thread.is_alive():
            cancel()
            thread.join(_POLL_SECONDS)
    if (error := errors.pop()) is not None:
        raise error
    return results.pop()


def _handlers() -> dict[int, _Handler]:
    """Python's handlers of the signals that stop a run, if this thread is the one that calls them."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    return {number: handler for number in numbers if callable(handler := signal.getsignal(number))}


def _install(handlers: Mapping[int, _Handler]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler)
