"""Skip the files of partitions, and the parts of files, that every reader of a scan would filter out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from tailrace.plan import nodes as n
from tailrace.plan.comparisons import comparison_in
from tailrace.plan.functions import all_of, any_of, can_fail
from tailrace.plan.rewrites.filters import Test, as_keys, passable_fields, tests_of

type _Readers = list[list[Test]]  # what each asks of a row


def narrow_scans(roots: Sequence[n.Node], settled: Callable[[n.Node], bool]) -> list[n.Node]:
    nodes = [node for node in n.walk(*roots, stop=settled) if not settled(node)]
    if not any(isinstance(node, n.Filter) for node in nodes):
        return list(roots)
    readers: dict[n.Node, _Readers] = defaultdict(list, {root: [[]] for root in roots})
    for node in reversed(nodes):
        for below in node.inputs:
            readers[below] += _passed_down(node, readers[node])
    return n.rebuild(*roots, change=lambda node: _narrowed(node, readers[node]), stop=settled)


def _passed_down(node: n.Node, readers: _Readers) -> _Readers:
    if isinstance(node, n.Filter) and not can_fail(node.condition):
        own = list(tests_of(node))
        return [own + tests for tests in readers]
    if not (isinstance(node, n.Project | n.Aggregate) and all(readers)):
        return [[]]
    [values] = [as_keys(node, node.keys)] if isinstance(node, n.Aggregate) else passable_fields(node) or [{}]
    return [[moved for test in tests if values and (moved := test.in_terms_of(values))] for tests in readers]


def _narrowed(scan: n.Node, readers: _Readers) -> n.Node:
    if not (isinstance(scan, n.Scan) and all(readers)):
        return scan
    partition = set(scan.source.partition_fields)
    on_paths = [[test.condition for test in tests if partition and test.names <= partition] for tests in readers]
    keep = [any_of(list(map(all_of, on_paths)))] if all(on_paths) else []
    on_rows = [test.condition for test in readers[0] if len(readers) == 1 and test.condition not in on_paths[0]]
    comparisons = filter(None, map(comparison_in, on_rows))
    return replace(scan, keep=(*scan.keep, *keep), comparisons=(*scan.comparisons, *comparisons))
