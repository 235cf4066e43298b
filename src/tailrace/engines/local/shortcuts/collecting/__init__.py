"""Group, count and collect, and then maybe sort: by ordering row numbers, and moving each value once.

DuckDB copies collected values several times over, and once more to sort the groups.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

from tailrace.engines.local.shortcuts import inline
from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import AggregateCall, Column, SortKey
from tailrace.plan.rewrites import Settled
from tailrace.plan.runtime import Runner

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.engines.local.shortcuts.collecting.groups import Groups

FEWEST_ROWS = 50_000  # DuckDB is done with fewer before the kernels have loaded

_COLLECTS = ("collect", "collect_with_nulls")
_FEWEST_BYTES = 32 << 20
_MEMORY_SHARE = 0.4
_BYTES_A_ROW = 64  # besides its values


def gather_groups(roots: Sequence[n.Node], settled: Settled) -> list[n.Node]:
    uses = n.count_uses(*roots, stop=settled)

    def is_private(node: n.Node) -> bool:
        return uses[node] == 1 and not settled(node)

    grafts: dict[n.Node, n.Graft] = {}
    taken: set[n.Node] = set()
    for node in reversed(list(n.walk(*roots, stop=settled))):
        if not settled(node) and node not in taken and (work := _match(node, is_private)):
            source = (*work.steps, work.aggregate)[0].input
            grafts[node] = source, work.build
            taken.add(work.aggregate)
    return n.graft(*roots, grafts=grafts, stop=settled)


def _match(node: n.Node, is_private: Callable[[n.Node], bool]) -> _Collecting | None:
    order: tuple[SortKey, ...] = ()
    picks: tuple[n.Node, ...] = ()
    if isinstance(node, n.Sort):
        order, node = node.keys, node.input
        while isinstance(node, n.Project) and is_private(node) and (names := _copied(node)):
            order = tuple(replace(key, name=names[key.name]) for key in order)
            picks, node = (node, *picks), node.input
        if not is_private(node):
            return None
    if type(node) is not n.Aggregate or not _suits(node, order):
        return None
    return _Collecting(inline.steps_to(node.input, is_private), node, order, picks)


def _copied(node: n.Project) -> dict[str, str] | None:
    names = {name: value.name for name, value in node.columns.items() if isinstance(value, Column)}
    return names if len(names) == len(node.columns) and not node.verified else None


def _suits(node: n.Aggregate, order: Sequence[SortKey]) -> bool:
    lists = {name: call for name, call in node.calls.items() if call.function != "count_rows"}
    plain_keys = not any(t.holds(node.fields[key], t.List, t.Record, *t.FLOATS) for key in node.keys)
    sorts_by_list = any(key.name in lists for key in order)
    return bool(node.keys and lists) and plain_keys and not sorts_by_list and all(map(_is_simple, lists.values()))


def _is_simple(call: AggregateCall) -> bool:
    flat = (isinstance(value, Column) and not t.holds(value.type, t.List, t.NULL) for value in call.arguments)
    return call.function in _COLLECTS and all(flat)


class _LeftToDuckDB(n.Aggregate):
    """An aggregate that this rewrite has declined, and must not match again."""


@frozen
class _Collecting:
    steps: tuple[n.Node, ...]  # that lead to the aggregate, and are cheaper to run here than a pass through DuckDB
    aggregate: n.Aggregate
    order: tuple[SortKey, ...]
    picks: tuple[n.Node, ...]  # of fields, between the aggregate and the sort

    def build(self, source: n.Node) -> n.Node:
        routine = n.Routine(self.aggregate.step, (source,), self.run, self.aggregate.fields, "group and collect")
        return n.stacked(routine, self.picks)

    def run(self, runner: Runner, source: n.Node) -> n.Node:
        from tailrace.plan.arrow import table_of

        step = self.aggregate.step
        with closing(runner.batches(source)) as incoming:  # type: ignore[type-var]
            batches = filter(None, (inline.run(self.steps, batch) for batch in incoming))
            first, rows, size = [], 0, 0
            for batch in batches:
                first.append(batch)
                rows, size = rows + len(batch), size + batch.nbytes
                if rows >= FEWEST_ROWS or size >= _FEWEST_BYTES:
                    break
            else:
                return self._plain(n.Table(step, (), table_of(first, self.aggregate.input.fields)))
            groups = self._grouped(runner, chain(first, batches))
        if groups is None:
            return self._plain(n.stacked(source, self.steps))
        return n.Generated(step, (), groups.batches, self.aggregate.fields, len(groups), self.order)

    def _grouped(self, runner: Runner, batches: Iterable[pa.RecordBatch]) -> Groups | None:
        """None as soon as the rows prove too large to hold."""
        from tailrace.engines.local.shortcuts.collecting.groups import Groups

        groups, size = Groups(self.aggregate, runner.threads), 0
        for batch in batches:
            size += batch.get_total_buffer_size() + _BYTES_A_ROW * len(batch)
            if size > runner.kernel_memory * _MEMORY_SHARE:
                return None
            groups.add(batch)
        groups.finish(self.order, size)
        return groups

    def _plain(self, rows: n.Node) -> n.Node:
        grouped = _LeftToDuckDB(self.aggregate.step, (rows,), self.aggregate.keys, self.aggregate.calls)
        return n.Sort(grouped.step, (grouped,), self.order) if self.order else grouped
