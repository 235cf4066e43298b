"""Rewrites that hand a common shape of plan to a kernel. Each gives the rows of the plain plan."""

from tailrace.plan.rewrites import Rewrite

SHORTCUTS: tuple[Rewrite, ...] = ()
