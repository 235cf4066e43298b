"""Binds a FROM clause. Inner joins stay a list of sources and conditions, so that WHERE can supply their keys."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from tailrace.dsl.lowering import all_columns
from tailrace.dsl.sql.blocks import filtered
from tailrace.dsl.sql.bound import Lookup, found
from tailrace.dsl.sql.joining import join, without
from tailrace.dsl.sql.layout import Layout
from tailrace.dsl.sql.scalars import Binder
from tailrace.dsl.sql.scope import Entry, Scope, find
from tailrace.dsl.sql.syntax import Tree, excerpt, only, unsupported
from tailrace.errors import PlanError
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.expressions import Column, Expression, columns_in
from tailrace.plan.functions import call, lenient, literal
from tailrace.plan.nodes import Explode, JoinKind, Node
from tailrace.plan.types import MissingField

_KINDS: dict[tuple[str, str], JoinKind] = {
    **{("", kind): "inner" for kind in ("", "INNER", "CROSS")},
    **{("LEFT", kind): "left" for kind in ("", "OUTER")},
    **{("RIGHT", kind): "right" for kind in ("", "OUTER")},
    **{("FULL", kind): "outer" for kind in ("", "OUTER")},
    **{(side, "SEMI"): "semi" for side in ("", "LEFT")},
    **{(side, "ANTI"): "anti" for side in ("", "LEFT")},
}


@frozen
class Relation:
    """Rows, and the user's name for each of the node's fields. Those names need not differ."""

    node: Node
    names: Sequence[str]
    untyped: frozenset[int] = frozenset()  # the places of bare NULLs, to which a set operation can still give a type

    def called(self, alias: Tree | None) -> Relation:
        """Apply the column names of `AS t(a, b)`."""
        given = [name.name for name in alias.args.get("columns") or []] if alias else []
        if len(given) > len(self.names):
            raise PlanError(f"{len(given)} column names are given for a table of {len(self.names)} columns")
        return Relation(self.node, [*given, *self.names[len(given) :]])


class FromClause:
    def __init__(self, layout: Layout, binder: Binder, relation_of: Callable[[Tree], Relation]) -> None:
        self.sources: list[Node] = []
        self.conditions: list[Expression] = []
        self.unnests: list[Callable[[Node], Node]] = []
        self._layout, self._binder, self._scope, self._relation_of = layout, binder, binder.scope, relation_of
        self._start = 0  # of the sources since the last comma, which binds less tightly than JOIN

    def bind(self, first: Tree, joins: Sequence[Tree]) -> None:
        self._add(first)
        for each in joins:
            only(each, "this", "side", "kind", "method", "on", "using")
            self._join(each)

    def _add(self, tree: Tree) -> None:
        if isinstance(tree, exp.Unnest):
            self._unnest(tree)
        else:
            self.sources.append(self._source(tree))

    def _source(self, tree: Tree) -> Node:
        """Bring a table's columns into scope, under field names of their own."""
        if tree.args.get("joins"):
            return self._nested(tree)
        if isinstance(tree, exp.Subquery) and (isinstance(tree.this, exp.Table) or _has_joins(tree.this)):
            only(tree, "this")
            return self._source(tree.this)
        relation = self._relation_of(tree).called(tree.args.get("alias"))
        table = tree.alias or (tree.name if isinstance(tree, exp.Table) else None)
        fields = [
            self._layout.column(*pair) for pair in zip(relation.names, relation.node.fields.values(), strict=True)
        ]
        self._declare(table, relation.names, fields)
        values = zip(fields, all_columns(relation.node).values(), strict=True)
        return self._layout.select(relation.node, {field.name: value for field, value in values})

    def _nested(self, tree: Tree) -> Node:
        """Joins in brackets, which the parser hangs on their first table."""
        first = tree.copy()
        first.set("joins", None)
        inner = FromClause(self._layout, self._binder.within(Scope(outer=self._scope.outer)), self._relation_of)
        inner.bind(first, tree.args["joins"])
        node = inner._merged([], tree)
        self._scope.entries += inner._scope.entries
        return node

    def _declare(self, table: str | None, names: Sequence[str], fields: Sequence[Column]) -> None:
        if table in self._scope.tables:
            raise PlanError(f'the table "{table}" appears twice; give one another name with AS')
        self._scope.entries += [Entry(table, name, field) for name, field in zip(names, fields, strict=True)]

    def _join(self, tree: Tree) -> None:
        assert isinstance(tree, exp.Join)
        how = _KINDS.get((tree.side, tree.kind))
        if how is None or tree.method not in ("", "NATURAL"):
            raise unsupported(" ".join(filter(None, [tree.method, tree.side, tree.kind, "JOIN"])))
        if how == "inner" and not (tree.kind or tree.method or tree.args.get("on") or tree.args.get("using")):
            self._start = len(self.sources)
        seen = len(self._scope.entries)
        if how == "inner":
            self._add(tree.this)
            self.conditions += self._on(tree, how, seen)
            return
        if isinstance(tree.this, exp.Unnest):
            raise unsupported("an outer join to UNNEST", tree)
        right, before = self._source(tree.this), list(self._scope.entries[:seen])
        conditions = self._on(tree, how, seen)
        if not conditions:
            raise PlanError(f"a {tree.side or tree.kind} JOIN needs ON or USING")
        if found(Lookup, *conditions):
            raise unsupported(
                "a subquery in the ON of an outer, semi or anti join", tree.args["on"], "Join to the subquery itself"
            )
        self.sources.append(join(self._layout, self._merged(conditions, tree), right, how, conditions))
        if how in ("semi", "anti"):
            self._scope.entries[:] = before

    def _merged(self, conditions: Sequence[Expression], tree: Tree) -> Node:
        """Take out, as one node, the sources that an outer join has on its left."""
        if self.unnests or self._scope.borrowed.keys() & columns_in(*conditions, *self.conditions):
            raise unsupported("a field of an enclosing query in this FROM", tree)
        recent = {name for source in self.sources[self._start :] for name in source.fields}
        own = [condition for condition in self.conditions if columns_in(condition) & recent]
        earlier = {name for source in self.sources[: self._start] for name in source.fields}
        if columns_in(*conditions, *own) & earlier:
            self._start, own = 0, self.conditions
        node = filtered(self._layout, self.sources[self._start :], own)
        del self.sources[self._start :]
        self.conditions = without(self.conditions, own)
        return node

    def _on(self, tree: exp.Join, how: JoinKind, seen: int) -> list[Expression]:
        if tree.args.get("on"):
            return self._binder.conditions(tree.args["on"], "ON")
        left, right = (
            [e for e in side if not e.hidden] for side in (self._scope.entries[:seen], self._scope.entries[seen:])
        )
        names = [name.name for name in tree.args.get("using") or []]
        if tree.method:
            names = [entry.name for entry in left if find(entry.name, right)]
        return [self._using(_required(name, left), _required(name, right), how) for name in names]

    def _using(self, left: Entry, right: Entry, how: JoinKind) -> Expression:
        """Fold two keys into one column, which takes the left one's place."""
        value = {"right": right.value, "outer": call("coalesce", left.value, right.value)}.get(how, left.value)
        entries = self._scope.entries
        entries[entries.index(right)] = replace(right, hidden=True)
        place = entries.index(left)
        entries[place : place + 1] = [Entry(None, left.name, value), replace(left, hidden=True)]
        return call("eq", left.value, right.value)

    def _unnest(self, tree: exp.Unnest) -> None:
        only(tree, "expressions", "alias", "offset")
        if len(tree.expressions) != 1:
            raise unsupported("UNNEST of several lists", tree)
        values = self._binder.row_value(tree.expressions[0], "UNNEST")
        if found(Lookup, values):
            raise unsupported("a subquery inside UNNEST", tree)
        if not isinstance(values.type, t.List):
            raise PlanError(f"UNNEST takes a list, and {excerpt(tree.expressions[0])} is {values.type}")
        names = [*tree.alias_column_names[:1]] or [tree.alias or "unnest"]
        if ordinality := tree.args.get("offset"):
            names.append(ordinality.name if isinstance(ordinality, exp.Identifier) else "ordinality")
        fields = list(map(self._layout.column, names, (values.type.item, t.INT64), strict=False))
        unnest = partial(_exploded, self._layout, values, fields)
        if columns_in(values) and columns_in(values) <= self._scope.borrowed.keys():
            self.unnests.append(unnest)
        else:
            self.sources.append(unnest(self._merged([values], tree)))
        self._declare(tree.alias or None, names, fields)


def _exploded(layout: Layout, values: Expression, fields: Sequence[Column], node: Node) -> Node:
    """A row for each item. The second of `fields`, if there is one, counts the items from 1."""
    item, *position = fields
    node = Explode(layout.step, (layout.extend(node, {item.name: values}),), *(field.name for field in fields))
    return layout.extend(node, {field.name: lenient(call("add", field, literal(1))) for field in position})


def _required(name: str, entries: Sequence[Entry]) -> Entry:
    entry = find(name, entries)
    if entry is None:
        raise MissingField(name, tuple(entry.name for entry in entries))
    return entry


def _has_joins(tree: Tree) -> bool:
    return bool(tree.args.get("joins")) and not isinstance(tree, exp.Select)
