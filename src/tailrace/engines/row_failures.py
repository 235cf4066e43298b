"""Expressions that can fail on a row. Each compiles to a value that never raises, and a condition.

A guard raises when the condition holds, which costs next to nothing on clean data. A careful attempt instead sends
the failing rows to their traps. It finds them in a pass for each step while rows are quick to make again. After that
it only marks them, and a whole run of steps is stored once.
"""

from collections.abc import Mapping
from dataclasses import field, replace
from weakref import WeakSet

from tailrace.engines.holdings import Holdings
from tailrace.engines.ledger import Ledger
from tailrace.engines.session import Session
from tailrace.engines.sql.expressions import RowSql
from tailrace.engines.sql.marks import StoredMarks, marked, with_evidence, with_failed_rows_blank
from tailrace.engines.sql.printer import Printer
from tailrace.engines.sql.relation import Mark, Relation
from tailrace.engines.stages import Stages
from tailrace.engines.trap_records import REASON
from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression
from tailrace.plan.functions import call, can_fail
from tailrace.plan.functions.cost import is_quick
from tailrace.plan.links import tried_in


@frozen
class RowFailures:
    session: Session
    printer: Printer
    stages: Stages
    holdings: Holdings
    ledger: Ledger
    compiled: Mapping[n.Node, Relation]
    careful: bool
    settled: WeakSet[Mark] = field(default_factory=WeakSet)  # a later plan may come back to marked rows

    def evaluate(self, node: n.Node, rows: Relation, expressions: list[Expression]) -> tuple[Relation, list[str]]:
        """SQL for the expressions' values, and the rows on which none of them fails, or else marked rows."""
        if not expressions:
            return rows, []
        if not node.step.trap and rows.marks and can_fail(*expressions):
            rows = self.without_marks(rows, node)
        bound, printed = self._printed(node, rows, expressions)
        if not (printed.failed and printed.reason):
            return bound, printed.values
        if not (self.careful and node.step.trap):
            number = self.stages.guard_number(node.step)
            reason = "''" if node.step.trap else printed.reason  # the careful attempt finds it, and Spark pays for it
            return self.printer.guard(bound, printed.failed, reason, number), printed.values

        if not rows.is_repeatable and not isinstance(node, n.Filter):
            return marked(self.printer, bound, printed.failed, node, expressions), printed.values
        if not rows.is_repeatable:
            rows = self.holdings.store(rows, node)
            bound, printed = self._printed(node, rows, expressions)
        self._trap(node, self.printer.where(bound, str(printed.failed)), str(printed.reason))
        if not self.ledger.failures(node):
            return bound, printed.values
        arrived = self._count(rows, node)
        if arrived == self.ledger.failures(node) and not self._was_spared_good_rows(node):
            self.ledger.require_survivors(node, node.step, arrived)
        return self.printer.where(bound, f"NOT ({printed.failed})"), printed.values

    def without_marks(self, rows: Relation, holder: n.Node) -> Relation:
        """Store marked rows, send those that failed to their traps, and give the others."""
        if not rows.marks:
            return rows
        stored = self.holdings.store(with_evidence(self.printer, rows), holder)
        sorted_out, arrived = StoredMarks(self.printer, rows, stored), self._count(stored, holder)
        with self.stages.running(f"count {holder.step}"):
            failures = dict(zip(*self.session.collect(sorted_out.counted()).to_pydict().values(), strict=True))
        for number, count in sorted(failures.items()):
            if (mark := rows.marks[number - 1]) not in self.settled:
                self.settled.add(mark)
                failing, printed = self.printer.evaluate(sorted_out.failed_at(number), mark.expressions)
                self._trap(mark.node, failing, str(printed.reason))
                self.ledger.require_survivors(mark.node, mark.node.step, arrived)
            arrived -= count
        return sorted_out.good(are_all=not failures)

    def fully_tested(self, rows: Relation, node: n.Node) -> Relation:
        """A join, or a limit of 0, may stop reading early, which would let failing rows slip past a guard."""
        if rows.guarded and (rows.filtered or not rows.is_repeatable):
            return self.holdings.store(rows, node)
        return self.tested_apart(rows, node)

    def tested_apart(self, rows: Relation, node: n.Node) -> Relation:
        """Take repeatable rows past their guards now, so that later queries need none."""
        if not rows.guarded:
            return rows
        assert rows.unguarded is not None
        with self.stages.running(f"check {node.step}"):
            self.holdings.hold(node, self.session.store(self.printer.counted(rows)))  # collecting would import PyArrow
        return replace(rows, definitions=rows.unguarded, guarded=False)

    def _printed(self, node: n.Node, rows: Relation, expressions: list[Expression]) -> tuple[Relation, RowSql]:
        on_every_row = [node.condition] if isinstance(node, n.Check) else expressions
        rows = rows if is_quick(*on_every_row) else replace(rows, unguarded=None)
        bound, printed = self.printer.evaluate(with_failed_rows_blank(self.printer, rows, expressions), expressions)
        return replace(bound, columns=rows.columns), printed

    def _was_spared_good_rows(self, node: n.Node) -> bool:
        """Whether values were `tried` ahead of this step, to narrow a join, and none failed for a whole table."""

        def trying(rows: n.Node) -> list[n.Node]:
            earlier = n.walk(rows, stop=lambda each: each not in self.compiled)
            return [each for each in earlier if each.step is node.step and tried_in(each)]

        first = [each for each in trying(node.input) if each.input in self.compiled and not trying(each.input)]
        return bool(first) and all(self._has_value(each, value) for each in first for value in tried_in(each))

    def _has_value(self, node: n.Node, value: Expression) -> bool:
        rows, printed = self.printer.evaluate(self.compiled[node.input], [call("is_not_null", value)])
        return self._count(self.printer.where(rows, *printed.values), node) > 0

    def _count(self, rows: Relation, node: n.Node) -> int:
        if rows.is_stored:
            return rows.views[0].rows or 0
        with self.stages.running(f"count {node.step}"):
            return int(self.session.collect(self.printer.counted(rows))[0][0].as_py())

    def _trap(self, node: n.Node, failing: Relation, reason: str) -> None:
        explained = self.printer.extend(failing, {REASON: (reason, t.TEXT)})
        with self.stages.running(f"trap {node.step}") as stage:
            for batch in self.session.batches(explained.query(self.session.dialect)):
                self.ledger.trap_rows(node, node.step, batch, failing.fields)
            stage.rows = self.ledger.failures(node)
