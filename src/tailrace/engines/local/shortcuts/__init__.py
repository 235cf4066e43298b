"""Rewrites that run a common shape of plan a quicker way. Each gives the rows of the plain plan."""

from tailrace.engines.local.shortcuts.aligned_joins import align_joins
from tailrace.engines.local.shortcuts.collecting import gather_groups
from tailrace.engines.local.shortcuts.narrow_holding import hold_narrowly
from tailrace.engines.local.shortcuts.top_rows import bound_top_rows
from tailrace.engines.match_counts import count_matches_by_piece
from tailrace.plan.rewrites import Rewrite

SHORTCUTS: tuple[Rewrite, ...] = (count_matches_by_piece, gather_groups, bound_top_rows, align_joins, hold_narrowly)
