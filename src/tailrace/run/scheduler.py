"""Running flows in the order that they need, those that are independent at the same time."""

import contextvars
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue

from tailrace.errors import SourceError, TailraceError
from tailrace.run.listeners import Listener
from tailrace.run.running import FlowRun
from tailrace.run.shared_traps import shared_traps
from tailrace.run.statistics import Statistics
from tailrace.storage.stoppable import StoppableThread

_POLL_SECONDS = 0.1


class Scheduler:
    """After a failure, the flows that do not need the failed one still run."""

    def __init__(
        self,
        name: str,
        runs: Sequence[FlowRun],
        needs: Mapping[str, Sequence[str]],
        listeners: Sequence[Listener] = (),
        at_once: int = 1,
    ) -> None:
        self._name, self._needs, self._listeners, self._at_once = name, needs, listeners, at_once
        self._runs = {run.flow.name: run for run in runs}
        self._traps = shared_traps(runs)
        self._waiting: dict[str, FlowRun] = {}
        self._threads: dict[str, StoppableThread] = {}
        self._ended: SimpleQueue[tuple[str, BaseException | None]] = SimpleQueue()
        self._errors: list[BaseException] = []
        self._started = time.perf_counter()

    def rehearse(self, chosen: Collection[str], forced: Collection[str]) -> Statistics:
        """Say what a run would do, and touch nothing."""
        for name, run in self._choose(chosen).items():
            earlier = [other for other in self._needs[name] if self._runs[other].statistics.status == "would run"]
            if earlier:
                run.note("would run", f'it reads what "{earlier[0]}" would write')
                continue
            try:
                if run.decide(force=name in forced):
                    run.note("would run", run.statistics.reason)
            except SourceError as error:
                run.note("would run", f"and fail: {error}")
        return self._statistics()

    def run(self, chosen: Collection[str], forced: Collection[str]) -> Statistics:
        self._waiting = self._choose(chosen)
        try:
            with ExitStack() as locks:
                for trap in self._traps:
                    trap.reserve(locks)
                self._run_all(forced)
        except BaseException as error:
            self._stop_threads()
            self._errors.insert(0, error)
        if not self._errors:
            return self._statistics()
        first = self._errors[0]
        for other in self._errors:
            if other is not first and isinstance(other, Exception):
                first.add_note(f"Also: {other}")
        first.statistics = self._statistics()  # type: ignore[attr-defined]
        raise first

    def _choose(self, chosen: Collection[str]) -> dict[str, FlowRun]:
        for name, run in self._runs.items():
            if name not in chosen:
                run.note("skipped", "not selected")
        return {name: run for name, run in self._runs.items() if name in chosen}

    def _run_all(self, forced: Collection[str]) -> None:
        while self._waiting or self._threads:
            ready = [name for name in self._waiting if not any(map(self._is_pending, self._needs[name]))]
            if ready and len(self._threads) < self._at_once:
                run = self._waiting.pop(ready[0])
                alone = self._at_once == 1 or (len(ready) == 1 and not self._threads)
                self._start(run, force=ready[0] in forced, alone=alone)
            else:
                self._await_one()
            self._gather_traps()

    def _is_pending(self, name: str) -> bool:
        return name in self._waiting or name in self._threads

    def _start(self, run: FlowRun, *, force: bool, alone: bool) -> None:
        name = run.flow.name
        for other in self._needs[name]:
            if self._runs[other].statistics.status not in ("ran", "skipped"):
                return run.note("not started", f'it needs "{other}", which did not finish')
        try:
            is_due = run.decide(force=force)
            run.tidy()
            if is_due:
                for listener in self._listeners_of(run):
                    listener.started(run.flow)
                if not alone:
                    return self._spawn(run)
                run.execute()
        except BaseException as error:
            return self._end(run, error)
        return self._end(run, None)

    def _spawn(self, run: FlowRun) -> None:
        name, shares = run.flow.name, min(self._at_once, self._rivals(run.flow.name) + 1)
        work = partial(contextvars.copy_context().run, run.execute, shares)
        self._threads[name] = StoppableThread(f"flow {name}", work, lambda error: self._ended.put((name, error)))
        self._threads[name].start()

    def _rivals(self, name: str) -> int:
        """How many other flows may run while this one does: all but those that must wait for it."""
        later = {name}
        for other in self._waiting:
            if later.intersection(self._needs[other]):
                later.add(other)
        return len(self._threads) + sum(other not in later for other in self._waiting)

    def _await_one(self) -> None:
        with suppress(Empty):  # without a timeout, Ctrl-C could be left waiting if another thread took the signal
            name, error = self._ended.get(timeout=_POLL_SECONDS)
            del self._threads[name]
            self._end(self._runs[name], error)

    def _end(self, run: FlowRun, error: BaseException | None) -> None:
        if error is None:
            try:
                for listener in self._listeners_of(run):
                    listener.finished(run.flow, run.statistics)
            except Exception as listener_error:
                self._errors.append(_named(listener_error, run.flow.name))
            return
        message = (str(error) or type(error).__name__) if isinstance(error, Exception) else "interrupted"
        run.statistics = replace(run.statistics, status="failed", error=run.settings.redact(message))
        _named(error, run.flow.name)
        for listener in self._listeners_of(run):
            try:
                listener.failed(run.flow, error)
            except Exception as listener_error:
                error.add_note(f"A listener then failed too: {listener_error!r}")
        if not isinstance(error, Exception):
            raise error
        self._errors.append(error)

    def _gather_traps(self) -> None:
        for trap in [trap for trap in self._traps if not any(self._is_pending(run.flow.name) for run in trap.writers)]:
            self._traps.remove(trap)
            if any(run.statistics.status in ("ran", "skipped") for run in trap.writers):
                trap.gather()

    def _stop_threads(self) -> None:
        """Interrupt the running flows and wait for them to clear up. A second Ctrl-C stops waiting."""
        while alive := [name for name, thread in self._threads.items() if thread.is_alive()]:
            for name in alive:
                self._threads[name].stop()
                if session := self._runs[name].engine.session:
                    with suppress(Exception):  # it may have closed meanwhile
                        session.interrupt()
            self._threads[alive[0]].join(_POLL_SECONDS)
        for name in self._threads:
            with suppress(KeyboardInterrupt):
                run = self._runs[name]
                self._end(run, None if run.statistics.status == "ran" else KeyboardInterrupt())

    def _listeners_of(self, run: FlowRun) -> list[Listener]:
        return [*run.flow.listeners, *self._listeners]

    def _statistics(self) -> Statistics:
        flows = tuple(run.statistics for run in self._runs.values())
        return Statistics(self._name, flows, time.perf_counter() - self._started)


def _named(error: BaseException, flow: str) -> BaseException:
    """Put the flow's name on an error, which keeps its class so that callers can still catch it."""
    if isinstance(error, TailraceError) and error.args == (str(error),):
        error.args = (f'flow "{flow}": {error}',)
    else:
        error.add_note(f'In flow "{flow}"')
    return error
