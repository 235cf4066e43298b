"""Binds whole queries: WITH, SELECT, VALUES and the set operations."""

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from tailrace.dsl.lowering import all_columns
from tailrace.dsl.sql import clauses
from tailrace.dsl.sql.blocks import lay_out
from tailrace.dsl.sql.bound import Block, Lookup, Output, found
from tailrace.dsl.sql.layout import Layout
from tailrace.dsl.sql.scalars import Binder, Subqueries
from tailrace.dsl.sql.scope import Entry, Scope, spelled
from tailrace.dsl.sql.sets import combine, values
from tailrace.dsl.sql.sources import FromClause, Relation
from tailrace.dsl.sql.syntax import Tree, only, unsupported
from tailrace.errors import PlanError, listing, suggestion
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.nodes import Node
from tailrace.plan.steps import Step

_MODIFIERS = ("with_", "order", "limit", "offset")


def lower_query(step: Step, tree: Tree, pipes: Mapping[str, Node]) -> Node:
    layout = Layout(step)
    tables = {name: Relation(node, list(node.fields)) for name, node in pipes.items()}
    relation = _Queries(layout, tables).relation(tree, None)
    columns = {}
    for name, value in zip(relation.names, all_columns(relation.node).values(), strict=True):
        while name in columns:
            name += "_"
        columns[name] = value
    return layout.select(relation.node, columns)


@frozen
class _Queries:
    layout: Layout
    tables: Mapping[str, Relation]  # the pipes, and the WITH queries in sight

    def relation(self, tree: Tree, outer: Scope | None) -> Relation:
        """A query that stands by itself. It is given the enclosing scope only so that using it can be refused."""
        block = self.block(tree, outer)
        if block.borrowed:
            place = "a field of an enclosing query inside FROM, WITH, VALUES or a set operation"
            raise unsupported(f'{place} ("{next(iter(block.borrowed))}")', tree)
        untyped = frozenset(place for place, output in enumerate(block.outputs) if output.value.type == t.NULL)
        return Relation(lay_out(self.layout, block), [output.name for output in block.outputs], untyped)

    def block(self, tree: Tree, outer: Scope | None) -> Block:
        queries = self._with(tree.args["with_"], outer) if tree.args.get("with_") else self
        if isinstance(tree, exp.Select):
            return queries._select(tree, outer)
        if isinstance(tree, exp.Subquery | exp.Paren) and not any(map(tree.args.get, _MODIFIERS)):
            only(tree, "this", "alias")
            return self.block(tree.this, outer)
        relation = queries._compound(tree, outer)
        entries = [Entry(None, *pair) for pair in zip(relation.names, all_columns(relation.node).values(), strict=True)]
        block = Block([relation.node], outputs=[self._output(entry) for entry in entries])
        clauses.bind_modifiers(tree, block, queries._binder(Scope(entries)))
        return block

    def _with(self, tree: Tree, outer: Scope | None) -> _Queries:
        if tree.args.get("recursive"):
            raise unsupported("WITH RECURSIVE", instead="Write the loop with tr.iterate")
        only(tree, "expressions")
        queries = self
        for each in tree.expressions:
            only(each, "this", "alias", "materialized")
            relation = queries.relation(each.this, outer).called(each.args["alias"])
            visible = {name: table for name, table in queries.tables.items() if name.lower() != each.alias.lower()}
            queries = replace(queries, tables={**visible, each.alias: relation})
        return queries

    def _compound(self, tree: Tree, outer: Scope | None) -> Relation:
        match tree:
            case exp.Subquery():
                only(tree, "this", "alias", *_MODIFIERS)
                return self.relation(tree.this, outer)
            case exp.SetOperation():
                only(tree, "this", "expression", "distinct", *_MODIFIERS)
                arms = _arms(tree)
                return combine(
                    self.layout, tree.key, bool(tree.args["distinct"]), [self.relation(arm, outer) for arm in arms]
                )
            case exp.Values():
                only(tree, "expressions", "alias", *_MODIFIERS)
                binder = self._binder(Scope())
                rows = [[binder.row_value(value, "VALUES") for value in row.expressions] for row in tree.expressions]
                if found(Lookup, *(value for row in rows for value in row)):
                    raise unsupported("a subquery inside VALUES", tree)
                return values(self.layout, rows)
        raise unsupported("a statement other than a query", tree, "tr.sql takes a SELECT, and tr.expr an expression")

    def _select(self, tree: exp.Select, outer: Scope | None) -> Block:
        understood = ("expressions", "distinct", "from_", "joins", "where", "group", "having", "windows", "qualify")
        only(tree, *understood, *_MODIFIERS)
        binder = self._binder(Scope(outer=outer))
        sources = FromClause(self.layout, binder, lambda table: self._table(table, binder.scope))
        if tree.args.get("from_"):
            sources.bind(tree.args["from_"].this, tree.args.get("joins") or [])
        block = Block(sources.sources, sources.conditions, sources.unnests, borrowed=binder.scope.borrowed)
        clauses.bind_select(tree, block, binder, self._output)
        return block

    def _table(self, tree: Tree, scope: Scope) -> Relation:
        if isinstance(tree, exp.Subquery | exp.Values):
            return self.relation(tree, scope.outer)
        if not (isinstance(tree, exp.Table) and isinstance(tree.this, exp.Identifier)) or tree.db:
            kind = "LATERAL" if isinstance(tree, exp.Lateral) else "reading anything but a pipe or a subquery"
            raise unsupported(kind, tree)
        only(tree, "this", "alias")
        meant = sorted(spelled(tree.name, self.tables))
        if len(meant) != 1:
            hint = suggestion(tree.name, self.tables) or f" Pass it as {tree.name}=pipe."
            raise PlanError(f'no table "{tree.name}".{hint} Tables: {listing(self.tables)}')
        return self.tables[meant[0]]

    def _binder(self, scope: Scope) -> Binder:
        return Binder(scope, Subqueries(self.layout, self.block))

    def _output(self, entry: Entry) -> Output:
        kind = t.TEXT if entry.value.type == t.NULL else entry.value.type
        return Output(entry.name, self.layout.shared(entry.value), self.layout.column(entry.name, kind))


def _arms(tree: Tree) -> list[Tree]:
    """The queries in a run of one set operation, found without recursion: generated SQL can chain thousands."""
    arms, inner = [tree.args["expression"]], tree.this
    while type(inner) is type(tree) and {k: v for k, v in inner.args.items() if v}.keys() <= {
        "this",
        "expression",
        "distinct",
    }:
        if inner.args["distinct"] != tree.args["distinct"]:
            break
        arms.append(inner.args["expression"])
        inner = inner.this
    return [inner, *reversed(arms)]
