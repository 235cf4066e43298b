"""Callbacks for a flow's start, end and failure."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tailrace.run.flow import Flow
    from tailrace.run.statistics import FlowStatistics


class Listener:
    """Override the events that you want, and pass an instance in a flow's or a cascade's `listeners`.

    Calls come one at a time, from the thread that called `run`. An exception in one fails the run.
    """

    def started(self, flow: Flow) -> None:
        """The flow is about to run. A skipped flow does not start."""

    def finished(self, flow: Flow, statistics: FlowStatistics) -> None:
        """The flow's outputs are committed, or it was skipped because they were up to date."""

    def failed(self, flow: Flow, error: BaseException) -> None:
        """The flow failed or was interrupted. `run` raises once the flows that are still running have ended."""
