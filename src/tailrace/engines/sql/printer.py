"""Plan nodes as SQL. Each method takes the relations of a node's inputs and returns the node's own."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

from tailrace.engines.session import Query, rough_size
from tailrace.engines.sql.aggregates import as_key, print_aggregate, print_window
from tailrace.engines.sql.clauses import CLAUSES
from tailrace.engines.sql.dialect import Dialect
from tailrace.engines.sql.expressions import RowSql, print_row
from tailrace.engines.sql.names import GUARD_MARK, column_name
from tailrace.engines.sql.relation import FEW_ROWS, OrderColumn, Relation
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression, SortKey, WindowCall, column
from tailrace.plan.functions.windows import backwards, numbering, runs_to_the_end

_COMPUTED = re.compile(r"\d_\b")  # how the identifiers of `_fresh` end
_JOINS = {"left": "LEFT", "right": "RIGHT", "outer": "FULL", "semi": "SEMI", "anti": "ANTI"}


class Printer:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._clauses = CLAUSES[dialect.name]
        self._numbers = count(1)

    def evaluate(self, rows: Relation, expressions: Sequence[Expression]) -> tuple[Relation, RowSql]:
        """Print expressions, and give the rows the shared parts that they refer to."""
        printed = print_row(expressions, rows.columns, self._dialect, self._fresh)
        for layer in printed.bindings:
            rows = self._adding(rows, layer)
        return rows, printed

    def assign(self, rows: Relation, fields: t.Fields, copied: dict[str, str], computed: dict[str, str]) -> Relation:
        """Rows whose fields are `copied` from the named fields, or `computed` by SQL."""
        columns = {name: rows.columns[source] for name, source in copied.items()}
        added = {name: self._fresh(name) for name in computed}
        rows = self._adding(rows, [(added[name], sql) for name, sql in computed.items()])
        return replace(rows, fields=fields, columns=columns | added)

    def extend(self, rows: Relation, computed: Mapping[str, tuple[str, t.Type]]) -> Relation:
        """Add or replace fields, each given as SQL and its type."""
        fields = t.Fields({**rows.fields, **{name: kind for name, (_, kind) in computed.items()}})
        copied = {name: name for name in rows.fields}
        return self.assign(rows, fields, copied, {name: sql for name, (sql, _) in computed.items()})

    def where(self, rows: Relation, condition: str) -> Relation:
        opaque = f"({condition}) OR {self._clauses.opaque_false}"
        if rows.doublings > self._clauses.most_doublings:
            return self._keeping(rows, opaque)
        kept = f"SELECT * FROM {rows.table} WHERE "
        # An engine that can see through a condition would test it before a guard, or skip both.
        return self._then(rows, kept + (opaque if rows.guarded else condition), unguarded=kept + condition)

    def guard(self, rows: Relation, failed: str, reason: str, number: int) -> Relation:
        """Raise on the first failing row."""
        message = f"'{GUARD_MARK} {number}:' || coalesce({reason}, '') || ':{GUARD_MARK}'"
        test = f"CASE WHEN {failed} THEN {self._clauses.raising.format(message)} ELSE true END"
        return replace(self._keeping(rows, test, unguarded=f"SELECT * FROM {rows.table}"), guarded=True)

    def counted(self, rows: Relation) -> Query:
        """A query that takes every row past the guards, and reads no field that they do not."""
        return Query(rows.select("count(*) AS rows_0"), t.Fields({"rows": t.INT64}), rows.views)

    def explode(self, node: n.Explode, rows: Relation) -> Relation:
        item, position = self._fresh(node.name), self._fresh("position")
        template = self._clauses.explode_with_position if node.position or rows.order else self._clauses.explode
        sql = template.format(table=rows.table, list=rows.columns[node.name], item=item, position=position)
        columns = {**rows.columns, node.name: item, **({node.position: position} if node.position else {})}
        order = (*rows.order, OrderColumn(position, t.INT64)) if rows.order else ()
        return replace(self._then(rows, sql), fields=node.fields, columns=columns, order=order, is_small=False)

    def aggregate(self, node: n.Aggregate, rows: Relation) -> Relation:
        rows = self._with_one_zero(rows, node.keys)
        values = {key: rows.columns[key] for key in node.keys}
        grouping = f" GROUP BY {', '.join(dict.fromkeys(values.values()))}" if node.keys else ""
        values |= {name: print_aggregate(call, rows.columns, self._dialect) for name, call in node.calls.items()}
        columns = {name: self._fresh(name) for name in node.fields}
        sql = f"SELECT {_aliased((columns[name], values[name]) for name in columns)} FROM {rows.table}{grouping}"
        grouped = replace(self._then(rows, sql), fields=node.fields, columns=columns, order=(), row_wise=False)
        return (
            replace(grouped, size=rows.size and rows.size // 4)
            if node.keys
            else replace(grouped, is_small=True, size=0)
        )

    def window(self, node: n.Window, rows: Relation) -> Relation:
        slow = self._clauses.recomputes_frames
        turned = {name: call for name, call in node.calls.items() if slow and runs_to_the_end(call)}
        rows = self._windowed(rows, {**node.calls, **{name: numbering(call) for name, call in turned.items()}})
        rows = self._windowed(rows, {name: backwards(call, column(name, t.INT64)) for name, call in turned.items()})
        return replace(rows, fields=node.fields, unguarded=None, row_wise=False)

    def join(self, node: n.Join, left: Relation, right: Relation) -> Relation:
        left, right = map(self._closed_to_filters, (left, right))  # an engine derives some from a join's condition
        on_left = {name: f"l.{identifier}" for name, identifier in left.columns.items()}
        both = on_left | {name: f"r.{identifier}" for name, identifier in right.columns.items()}
        equals = "IS NOT DISTINCT FROM" if node.nulls_equal else "="
        kinds = left.fields + right.fields
        conditions = [
            f" {equals} ".join(as_key(both[name], kinds[name], self._dialect) for name in pair) for pair in node.keys
        ]
        if node.condition is not None:
            conditions.append(self._inlined(node.condition, both))

        columns = {name: self._fresh(name) for name in node.fields}
        selected = [(columns[name], both[name]) for name in columns]
        # These two only filter the left rows, so their order holds.
        carried = left.order if node.how in ("semi", "anti") else ()
        order = tuple(replace(key, identifier=self._fresh("order")) for key in carried)
        selected += [(new.identifier, f"l.{old.identifier}") for new, old in zip(order, carried, strict=True)]

        sql = (
            f"SELECT {self._broadcast_hint(node, left, right)}{_aliased(selected)} "
            f"FROM {left.table} l {_JOINS.get(node.how, 'INNER')} JOIN {right.table} r "
            f"ON {' AND '.join(conditions) or 'true'}"
        )
        return replace(self._combining([left, right], sql, node.fields, columns), order=order)

    def union(self, node: n.Union, branches: Sequence[Relation]) -> Relation:
        columns = {name: self._fresh(name) for name in node.fields}
        selects = (
            f"SELECT {_aliased((columns[name], rows.columns[name]) for name in columns)} FROM {rows.table}"
            for rows in branches
        )
        return self._combining(branches, " UNION ALL ".join(selects), node.fields, columns)

    def sort(self, rows: Relation, keys: Iterable[SortKey]) -> Relation:
        order: dict[str, OrderColumn] = {}
        for key in keys:
            identifier = rows.columns[key.name]
            order.setdefault(identifier, OrderColumn(identifier, rows.fields[key.name], key.descending))
        return replace(rows, order=tuple(order.values()), in_order=False)

    def limit(self, node: n.Limit, rows: Relation) -> Relation:
        rows = rows if node.any_rows else _without_ties(rows)
        offset = f" OFFSET {node.offset}" if node.offset else ""
        terms = [rows.order_terms(self._dialect)] if rows.order else []
        if rows.guarded:  # no engine can know this order beforehand, and so stop before the guard has seen every row
            terms.append(self._clauses.opaque_false)
        order = f" ORDER BY {', '.join(terms)}" if terms else ""
        sql = f"SELECT * FROM {rows.table} t{order} LIMIT {node.count}{offset}"
        size = rows.size and min(rows.size, rough_size(rows.fields, node.count))
        return replace(self._then(rows, sql), row_wise=False, is_small=node.count <= FEW_ROWS, size=size)

    def grouped(self, rows: Relation, keys: Sequence[str], order: Sequence[SortKey]) -> Query:
        """A query whose partitions hold whole groups, one after another, each in an order without ties."""
        rows = self._with_one_zero(rows, keys)
        rows = _without_ties(self.sort(rows, [*map(SortKey, keys), *order]))
        partition = ", ".join(f"t.{rows.columns[key]}" for key in keys) or "'all'"
        tail = self._clauses.grouped.format(partition=partition, order=rows.order_terms(self._dialect))
        return rows.query(self._dialect, tail=tail)

    def _fresh(self, hint: str) -> str:
        return column_name(hint, next(self._numbers)) + "_"  # no view's column ends so

    def _then(self, rows: Relation, sql: str, unguarded: str | None = None) -> Relation:
        return rows.then(f"step_{next(self._numbers)}", sql, unguarded)

    def _adding(self, rows: Relation, named: Sequence[tuple[str, str]]) -> Relation:
        if not named:
            return rows
        sql = f"SELECT *, {_aliased(named)} FROM {rows.table}"
        doubles = any(len(_COMPUTED.findall(value)) > 1 for _, value in named)
        return replace(self._then(rows, sql, unguarded=sql), doublings=rows.doublings + doubles)

    def _windowed(self, rows: Relation, calls: Mapping[str, WindowCall]) -> Relation:
        printed = {name: print_window(call, rows.columns, self._dialect) for name, call in calls.items()}
        return self.assign(rows, rows.fields, {name: name for name in rows.columns}, printed)

    def _closed_to_filters(self, rows: Relation) -> Relation:
        is_deep = rows.doublings > 2 * self._clauses.most_doublings
        return self._keeping(rows, f"NOT ({self._clauses.opaque_false})") if is_deep else rows

    def _keeping(self, rows: Relation, volatile_condition: str, unguarded: str | None = None) -> Relation:
        """A filter that stays where it is: neither engine moves one across a volatile column."""
        passes = self._fresh("passes")
        sql = f"SELECT * FROM (SELECT *, {volatile_condition} AS {passes} FROM {rows.table}) tested WHERE {passes}"
        return replace(self._then(rows, sql, unguarded), doublings=0)

    def _combining(self, inputs: Sequence[Relation], sql: str, fields: t.Fields, columns: dict[str, str]) -> Relation:
        sizes = [rows.size for rows in inputs if rows.size is not None]
        combined = Relation(
            table="",
            fields=fields,
            columns=columns,
            views=tuple(dict.fromkeys(view for rows in inputs for view in rows.views)),
            definitions=tuple(dict.fromkeys(definition for rows in inputs for definition in rows.definitions)),
            guarded=any(rows.guarded for rows in inputs),
            row_wise=False,
            doublings=max(rows.doublings for rows in inputs),
            size=sum(sizes) if len(sizes) == len(inputs) else None,
        )
        return self._then(combined, sql)

    def _with_one_zero(self, rows: Relation, keys: Iterable[str]) -> Relation:
        """Turn keys of -0.0 into 0.0: the engines group the two together but would show different ones."""
        floats = (key for key in keys if rows.fields[key] in t.FLOATS)
        zeroed = {key: as_key(rows.columns[key], rows.fields[key], self._dialect) for key in floats}
        return self.assign(rows, rows.fields, {name: name for name in rows.fields}, zeroed) if zeroed else rows

    def _inlined(self, condition: Expression, columns: dict[str, str]) -> str:
        """A join's condition has no earlier SELECT in which to name its shared parts."""
        printed = print_row([condition], columns, self._dialect, lambda hint: f"\0{next(self._numbers)}\0")
        sql = printed.values[0]
        for layer in reversed(printed.bindings):
            for placeholder, part in layer:
                sql = sql.replace(placeholder, f"({part})")
        return f"({sql})"

    def _broadcast_hint(self, node: n.Join, left: Relation, right: Relation) -> str:
        # Spark cannot broadcast a side whose unmatched rows are kept.
        for side, rows, kinds in (("right", right, ("left", "semi", "anti")), ("left", left, ("right",))):
            wanted = node.small == side or (node.small is None and rows.is_small)
            if wanted and node.how in ("inner", "cross", *kinds):
                return self._clauses.broadcast.format(side[0])
        return ""


def _aliased(named: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{sql} AS {identifier}" for identifier, sql in named)


def _without_ties(rows: Relation) -> Relation:
    """Extend the order by every other field, so that engines agree on which row comes first."""
    order = {key.identifier: key for key in rows.order}
    for name, kind in rows.fields.items():
        if t.is_orderable(kind):
            order.setdefault(rows.columns[name], OrderColumn(rows.columns[name], kind))
    return replace(rows, order=tuple(order.values()))
