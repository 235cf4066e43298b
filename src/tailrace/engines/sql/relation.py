"""Rows that SQL can name, as a chain of common table expressions over views."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tailrace.engines.session import Query, View
from tailrace.engines.sql.dialect import Dialect
from tailrace.engines.sql.names import column_names
from tailrace.engines.sql.ordering import order_term
from tailrace.frozen import frozen
from tailrace.plan.expressions import Expression
from tailrace.plan.nodes import HIDDEN, Node
from tailrace.plan.types import Fields, Type

FEW_ROWS = 100_000
_LONGEST_REPEATED_CHAIN = 24  # SELECTs

Definitions = tuple[tuple[str, str], ...]


@frozen
class OrderColumn:
    identifier: str
    type: Type
    descending: bool = False


@frozen(eq=False)
class Mark:
    """A step with a trap, whose failing rows are still among the others."""

    node: Node
    expressions: Sequence[Expression]
    fields: Fields  # of the rows that reach it
    columns: Mapping[str, str]
    identifier: str  # of a column: the number, from 1, of the first mark so far at which the row failed, or else 0


@frozen(eq=False)
class Relation:
    """The SQL for one plan node. `table` may have more columns than `columns` names; the engines drop those."""

    table: str
    fields: Fields
    columns: Mapping[str, str]  # each field's identifier
    views: tuple[View, ...]
    definitions: Definitions = ()
    order: tuple[OrderColumn, ...] = ()  # owed, not yet applied: whoever reads the rows sorts them
    in_order: bool = False  # the rows already arrive in `order`, for as long as they are `row_wise`
    guarded: bool = False  # a guard in `definitions` must see all its rows
    unguarded: Definitions | None = None  # the same without guards, while they are quicker to repeat than to store
    marks: tuple[Mark, ...] = ()  # only a step that keeps every row may read such rows
    filtered: bool = False  # so there may be few rows to store
    row_wise: bool = True
    doublings: int = 0  # SELECTs at which a filter that is moved through them could double in size
    is_small: bool = False  # fit to be sent to every machine
    size: int | None = None  # roughly, in bytes

    @classmethod
    def of(cls, view: View) -> Relation:
        columns = dict(zip(view.fields, column_names(view.fields), strict=True))
        is_small = view.is_small or (view.rows is not None and view.rows <= FEW_ROWS)
        unguarded = () if view.cheap or view.rows is not None else None
        return cls(view.name, view.fields, columns, (view,), unguarded=unguarded, is_small=is_small, size=view.size)

    @property
    def is_stored(self) -> bool:
        return not self.definitions and self.views[0].rows is not None

    @property
    def is_cheap(self) -> bool:
        """Whether reading the rows twice costs less than storing them."""
        return not self.definitions and self.views[0].cheap

    @property
    def is_repeatable(self) -> bool:
        """Whether a few quick steps make the rows, from others that can be read again."""
        return self.unguarded is not None and len(self.unguarded) <= _LONGEST_REPEATED_CHAIN

    def then(self, name: str, sql: str, unguarded: str | None = None) -> Relation:
        """One more SELECT. One that can be repeated also gives its `unguarded` form."""
        plain = (*self.unguarded, (name, unguarded)) if unguarded and self.unguarded is not None else None
        return replace(self, table=name, definitions=(*self.definitions, (name, sql)), unguarded=plain)

    def query(self, dialect: Dialect, *, tail: str | None = None) -> Query:
        """The whole SELECT, in order unless a `tail` takes the place of ORDER BY."""
        names = column_names(self.fields)
        selected = ", ".join(f"{self.columns[field]} AS {name}" for field, name in zip(self.fields, names, strict=True))
        ordered = tail is None and bool(self.order)
        sorting = f"ORDER BY {self.order_terms(dialect)}" if ordered else ""
        spared = sorting if self.in_order and self.row_wise else ""
        ending = "" if spared else tail or sorting
        sql = f"{self.select(selected)} {ending}".rstrip()
        copied = None if self.definitions or ending else self._copied_fields()
        return Query(sql, self.fields, self.views, ordered, self.row_wise and not ending, copied, spared)

    def select(self, selected: str) -> str:
        chain = ",\n".join(f"{name} AS ({sql})" for name, sql in self.definitions)
        return (f"WITH\n{chain}\n" if chain else "") + f"SELECT {selected} FROM {self.table} t"

    def order_terms(self, dialect: Dialect) -> str:
        return ", ".join(order_term(f"t.{key.identifier}", key.type, key.descending, dialect) for key in self.order)

    def with_order_as_fields(self) -> Relation:
        """Unordered rows that carry their sort keys, to be stored and then given to `restored`."""
        present = set(self.columns.values())
        missing = {f"{HIDDEN}order {key.identifier}": key for key in self.order if key.identifier not in present}
        fields = self.fields + {name: key.type for name, key in missing.items()}
        columns = {**self.columns, **{name: key.identifier for name, key in missing.items()}}
        return replace(self, fields=fields, columns=columns, order=())

    def restored(self, view: View) -> Relation:
        """This relation, read from the view in which `with_order_as_fields` was stored."""
        stored, carrying = Relation.of(view), self.with_order_as_fields()
        moved = {carrying.columns[field]: identifier for field, identifier in stored.columns.items()}
        order = tuple(replace(key, identifier=moved[key.identifier]) for key in self.order)
        columns = {field: stored.columns[field] for field in self.fields}
        return replace(stored, fields=self.fields, columns=columns, order=order)

    def _copied_fields(self) -> tuple[str, ...]:
        fields = self.views[0].fields
        by_identifier = dict(zip(column_names(fields), fields, strict=True))
        return tuple(by_identifier[self.columns[field]] for field in self.fields)
