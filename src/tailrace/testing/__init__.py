"""Run a real job on rows that a test supplies, and assert on its sinks, traps and counters."""

from tailrace.testing.difference import assert_rows
from tailrace.testing.trial import Result, run

__all__ = ["Result", "assert_rows", "run"]
