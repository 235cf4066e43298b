"""What the names in a query refer to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tailrace.errors import PlanError, listing, suggestion
from tailrace.frozen import frozen
from tailrace.plan.expressions import Column, Expression, parts
from tailrace.plan.types import MissingField


@frozen
class Entry:
    """A column of the FROM clause. One that USING has merged is `hidden`: only `table.name` reaches it."""

    table: str | None
    name: str
    value: Expression
    hidden: bool = False


def spelled(name: str, known: Iterable[str]) -> set[str]:
    """The known names that a name means: itself, or else those that differ from it in letter case."""
    names = set(known)
    return {name} if name in names else {other for other in names if other.lower() == name.lower()}


@dataclass
class Scope:
    """The columns that one SELECT sees. `borrowed` gathers the fields that it takes from enclosing queries."""

    entries: list[Entry] = field(default_factory=list)
    outer: Scope | None = None
    borrowed: dict[str, Column] = field(default_factory=dict)

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(entry.table for entry in self.entries if entry.table))

    def of_table(self, table: str) -> list[Entry]:
        meant = spelled(table, self.tables)
        if not meant:
            raise PlanError(f'no table "{table}".{suggestion(table, self.tables)} Tables: {listing(self.tables)}')
        return [entry for entry in self.entries if entry.table in meant]

    def find(self, path: Sequence[str]) -> tuple[Expression, Sequence[str]] | None:
        """The column that a dotted name starts with, and the rest of the name, which picks from a record."""
        if len(path) > 1 and spelled(path[0], self.tables) and (entry := find(path[1], self.of_table(path[0]))):
            return entry.value, path[2:]
        if entry := find(path[0], [entry for entry in self.entries if not entry.hidden]):
            return entry.value, path[1:]
        found = self.outer.find(path) if self.outer else None
        if found:
            self.borrowed |= {part.name: part for part in parts(found[0]) if isinstance(part, Column)}
        return found

    def missing(self, path: Sequence[str]) -> PlanError:
        scope: Scope | None = self
        while len(path) > 1 and scope:
            if spelled(path[0], scope.tables):
                return MissingField(path[1], tuple(entry.name for entry in scope.of_table(path[0])), path[0])
            scope = scope.outer
        if len(path) > 1 and self.tables:
            self.of_table(path[0])
        return MissingField(path[0], tuple(dict.fromkeys(entry.name for entry in self.entries)))


def find(name: str, entries: Sequence[Entry]) -> Entry | None:
    meant = spelled(name, (entry.name for entry in entries))
    found = [entry for entry in entries if entry.name in meant]
    if len(found) > 1:
        choices = listing(f"{entry.table}.{entry.name}" if entry.table else entry.name for entry in found)
        raise PlanError(f'"{name}" is ambiguous: it could be {choices}')
    return found[0] if found else None
