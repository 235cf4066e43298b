"""A cascade: flows that run in the order that their data needs, and only if they are out of date."""

from collections import Counter
from collections.abc import Iterable, Mapping

from tailrace.engines.choice import ambient
from tailrace.engines.session import Engine
from tailrace.errors import PlanError, UsageError, listing, suggestion
from tailrace.plan.steps import building
from tailrace.run.flow import Flow
from tailrace.run.listeners import Listener
from tailrace.run.ordering import needs_of, require_one_writer
from tailrace.run.runnable import Runnable
from tailrace.run.statistics import Statistics

_LEAST_MEMORY = 512 << 20  # for each of the flows that run at once


class Cascade(Runnable):
    """Flows, listed in any order. One that reads another's output runs after it; up to `at_once` others run together.

    `flows` is in an order in which they can run, and `needs` gives the names of the flows that each one reads from.
    """

    def __init__(
        self,
        name: str,
        *flows: Flow,
        engine: str | Engine | None = None,
        settings: Mapping[str, object] | None = None,
        listeners: Iterable[Listener] = (),
        at_once: int = 4,
    ) -> None:
        with building("Cascade"):
            super().__init__(name, engine, settings, listeners)
            _check_flows(flows)
            if type(at_once) is not int or at_once < 1:
                raise PlanError(f"at_once is a whole number from 1, not {at_once!r}")
            require_one_writer(flows)
            self.needs = needs_of(flows)
        by_name = {flow.name: flow for flow in flows}
        self.flows = tuple(by_name[flow] for flow in self.needs)
        self.at_once = at_once

    def __repr__(self) -> str:
        return f'<Cascade "{self.name}": {listing(self.needs)}>'

    def run(
        self,
        engine: str | Engine | None = None,
        *,
        force: bool | str | Iterable[str] = False,
        only: str | Iterable[str] | None = None,
        dry_run: bool = False,
    ) -> Statistics:
        """Run each flow whose plan, code, parameters, inputs or outputs have changed. The result gives the reasons.

        Args:
            engine: For the flows that have none of their own.
            force: Run every flow, or those named, even if up to date.
            only: Leave all flows but these alone.
            dry_run: Say what would run, and touch nothing.
        """
        from tailrace.run.running import FlowRun
        from tailrace.run.scheduler import Scheduler

        settings = ambient().settings | self.settings
        engine = engine or self.engine or self.settings.get("tailrace.engine")
        runs = [
            FlowRun(flow, flow.engine or flow.settings.get("tailrace.engine") or engine, settings, in_cascade=True)
            for flow in self.flows
        ]
        at_once = max(1, min(self.at_once, settings.memory // _LEAST_MEMORY))
        scheduler = Scheduler(self.name, runs, self.needs, self.listeners, at_once)
        chosen = self._named(only or ()) or list(self.needs)
        forced = (list(self.needs) if force else []) if isinstance(force, bool) else self._named(force)
        return scheduler.rehearse(chosen, forced) if dry_run else scheduler.run(chosen, forced)

    def _named(self, names: str | Iterable[str]) -> list[str]:
        wanted = [names] if isinstance(names, str) else list(names)
        for name in wanted:
            if name not in self.needs:
                raise UsageError(f'no flow "{name}".{suggestion(str(name), self.needs)} Flows: {listing(self.needs)}')
        return wanted


def _check_flows(flows: tuple[Flow, ...]) -> None:
    if not flows:
        raise PlanError("a cascade needs at least one flow")
    for flow in flows:
        if not isinstance(flow, Flow):
            hint = "Unpack it with *" if isinstance(flow, list | tuple) else "Make one with Flow(name, sink)"
            raise PlanError(f"a cascade takes flows, not a {type(flow).__name__}. {hint}")
    for name, count in Counter(flow.name for flow in flows).items():
        if count > 1:
            raise PlanError(f'{count} flows are called "{name}". Give each a name of its own')
