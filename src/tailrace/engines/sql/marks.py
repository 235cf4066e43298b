"""Rows that fail a step with a trap, carried along with the others so that a run of such steps takes one query."""

from collections.abc import Sequence
from dataclasses import replace

from tailrace.engines.session import Query
from tailrace.engines.sql.printer import Printer
from tailrace.engines.sql.relation import Mark, Relation
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression, columns_in
from tailrace.plan.functions.signatures import has_fixed_size
from tailrace.plan.nodes import HIDDEN, Node

_NUMBER = f"{HIDDEN}mark"


def marked(printer: Printer, rows: Relation, failed: str, node: Node, expressions: Sequence[Expression]) -> Relation:
    earlier = f"WHEN {rows.marks[-1].identifier} > 0 THEN {rows.marks[-1].identifier} " if rows.marks else ""
    number = f"CASE {earlier}WHEN {failed} THEN {len(rows.marks) + 1} ELSE 0 END"
    numbered = printer.extend(rows, {_NUMBER: (number, t.INT32)})
    mark = Mark(node, expressions, rows.fields, rows.columns, numbered.columns[_NUMBER])
    return replace(numbered, fields=rows.fields, columns=rows.columns, marks=(*rows.marks, mark))


def with_failed_rows_blank(printer: Printer, rows: Relation, expressions: Sequence[Expression]) -> Relation:
    """A check may be there to spare later steps a value that is too large for them."""
    if not rows.marks:
        return rows
    used = columns_in(*expressions)
    blanked = {
        name: (f"CASE WHEN {rows.marks[-1].identifier} = 0 THEN {rows.columns[name]} END", kind)
        for name, kind in rows.fields.items()
        if name in used and not has_fixed_size(kind)
    }
    return printer.extend(rows, blanked)


def with_evidence(printer: Printer, rows: Relation) -> Relation:
    """What to store of marked rows. Those that failed also keep the values that later steps replaced or dropped."""
    number, keepers = rows.marks[-1].identifier, _keepers(rows)
    earlier = {
        keepers[identifier]: (f"CASE WHEN {number} > 0 THEN {identifier} END", mark.fields[name])
        for mark in rows.marks
        for name, identifier in mark.columns.items()
        if keepers[identifier] not in rows.fields
    }
    return printer.extend(rows, {**earlier, _NUMBER: (number, t.INT32)})


@frozen
class StoredMarks:
    printer: Printer
    rows: Relation  # as they were marked
    stored: Relation  # `with_evidence`

    def counted(self) -> Query:
        """Each mark's number, and how many rows failed there."""
        number = self.stored.columns[_NUMBER]
        sql = f"{self.stored.select(f'{number} AS mark_0, count(*) AS rows_1')} WHERE {number} > 0 GROUP BY {number}"
        return Query(sql, t.Fields({"mark": t.INT32, "rows": t.INT64}), self.stored.views)

    def failed_at(self, number: int) -> Relation:
        """As they reached that step."""
        mark, keepers = self.rows.marks[number - 1], _keepers(self.rows)
        columns = {name: self.stored.columns[keepers[identifier]] for name, identifier in mark.columns.items()}
        return replace(self._numbered(number), fields=mark.fields, columns=columns)

    def good(self, *, are_all: bool) -> Relation:
        columns = {name: self.stored.columns[name] for name in self.rows.fields}
        return replace(self.stored if are_all else self._numbered(0), fields=self.rows.fields, columns=columns)

    def _numbered(self, number: int) -> Relation:
        return self.printer.where(self.stored, f"{self.stored.columns[_NUMBER]} = {number}")


def _keepers(rows: Relation) -> dict[str, str]:
    """For each column that a marked step saw, the field in which it is stored."""
    earlier = {identifier: HIDDEN + identifier for mark in rows.marks for identifier in mark.columns.values()}
    return earlier | {identifier: name for name, identifier in rows.columns.items()}
