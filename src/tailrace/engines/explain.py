"""The physical steps of a plan, found by running it on a session that only takes notes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NoReturn, cast

from tailrace.engines.execution import Execution
from tailrace.engines.ledger import Ledger
from tailrace.engines.match_counts import count_matches_by_piece
from tailrace.engines.scanning import source_of
from tailrace.engines.session import Context, NoteTaker, Query, Session, View
from tailrace.engines.sql.dialect import Dialect
from tailrace.engines.sql.relation import Relation
from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan.rewrites import Rewrite
from tailrace.plan.runtime import Task
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

Kind = Literal["read", "table", "sql", "python", "routine", "result"]

_UNKNOWN_ROWS = 1 << 62


@frozen
class Stage:
    """`name` is what later stages' SQL and `inputs` call it. There is one `result` for each node, in order."""

    name: str
    kind: Kind
    title: str
    sql: str | None
    inputs: tuple[str, ...]


def explain(dialect: Dialect, nodes: Sequence[n.Node], context: Context | None = None) -> list[Stage]:
    """The stages of a run on clean data. No file is touched."""
    context = context or Context("explain")
    session = _DrySession(dialect)
    execution = _DryExecution(session, context, Ledger(context.settings.scratch), careful=False)
    for root in execution.plan(nodes):
        session.note("result", str(root.step), root.fields, execution.query(root))
    return session.stages


class _DryExecution(Execution):
    def query(self, node: n.Node) -> Query:
        return self._relations[node].query(self._dialect)

    def _compile(self, node: n.Node, inputs: list[Relation]) -> Relation:
        session = cast(_DrySession, self._session)
        match node:
            case n.Scan():
                view = session.note("read", f"{source_of(node).label} ({', '.join(node.fields)})", node.fields)
                return Relation.of(replace(view, rows=None))
            case n.Routine():
                views = tuple(
                    self._holdings.store(rows, node).views[0] if rows.definitions else rows.views[0] for rows in inputs
                )
                title = f"{node.step}: {node.description}" if node.description else str(node.step)
                return Relation.of(session.note("routine", title, node.fields, Query("", node.fields, views)))
            case n.Cache():
                return self._holdings.store(inputs[0], node)
        return super()._compile(node, inputs)

    def _by_sources(self) -> list[Rewrite]:
        return []

    def _attach_caches(self, roots: Sequence[n.Node]) -> None:
        """Show the whole plan, also the part whose rows are cached."""


class _DrySession(Session):
    kernel_memory = 0

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.stages: list[Stage] = []
        self._title = ""
        if dialect.name == "duckdb":
            from tailrace.engines.local.shortcuts import SHORTCUTS

            self.shortcuts, self.keeps_order = SHORTCUTS, True
        else:
            self.shortcuts = (count_matches_by_piece,)

    def note(self, kind: Kind, title: str, fields: Fields, query: Query | None = None) -> View:
        name = f"view_{len(self.stages) + 1}"
        inputs = tuple(view.name for view in query.views) if query else ()
        self.stages.append(Stage(name, kind, title, (query and query.sql) or None, inputs))
        return View(name, fields, _UNKNOWN_ROWS)

    def load(self, table: pa.Table) -> View:
        from tailrace.plan.arrow import fields_of

        return self.note("table", f"{table.num_rows:,} rows in memory", fields_of(table.schema))

    def store(self, query: Query) -> View:
        return self.note("sql", self._title, query.fields, query)

    def transform(self, query: Query, task: Task, fields: Fields, notes: NoteTaker, *, numbered: bool) -> View:
        return self.note("python", self._title, fields, query)

    def label(self, stage: str) -> None:
        self._title = stage

    def _runs_nothing(self, *arguments: object, **options: object) -> NoReturn:
        raise AssertionError("explaining a plan runs nothing")

    scan = rows_read = batches = write = release = detach = attach = interrupt = close = _runs_nothing
