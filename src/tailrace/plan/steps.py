"""Where in the user's program a plan node was made, so that errors, traps and diagrams can point there."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType

from tailrace.errors import PlanError
from tailrace.frozen import frozen
from tailrace.plan.types import MissingField

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_BUNDLED_JOBS = _PACKAGE + "jobs" + os.sep


@dataclass(frozen=True)
class Trap:
    """A JSON lines file for rows that fail."""

    path: str
    limit: int | None = None  # the run fails once more rows than this are trapped
    allow_all: bool = False  # otherwise the run fails when a step traps every row that reaches it
    label: str = field(default="", compare=False, repr=False, kw_only=True)  # the path as the user wrote it


@frozen(eq=False)
class Step:
    """One call by the user, such as `join`. It may make several nodes, which then share it."""

    operation: str
    file: str = ""
    line: int = 0
    assembly: str | None = None  # the user's function that made the call
    pipe: str | None = None  # the name of the pipe that it was called on
    trap: Trap | None = None

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}: {self.operation}" if self.file else self.operation


_enclosing: ContextVar[Step | None] = ContextVar("enclosing step", default=None)


@contextmanager
def building(operation: str, pipe: str | None = None, trap: Trap | None = None) -> Iterator[Step]:
    """Open a step at the user's line, and put that line before any `PlanError` raised inside.

    An operation that is written with other operations stays one step: the outermost.
    """
    enclosing = _enclosing.get()
    step = _inner_step(enclosing, trap) if enclosing else _step_at_caller(operation, pipe, trap)
    token = _enclosing.set(step)
    try:
        yield step
    except PlanError as error:
        if error.located:
            raise
        if isinstance(error, MissingField):
            error.pipe = error.pipe or pipe
        located = PlanError(f"{step}: {error}")
        located.located = True
        raise located.with_traceback(error.__traceback__) from error.__cause__
    finally:
        _enclosing.reset(token)


@contextmanager
def within(step: Step | None) -> Iterator[None]:
    """Count the nodes built inside as part of `step`, or, given None, as steps of their own."""
    token = _enclosing.set(step)
    try:
        yield
    finally:
        _enclosing.reset(token)


def _inner_step(outer: Step, trap: Trap | None) -> Step:
    if trap is None or trap == outer.trap:
        return outer
    return Step(outer.operation, outer.file, outer.line, outer.assembly, outer.pipe, trap)


def _step_at_caller(operation: str, pipe: str | None, trap: Trap | None) -> Step:
    frame: FrameType | None = sys._getframe(1)
    while frame and _is_ours(frame):
        frame = frame.f_back
    if frame is None:
        return Step(operation, pipe=pipe, trap=trap)
    function = frame.f_code.co_name
    assembly = None if function.startswith("<") else function
    return Step(operation, frame.f_code.co_filename, frame.f_lineno, assembly, pipe, trap)


def _is_ours(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    in_library = file.startswith(_PACKAGE) and not file.startswith(_BUNDLED_JOBS)
    return in_library or frame.f_globals.get("__name__") == "contextlib"
