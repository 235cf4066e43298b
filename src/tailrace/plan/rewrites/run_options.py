"""Rewrites that apply a run's settings to a plan."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from tailrace.plan.nodes import Check, Filter, Node, Project, Scan, Transform, rebuild
from tailrace.plan.steps import Step, Trap
from tailrace.settings import CHECK_LEVELS


def apply_check_level(roots: Sequence[Node], settled: Callable[[Node], bool], level: str) -> list[Node]:
    """Remove the checks that are stricter than the run."""

    def change(node: Node) -> Node:
        off = isinstance(node, Check) and CHECK_LEVELS.index(node.level) > CHECK_LEVELS.index(level)
        return node.input if off else node

    return rebuild(*roots, change=change, stop=settled)


def apply_default_trap(roots: Sequence[Node], settled: Callable[[Node], bool], path: str | None) -> list[Node]:
    """Give the run's trap to every source and step that has none."""
    if not path:
        return list(roots)

    @cache
    def trapped(step: Step) -> Step:
        return replace(step, trap=Trap(path))

    def change(node: Node) -> Node:
        exposed = isinstance(node, Scan | Project | Filter | Check | Transform) and node.step.trap is None
        return replace(node, step=trapped(node.step)) if exposed else node

    return rebuild(*roots, change=change, stop=settled)
