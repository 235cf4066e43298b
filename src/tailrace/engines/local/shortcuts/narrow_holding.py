"""When routines and some aggregates share a source, hold only the fields that the aggregates read.

A shared source is otherwise held whole. But a graph, or a collecting kernel, makes its own compact copy as the
rows stream by, and beside it their text would double the memory.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from tailrace.engines.local.shortcuts import inline
from tailrace.plan import nodes as n
from tailrace.plan.expressions import columns_in
from tailrace.plan.functions import can_fail
from tailrace.plan.runtime import Runner
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

_HELD_SHARE = 0.1  # of the memory; past it, the source is read again


def hold_narrowly(roots: Sequence[n.Node], settled: Callable[[n.Node], bool]) -> list[n.Node]:
    nodes = [node for node in n.walk(*roots, stop=settled) if not settled(node)]
    uses, readers = n.count_uses(*roots, stop=settled), defaultdict(list)
    for node in nodes:
        for each in node.inputs:
            readers[each].append(node)

    def is_private(node: n.Node) -> bool:
        return uses[node] == 1 and not settled(node)

    grafts: dict[n.Node, n.Graft] = {}
    for shared in (node for node in nodes if uses[node] > 1 and node not in roots):
        steps = (*inline.steps_to(shared.input, is_private), shared) if inline.can_run(shared) else ()
        scan = steps[0].input if steps else shared
        streaming = [reader for reader in readers[shared] if _streams_to_routine(reader, readers, uses)]
        others = (reader for reader in readers[shared] if reader not in streaming)
        read = set().union(*(_fields_read(reader, readers, uses) for reader in others))
        is_own_scan = isinstance(scan, n.Scan) and (scan is shared or is_private(scan))
        if is_own_scan and len(streaming) == 1 and read and read < set(shared.fields):
            wide, narrow = _Tee(steps, shared.fields, tuple(name for name in shared.fields if name in read)).routines(
                scan
            )
            for reader in readers[shared]:
                grafts[reader] = shared, partial(_reading, reader, wide if reader in streaming else narrow)
    return n.graft(*roots, grafts=grafts, stop=settled)


def _reading(reader: n.Node, new: n.Node, shared: n.Node) -> n.Node:
    return n.with_inputs(reader, [new])


def _streams_to_routine(node: n.Node, readers: dict[n.Node, list[n.Node]], uses: Counter[n.Node]) -> bool:
    if isinstance(node, n.Routine):
        return len(node.inputs) == 1
    while isinstance(node, n.Check | n.Filter | n.Project) and uses[node] == 1 and readers[node]:
        node = readers[node][0]
        if isinstance(node, n.Routine):
            return True
    return False


def _fields_read(node: n.Node, readers: dict[n.Node, list[n.Node]], uses: Counter[n.Node]) -> set[str]:
    tested: set[str] = set()
    while isinstance(node, n.Filter) and not can_fail(node.condition) and uses[node] == 1 and readers[node]:
        tested, node = tested | columns_in(node.condition), readers[node][0]
    if isinstance(node, n.Aggregate):
        return tested | {*node.keys} | columns_in(*node.calls.values())
    if isinstance(node, n.Project) and not can_fail(*node.columns.values(), *node.verified):
        return tested | columns_in(*node.columns.values(), *node.verified)
    return {name for each in node.inputs for name in each.fields}


@dataclass(eq=False)
class _Tee:
    """Copies some fields out of the first pass over a scan that reaches its end."""

    steps: Sequence[n.Node]  # between the scan and its readers
    fields: Fields
    names: tuple[str, ...]
    held: list[pa.RecordBatch] | None = None

    def routines(self, scan: n.Node) -> tuple[n.Routine, n.Routine]:
        step = (scan, *self.steps)[-1].step

        def routine(batches: Callable[[Runner, n.Node], Iterator[pa.RecordBatch]], names: Sequence[str]) -> n.Routine:
            fields = self.fields.pick(names)

            def run(runner: Runner, rows: n.Node) -> n.Node:
                return n.Generated(step, (), partial(batches, runner, rows), fields, None)

            return n.Routine(step, (scan,), run, fields, "read once, holding few of the fields", self)

        return routine(self._wide, list(self.fields)), routine(self._narrow, self.names)

    def _wide(self, runner: Runner, scan: n.Node) -> Iterator[pa.RecordBatch]:
        from tailrace.plan.arrow import detached

        held, room = [], runner.kernel_memory * _HELD_SHARE if self.held is None else -1
        for batch in (inline.run(self.steps, each) for each in runner.batches(scan)):
            room -= batch.select(self.names).nbytes
            if room >= 0:
                held.append(detached(batch.select(self.names)))
            else:
                held.clear()
            yield batch
        if room >= 0:
            self.held = held

    def _narrow(self, runner: Runner, scan: n.Node) -> Iterator[pa.RecordBatch]:
        return (batch.select(self.names) for batch in (self._wide(runner, scan) if self.held is None else self.held))
