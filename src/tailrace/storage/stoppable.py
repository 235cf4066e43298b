"""A thread to which Ctrl-C can be passed on.

An exception that is thrown into a thread from outside can land just after it took a lock, which then stays taken for
good. So the thread raises the exception itself, as a function starts or a loop turns, where that is safe.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from sys import monitoring
from types import FrameType

_TOOLS = (4, 3, 5, 2, 1, 0)  # first those that Python has not set aside for debuggers and the like
_MOMENTS = monitoring.events.PY_START, monitoring.events.JUMP
# Cut short, these would leave a module half imported or something open, or have the exception printed and ignored.
_LEFT_TO_FINISH = frozenset({"_find_and_load", "__exit__", "__del__", "finalize.__call__"})

_stopping: set[int] = set()
_shielded: set[int] = set()
_guard = threading.Lock()


class StoppableThread(threading.Thread):
    """Does its `work`, and then calls `ended` with what that raised, or None."""

    def __init__(self, name: str, work: Callable[[], object], ended: Callable[[BaseException | None], object]) -> None:
        super().__init__(name=name, daemon=True)
        self._work, self._ended = work, ended
        self._is_done = False

    def run(self) -> None:
        try:
            try:
                self._work()
            finally:
                _shielded.add(threading.get_ident())
        except BaseException as error:
            self._ended(error)
        else:
            self._ended(None)
        finally:
            self._finish()

    def stop(self) -> None:
        """Have the work raise KeyboardInterrupt, and again if it catches that and goes on."""
        with _guard:
            if self.ident is not None and not self._is_done:
                if not _stopping:
                    _watch()
                _stopping.add(self.ident)

    def _finish(self) -> None:
        with _guard:
            self._is_done = True
            if _stopping == {threading.get_ident()}:
                monitoring.free_tool_id(_tool_named("tailrace"))
            _stopping.discard(threading.get_ident())
            _shielded.discard(threading.get_ident())


@contextmanager
def shielded() -> Iterator[None]:
    """This thread is not stopped before the block ends."""
    _shielded.add(threading.get_ident())
    try:
        yield
    finally:
        _shielded.discard(threading.get_ident())


def _watch() -> None:
    monitoring.use_tool_id(tool := _tool_named(None), "tailrace")
    for moment in _MOMENTS:
        monitoring.register_callback(tool, moment, _raise_if_stopping)
    monitoring.set_events(tool, sum(_MOMENTS))


def _tool_named(name: str | None) -> int:
    return next(tool for tool in _TOOLS if monitoring.get_tool(tool) == name)


def _raise_if_stopping(*_: object) -> None:
    thread = threading.get_ident()
    if thread in _stopping and thread not in _shielded and _is_safe(sys._getframe(1)):
        raise KeyboardInterrupt


def _is_safe(frame: FrameType) -> bool:
    """The standard library's locks, queues and pools do not survive an exception at every point."""
    module = frame.f_globals.get("__name__", "")
    is_clearing_up = sys.exception() is not None
    if is_clearing_up or module == __name__ or module.partition(".")[0] in sys.stdlib_module_names:
        return False
    caller: FrameType | None = frame
    while caller and _LEFT_TO_FINISH.isdisjoint((caller.f_code.co_name, caller.f_code.co_qualname)):
        caller = caller.f_back
    return caller is None
