"""What is known of a graph before it is read."""

from dataclasses import field
from typing import Literal

from tailrace.dsl.expr import Expr
from tailrace.errors import TailraceError
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression
from tailrace.plan.types import Fields, Type

Direction = Literal["out", "in", "both"]


class UnknownVertex(TailraceError):
    """An algorithm was given a vertex that the graph does not have. `id` is that vertex."""

    def __init__(self, id: object) -> None:
        super().__init__(id)
        self.id = id

    def __str__(self) -> str:
        shown = f'"{self.id}"' if isinstance(self.id, str) else self.id
        return f"the graph has no vertex {shown}"


@frozen(eq=False)
class Family:
    """A graph and those made from it by dropping edges or weights. A run reads and numbers its vertices once."""

    src: str
    dst: str
    id_type: Type
    weight: str | None
    weight_type: Type | None
    bipartite: bool
    listed: bool  # whether a pipe lists the vertices
    conditions: list[Expression] = field(default_factory=list)  # on edges; one for each filtered member

    @property
    def whole_weights(self) -> bool:
        return self.weight_type in t.INTEGERS

    @property
    def sides(self) -> tuple[str, str]:
        return self.src, self.dst

    def naming(self, name: str = "id") -> Fields:
        """The fields of a result that name one vertex."""
        return Fields({name: self.id_type, side_field(name): t.TEXT} if self.bipartite else {name: self.id_type})


@frozen
class Shape:
    """One member of a family."""

    family: Family
    directed: bool
    weighted: bool
    condition: int | None = None  # its place among the family's conditions

    def heading(self, direction: Direction) -> Direction:
        return direction if self.directed else "both"


def bound(expression: Expression) -> Expr:
    return Expr(lambda _: expression)


def side_field(name: str) -> str:
    return "side" if name == "id" else f"{name}_side"


def flag_field(condition: int) -> str:
    return f"passes_{condition}"
