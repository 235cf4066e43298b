"""A second Ctrl-C ends the process, also while a library's call keeps Python from handling the first."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_ECHO_SECONDS = 0.5  # a program that wraps this one may pass on a signal that the terminal has sent to both
_GRACE_SECONDS = 2

os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))  # a child's signals are not ours


@contextmanager
def quitting_at_second_signal() -> Iterator[None]:
    """To outputs that is a kill, which the next run clears up after."""
    (reading, writing), ended = os.pipe(), threading.Event()
    os.set_blocking(writing, False)
    before = signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=(reading, ended), name="tailrace-signals", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        signal.set_wakeup_fd(before)
        os.close(writing)


def _watch(descriptor: int, ended: threading.Event) -> None:
    with open(descriptor, "rb", buffering=0) as numbers:
        received = iter(lambda: numbers.read(1), b"")
        times = (time.monotonic() for number in received if ord(number) in (signal.SIGINT, signal.SIGTERM))
        first = next(times, 0)
        if any(later > first + _ECHO_SECONDS for later in times) and not ended.wait(_GRACE_SECONDS):
            try:
                os.write(2, b"error: interrupted twice. The next run removes what was staged\n")
            finally:
                os._exit(128 + signal.SIGINT)
