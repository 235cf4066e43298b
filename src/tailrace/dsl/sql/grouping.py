"""Lays out GROUP BY, with its ROLLUP, CUBE and GROUPING SETS."""

from collections.abc import Mapping, Sequence

from tailrace.dsl import lowering
from tailrace.dsl.lowering import all_columns
from tailrace.dsl.sql.joining import join_back
from tailrace.dsl.sql.layout import Layout
from tailrace.plan import types as t
from tailrace.plan.expressions import AggregateCall, Expression
from tailrace.plan.functions import call, literal
from tailrace.plan.functions.merging import from_shares, merged, shares_of
from tailrace.plan.nodes import Node, Union


def group(
    layout: Layout,
    node: Node,
    groupings: Sequence[Mapping[str, Expression]],
    calls: Mapping[str, Expression],
    marks: Mapping[str, Sequence[str]],
    domain: Node | None,
) -> Node:
    """Aggregate by each grouping, and within each row of the domain. `marks` holds the keys of each GROUPING()."""
    if len(groupings) == 1 and not marks:
        return _by(layout, node, groupings[0], calls, domain)
    nulls = {name: literal(None, key.type) for keys in groupings for name, key in keys.items()}
    branches = []
    for keys, grouped in zip(groupings, _by_each(layout, node, groupings, calls, domain), strict=True):
        bits = {mark: "".join("0" if name in keys else "1" for name in names) for mark, names in marks.items()}
        columns = {**nulls, **{mark: literal(int(digits, 2)) for mark, digits in bits.items()}, **all_columns(grouped)}
        wanted = [*(domain.fields if domain else ()), *nulls, *marks, *calls]
        branches.append(layout.select(grouped, {name: columns[name] for name in wanted}))
    return Union(layout.step, tuple(branches)) if len(branches) > 1 else branches[0]


def _by_each(
    layout: Layout,
    node: Node,
    groupings: Sequence[Mapping[str, Expression]],
    calls: Mapping[str, Expression],
    domain: Node | None,
) -> list[Node]:
    """Where one grouping has every key, as in ROLLUP and CUBE, the others are made from its rows if they can be."""
    finest = max(groupings, key=len)
    shares = {name: shares_of(each) for name, each in calls.items()}
    if domain or not finest or not all(shares.values()) or not all(keys.keys() <= finest.keys() for keys in groupings):
        return [_by(layout, node, keys, calls, domain) for keys in groupings]
    names = {share: layout.fresh("share") for each in shares.values() for share in each}
    fine = _by(layout, node, finest, {name: share for share, name in names.items()}, None)
    fields = all_columns(fine)
    merging = {name: merged(share, fields[name]) for share, name in names.items()}
    results = {name: from_shares([fields[names[share]] for share in each]) for name, each in shares.items()}
    grouped = (
        fine if keys is finest else _by(layout, fine, {name: fields[name] for name in keys}, merging, None)
        for keys in groupings
    )
    return [layout.extend(each, results) for each in grouped]


def _by(
    layout: Layout, node: Node, keys: Mapping[str, Expression], calls: Mapping[str, Expression], domain: Node | None
) -> Node:
    shared = all_columns(domain) if domain else {}
    if not (keys or calls):
        return domain or layout.one_row()
    grouped = lowering.aggregate(layout.step, node, {**shared, **keys}, calls)
    if keys or domain is None:
        return grouped
    # With no GROUP BY there is a result even for no rows, so each row of the domain needs one.
    restored = join_back(layout, domain, grouped, "left", list(shared))
    columns = all_columns(restored)
    return layout.extend(restored, {name: _or_empty(columns[name], each) for name, each in calls.items()})


def _or_empty(value: Expression, aggregate: Expression) -> Expression:
    assert isinstance(aggregate, AggregateCall)
    if aggregate.function.startswith("count"):
        return call("coalesce", value, literal(0, t.INT64))
    return call("coalesce", value, literal([], value.type)) if aggregate.function.startswith("collect") else value
