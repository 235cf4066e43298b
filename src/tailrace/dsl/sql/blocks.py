"""Lays a bound SELECT out as nodes.

A correlated subquery is never run row by row. Its *domain*, the distinct values of the fields that it borrows, is
joined in as one more source, its groups and limits apply within each row of the domain, and the result is joined back.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby, starmap

from tailrace.dsl.lowering import all_columns
from tailrace.dsl.sql.bound import Block, GroupingMark, Lookup, Match, Order, Summary, found
from tailrace.dsl.sql.grouping import group
from tailrace.dsl.sql.joining import connect, covered, join, join_back, without
from tailrace.dsl.sql.layout import Layout
from tailrace.dsl.sql.pairing import unless_ruled_out
from tailrace.errors import PlanError
from tailrace.plan.expressions import (
    AggregateCall,
    Call,
    Column,
    Expression,
    Literal,
    SortKey,
    WindowCall,
    column,
    columns_in,
    replace_parts,
    substitute,
)
from tailrace.plan.functions import call, can_fail, literal, render
from tailrace.plan.functions.windows import Over, partitioned, window
from tailrace.plan.nodes import JoinKind, Limit, Node, Sort, selection


def lay_out(layout: Layout, block: Block, domain: Node | None = None) -> Node:
    """The block's rows: the domain's fields, then the outputs'."""
    if block in layout.finished:
        return layout.finished[block]
    borrowed = [reduce(lambda rows, unnest: unnest(rows), block.unnests, domain)] if domain else []
    node = filtered(layout, [*block.sources, *borrowed], block.conditions)
    node, rest = _grouped(layout, node, block, domain) if block.groupings else (node, block)
    shared = tuple(starmap(column, domain.fields.items())) if domain else ()
    node, rest = _windowed(layout, _keep(layout, node, rest.having), rest, shared)
    node = _finished(layout, _keep(layout, node, rest.qualify), rest, shared)
    if domain is None:
        layout.finished[block] = node
    return node


def filtered(layout: Layout, sources: Sequence[Node], conditions: Sequence[Expression]) -> Node:
    """The joined rows that meet the conditions."""
    narrowed = []
    for source in sources:
        own = [condition for condition in conditions if _narrows(condition, source)]
        conditions = without(conditions, own)
        if len(sources) > 1:
            early = (each for each in conditions if _compares_with_fixed_value(each, source))
            own += [unless_ruled_out(each) for each in early]
        narrowed.append(selection(layout.step, _keep(layout, source, own), source.fields))
    return _keep(layout, *connect(layout, narrowed or [layout.one_row()], conditions))


def _narrows(condition: Expression, source: Node) -> bool:
    """Whether this is an IN with a fixed set of values, which one source can be tested against before any join."""
    match, _ = _as_match(condition)
    return bool(
        match and match.probes and not match.block.borrowed and covered(match.probes, source) == [*match.probes]
    )


def _compares_with_fixed_value(condition: Expression, source: Node) -> bool:
    """Whether it needs only this source's fields and subqueries that have one value for all rows."""
    lookups = found(Lookup, condition)
    others = columns_in(condition) - columns_in(*lookups)
    return bool(lookups and others) and not any(lookup.arguments for lookup in lookups) and others <= {*source.fields}


def _as_match(condition: Expression) -> tuple[Match | None, JoinKind]:
    match condition:
        case Call(function="not", arguments=(Match() as match,)):
            return match, "anti"
    return condition if isinstance(condition, Match) else None, "semi"


def _keep(layout: Layout, node: Node, conditions: Sequence[Expression]) -> Node:
    """Apply conditions in the order written."""
    for has_lookups, run in groupby(conditions, lambda condition: bool(found(Lookup, condition))):
        if not has_lookups:
            node = layout.keep(node, list(run))
            continue
        for condition in run:
            match, how = _as_match(condition)
            node, resolved = _resolved(layout, node, match.probes if match else [condition])
            node = _matching(layout, node, match.block, resolved, how) if match else layout.keep(node, resolved)
    return node


