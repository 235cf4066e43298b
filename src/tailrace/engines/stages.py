"""Running queries on a session, as named and timed stages."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tailrace.engines.ledger import Ledger, StageTime
from tailrace.engines.session import Context, GuardTripped, Session
from tailrace.engines.sql.names import GUARD_MARK
from tailrace.errors import EngineError, RowError
from tailrace.plan.steps import Step

_GUARD_MESSAGE = re.compile(rf"{GUARD_MARK} (\d+):(?!' \|\|)(.*?)(?::{GUARD_MARK}|\Z)", re.DOTALL)
_LONGEST_REASON = 1000


class TrapNeeded(Exception):
    """A run that took its data to be clean met a row for a trap."""


@dataclass
class Stage:
    name: str
    rows: int | None = None


class Stages:
    def __init__(self, session: Session, context: Context, ledger: Ledger) -> None:
        self._session, self._context, self._ledger = session, context, ledger
        self._guarded: list[Step] = []

    def guard_number(self, step: Step) -> int:
        """The number by which a guard in SQL tells us its step."""
        self._guarded.append(step)
        return len(self._guarded) - 1

    @contextmanager
    def running(self, name: str) -> Iterator[Stage]:
        stage, observer, started = Stage(name), self._context.observer, time.perf_counter()
        self._session.label(name)
        if observer:
            observer.stage_started(self._context.name, name)
        try:
            yield stage
        except GuardTripped as tripped:
            raise self._failure(tripped.message) from None
        seconds = time.perf_counter() - started
        self._ledger.outcome.stages.append(StageTime(name, stage.rows, seconds))
        if observer:
            observer.stage_finished(self._context.name, name, stage.rows, seconds)

    def _failure(self, message: str) -> Exception:
        found = _GUARD_MESSAGE.search(message)
        if not found:  # an error that merely quotes the query
            return EngineError(message)
        step = self._guarded[int(found[1])]
        return TrapNeeded() if step.trap else RowError(f"{step}: {found[2][:_LONGEST_REASON]}")
