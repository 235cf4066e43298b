"""A flow: sinks that are computed together and committed together."""

from collections.abc import Iterable, Mapping

from tailrace.dsl.sink import Sink
from tailrace.engines.choice import ambient
from tailrace.engines.session import Engine
from tailrace.errors import PlanError, listing
from tailrace.plan.steps import building
from tailrace.run.checkpoints import legs_of
from tailrace.run.listeners import Listener
from tailrace.run.ordering import require_one_writer
from tailrace.run.runnable import Runnable
from tailrace.run.statistics import Statistics


class Flow(Runnable):
    """Sinks that run as one. Work that they share is done once, and none is committed until all are staged.

    Its own `engine` and `settings` take the place of those of its cascade and of the command line.
    """

    def __init__(
        self,
        name: str,
        *sinks: Sink,
        engine: str | Engine | None = None,
        settings: Mapping[str, object] | None = None,
        listeners: Iterable[Listener] = (),
    ) -> None:
        with building("Flow"):
            super().__init__(name, engine, settings, listeners)
            self.sinks = sinks
            if not sinks:
                raise PlanError(f'the flow "{name}" has no sink. Give it one or more, as in pipe.write(path)')
            for sink in sinks:
                if not isinstance(sink, Sink):
                    hint = "Unpack it with *" if isinstance(sink, list | tuple) else "Make one with pipe.write(path)"
                    raise PlanError(f"a flow takes sinks, not a {type(sink).__name__}. {hint}")
            require_one_writer([self])
            legs_of([(sink.node, sink.target) for sink in sinks])  # a checkpoint that cannot be written shows now

    def __repr__(self) -> str:
        return f'<Flow "{self.name}": {listing(sink.target.path for sink in self.sinks)}>'

    def run(self, engine: str | Engine | None = None) -> Statistics:
        """Compute and commit every sink, whether or not anything has changed.

        If the last run did not finish, this one resumes from the checkpoints that are up to date.
        """
        from tailrace.run.running import FlowRun
        from tailrace.run.scheduler import Scheduler

        run = FlowRun(self, engine or self.engine, ambient().settings, in_cascade=False)
        return Scheduler(self.name, [run], {self.name: ()}).run(chosen=[self.name], forced=())
