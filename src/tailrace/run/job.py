"""A job: a function that builds a flow or a cascade, and whose parameters are its command line."""

from __future__ import annotations

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NoReturn

from tailrace.errors import PlanError, listing, suggestion

if TYPE_CHECKING:
    from tailrace.run.cascade import Cascade
    from tailrace.run.flow import Flow
    from tailrace.settings import Settings


class Job[**Parameters, Work: Flow | Cascade]:
    """What `@tr.job` makes of a function. Calling it builds the flow or cascade, and runs nothing."""

    def __init__(self, function: Callable[Parameters, Work]) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.name = function.__name__
        self.endings: list[Callable[..., object]] = []
        self.remedies: dict[type[Exception], Callable[..., Mapping[str, object]]] = {}

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Work:
        from tailrace.run.runnable import Runnable

        work = self.function(*args, **kwargs)
        if not isinstance(work, Runnable):
            raise PlanError(
                f'the job "{self.name}" returned {type(work).__name__}, not a flow or a cascade. '
                f'End it with: return tr.Flow("{self.name}", pipe.write(path))'
            )
        return work

    def __repr__(self) -> str:
        return f"<job {self.name}>"

    def after[Ending: Callable[..., object]](self, ending: Ending) -> Ending:
        """Name a function to call when the command line has run this job with success, to print or chart results.

        It is given those of these that it names: `result` (the run's `Statistics`), `report` (a `Report`,
        for tables and charts), and the job's own parameters.
        """
        self._check_names(ending, "result", "report")
        self.endings.append(ending)
        return ending

    def retry[Remedy: Callable[..., Mapping[str, object]]](self, kind: type[Exception]) -> Callable[[Remedy], Remedy]:
        """Name a function that mends the parameters when a run from the command line fails with this kind of error.

        It is given `error` and those of the job's parameters that it names, and returns new values by name.
        The job then runs once more.
        """

        def register(remedy: Remedy) -> Remedy:
            self._check_names(remedy, "error")
            self.remedies[kind] = remedy
            return remedy

        return register

    def main(self, argv: Sequence[str] | None = None) -> NoReturn:
        """Run the job as `tailrace run` would, with this process's arguments, and exit with its status."""
        from tailrace.cli.main import job_main

        job_main(self, argv)

    def _check_names(self, hook: Callable[..., object], *extras: str) -> None:
        offered = (*extras, *signature_of(self.function).parameters)
        for name in signature_of(hook).parameters:
            if name not in offered:
                raise PlanError(
                    f'{hook.__name__} asks for "{name}", which the job "{self.name}" does not have.'
                    f"{suggestion(name, offered)} It can take: {listing(offered)}"
                )


def job[**Parameters, Work: Flow | Cascade](function: Callable[Parameters, Work]) -> Job[Parameters, Work]:
    """Make a job of a function that returns a flow or a cascade.

    Parameters without a default become the command line's arguments, and the others its options.
    The docstring, with its `Args:` section, becomes `--help`.
    """
    return Job(function)


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """A user's annotations may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def current_settings() -> Settings:
    """The settings of the job or flow that is being built or run. Outside one, there are none."""
    from tailrace.engines.choice import ambient

    return ambient().settings
