"""Binds the clauses of a SELECT that follow its FROM."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, combinations, product

from sqlglot import exp

from tailrace.dsl.sql.bound import Block, GroupingMark, Output, found, is_grouped
from tailrace.dsl.sql.scalars import Binder, require_row_value
from tailrace.dsl.sql.scope import Entry, find
from tailrace.dsl.sql.syntax import Tree, excerpt, only, text_of, unsupported, unwrapped, whole_number
from tailrace.errors import PlanError
from tailrace.plan.expressions import AggregateCall, Expression, WindowCall
from tailrace.plan.types import MissingField

type Grouping = tuple[Expression, ...]

MAX_GROUPINGS = 256


def bind_select(tree: Tree, block: Block, binder: Binder, output_of: Callable[[Entry], Output]) -> None:
    if where := tree.args.get("where"):
        block.conditions += binder.conditions(where.this, "WHERE")
    binder.windows = {window.name.lower(): window for window in tree.args.get("windows") or []}
    for item in tree.expressions:
        entries = _selected(item, binder)
        block.outputs += map(output_of, entries)
        binder.aliases += entries if isinstance(item, exp.Alias) else []
    if not block.outputs:
        raise PlanError("a SELECT needs at least one column")
    if group := tree.args.get("group"):
        block.groupings = _groupings(group, block, binder)
    if having := tree.args.get("having"):
        block.having = binder.conditions(having.this, "HAVING", allowed=(AggregateCall, GroupingMark))
    if qualify := tree.args.get("qualify"):
        block.qualify = binder.conditions(qualify.this, "QUALIFY", allowed=(AggregateCall, GroupingMark, WindowCall))
    if distinct := tree.args.get("distinct"):
        on = distinct.args.get("on")
        block.distinct_on = tuple(_output_or_value(key, block, binder) for key in _members(on)) if on else ()
        block.distinct = not on
    bind_modifiers(tree, block, binder)
    if is_grouped(block) and not block.groupings:
        block.groupings = [()]


def bind_modifiers(tree: Tree, block: Block, binder: Binder) -> None:
    """ORDER BY, LIMIT and OFFSET."""
    if order := tree.args.get("order"):
        only(order, "expressions")
        block.order = tuple(
            key
            for term in order.expressions
            for value in _order_values(term.this, block, binder)
            for key in binder.sort_keys(term, value)
        )
    if offset := tree.args.get("offset"):
        only(offset, "expression")
        block.offset = whole_number(offset.expression, "OFFSET")
    if limit := tree.args.get("limit"):
        only(limit, "expression", "count", "direction", "limit_options")
        if options := limit.args.get("limit_options"):
            only(options, "rows")
        count = limit.args.get("expression") or limit.args.get("count")
        block.limit = whole_number(count, "LIMIT") if count else 1


def _selected(item: Tree, binder: Binder) -> list[Entry]:
    if isinstance(item, exp.Star):
        return _starred(item, [entry for entry in binder.scope.entries if not entry.hidden], binder)
    if isinstance(item, exp.Column) and isinstance(item.this, exp.Star):
        only(item, "this", "table")
        return _starred(item.this, binder.scope.of_table(item.table), binder)
    if isinstance(item, exp.Alias):
        return [Entry(None, item.alias, binder.value(item.this))]
    value, bare = binder.value(item), unwrapped(item)
    if not isinstance(bare, exp.Column):
        return [Entry(None, text_of(item), value)]
    # A field keeps its own letter case, however the query spells it.
    folded = bare.name.lower()
    alike = (entry for entry in binder.scope.entries if entry.name.lower() == folded)
    return [Entry(None, next((entry.name for entry in alike if binder.shared(entry.value) is value), bare.name), value)]


def _starred(star: exp.Star, entries: Sequence[Entry], binder: Binder) -> list[Entry]:
    only(star, "except_", "replace")

    def named(name: str, table: str = "") -> Entry:
        entry = find(name, binder.scope.of_table(table) if table else entries)
        if entry is None:
            raise MissingField(name, tuple(entry.name for entry in entries))
        return entry

    left_out = [named(each.name, each.text("table")) for each in star.args.get("except_") or []]
    new = {named(each.alias): binder.value(each.this) for each in star.args.get("replace") or []}
    return [replace(entry, value=new.get(entry, entry.value)) for entry in entries if entry not in left_out]


def _order_values(tree: Tree, block: Block, binder: Binder) -> list[Expression]:
    if isinstance(tree, exp.Column) and text_of(tree).lower() == "all":
        return [output.value for output in block.outputs]
    return [_output_or_value(tree, block, binder)]


def _output_or_value(tree: Tree, block: Block, binder: Binder) -> Expression:
    """A bare name means an output before it means a field."""
    if isinstance(tree, exp.Column) and not tree.table:
        outputs = dict.fromkeys(Entry(None, output.name, output.value) for output in block.outputs)
        if entry := find(tree.name, list(outputs)):
            return entry.value
    return _position_or_value(tree, block, binder)


def _position_or_value(tree: Tree, block: Block, binder: Binder) -> Expression:
    if not (isinstance(tree, exp.Literal) and tree.is_int):
        return binder.value(tree)
    if not 1 <= int(tree.name) <= len(block.outputs):
        raise PlanError(f"the select list has no column {tree.name}: it has {len(block.outputs)}, counted from 1")
    return block.outputs[int(tree.name) - 1].value


def _groupings(group: Tree, block: Block, binder: Binder) -> list[Grouping]:
    only(group, "expressions", "all")
    if group.args.get("all") is False:
        raise unsupported("GROUP BY DISTINCT")
    if group.args.get("all") and not group.expressions:
        values = (output.value for output in block.outputs)
        return [tuple(value for value in values if not found((AggregateCall, WindowCall, GroupingMark), value))]

    def keys(tree: Tree) -> Grouping:
        return tuple(require_row_value(_position_or_value(key, block, binder), "GROUP BY") for key in _members(tree))

    groupings: list[Grouping] = [()]
    for item in group.expressions:
        groupings = [first + second for first, second in product(groupings, _expanded(item, keys))]
        _require_few(len(groupings), group)
    return groupings


def _expanded(item: Tree, keys: Callable[[Tree], Grouping]) -> list[Grouping]:
    if isinstance(item, exp.GroupingSets):
        return [grouping for member in item.expressions for grouping in _expanded(member, keys)]
    if not isinstance(item, exp.Rollup | exp.Cube):
        return [keys(item)]
    members = [keys(member) for member in item.expressions]
    if not members:
        raise unsupported("WITH ROLLUP or WITH CUBE", instead="Write GROUP BY ROLLUP (a, b)")
    sizes = range(len(members), -1, -1)
    if isinstance(item, exp.Rollup):
        return [tuple(chain(*members[:size])) for size in sizes]
    _require_few(2 ** len(members), item)
    return [tuple(chain(*chosen)) for size in sizes for chosen in combinations(members, size)]


def _require_few(groupings: int, tree: Tree) -> None:
    if groupings > MAX_GROUPINGS:
        raise PlanError(f"a query may have {MAX_GROUPINGS} groupings at most, and this has more: {excerpt(tree)}")


def _members(tree: Tree) -> list[Tree]:
    return list(tree.expressions) if isinstance(tree, exp.Tuple) else [unwrapped(tree)]
