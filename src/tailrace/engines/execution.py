"""One attempt at a plan: nodes become SQL, and rows are stored only where they must be.

A step that can fail compiles to values that never raise, and a condition. A guard raises when the condition
holds, which costs next to nothing on clean data. A careful attempt instead stores the input of each step that
has a trap, and sends the failing rows there.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from tailrace.engines.ledger import Ledger
from tailrace.engines.scanning import Scans
from tailrace.engines.session import Context, Session, View
from tailrace.engines.sql.clauses import CLAUSES
from tailrace.engines.sql.expressions import RowSql
from tailrace.engines.sql.printer import Printer
from tailrace.engines.sql.relation import OrderColumn, Relation
from tailrace.engines.stages import Stages
from tailrace.engines.trap_records import REASON
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Column, Expression
from tailrace.plan.functions import call, literal
from tailrace.plan.functions.cost import is_quick
from tailrace.plan.rewrites import Rewrite, prepare
from tailrace.plan.rewrites.known_ranges import use_known_ranges

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.schemes.output import Output


_SEQUENCE = f"{n.HIDDEN}sequence"
_MOST_REPEATS = 4  # storing a row costs about as much as reading and computing it this often


def is_cached(session: Session, node: n.Node) -> bool:
    return isinstance(node, n.Cache) and session.dialect.name in node.held


class Execution:
    """Implements `plan.runtime.Runner`."""

    def __init__(self, session: Session, context: Context, ledger: Ledger, *, careful: bool) -> None:
        self._session, self._context, self._ledger, self._careful = session, context, ledger, careful
        self._dialect = session.dialect
        self._printer = Printer(session.dialect)
        self._stages = Stages(session, context, ledger)
        self._scans = Scans(session, ledger)
        self._relations: dict[n.Node, Relation] = {}
        self._held: dict[n.Node, list[View]] = defaultdict(list)
        self._holders: Counter[View] = Counter()
        self._values: dict[Hashable, object] = {}

    def plan(self, roots: Sequence[n.Node]) -> list[n.Node]:
        """Rewrite and compile plans together, so that what they share is computed once."""
        return self._plan(roots)[0]

    def write(self, node: n.Node, output: Output) -> int:
        with self._planned(node, sorting=True) as rows, self._stages.running(f"write {output.target.path}") as stage:
            stage.rows = self._session.write(rows.query(self._dialect), output)
            return stage.rows

    def finish(self) -> None:
        self._scans.account()

    @property
    def kernel_memory(self) -> int:
        return self._session.kernel_memory

    @property
    def threads(self) -> int:
        return self._context.settings.threads

    def size_of(self, node: n.Node) -> int | None:
        return self._relations[node].size

    def keep(self, node: n.Node) -> n.Kept:
        with self._planned(node) as rows:
            meanwhile = n.Kept(node.step, (), node.fields, 0)  # holds the view until its rows are counted
            rows = self._store(rows, meanwhile)
            kept = replace(meanwhile, rows=rows.views[0].rows or 0)
            self._relations[kept] = rows
            if rows.views[0] in self._holders:
                self._hold(kept, rows.views[0])
            self._forget(meanwhile)
            return kept

    def release(self, *kept: n.Kept) -> None:
        for node in kept:
            self._forget(node)

    def batches(self, node: n.Node) -> Iterator[pa.RecordBatch]:
        with self._planned(node, sorting=True) as rows, self._stages.running(str(node.step)) as stage:
            stage.rows = 0
            for batch in self._session.batches(rows.query(self._dialect)):
                stage.rows += batch.num_rows
                yield batch

    def collect(self, node: n.Node) -> pa.Table:
        with self._planned(node, sorting=True) as rows, self._stages.running(str(node.step)) as stage:
            table = self._session.collect(rows.query(self._dialect))
            stage.rows = table.num_rows
            return table

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._values:
            self._values[key] = compute()
        return cast(T, self._values[key])

    def count(self, counter: str, amount: int) -> None:
        self._ledger.outcome.counters[counter] += amount

    def report_round(self, number: int) -> None:
        if self._context.observer:
            self._context.observer.round_started(self._context.name, number)

    @contextmanager
    def _planned(self, node: n.Node, *, sorting: bool = False) -> Iterator[Relation]:
        """A node's relation. What is stored on the way to it is freed afterwards, as a loop needs."""
        [root], compiled = self._plan([node])
        try:
            rows = self._relations[root]
            is_large = (rows.size or 0) >= CLAUSES[self._dialect.name].stored_before_sorting
            if sorting and rows.order and is_large and not rows.is_cheap:
                rows = self._relations[root] = self._store(rows, root)
            yield rows
        finally:
            for each in compiled:
                self._forget(each)

    def _plan(self, roots: Sequence[n.Node]) -> tuple[list[n.Node], list[n.Node]]:
        self._attach_caches(roots)
        done = self._relations.__contains__
        by_ranges: Rewrite = partial(use_known_ranges, of_scan=self._scans.ranges)
        roots = prepare(roots, done, self._context.settings, [by_ranges, *self._session.shortcuts])
        uses, compiled = n.count_uses(*roots, stop=done), []
        has_joins = any(isinstance(node, n.Join) for node in uses)
        for node in list(n.walk(*roots, stop=done)):
            if is_new := not done(node):
                self._relations[node] = self._compile(node, [self._relations[each] for each in node.inputs])
                compiled.append(node)
            rows = self._relations[node]
            if len(rows.definitions) > CLAUSES[self._dialect.name].longest_chain:
                self._relations[node] = self._store(rows, node)
            elif uses[node] > 1 and not rows.is_cheap:
                repeats = is_new and self._is_better_repeated(rows, uses[node], has_joins)
                self._relations[node] = self._tested_apart(rows, node) if repeats else self._store(rows, node)
        return roots, compiled

    def _is_better_repeated(self, rows: Relation, readers: int, has_joins: bool) -> bool:
        # Only by storing what a filter leaves do we learn that it is small enough to broadcast.
        may_be_broadcast = rows.filtered and has_joins and CLAUSES[self._dialect.name].broadcast
        return rows.is_repeatable and readers <= _MOST_REPEATS and not may_be_broadcast

    def _compile(self, node: n.Node, inputs: list[Relation]) -> Relation:
        printer = self._printer
        match node:
            case n.Scan():
                return self._scans.open(node)
            case n.Table():
                return Relation.of(self._hold(node, self._session.load(node.data)))
            case n.Generated():
                view = self._hold(node, self._session.generate(node.batches, node.fields, node.rows))
                return replace(printer.sort(Relation.of(view), node.order), in_order=self._session.keeps_order)
            case n.Project():
                return self._project(node, *inputs)
            case n.Filter():
                rows, [condition] = self._evaluate(node, inputs[0], [node.condition])
                return replace(printer.where(rows, condition), filtered=True)
            case n.Check():
                failure = call("fail", node.reason, options=(t.BOOL,))
                return self._evaluate(node, inputs[0], [call("when", node.condition, literal(True), failure)])[0]
            case n.Explode():
                return printer.explode(node, *inputs)
            case n.Aggregate():
                return printer.aggregate(node, *inputs)
            case n.Window():
                return printer.window(node, *inputs)
            case n.Join():
                return printer.join(node, *(self._fully_tested(rows, node) for rows in inputs))
            case n.Union():
                return printer.union(node, inputs)
            case n.Sort():
                return printer.sort(inputs[0], node.keys)
            case n.Limit():
                return printer.limit(node, inputs[0] if node.count else self._fully_tested(inputs[0], node))
            case n.Transform():
                return self._transform(node, *inputs)
            case n.Routine():
                return self._relations[self.plan([node.expand(self)])[0]]
            case n.Cache():
                return self._cache(node, *inputs)
            case n.Checkpoint():
                return inputs[0]
        raise AssertionError(f"{node} was released, or belongs to another run")

    def _project(self, node: n.Project, rows: Relation) -> Relation:
        copied = {name: value.name for name, value in node.columns.items() if isinstance(value, Column)}
        computed = {name: value for name, value in node.columns.items() if name not in copied}
        rows, values = self._evaluate(node, rows, [*computed.values(), *node.verified])
        return self._printer.assign(rows, node.fields, copied, dict(zip(computed, values, strict=False)))

    def _evaluate(self, node: n.Node, rows: Relation, expressions: list[Expression]) -> tuple[Relation, list[str]]:
        """SQL for the expressions' values, and the rows on which none of them fails."""
        if not expressions:
            return rows, []
        bound, printed = self._printed(node, rows, expressions)
        if not (printed.failed and printed.reason):
            return bound, printed.values
        if not (self._careful and node.step.trap):
            number = self._stages.guard_number(node.step)
            reason = "''" if node.step.trap else printed.reason  # the careful attempt finds it, and Spark pays for it
            return self._printer.guard(bound, printed.failed, reason, number), printed.values

        if not rows.is_repeatable:
            rows = self._store(rows, node)
            bound, printed = self._printed(node, rows, expressions)
        self._trap(node, self._printer.where(bound, str(printed.failed)), str(printed.reason))
        if not self._ledger.failures(node):
            return bound, printed.values
        self._ledger.require_survivors(node, node.step, self._count(rows, node))
        return self._printer.where(bound, f"NOT ({printed.failed})"), printed.values

    def _printed(self, node: n.Node, rows: Relation, expressions: list[Expression]) -> tuple[Relation, RowSql]:
        on_every_row = [node.condition] if isinstance(node, n.Check) else expressions
        return self._printer.evaluate(rows if is_quick(*on_every_row) else replace(rows, unguarded=None), expressions)

    def _count(self, rows: Relation, node: n.Node) -> int:
        if rows.is_stored:
            return rows.views[0].rows or 0
        with self._stages.running(f"count {node.step}"):
            return int(self._session.collect(self._printer.counted(rows))[0][0].as_py())

    def _trap(self, node: n.Node, failing: Relation, reason: str) -> None:
        copied = {name: name for name in failing.fields}
        explained = self._printer.assign(failing, failing.fields + {REASON: t.TEXT}, copied, {REASON: reason})
        with self._stages.running(f"trap {node.step}") as stage:
            for batch in self._session.batches(explained.query(self._dialect)):
                self._ledger.trap_rows(node, node.step, batch, failing.fields)
            stage.rows = self._ledger.failures(node)

    def _transform(self, node: n.Transform, rows: Relation) -> Relation:
        query = rows.query(self._dialect) if node.keys is None else self._printer.grouped(rows, node.keys, node.order)
        fields = node.fields + {_SEQUENCE: t.INT64} if query.ordered else node.fields
        notes = partial(self._ledger.note, node, node.step)
        with self._stages.running(str(node.step)) as stage:
            view = self._session.transform(query, node.make_task(node.step), fields, notes, numbered=query.ordered)
            stage.rows = self._hold(node, view).rows
        self._ledger.require_survivors(node, node.step, self._ledger.arrivals(node))
        result = replace(Relation.of(view), in_order=self._session.keeps_order)
        order = (OrderColumn(result.columns[_SEQUENCE], t.INT64),) if query.ordered else ()
        return replace(
            result, fields=node.fields, columns={name: result.columns[name] for name in node.fields}, order=order
        )

    def _cache(self, node: n.Cache, rows: Relation) -> Relation:
        with self._stages.running(str(node.step)) as stage:
            view = self._session.store(rows.with_order_as_fields().query(self._dialect))
            stage.rows = view.rows
        handle = self._session.detach(view)
        node.held[self._dialect.name] = (handle, replace(rows, views=(), definitions=()))
        return rows.restored(self._session.attach(handle))

    def _attach_caches(self, roots: Sequence[n.Node]) -> None:
        for node in n.walk(*roots, stop=lambda node: node in self._relations or is_cached(self._session, node)):
            if isinstance(node, n.Cache) and is_cached(self._session, node) and node not in self._relations:
                handle, rows = cast(tuple[object, Relation], node.held[self._dialect.name])
                self._relations[node] = rows.restored(self._session.attach(handle))

    def _fully_tested(self, rows: Relation, node: n.Node) -> Relation:
        """A join, or a limit of 0, may stop reading early, which would let failing rows slip past a guard."""
        if rows.guarded and (rows.filtered or not rows.is_repeatable):
            return self._store(rows, node)
        return self._tested_apart(rows, node)

    def _tested_apart(self, rows: Relation, node: n.Node) -> Relation:
        """Take repeatable rows past their guards now, so that later queries need none."""
        if not rows.guarded:
            return rows
        assert rows.unguarded is not None
        with self._stages.running(f"check {node.step}"):
            self._hold(node, self._session.store(self._printer.counted(rows)))  # collecting would import PyArrow
        return replace(rows, definitions=rows.unguarded, guarded=False)

    def _store(self, rows: Relation, holder: n.Node) -> Relation:
        if rows.is_stored:
            return rows
        with self._stages.running(str(holder.step)) as stage:
            view = self._hold(holder, self._session.store(rows.with_order_as_fields().query(self._dialect)))
            stage.rows = view.rows
        return rows.restored(view)

    def _hold(self, holder: n.Node, view: View) -> View:
        self._held[holder].append(view)
        self._holders[view] += 1
        return view

    def _forget(self, node: n.Node) -> None:
        self._relations.pop(node, None)
        for view in self._held.pop(node, ()):
            self._holders[view] -= 1
            if not self._holders[view]:
                del self._holders[view]
                self._session.release(view)
