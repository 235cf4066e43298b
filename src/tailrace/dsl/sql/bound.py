"""A SELECT whose names are resolved and whose types are checked, but which is not yet laid out as nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tailrace.frozen import frozen
from tailrace.plan.expressions import AggregateCall, Column, Expression, WindowCall, parts
from tailrace.plan.nodes import Node

type Order = tuple[tuple[Expression, bool], ...]  # each key, and whether it descends


@frozen
class Output:
    """An item of the select list: the user's name for it, its value, and the field that will hold it."""

    name: str
    value: Expression
    field: Column


@dataclass(eq=False)
class Block:
    """The clauses of a SELECT, in the order in which they apply."""

    sources: list[Node]  # joined by `conditions`
    conditions: list[Expression] = field(default_factory=list)
    unnests: list[Callable[[Node], Node]] = field(default_factory=list)  # of borrowed lists, so these extend the domain
    groupings: list[tuple[Expression, ...]] = field(default_factory=list)  # several for ROLLUP; none if not grouped
    having: list[Expression] = field(default_factory=list)
    qualify: list[Expression] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    distinct: bool = False
    distinct_on: tuple[Expression, ...] = ()
    order: Order = ()
    limit: int | None = None
    offset: int = 0
    borrowed: dict[str, Column] = field(default_factory=dict)  # the fields of enclosing queries that it reads

    @property
    def after_grouping(self) -> list[Expression]:
        values = [output.value for output in self.outputs]
        return [*self.having, *self.qualify, *values, *self.distinct_on, *(key for key, _ in self.order)]

    @property
    def is_cut(self) -> bool:
        return self.limit is not None or self.offset > 0

    @property
    def only_filters(self) -> bool:
        """Whether it gives one row for each row of one source that meets its conditions."""
        reshapes = self.unnests or self.groupings or self.qualify or self.distinct_on or self.is_cut
        looks_around = found((WindowCall, Lookup), *self.conditions, *self.after_grouping)
        return len(self.sources) == 1 and not (reshapes or looks_around)

    @property
    def always_gives_a_row(self) -> bool:
        return self.groupings == [()] and not (self.having or self.qualify or self.is_cut)

    @property
    def gives_one_row_at_most(self) -> bool:
        return self.groupings == [()] or self.limit in (0, 1)


@frozen(eq=False)
class Lookup(Column):
    """A field that a subquery will add to the row. Its arguments are its probes, then the fields that it borrows."""

    block: Block


@frozen(eq=False)
class Match(Lookup):
    """Whether the subquery has a row whose outputs equal the probes. With no probes, this is EXISTS."""

    @property
    def probes(self) -> tuple[Expression, ...]:
        return self.arguments[: len(self.arguments) - len(self.block.borrowed)]


@frozen(eq=False)
class Summary(Lookup):
    """One of several aggregates over the subquery's rows, which are computed together. Null if it has no rows."""

    calls: tuple[tuple[str, Expression], ...]


@frozen(eq=False)
class GroupingMark(Column):
    """`GROUPING(a, b)`: a bit for each argument, set where a grouping leaves that key out."""


def found(kinds: type | tuple[type, ...], *roots: Expression) -> list[Expression]:
    return [part for part in parts(*roots) if isinstance(part, kinds)]


def is_grouped(block: Block) -> bool:
    return bool(block.groupings or block.having or found((AggregateCall, GroupingMark), *block.after_grouping))
