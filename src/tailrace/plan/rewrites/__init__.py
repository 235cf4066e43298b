"""Named functions from plans to plans that give the same rows, and the order in which they run."""

from collections.abc import Callable, Sequence

from tailrace.plan.nodes import Node
from tailrace.plan.rewrites.filters import filter_early
from tailrace.plan.rewrites.narrowing import narrow_scans
from tailrace.plan.rewrites.pruning import prune_fields
from tailrace.plan.rewrites.ranges import join_on_ranges
from tailrace.plan.rewrites.run_options import apply_check_level, apply_default_trap
from tailrace.settings import Settings

# Whether a node has been rewritten already; it and all that feeds it are then left alone.
Settled = Callable[[Node], bool]
Rewrite = Callable[[Sequence[Node], Settled], list[Node]]


def prepare(
    roots: Sequence[Node], settled: Settled, settings: Settings, shortcuts: Sequence[Rewrite] = ()
) -> list[Node]:
    """Rewrite plans for one run. `shortcuts` are an engine's own rewrites."""
    roots = apply_check_level(roots, settled, settings.checks)
    roots = apply_default_trap(roots, settled, settings.get("tailrace.trap"))
    roots = filter_early(roots, settled)
    roots = join_on_ranges(roots, settled)
    roots = narrow_scans(roots, settled)
    roots = prune_fields(roots, settled)
    for shortcut in shortcuts:
        roots = shortcut(roots, settled)
    return roots
