"""One flow in one run: deciding which of its legs to run, running them, and adding up their accounts."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from tailrace.engines.choice import ambient, choose, using
from tailrace.engines.execute import write
from tailrace.engines.ledger import Outcome
from tailrace.engines.session import Context, Engine, Session
from tailrace.plan import nodes as n
from tailrace.run.checkpoints import Leg, legs_of
from tailrace.run.fingerprint import Fingerprint, reason_to_run
from tailrace.run.statistics import FlowStatistics, Status, total
from tailrace.schemes.output import Terms
from tailrace.settings import Settings
from tailrace.storage.files import absolute
from tailrace.storage.place import Place
from tailrace.storage.staging import clear_leftovers

if TYPE_CHECKING:
    from tailrace.run.flow import Flow


class FlowRun:
    def __init__(self, flow: Flow, engine: str | Engine | None, settings: Settings, *, in_cascade: bool) -> None:
        self.flow = flow
        self.settings = settings | flow.settings
        self.engine = _Interruptible(choose(engine or flow.settings.get("tailrace.engine"), self.settings))
        writes = [(sink.node, sink.target) for sink in flow.sinks]
        self.legs = legs_of(writes, all_trapped=bool(self.settings.get("tailrace.trap")))
        self.detours: list[dict[str, str]] = [{} for _ in self.legs]
        self.statistics = FlowStatistics(flow.name, "not started")
        self._in_cascade = in_cascade
        self._due: list[tuple[Leg, Terms]] = []

    @contextmanager
    def in_effect(self) -> Iterator[None]:
        with using(self.engine.inner, self.settings), self.engine.file_systems(self.settings):
            yield

    def traps_of(self, leg: Leg) -> dict[str, str]:
        """Each trap's absolute path, and that path as the user wrote it."""
        traps = [node.step.trap for node in n.walk(*(node for node, _ in leg.writes)) if node.step.trap]
        default = self.settings.get("tailrace.trap")
        return {trap.path: trap.label for trap in traps} | ({absolute(default): default} if default else {})

    def decide(self, *, force: bool) -> bool:
        """Work out what there is to do, and say whether that is anything."""
        every, stale = [], []
        with self.in_effect():
            for leg, detours in zip(self.legs, self.detours, strict=True):
                fingerprint = Fingerprint.of(leg, self.settings)
                traps = [detours.get(path, path) for path in self.traps_of(leg)]
                every.append((leg, Terms(fingerprint.record, self._in_cascade, detours)))
                needed = not force and (self._in_cascade or len(self.legs) > 1)
                stale.append(reason_to_run(leg.targets, traps, fingerprint) if needed else None)
        if not any(stale):
            self._due = every if force or not self._in_cascade else []
            self.note(
                "not started" if self._due else "skipped", "forced" if force else "" if self._due else "up to date"
            )
            return bool(self._due)
        self._due = [pair for pair, reason in zip(every[:-1], stale, strict=False) if reason] + every[-1:]
        reasons = [stale[-1] or next(filter(None, stale))] if self._in_cascade else []
        reused = [leg.targets[0].path for leg, reason in zip(self.legs[:-1], stale, strict=False) if not reason]
        self.note("not started", "; ".join(reasons + [f"resumed from {path}" for path in reused[-1:]]))
        return True

    def tidy(self) -> None:
        """Clear what a killed run left at the outputs that this run has no need to write."""
        due = [leg for leg, _ in self._due]
        with self.in_effect():
            for leg, detours in zip(self.legs, self.detours, strict=True):
                if leg not in due:
                    files = [(detours.get(path, path), True) for path in self.traps_of(leg)]
                    for path, single_file in files + [(each.location, each.single_file) for each in leg.targets]:
                        clear_leftovers(Place.of(path), single_file=single_file)

    def note(self, status: Status, reason: str) -> None:
        self.statistics = replace(self.statistics, status=status, reason=reason)

    def execute(self, shares: int = 1) -> None:
        """Run the legs that are due. The local engine's memory is split into `shares`, for flows that run at once."""
        settings = self.settings
        if default_trap := settings.get("tailrace.trap"):  # a step may name the same file
            settings |= {"tailrace.trap": absolute(default_trap)}
        if shares > 1 and self.engine.name == "local":
            settings |= {"tailrace.memory": settings.memory // shares}
        context = Context(self.flow.name, settings, ambient().observer)
        self.statistics = replace(self.statistics, engine=self.engine.name, started=time.time())
        started = time.perf_counter()
        try:
            with self.in_effect():
                for leg, terms in self._due:
                    self._write(leg, terms, context)
            self.statistics = replace(self.statistics, status="ran")
        finally:
            self.statistics = replace(self.statistics, seconds=time.perf_counter() - started)

    def _write(self, leg: Leg, terms: Terms, context: Context) -> None:
        try:
            self._add(write(self.engine, context, leg.writes, terms), self.traps_of(leg))
        except BaseException as error:
            self._add(getattr(error, "outcome", Outcome()), self.traps_of(leg))
            raise

    def _add(self, outcome: Outcome, labels: Mapping[str, str]) -> None:
        so_far = self.statistics
        trapped = {labels.get(path, path): rows for path, rows in outcome.trapped.items()}
        samples = {labels.get(path, path): rows for path, rows in outcome.samples.items()}
        self.statistics = replace(
            so_far,
            read={**so_far.read, **outcome.read},  # a source that two legs read has its rows only once
            written={**so_far.written, **outcome.written},
            trapped=total([so_far.trapped, trapped]),
            counters=total([so_far.counters, outcome.counters]),
            stages=[*so_far.stages, *outcome.stages],
            samples={**samples, **so_far.samples},
        )


class _Interruptible(Engine):
    """Remembers its latest session, so that another thread can stop it."""

    def __init__(self, inner: Engine) -> None:
        self.inner, self.name = inner, inner.name
        self.session: Session | None = None

    def open(self, context: Context) -> Session:
        self.session = self.inner.open(context)
        return self.session

    def file_systems(self, settings: Settings) -> AbstractContextManager[object]:
        return self.inner.file_systems(settings)
