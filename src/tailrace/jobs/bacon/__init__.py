"""Bacon numbers: how many movies it takes to link each actor to one chosen actor."""

from tailrace.jobs.bacon.job import bacon

__all__ = ["bacon"]
