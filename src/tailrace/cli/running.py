"""`tailrace run`: build a job's flows, run them in view of the user, and account for what happened."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from tailrace.cli.finding import AnyJob
from tailrace.cli.invocation import Invocation, read_invocation
from tailrace.cli.options import RUN_OPTIONS, in_effect
from tailrace.cli.terminal import Terminal, message_of
from tailrace.errors import TailraceError
from tailrace.report.extras import Report
from tailrace.report.saving import PAGE_START, STATISTICS_START, require_writable, save
from tailrace.run.job import signature_of
from tailrace.run.statistics import Statistics, statistics_of

if TYPE_CHECKING:
    from tailrace.run.cascade import Cascade
    from tailrace.run.flow import Flow


def run(words: Sequence[str], terminal: Terminal, job: AnyJob | None = None) -> None:
    invocation = read_invocation("run", RUN_OPTIONS, words, terminal, job)
    if invocation.settings.engine == "local":
        from tailrace.storage.database import start_early

        start_early()
    with in_effect(invocation.settings):
        _Run(invocation, terminal).carry_out()


class _Run:
    def __init__(self, invocation: Invocation, terminal: Terminal) -> None:
        self._invocation, self._options, self._terminal = invocation, invocation.options, terminal
        self._work: Flow | Cascade | None = None
        self._statistics: Statistics | None = None
        self._report = Report(wanted=bool(self._options.report))
        self._results = sys.stderr if self._options.stats == "-" else sys.stdout  # the JSON must stand alone

    def carry_out(self) -> None:
        if self._options.report:
            require_writable(self._options.report, PAGE_START)
        if self._options.stats not in (None, "-"):
            require_writable(self._options.stats, STATISTICS_START)
        try:
            with redirect_stdout(self._results):
                self._attempt_and_mend()
                if not self._options.dry_run:
                    self._call_endings()
        except BaseException as error:
            self._account(None if isinstance(error, SystemExit) and not error.code else message_of(error))
            raise
        self._account(None)

    def _attempt_and_mend(self) -> None:
        remedies = self._invocation.job.remedies
        try:
            return self._attempt()
        except tuple(remedies) as error:
            remedy = next(remedy for kind, remedy in remedies.items() if isinstance(error, kind))
            changes = _call_by_name(remedy, self._invocation.values, error=error)
        self._invocation = self._invocation._replace(values={**self._invocation.values, **changes})
        return self._attempt()

    def _attempt(self) -> None:
        from tailrace.run.cascade import Cascade

        options = self._options
        self._work = work = self._invocation.build(self._terminal)
        try:
            with self._progress():
                if isinstance(work, Cascade) or options.only or options.dry_run:
                    cascade = work if isinstance(work, Cascade) else Cascade(work.name, work)
                    force = bool(options.force) or cascade is not work  # a lone flow always runs
                    self._statistics = cascade.run(force=force, only=options.only, dry_run=bool(options.dry_run))
                else:
                    self._statistics = work.run()
        except BaseException as error:
            self._statistics = statistics_of(error)
            if isinstance(error, SystemExit):  # its status may be 0, though the outputs are not written
                raise TailraceError(f"the run was cut short by {message_of(error)}") from error
            raise

    def _call_endings(self) -> None:
        from tailrace.engines.choice import using

        assert self._work
        # With the run's trap in effect, a pipe run here would replace the rows that the run has just put in it.
        settings = self._invocation.settings | self._work.settings | {"tailrace.trap": ""}
        with using(self._work.engine, settings):
            for ending in self._invocation.job.endings:
                _call_by_name(ending, self._invocation.values, result=self._statistics, report=self._report)

    @contextmanager
    def _progress(self) -> Iterator[None]:
        from tailrace.engines.choice import using
        from tailrace.report.progress import progress_display

        if self._options.quiet:
            yield
        else:
            with closing(progress_display(self._terminal.redact)) as display, using(observer=display):
                yield

    def _account(self, failure: str | None) -> None:
        title = self._work.name if self._work else self._invocation.job.name
        options, statistics, redact = self._options, self._statistics, self._terminal.redact
        if statistics and options.dry_run:
            print(redact(statistics.summary()), file=self._results)
        elif statistics and not options.quiet and (statistics.succeeded or len(statistics.flows) > 1):
            self._terminal.say(statistics.summary())
        if options.stats:
            text = _statistics_json(statistics or Statistics(title, ()), failure, redact)
            if options.stats == "-":
                print(text)
            else:
                save(options.stats, text.encode(), STATISTICS_START)
        if options.report:
            from tailrace.report.page import page

            html = page(title, self._work, statistics, self._report, failure, redact)
            save(options.report, html.encode(errors="backslashreplace"), PAGE_START)


def _statistics_json(statistics: Statistics, failure: str | None, redact: Callable[[str], str]) -> str:
    """Also a run that failed before any flow started writes this, so that nobody reads an earlier run's."""
    import json

    def redacted(value: Any) -> Any:
        if isinstance(value, dict):
            return {redact(key): redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [redacted(item) for item in value]
        return redact(value) if isinstance(value, str) else value

    numbers = json.loads(statistics.to_json())
    return json.dumps(redacted({**numbers, "succeeded": not failure, "error": failure}), indent=2)


def _call_by_name[T](hook: Callable[..., T], parameters: Mapping[str, object], **extras: object) -> T:
    offered = {**extras, **parameters}
    return hook(**{name: offered[name] for name in signature_of(hook).parameters})
