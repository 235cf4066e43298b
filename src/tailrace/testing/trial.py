"""One run of a job under test, and what it produced."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tailrace.errors import listing, suggestion
from tailrace.testing.difference import TOLERANCE, Expected, Row, assert_rows

if TYPE_CHECKING:
    from tailrace.engines.session import Engine
    from tailrace.run.cascade import Cascade
    from tailrace.run.flow import Flow
    from tailrace.run.statistics import Statistics


@dataclass(frozen=True)
class Result:
    """The rows of every sink and trap, by the path that the job gave it."""

    statistics: Statistics
    sinks: Mapping[str, list[dict[str, Any]]]
    traps: Mapping[str, list[dict[str, Any]]]

    def assert_sink(
        self, path: str, expected: Expected, *, ordered: bool = False, tolerance: float = TOLERANCE
    ) -> None:
        """Fail unless a sink holds these rows; see `assert_rows`."""
        __tracebackhide__ = True
        rows = _pick("sink", path, self.sinks)
        assert_rows(rows, expected, ordered=ordered, tolerance=tolerance, what=f"rows of {path}")

    def assert_trap(self, path: str, expected: Sequence[Row]) -> None:
        """Fail unless a trap took one record for each of these. Only the keys given, such as `raw`, are compared."""
        __tracebackhide__ = True
        keys = {key for record in expected for key in record}
        records = [
            {key: value for key, value in record.items() if key in keys or not keys}
            for record in _pick("trap", path, self.traps)
        ]
        assert_rows(records, expected, what=f"records of {path}")

    def assert_counters(self, expected: Mapping[str, int]) -> None:
        """Fail unless the counters are these. One that was never raised is 0."""
        __tracebackhide__ = True
        found = self.statistics.counters
        wrong = [
            f"{name} is {found.get(name, 0):,}, not {expected.get(name, 0):,}"
            for name in {**expected, **found}
            if found.get(name, 0) != expected.get(name, 0)
        ]
        if wrong:
            raise AssertionError(f"counters: {'; '.join(wrong)}")


def run(
    job: Callable[..., Flow | Cascade],
    /,
    *arguments: object,
    sources: Mapping[str, object] | None = None,
    engine: str | Engine | None = None,
    settings: Mapping[str, object] | None = None,
    **parameters: object,
) -> Result:
    """Build and run a job in a temporary folder that stands in for every path, so no real one is read or written.

    Args:
        job: A job, or any function that returns a flow or a cascade. It gets `arguments` and `parameters`.
        sources: What each path that the job reads should hold: rows (dicts, tuples or an Arrow table);
            text or bytes, which go through the job's own scheme; or a `Path` of a real file or folder.
        engine: Where to run it.
        settings: As `-D` would give them.
    """
    from tailrace.engines.choice import using
    from tailrace.settings import Settings
    from tailrace.testing.sandbox import read_sinks, read_traps, sandbox

    given = Settings(settings)
    with sandbox(sources or {}), using(engine, given):
        work = job(*arguments, **parameters)
        statistics = work.run()
        return Result(statistics, read_sinks(work), read_traps(work, statistics, given))


def _pick(role: str, path: str, known: Mapping[str, list[dict[str, Any]]]) -> list[dict[str, Any]]:
    __tracebackhide__ = True
    if path not in known:
        raise AssertionError(f'the job has no {role} "{path}".{suggestion(path, known)} It has: {listing(known)}')
    return known[path]
