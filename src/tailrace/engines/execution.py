"""One attempt at a plan: nodes become SQL, and rows are stored only where that pays, or where they must be."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from tailrace.engines.holdings import Holdings
from tailrace.engines.ledger import Ledger
from tailrace.engines.matching_partitions import skip_unmatched_partitions
from tailrace.engines.row_failures import RowFailures
from tailrace.engines.scanning import Scans
from tailrace.engines.session import Context, Session
from tailrace.engines.sql.clauses import CLAUSES
from tailrace.engines.sql.printer import Printer
from tailrace.engines.sql.relation import OrderColumn, Relation
from tailrace.engines.stages import Stages
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Column
from tailrace.plan.functions import call, literal
from tailrace.plan.rewrites import Rewrite, prepare
from tailrace.plan.rewrites.known_ranges import use_known_ranges

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.schemes.output import Output


_SEQUENCE = f"{n.HIDDEN}sequence"
_MOST_REPEATS = 4  # storing a row costs more than reading and computing it this often


def is_cached(session: Session, node: n.Node) -> bool:
    return isinstance(node, n.Cache) and session.dialect.name in node.held


class Execution:
    """Implements `plan.runtime.Runner`."""

    def __init__(self, session: Session, context: Context, ledger: Ledger, *, careful: bool) -> None:
        self._session, self._context, self._ledger = session, context, ledger
        self._dialect = session.dialect
        self._printer = Printer(session.dialect)
        self._stages = Stages(session, context, ledger)
        self._holdings = Holdings(session, self._stages)
        self._relations: dict[n.Node, Relation] = {}
        self._failures = RowFailures(
            session, self._printer, self._stages, self._holdings, ledger, self._relations, careful
        )
        self._scans = Scans(session, ledger)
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
            rows = self._holdings.store(rows, meanwhile)
            kept = replace(meanwhile, rows=rows.views[0].rows or 0)
            self._relations[kept] = rows
            if rows.views[0] in self._holdings:
                self._holdings.hold(kept, rows.views[0])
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
                rows = self._relations[root] = self._holdings.store(rows, root)
            yield rows
        finally:
            for each in compiled:
                self._forget(each)

    def _plan(self, roots: Sequence[n.Node]) -> tuple[list[n.Node], list[n.Node]]:
        self._attach_caches(roots)
        done = self._relations.__contains__
        roots = prepare(roots, done, self._context.settings, [*self._by_sources(), *self._session.shortcuts])
        uses, compiled = n.count_uses(*roots, stop=done), []
        has_joins = any(isinstance(node, n.Join) for node in uses)
        keeping_all = (node for node in uses if isinstance(node, n.Project | n.Check) and not done(node))
        may_stay_marked = {node.input for node in keeping_all if uses[node.input] == 1}
        for node in list(n.walk(*roots, stop=done)):
            if is_new := not done(node):
                self._relations[node] = self._compile(node, [self._relations[each] for each in node.inputs])
                compiled.append(node)
            rows, longest = self._relations[node], CLAUSES[self._dialect.name].longest_chain
            if node not in may_stay_marked or len(rows.definitions) > longest:
                rows = self._relations[node] = self._failures.without_marks(rows, node)
            if len(rows.definitions) > longest:
                self._relations[node] = self._holdings.store(rows, node)
            elif uses[node] > 1 and not rows.is_cheap:
                repeats = is_new and self._is_better_repeated(rows, uses[node], has_joins)
                share = self._failures.tested_apart if repeats else self._holdings.store
                self._relations[node] = share(rows, node)
        return roots, compiled

    def _by_sources(self) -> list[Rewrite]:
        """The rewrites that look at the files."""
        return [
            partial(use_known_ranges, of_scan=self._scans.ranges),
            partial(skip_unmatched_partitions, size_of=self._scans.size),
        ]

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
                return Relation.of(self._holdings.hold(node, self._session.load(node.data)))
            case n.Generated():
                view = self._holdings.hold(node, self._session.generate(node.batches, node.fields, node.rows))
                return replace(printer.sort(Relation.of(view), node.order), in_order=self._session.keeps_order)
            case n.Project():
                return self._project(node, *inputs)
            case n.Filter():
                rows, [condition] = self._failures.evaluate(node, inputs[0], [node.condition])
                return replace(printer.where(rows, condition), filtered=True)
            case n.Check():
                failure = call("fail", node.reason, options=(t.BOOL,))
                passing = call("when", node.condition, literal(True), failure)
                return self._failures.evaluate(node, inputs[0], [passing])[0]
            case n.Explode():
                return printer.explode(node, *inputs)
            case n.Aggregate():
                return printer.aggregate(node, *inputs)
            case n.Window():
                return printer.window(node, *inputs)
            case n.Join():
                return printer.join(node, *(self._failures.fully_tested(rows, node) for rows in inputs))
            case n.Union():
                return printer.union(node, inputs)
            case n.Sort():
                return printer.sort(inputs[0], node.keys)
            case n.Limit():
                return printer.limit(node, inputs[0] if node.count else self._failures.fully_tested(inputs[0], node))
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
        rows, values = self._failures.evaluate(node, rows, [*computed.values(), *node.verified])
        return self._printer.assign(rows, node.fields, copied, dict(zip(computed, values, strict=False)))

    def _transform(self, node: n.Transform, rows: Relation) -> Relation:
        query = rows.query(self._dialect) if node.keys is None else self._printer.grouped(rows, node.keys, node.order)
        fields = node.fields + {_SEQUENCE: t.INT64} if query.ordered else node.fields
        notes = partial(self._ledger.note, node, node.step)
        with self._stages.running(str(node.step)) as stage:
            view = self._session.transform(query, node.make_task(node.step), fields, notes, numbered=query.ordered)
            stage.rows = self._holdings.hold(node, view).rows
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

    def _forget(self, node: n.Node) -> None:
        self._relations.pop(node, None)
        self._holdings.let_go(node)
