"""Which flows need which, from the paths that they read and write."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import TYPE_CHECKING

from tailrace.errors import PlanError
from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.schemes.source import Source
from tailrace.storage.files import absolute, is_local

if TYPE_CHECKING:
    from tailrace.run.flow import Flow

Segments = tuple[str, ...]


@frozen
class _Written:
    segments: Segments
    path: str
    flow: str
    role: str  # output, checkpoint or trap


def require_one_writer(flows: Sequence[Flow]) -> None:
    """Refuse two writers of one path, or of one inside the other. Steps and flows may share a trap."""
    for outer, inner in pairwise(sorted(_written(flows), key=lambda written: written.segments)):
        same = outer.segments == inner.segments
        if inner.segments[: len(outer.segments)] != outer.segments or (same and outer.role == inner.role == "trap"):
            continue
        first, second = (f"the {each.role} {each.path}" for each in (outer, inner))
        if outer.flow != inner.flow:
            first, second = f'{first} of flow "{outer.flow}"', f'{second} of flow "{inner.flow}"'
        clash = f"{first} and {second} both write the same path" if same else f"{second} lies inside {first}"
        raise PlanError(f"{clash}. Give each a path of its own")


def needs_of(flows: Sequence[Flow]) -> dict[str, tuple[str, ...]]:
    """For each flow, in an order in which they can run, those that write what it reads."""
    written = _written(flows)
    needs: dict[str, tuple[str, ...]] = {}
    for flow in flows:
        sources = [node.source for node in _nodes(flow) if isinstance(node, n.Scan)]
        paths = {_segments(path) for source in sources if isinstance(source, Source) for path in source.paths}
        writers = (each.flow for each in written if any(_reaches(path, each.segments) for path in paths))
        needs[flow.name] = tuple(name for name in dict.fromkeys(writers) if name != flow.name)
    return {name: needs[name] for name in _in_order(needs)}


def _in_order(needs: Mapping[str, Sequence[str]]) -> list[str]:
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = " -> ".join(f'"{name}"' for name in error.args[1])
        raise PlanError(f"these flows form a cycle, each reading what the one before writes: {cycle}") from None


def _nodes(flow: Flow) -> list[n.Node]:
    return list(n.walk(*(sink.node for sink in flow.sinks)))


def _written(flows: Sequence[Flow]) -> list[_Written]:
    written = []
    for flow in flows:
        nodes = _nodes(flow)
        paths = [(sink.target.location, sink.target.path, "output") for sink in flow.sinks]
        paths += [(node.path, node.path, "checkpoint") for node in nodes if isinstance(node, n.Checkpoint)]
        paths += dict.fromkeys((trap.path, trap.label, "trap") for node in nodes if (trap := node.step.trap))
        written += [_Written(_segments(location), path, flow.name, role) for location, path, role in paths]
    return written


def _segments(path: str) -> Segments:
    return tuple((os.path.realpath(absolute(path)) if is_local(path) else absolute(path)).split("/"))


def _reaches(source: Segments, output: Segments) -> bool:
    """Whether a path or pattern leads to an output, into it, or to a folder whose listing would show it."""
    for wanted, name in zip(source, output, strict=False):
        if wanted == "**" or wanted.count("{") != wanted.count("}"):
            return True  # it may go anywhere from here, and waiting is the safe guess
        if wanted != name and not _matches(name, wanted):
            return False
    return not any(name.startswith((".", "_")) and "=" not in name for name in output[len(source) :])


def _matches(name: str, pattern: str) -> bool:
    braces = re.search(r"\{([^{}]*,[^{}]*)\}", pattern)
    if braces is None:
        return fnmatchcase(name, pattern)
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return any(_matches(name, before + choice + after) for choice in braces[1].split(","))
