"""The end of a pipe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tailrace.dsl.hints import missing_method
from tailrace.plan.nodes import Node
from tailrace.plan.steps import Step, building
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    from tailrace.dsl.pipe import Pipe
    from tailrace.schemes.output import Target


@dataclass(frozen=True, eq=False)
class Sink:
    """Rows and where they go. Nothing is written until a `Flow` that holds it runs."""

    node: Node
    target: Target
    step: Step

    def read(self) -> Pipe:
        """A pipe over what this sink will hold, for a later flow. It touches no file."""
        from tailrace.dsl.sources import scanning
        from tailrace.schemes.source import Source

        target = self.target
        with building("read") as step:
            # A declared schema may store other types than the pipe's, and fill more fields with defaults.
            stored = target.scheme.fields or target.fields
            kept = target.fields.pick(name for name in target.fields if name in stored or name in target.partition_by)
            fields = Fields({**kept, **stored})
            return scanning(step, Source.of_output(target.path, target.scheme, fields, target.partition_by))

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise missing_method(self, "a sink", name)

    def __repr__(self) -> str:
        return f"Sink({self.target.path}); to write it, run tr.Flow(name, sink).run()"
