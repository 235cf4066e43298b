"""Builds the nodes of one query, in which every field has a name of its own, so that any two nodes can be joined."""

from collections.abc import Iterable, Mapping, Sequence

from tailrace.dsl import lowering
from tailrace.dsl.lowering import all_columns
from tailrace.dsl.sql.bound import Block
from tailrace.plan import types as t
from tailrace.plan.expressions import Column, Expression, Literal, column, substitute
from tailrace.plan.functions import all_of
from tailrace.plan.nodes import Aggregate, Node, Table
from tailrace.plan.steps import Step
from tailrace.plan.types import Fields, Type


class Layout:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.finished: dict[Block, Node] = {}  # a subquery that is looked up in two ways runs once
        self._uses: dict[str, int] = {}
        self._shared: dict[tuple[object, ...], Expression] = {}

    def fresh(self, hint: str) -> str:
        """A new field name. It shows in traps, so the first use of a name keeps it."""
        name = hint
        while name in self._uses:
            self._uses[hint] += 1
            name = f"{hint}_{self._uses[hint]}"
        self._uses[name] = 1
        return name

    def column(self, hint: str, kind: Type) -> Column:
        return column(self.fresh(hint), kind)

    def shared(self, root: Expression) -> Expression:
        """The one object for all expressions that are written alike, which is how a group's keys are recognised."""

        def intern(part: Expression) -> Expression:
            # The repr tells apart values that are equal, such as 0.0 and -0.0.
            identity = (Literal, part.type, repr(part.value)) if isinstance(part, Literal) else None
            return self._shared.setdefault(identity or (type(part), *vars(part).values()), part)

        return substitute(root, intern)

    def select(self, node: Node, columns: Mapping[str, Expression]) -> Node:
        return lowering.project(self.step, node, columns)

    def extend(self, node: Node, columns: Mapping[str, Expression]) -> Node:
        return lowering.extend(self.step, node, columns)

    def keep(self, node: Node, conditions: Sequence[Expression]) -> Node:
        return lowering.keep(self.step, node, all_of(conditions)) if conditions else node

    def distinct(self, node: Node, names: Iterable[str]) -> Node:
        keys = tuple(names)
        return Aggregate(self.step, (node,), keys, {}) if keys else self.one_row()

    def one_row(self) -> Node:
        return self.rows(Fields({self.fresh("row"): t.BOOL}), [[True]])

    def renamed(self, node: Node, names: Iterable[str]) -> tuple[Node, dict[str, str]]:
        """Give some fields new names; return the node and each new name by the old."""
        new = {name: self.fresh(name) for name in names}
        columns = {new.get(name, name): value for name, value in all_columns(node).items()}
        return self.select(node, columns) if new else node, new

    def rows(self, fields: Fields, rows: Sequence[Sequence[object]]) -> Node:
        import pyarrow as pa

        from tailrace.plan.arrow import arrow_schema

        columns = dict(zip(fields, map(list, zip(*rows, strict=True)), strict=True))
        return Table(self.step, (), pa.table(columns, arrow_schema(fields)))
