"""Where a large source is joined on a partition field to a few rows, read only the partitions that those match.

That is done for Parquet alone, which has no bad lines that could go unseen.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tailrace.engines.scanning import source_of
from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan.expressions import Expression
from tailrace.plan.functions import call, can_fail
from tailrace.plan.rewrites import Settled
from tailrace.plan.rewrites.filters import Test, as_keys, passable_fields
from tailrace.plan.runtime import Runner
from tailrace.schemes.parquet import Parquet

FEWEST_BYTES = 64 << 20  # less is read as soon as the keys are found

_MOST_BYTES_BESIDE = 4 << 20
_MOST_KEYS = 100_000
_NEEDS_A_MATCH = (("inner", "semi", "right"), ("inner", "semi", "anti", "left"))  # the joins in which each side does
_ADDS_NO_ROWS = n.Scan | n.Table | n.Project | n.Filter | n.Check | n.Aggregate | n.Window | n.Sort | n.Limit | n.Union


def skip_unmatched_partitions(
    roots: Sequence[n.Node], settled: Settled, size_of: Callable[[n.Scan], int]
) -> list[n.Node]:
    joins = [node for node in n.walk(*roots, stop=settled) if isinstance(node, n.Join) and not settled(node)]
    uses = n.count_uses(*roots, stop=settled) if joins else {}

    def is_small(rows: n.Node) -> bool:
        made_of = list(n.walk(rows, stop=settled))
        if any(settled(node) or not isinstance(node, _ADDS_NO_ROWS) for node in made_of):
            return False
        tables = sum(node.data.nbytes for node in made_of if isinstance(node, n.Table))
        return tables + sum(size_of(node) for node in made_of if isinstance(node, n.Scan)) <= _MOST_BYTES_BESIDE

    matches = (match for join in joins for match in _matches(join, lambda node: uses[node] == 1 and not settled(node)))
    waiting: dict[n.Node, n.Node] = {
        match.scan: n.Routine(match.join.step, (match.other,), match.run, match.scan.fields, "find the partitions")
        for match in matches
        if size_of(match.scan) >= FEWEST_BYTES and is_small(match.other)
    }
    return n.rebuild(*roots, change=lambda node: waiting.get(node, node), stop=settled) if waiting else list(roots)


def _matches(join: n.Join, is_private: Callable[[n.Node], bool]) -> Iterator[_Match]:
    for side, (rows, kinds) in enumerate(zip(join.inputs, _NEEDS_A_MATCH, strict=True)):
        for pair in join.keys if join.how in kinds and not join.nulls_equal else ():
            for name, key in as_keys(rows, [pair[side]]).items():
                for scan, value in _origins(rows, Test(key, {name}, join.step), is_private):
                    yield _Match(join, scan, value, join.inputs[1 - side], pair[1 - side])


def _origins(rows: n.Node, key: Test, is_private: Callable[[n.Node], bool]) -> Iterator[tuple[n.Scan, Expression]]:
    """The scans whose partitions decide the key, each with the key in terms of its fields."""
    pending = [(rows, key)]
    while pending:
        node, key = pending.pop()
        if not is_private(node):
            continue
        if isinstance(node, n.Scan):
            source = source_of(node)
            if key.names <= source.partition_fields.keys() and all(type(each) is Parquet for each in source.schemes):
                yield node, key.condition
            continue
        is_plain_filter = isinstance(node, n.Filter) and not can_fail(node.condition)
        sources = [n.columns_of(node, key.names)] if is_plain_filter else passable_fields(node)
        for below, values in zip(node.inputs, sources, strict=False):
            pending += [(below, moved)] if (moved := key.in_terms_of(values)) else []


@frozen
class _Match:
    join: n.Join
    scan: n.Scan
    key: Expression
    other: n.Node
    other_key: str

    def run(self, runner: Runner, other: n.Node) -> n.Node:
        keys = runner.collect(n.Aggregate(self.join.step, (other,), (self.other_key,), {}))[0].drop_null()
        if len(keys) > _MOST_KEYS:
            return self.scan
        wanted = call("is_in", self.key, options=tuple(keys.to_pylist()))
        return replace(self.scan, keep=(*self.scan.keep, wanted))
