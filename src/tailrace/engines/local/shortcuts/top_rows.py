"""The first few rows of each large group: drop the rows that cannot be among them, and sort only the rest.

A group's values are dealt into as many buckets as rows are wanted. The worst of the buckets' best values is a bound,
since enough different values are at least as good.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, starmap
from typing import cast

from tailrace.engines.scanning import source_of
from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import AggregateCall, Call, Column, Expression, Literal, column
from tailrace.plan.functions import call, can_fail, literal
from tailrace.plan.functions.aggregates import aggregate
from tailrace.plan.functions.windows import shape_of
from tailrace.plan.rewrites import Settled
from tailrace.plan.runtime import Runner
from tailrace.schemes.parquet import Parquet

FEWEST_BYTES = 8 << 20
ROWS_A_BUCKET = 8  # in smaller groups, too few rows are dropped to repay the second pass

_SAMPLE_ROWS = 1 << 18
_GROUPS_A_SAMPLED_ONE = 256
_RANKS = ("row_number", "rank", "dense_rank")
_BUCKET, _BEST, _FILLED = (f"{n.HIDDEN}{name}" for name in ("bucket", "best", "filled"))


def bound_top_rows(roots: Sequence[n.Node], settled: Settled) -> list[n.Node]:
    uses = n.count_uses(*roots, stop=settled)

    def is_private(node: n.Node) -> bool:
        return uses[node] == 1 and not settled(node)

    matches = (_match(node, is_private) for node in n.walk(*roots, stop=settled) if not settled(node))
    return n.graft(*roots, grafts={top.window: (top.scan, top.build) for top in matches if top}, stop=settled)


def _match(node: n.Node, is_private: Callable[[n.Node], bool]) -> _Top | None:
    match node.condition if isinstance(node, n.Filter) else None:
        case Call(function="le" | "lt" | "eq", arguments=[Column(name=place), Literal(value=int(wanted))]):
            node = node.input
        case _:
            return None
    while isinstance(node, n.Project) and is_private(node) and _cannot_fail(node):
        if not isinstance(copied := node.columns[place], Column):
            return None
        place, node = copied.name, node.input
    if not (isinstance(node, n.Window) and is_private(node) and list(node.calls) == [place]):
        return None
    ranking, shape = node.calls[place], shape_of(node.calls[place])
    if ranking.function not in _RANKS or wanted < 1:
        return None
    names = [_flat_name(each) for each in ranking.arguments]
    keys, order = names[: shape.partition], zip(names[shape.partition :], shape.descending, strict=True)
    value, descending = next(((name, descending) for name, descending in order if name not in keys), (None, False))
    if not keys or None in keys or value is None:
        return None
    steps, below = list[n.Node](), node.input
    if isinstance(below, n.Sort) and is_private(below):
        below = below.input
    while is_private(below) and isinstance(below, n.Project | n.Filter | n.Check):
        steps, below = [below, *steps], below.input
    if not (isinstance(below, n.Scan) and is_private(below)):
        return None
    distinct_keys = tuple({name: None for name in keys if name is not None})
    return _Top(below, tuple(steps), node, distinct_keys, column(value, node.input.fields[value]), descending, wanted)


def _flat_name(key: Expression) -> str | None:
    return key.name if isinstance(key, Column) and not t.holds(key.type, t.List, t.Record, t.NULL) else None


def _cannot_fail(node: n.Node) -> bool:
    if isinstance(node, n.Project):
        return not can_fail(*node.columns.values(), *node.verified)
    return isinstance(node, n.Filter) and not can_fail(node.condition)


def _lenient(node: n.Node) -> Iterator[n.Node]:
    """What stands for a step in a sample, which must neither fail nor fill a trap."""
    if isinstance(node, n.Project):
        columns = {name: call("or_null", value) if can_fail(value) else value for name, value in node.columns.items()}
        yield replace(node, columns=columns, verified=())
    elif isinstance(node, n.Filter):
        yield replace(node, condition=call("or_null", node.condition))


@frozen
class _Top:
    scan: n.Scan
    steps: tuple[n.Node, ...]  # between the scan and the window, or the sort before it
    window: n.Window
    keys: tuple[str, ...]
    value: Column  # the first field of the order that is not a key
    descending: bool
    wanted: int

    def build(self, scan: n.Node) -> n.Node:
        candidates = n.Routine(self.window.step, (scan,), self.run, self.window.input.fields, "find the candidates")
        sorts = [each for each in self.window.inputs if isinstance(each, n.Sort)]
        return n.stacked(candidates, [*sorts, self.window])

    def run(self, runner: Runner, scan: n.Node) -> n.Node:
        step, rows = self.window.step, n.stacked(scan, self.steps)
        rereads = type(source_of(self.scan).scheme) is Parquet  # which alone is cheaper to read again than to hold
        sampled = n.stacked(scan, chain.from_iterable(map(_lenient, self.steps)))
        samples = self._samples(sampled, rereads) if (runner.size_of(scan) or 0) >= FEWEST_BYTES else ()
        if not any(self._has_large_groups(runner, sample) for sample in samples):
            return rows
        if not all(map(_cannot_fail, self.steps)):
            rows = runner.keep(rows)
        elif not rereads:
            rows = n.stacked(runner.keep(scan), self.steps)
        bounds = runner.keep(self._bounds(rows))
        joined = n.Join(step, (rows, bounds), "left", tuple(zip(self.keys, bounds.fields, strict=False)), True)
        is_worse = call("lt" if self.descending else "gt", self.value, column(_BEST, self.value.type))
        candidates = n.Filter(step, (joined,), call("not", call("coalesce", is_worse, literal(False))))
        return n.selection(step, candidates, rows.fields)

    def _samples(self, rows: n.Node, rereads: bool) -> Iterator[n.Node]:
        """The keys of the first rows, and then of a few whole groups, whose rows may be scattered."""
        step = self.window.step
        keys = n.selection(step, rows, self.keys)
        yield n.Limit(step, (keys,), _SAMPLE_ROWS, any_rows=True)
        if rereads:
            bucket = call("bucket", *starmap(column, keys.fields.items()), options=(_GROUPS_A_SAMPLED_ONE,))
            yield n.Filter(step, (keys,), call("eq", bucket, literal(0)))

    def _has_large_groups(self, runner: Runner, keys: n.Node) -> bool:
        sample = runner.keep(keys)
        groups = runner.keep(n.Aggregate(self.window.step, (sample,), self.keys, {}))
        runner.release(sample, groups)
        return 0 < groups.rows * self.wanted * ROWS_A_BUCKET <= sample.rows

    def _bounds(self, rows: n.Node) -> n.Node:
        """The keys and the bound of each group that has a value in every bucket."""
        step, best = self.window.step, column(_BEST, self.value.type)

        def of_best(function: str) -> AggregateCall:
            return cast(AggregateCall, aggregate(function, best))

        keys = {name: column(name, rows.fields[name]) for name in self.keys}
        bucket = call("bucket", self.value, options=(self.wanted,))
        most, least = ("max", "min") if self.descending else ("min", "max")
        rows = n.Project(step, (rows,), {**keys, _BUCKET: bucket, _BEST: self.value})
        rows = n.Aggregate(step, (rows,), (*keys, _BUCKET), {_BEST: of_best(most)})
        rows = n.Aggregate(step, (rows,), self.keys, {_BEST: of_best(least), _FILLED: of_best("count")})
        rows = n.Filter(step, (rows,), call("eq", column(_FILLED, t.INT64), literal(self.wanted)))
        return n.Project(step, (rows,), {**{f"{n.HIDDEN}key {name}": key for name, key in keys.items()}, _BEST: best})
