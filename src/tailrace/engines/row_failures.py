"""Expressions that can fail on a row. Each compiles to a value that never raises, and a condition.

A guard raises when the condition holds, which costs next to nothing on clean data. A careful attempt instead makes a
pass for each step that has a trap, and sends the failing rows there.
"""

from dataclasses import replace

from tailrace.engines.holdings import Holdings
from tailrace.engines.ledger import Ledger
from tailrace.engines.session import Session
from tailrace.engines.sql.expressions import RowSql
from tailrace.engines.sql.printer import Printer
from tailrace.engines.sql.relation import Relation
from tailrace.engines.stages import Stages
from tailrace.engines.trap_records import REASON
from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression
from tailrace.plan.functions.cost import is_quick


@frozen
class RowFailures:
    session: Session
    printer: Printer
    stages: Stages
    holdings: Holdings
    ledger: Ledger
    careful: bool

    def evaluate(self, node: n.Node, rows: Relation, expressions: list[Expression]) -> tuple[Relation, list[str]]:
        """SQL for the expressions' values, and the rows on which none of them fails."""
        if not expressions:
            return rows, []
        bound, printed = self._printed(node, rows, expressions)
        if not (printed.failed and printed.reason):
            return bound, printed.values
        if not (self.careful and node.step.trap):
            number = self.stages.guard_number(node.step)
            reason = "''" if node.step.trap else printed.reason  # the careful attempt finds it, and Spark pays for it
            return self.printer.guard(bound, printed.failed, reason, number), printed.values

        if not rows.is_repeatable:
            rows = self.holdings.store(rows, node)
            bound, printed = self._printed(node, rows, expressions)
        self._trap(node, self.printer.where(bound, str(printed.failed)), str(printed.reason))
        if not self.ledger.failures(node):
            return bound, printed.values
        self.ledger.require_survivors(node, node.step, self._count(rows, node))
        return self.printer.where(bound, f"NOT ({printed.failed})"), printed.values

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
        return self.printer.evaluate(rows if is_quick(*on_every_row) else replace(rows, unguarded=None), expressions)

    def _count(self, rows: Relation, node: n.Node) -> int:
        if rows.is_stored:
            return rows.views[0].rows or 0
        with self.stages.running(f"count {node.step}"):
            return int(self.session.collect(self.printer.counted(rows))[0][0].as_py())

    def _trap(self, node: n.Node, failing: Relation, reason: str) -> None:
        copied = {name: name for name in failing.fields}
        explained = self.printer.assign(failing, failing.fields + {REASON: t.TEXT}, copied, {REASON: reason})
        with self.stages.running(f"trap {node.step}") as stage:
            for batch in self.session.batches(explained.query(self.session.dialect)):
                self.ledger.trap_rows(node, node.step, batch, failing.fields)
            stage.rows = self.ledger.failures(node)
