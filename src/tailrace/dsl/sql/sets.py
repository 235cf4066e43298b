"""UNION, INTERSECT, EXCEPT and VALUES: rows from several places, whose columns are matched by position."""

from collections.abc import Sequence
from functools import reduce

from tailrace.dsl.lowering import all_columns
from tailrace.dsl.sql.layout import Layout
from tailrace.dsl.sql.sources import Relation
from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression, Literal
from tailrace.plan.functions import cast, literal
from tailrace.plan.functions.signatures import unify
from tailrace.plan.functions.windows import Over, window
from tailrace.plan.nodes import Join, JoinKind, Node, Union
from tailrace.plan.types import Fields


def combine(layout: Layout, operation: str, distinct: bool, arms: Sequence[Relation]) -> Relation:
    names = arms[0].names
    rows = [
        [literal(None) if place in arm.untyped else value for place, value in enumerate(all_columns(arm.node).values())]
        for arm in arms
    ]
    fields = _common_fields(layout, operation.upper(), names, rows)
    nodes = [_converted(layout, arm.node, row, fields) for arm, row in zip(arms, rows, strict=True)]
    if operation == "union":
        node: Node = Union(layout.step, tuple(nodes))
    else:
        how: JoinKind = "semi" if operation == "intersect" else "anti"
        node = reduce(lambda left, right: _matched(layout, left, right, how, distinct), nodes)
    return Relation(layout.distinct(node, fields) if distinct else node, names)


def values(layout: Layout, rows: Sequence[Sequence[Expression]]) -> Relation:
    names = [f"col{place}" for place in range(1, len(rows[0]) + 1)]
    fields = _common_fields(layout, "VALUES", names, rows)
    typed = [list(map(cast, row, fields.values(), strict=True)) for row in rows]
    constants = [[value.value for value in row if isinstance(value, Literal)] for row in typed]
    if all(len(row) == len(fields) for row in constants):
        return Relation(layout.rows(fields, constants), names)
    nodes = [_converted(layout, layout.one_row(), row, fields) for row in typed]
    return Relation(Union(layout.step, tuple(nodes)) if len(nodes) > 1 else nodes[0], names)


def _common_fields(layout: Layout, what: str, names: Sequence[str], rows: Sequence[Sequence[Expression]]) -> Fields:
    for row in rows:
        if len(row) != len(names):
            raise PlanError(f"{what} needs the same number of columns throughout, not {len(names)} and {len(row)}")
    fields = {}
    for name, column in zip(names, zip(*rows, strict=True), strict=True):
        kinds = list(dict.fromkeys(value.type for value in column))
        literals = [value for value in column if isinstance(value, Literal)]
        kind = unify([value.type for value in column if not isinstance(value, Literal)], literals)
        if kind is None:
            raise PlanError(f'{what} mixes {" and ".join(map(str, kinds))} in the column "{name}"; use CAST')
        fields[layout.fresh(name)] = t.TEXT if kind == t.NULL else kind
    return Fields(fields)


def _converted(layout: Layout, node: Node, row: Sequence[Expression], fields: Fields) -> Node:
    return layout.select(node, dict(zip(fields, map(cast, row, fields.values(), strict=True), strict=True)))


def _matched(layout: Layout, left: Node, right: Node, how: JoinKind, distinct: bool) -> Node:
    columns = all_columns(left)
    if not distinct:
        # Numbering the copies of a row pairs each with one copy on the other side.
        keys = tuple(columns.values())
        copy = {layout.fresh("copy"): window("row_number", Over(keys, ((keys[0], False),)))}
        left, right = layout.extend(left, copy), layout.extend(right, copy)
    right, new = layout.renamed(right, right.fields)
    return layout.select(Join(layout.step, (left, right), how, tuple(new.items()), nulls_equal=True), columns)
