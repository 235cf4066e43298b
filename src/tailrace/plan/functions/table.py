"""What a row of the function table holds, and what its spellings can ask of the printer."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Protocol

from tailrace.frozen import frozen
from tailrace.plan.expressions import Call
from tailrace.plan.functions.signatures import Signature
from tailrace.plan.types import Type

type Typed = tuple[str, Type]


class Site(Protocol):
    """One call, as it is being printed. `site[0]` is the SQL of its first argument, which is safe to repeat."""

    @property
    def call(self) -> Call: ...

    @property
    def arguments(self) -> Sequence[str]: ...

    @property
    def types(self) -> Sequence[Type]: ...

    @property
    def options(self) -> tuple[Any, ...]: ...

    @property
    def spark(self) -> bool: ...

    def __getitem__(self, position: int) -> str: ...

    def fill(self, template: str) -> str:
        """Put in `{0}`, `{1}`, ..., `{all}` (every argument), `{type}` (the result's) and `{value}` (the result)."""

    def type_name(self, kind: Type) -> str: ...

    def quoted(self, name: str) -> str:
        """A record's field name as an identifier."""

    def constant(self, value: object, kind: Type | None = None) -> str: ...

    def constants(self, values: Iterable[object], kind: Type) -> str:
        """Constants with commas between them. Integers may come as another integer type."""

    def share(self, sql: str, *, ahead: bool = False) -> str:
        """Stand in for `sql`, which is computed once however often it is mentioned; if `ahead`, outside any branch."""

    def apply(self, function: str, *arguments: Typed, options: tuple[Hashable, ...] = ()) -> str:
        """The value of another function of the table: null where that would fail."""

    def cast(self, sql: str, source: Type, target: Type) -> str: ...

    def function_of(self, body: Callable[[str], str]) -> str:
        """A lambda, whose `body` is given the name of the parameter."""


type Spelling = str | Callable[[Site], str]


@frozen
class Failure:
    """When a function fails on a row. Its value is null there, so that no engine raises."""

    when: str  # for the reference page
    # For the user. `{0}` or 0 shows an argument, and `{0!s}` unquoted. A function among the pieces gives SQL.
    reason: str | Callable[[Call], Sequence[Spelling | int]]
    condition: Spelling | None = None  # by default, the value is null although no argument is
    unless: Callable[[Call], bool] | None = None  # whether the types and literals rule failure out


@frozen
class Function:
    """A scalar function for some types. Rows may share a name: the first that takes the arguments applies."""

    name: str
    signature: Signature
    usage: str  # how a user writes it
    meaning: str
    duckdb: Spelling
    spark: Spelling | None = None  # by default, as on DuckDB
    fails: Failure | None = None
    unguarded: Spelling | None = None  # for both engines, where `fails.unless` holds
    fold: Callable[..., object] | None = None  # the value, given literals that are not null and then the options
    check: Callable[[Call], object] | None = None  # raises a PlanError for options that cannot be used
    # The condition under which an argument is evaluated, given that the call is. None means always.
    reaches: Callable[[Site, int], str | None] | None = None