def _resolved(layout: Layout, node: Node, values: Sequence[Expression]) -> tuple[Node, list[Expression]]:
    """Join in the subqueries that the values look up, and return the values over plain fields."""

    def resolve(part: Expression) -> Expression:
        nonlocal node
        if not isinstance(part, Lookup):
            return part
        # The join sees every row, so a probe may fail only here, where a CASE or an OR can pass it by.
        fallible = [probe for probe in part.probes if can_fail(probe)] if isinstance(part, Match) else []
        if part.name not in node.fields:
            arguments = tuple(call("or_null", each) if each in fallible else each for each in part.arguments)
            node = _looked_up(layout, node, replace(part, arguments=arguments))
        field: Expression = column(part.name, part.type)
        return reduce(lambda value, probe: call("when", call("is_null", probe), value, value), fallible, field)

    plain = [substitute(value, resolve) for value in values]
    return node, plain


def _looked_up(layout: Layout, node: Node, lookup: Lookup) -> Node:
    used = columns_in(*lookup.arguments)
    names = [name for name in node.fields if name in used]
    if isinstance(lookup, Match):
        node = _marked(layout, node, lookup, names)
        return layout.extend(node, {lookup.name: call("is_not_null", column(lookup.name, lookup.type))})
    rows = lay_out(layout, lookup.block, layout.distinct(node, names) if names else None)
    if isinstance(lookup, Summary):
        rows = group(layout, rows, [{name: all_columns(rows)[name] for name in names}], dict(lookup.calls), {}, None)
    gives_a_row = isinstance(lookup, Summary) or lookup.block.always_gives_a_row
    return join_back(layout, node, rows, "cross" if gives_a_row and not names else "left", names)


def _marked(layout: Layout, node: Node, match: Match, names: Sequence[str]) -> Node:
    """The rows with a field that is true where there is a match, which depends on the fields `names`, or else null."""
    block, mark = match.block, {match.name: literal(True)}
    outputs = [output.field for output in block.outputs]
    # After a conversion, one probe might equal two different values.
    alike = [probe.type for probe in match.probes] == [output.type for output in outputs]
    if block.borrowed or not alike:
        matched = _matching(layout, layout.distinct(node, names), block, match.probes, "semi")
        return join_back(layout, node, layout.extend(matched, mark), "left", names)
    values = layout.distinct(lay_out(layout, block), (output.name for output in outputs))
    equal = [call("eq", *pair) for pair in zip(match.probes, outputs, strict=True)]
    return join(layout, node, layout.extend(values, mark), "left", equal)


def _matching(layout: Layout, node: Node, block: Block, probes: Sequence[Expression], how: JoinKind) -> Node:
    """The rows for which the subquery has, or with `anti` lacks, a row that equals the probes."""
    if block.borrowed and block.only_filters:
        equal = [call("eq", probe, output.value) for probe, output in zip(probes, block.outputs, strict=False)]
        return join(layout, node, block.sources[0], how, [*block.conditions, *equal])
    rows = lay_out(layout, block, layout.distinct(node, block.borrowed) if block.borrowed else None)
    rows, new = layout.renamed(rows, block.borrowed)
    same = [call("eq_missing", value, column(new[name], value.type)) for name, value in block.borrowed.items()]
    equal = [call("eq", probe, output.field) for probe, output in zip(probes, block.outputs, strict=False)]
    return join(layout, node, rows, how, same + equal)


def _grouped(layout: Layout, node: Node, block: Block, domain: Node | None) -> tuple[Node, Block]:
    """Aggregate, and rewrite the later clauses in terms of the result."""
    keys = list(dict.fromkeys(key for keys in block.groupings for key in keys))
    calls, marks = found(AggregateCall, *block.after_grouping), found(GroupingMark, *block.after_grouping)
    names = {each: _name_of(layout, each) for each in [*keys, *calls, *marks]}
    if stray := [key for mark in marks for key in mark.arguments if key not in keys]:
        raise PlanError(f"GROUPING takes keys of the GROUP BY, and {render(stray[0])} is not one")
    node, plain = _resolved(layout, node, [*keys, *calls])
    values = dict(zip([*keys, *calls], plain, strict=True))
    node = group(
        layout,
        node,
        [{names[key]: values[key] for key in keys} for keys in block.groupings],
        {names[each]: values[each] for each in calls},
        {names[mark]: [names[key] for key in mark.arguments] for mark in marks},
        domain,
    )
    block = _rewritten(block, {each: column(name, each.type) for each, name in names.items()})
    _require_within(node, block.after_grouping, 'must be in the GROUP BY, or inside an aggregate such as min("{}")')
    return node, block


def _name_of(layout: Layout, part: Expression) -> str:
    """A key that is a field keeps its name, under which a subquery may borrow it."""
    return part.name if isinstance(part, Column) else layout.fresh(getattr(part, "function", "key"))


def _windowed(layout: Layout, node: Node, block: Block, shared: tuple[Column, ...]) -> tuple[Node, Block]:
    block = replace(block, having=[])
    calls = found(WindowCall, *block.after_grouping)
    if not calls:
        return node, block
    node, plain = _resolved(layout, node, calls)
    fields = [layout.column("window", each.type) for each in calls]
    # Every field that is kept will settle ties, so keep only those that the query uses.
    used = columns_in(*block.after_grouping, *shared)
    kept = {name: value for name, value in all_columns(node).items() if name in used}
    added = {field.name: partitioned(each, shared) for field, each in zip(fields, plain, strict=True)}
    node = layout.extend(layout.select(node, kept) if kept else node, added)
    return node, _rewritten(block, dict(zip(calls, fields, strict=True)))


def _finished(layout: Layout, node: Node, block: Block, shared: tuple[Column, ...]) -> Node:
    """Compute the outputs, then apply DISTINCT, ORDER BY and LIMIT."""
    results = [*shared, *(output.field for output in block.outputs)]
    values: dict[Expression, Expression] = {output.field: output.value for output in block.outputs}
    fields: dict[Expression, Expression] = {value: field for field, value in values.items()}
    if block.distinct:
        node = _computed(layout, node, results, values)
        node = layout.distinct(node, node.fields)
        block = replace(block, order=tuple((replace_parts(key, fields), flag) for key, flag in block.order))
        _require_within(node, [key for key, _ in block.order], "must be selected to order a SELECT DISTINCT by it")
        values, fields = {}, {field: field for field in results}
    keys = [*block.distinct_on, *(key for key, _ in block.order)]
    extra = {key: layout.column("order", key.type) for key in keys if key not in fields}
    node = _computed(layout, node, [*results, *extra.values()], values | {field: key for key, field in extra.items()})
    fields |= extra
    order = tuple((fields[key], descending) for key, descending in block.order)
    if block.distinct_on:
        node = _numbered(layout, node, (*shared, *(fields[key] for key in block.distinct_on)), order, 0, 1)
    return layout.select(_cut(layout, node, shared, order, block), {field.name: field for field in results})


def _computed(layout: Layout, node: Node, fields: Sequence[Column], values: Mapping[Expression, Expression]) -> Node:
    node, plain = _resolved(layout, node, [values.get(field, field) for field in fields])
    return layout.select(node, {field.name: value for field, value in zip(fields, plain, strict=True)})


def _cut(layout: Layout, node: Node, shared: tuple[Column, ...], order: Order, block: Block) -> Node:
    if block.offset and block.limit is None and not order:
        raise PlanError("an OFFSET with no LIMIT needs an ORDER BY")
    if block.is_cut and (shared or block.limit is None):
        node = _numbered(layout, node, shared, order, block.offset, block.limit)
    if shared:
        return node
    if order:
        node = Sort(layout.step, (node,), tuple(SortKey(columns_in(key).pop(), flag) for key, flag in order))
    return node if block.limit is None else Limit(layout.step, (node,), block.limit, block.offset)


def _numbered(
    layout: Layout, node: Node, partition: tuple[Expression, ...], order: Order, offset: int, limit: int | None
) -> Node:
    """A LIMIT within each partition."""
    number = window("row_number", Over(partition, order or ((partition[0], False),)))
    last = sys.maxsize if limit is None else min(offset + limit, sys.maxsize)
    return layout.keep(node, [call("gt", number, literal(offset)), call("le", number, literal(last))])


def _rewritten(block: Block, fields: Mapping[Expression, Expression]) -> Block:
    """The clauses after grouping, with some of their parts now held in fields."""
    # A constant key stands for itself inside another expression, whose function may need a constant there.
    inner = {part: field for part, field in fields.items() if not isinstance(part, Literal)}
    new = {value: fields.get(value) or replace_parts(value, inner) for value in block.after_grouping}
    return replace(
        block,
        having=[new[value] for value in block.having],
        qualify=[new[value] for value in block.qualify],
        outputs=[replace(output, value=new[output.value]) for output in block.outputs],
        distinct_on=tuple(new[value] for value in block.distinct_on),
        order=tuple((new[key], descending) for key, descending in block.order),
    )


def _require_within(node: Node, values: Sequence[Expression], complaint: str) -> None:
    for part in found(Column, *values):
        assert isinstance(part, Column)
        if not isinstance(part, Lookup) and part.name not in node.fields:
            raise PlanError(f'"{part.name}" {complaint.format(part.name)}')
