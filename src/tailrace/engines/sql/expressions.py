"""Expressions as SQL: values that never raise, and beside them whether and why the row failed."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tailrace.engines.sql.dialect import SPARK, Dialect
from tailrace.engines.sql.terms import Layers, Terms
from tailrace.frozen import frozen
from tailrace.plan.expressions import Call, Column, Expression, Literal, parts
from tailrace.plan.functions.build import call, cast, evaluated_by, function_of, may_fail
from tailrace.plan.functions.literals import scalar_literal
from tailrace.plan.functions.reasons import reason_for
from tailrace.plan.functions.table import Spelling, Typed
from tailrace.plan.types import Type


@frozen
class RowSql:
    """`bindings` are successive SELECT layers, which name the parts that the rest mention more than once."""

    bindings: Layers
    values: list[str]
    failed: str | None  # never null
    reason: str | None  # to be evaluated only where the row failed


def print_row(
    roots: Sequence[Expression], columns: Mapping[str, str], dialect: Dialect, fresh: Callable[[str], str]
) -> RowSql:
    """Print expressions over one row. `columns` gives each field's identifier, and `fresh` new ones."""
    printer = _Printer(columns, dialect)
    values = printer.values(roots)
    failures = printer.failures(roots)
    if not failures:
        return RowSql(*printer.terms.lay_out(values, fresh), None, None)
    branches = [f"WHEN {condition} THEN {printer.reason(part)}" for condition, part in failures.items()]
    results = [*values, _any_of(failures), f"CASE {' '.join(branches)} END"]
    bindings, (*values, failed, reason) = printer.terms.lay_out(results, fresh)
    return RowSql(bindings, values, failed, reason)


def _any_of(failures: Mapping[str, Call]) -> str:
    return f"coalesce({_either(list(failures))}, false)"


def _either(conditions: Sequence[str]) -> str:
    """A balanced OR, which stays shallow however many conditions there are."""
    if len(conditions) <= 8:
        return " OR ".join(f"({condition})" for condition in conditions)
    half = len(conditions) // 2
    return f"({_either(conditions[:half])}) OR ({_either(conditions[half:])})"


@frozen(eq=False)
class _Printed(Expression):
    """SQL that a spelling passes to another function of the table."""

    sql: str


class _Printer:
    def __init__(self, columns: Mapping[str, str], dialect: Dialect) -> None:
        self.dialect = dialect
        self.terms = Terms()
        self._columns = columns
        self._values: dict[Expression, str] = {}
        self._enclosures = 0

    def values(self, roots: Sequence[Expression]) -> list[str]:
        for part in parts(*roots):
            if part not in self._values:
                self._values[part] = self._value(part)
        return [self._values[root] for root in roots]

    def value_of(self, part: Expression) -> str:
        return self._values[part]

    def share(self, sql: str, *, ahead: bool = False) -> str:
        return f"({sql})" if self._enclosures else self.terms.mention(sql, named=ahead)

    def constant(self, value: object, kind: Type) -> str:
        return self.terms.mention(self.dialect.literal(value, kind), verbatim=True)

    @contextmanager
    def enclosed(self) -> Iterator[str]:
        """Print SQL whose parts must stay where they are, as in a lambda. Gives a name for a parameter."""
        self._enclosures += 1
        yield f"item{self._enclosures}"
        self._enclosures -= 1

    def _value(self, part: Expression) -> str:
        match part:
            case Column(name=name):
                return self.terms.mention(self._columns[name], verbatim=True)
            case Literal(value=value):
                return self.constant(value, part.type)
            case _Printed(sql=sql):
                return self.share(sql)
            case Call(function="or_null") if failures := self.failures(part.arguments):
                return self.share(f"CASE WHEN NOT {_any_of(failures)} THEN {self._values[part.arguments[0]]} END")
        assert isinstance(part, Call), f"a {type(part).__name__} must be lifted out before it is printed"
        function = function_of(part)
        spelling = (function.spark if self.dialect is SPARK else None) or function.duckdb
        if function.unguarded and not may_fail(part):
            spelling = function.unguarded
        return self.share(_Site(self, part).spell(spelling))

    def failures(self, roots: Sequence[Expression]) -> dict[str, Call]:
        """Each condition under which the row fails, with the call at fault, in the order of evaluation."""
        ordered = list(parts(*roots))
        fallible: set[Expression] = set()
        for part in ordered:
            if (isinstance(part, Call) and may_fail(part)) or not fallible.isdisjoint(evaluated_by(part)):
                fallible.add(part)
        # For each part, the conditions under which some user evaluates it. None stands for always.
        ways: dict[Expression, list[str | None]] = {root: [None] for root in roots}
        found = []
        for part in reversed(ordered):
            if part not in fallible or part not in ways or not isinstance(part, Call):
                continue
            site, function = _Site(self, part), function_of(part)
            reached = None if None in ways[part] else self.share(_either([way for way in ways[part] if way]))
            if may_fail(part):
                found.append((_both(reached, site.failure_condition()), part))
            for position, inner in enumerate(evaluated_by(part)):
                if inner in fallible:
                    gate = function.reaches(site, position) if function.reaches else None
                    ways.setdefault(inner, []).append(_both(reached, gate) if gate else reached)
        failures: dict[str, Call] = {}
        for condition, part in reversed(found):
            failures.setdefault(condition, part)
        return failures

    def reason(self, part: Call) -> str:
        failure = function_of(part).fails
        assert failure
        with self.enclosed():  # a shared part would be computed for every row
            return reason_for(failure, _Site(self, part))


def _both(first: str | None, second: str) -> str:
    return f"{first} AND ({second})" if first else second


class _Site:
    """The `Site` that the table's spellings are given."""

    def __init__(self, printer: _Printer, part: Call) -> None:
        self._printer = printer
        self.call = part
        self.arguments = [printer.value_of(argument) for argument in part.arguments]
        self.types = [argument.type for argument in part.arguments]
        self.options: tuple[Any, ...] = part.options
        self.spark = printer.dialect is SPARK

    def __getitem__(self, position: int) -> str:
        return self.arguments[position]

    def spell(self, spelling: Spelling) -> str:
        return self.fill(spelling) if isinstance(spelling, str) else spelling(self)

    def failure_condition(self) -> str:
        failure = function_of(self.call).fails
        if failure and failure.condition:
            return self.spell(failure.condition)
        given = zip(self.arguments, self.call.arguments, strict=True)
        nullable = [sql for sql, part in given if not isinstance(part, Literal) or part.value is None]
        return " AND ".join([self.fill("{value} IS NULL"), *(f"{sql} IS NOT NULL" for sql in nullable)])

    def fill(self, template: str) -> str:
        value = self._printer.value_of(self.call) if "{value}" in template else None
        kind = self.type_name(self.call.type) if "{type}" in template else None
        return template.format(*self.arguments, all=", ".join(self.arguments), type=kind, value=value)

    def type_name(self, kind: Type) -> str:
        return self._printer.terms.mention(self._printer.dialect.type(kind), verbatim=True)

    def quoted(self, name: str) -> str:
        return self._printer.terms.mention(self._printer.dialect.quoted(name), verbatim=True)

    def constant(self, value: object, kind: Type | None = None) -> str:
        return self._printer.constant(value, kind or scalar_literal(value).type)

    def constants(self, values: Iterable[object], kind: Type) -> str:
        literal = self._printer.dialect.literal
        # A cast of each of many integers would take the engines longer than all else.
        listed = ", ".join(str(value) if type(value) is int else literal(value, kind) for value in values)
        return self._printer.terms.mention(listed, verbatim=True)

    def share(self, sql: str, *, ahead: bool = False) -> str:
        return self._printer.share(sql, ahead=ahead)

    def apply(self, function: str, *arguments: Typed, options: tuple[Hashable, ...] = ()) -> str:
        given = (_Printed(kind, (), sql) for sql, kind in arguments)
        return self._printer.values([call(function, *given, options=options)])[0]

    def cast(self, sql: str, source: Type, target: Type) -> str:
        return self._printer.values([cast(_Printed(source, (), sql), target)])[0]

    def function_of(self, body: Callable[[str], str]) -> str:
        with self._printer.enclosed() as parameter:
            return self._printer.dialect.function(parameter, body(parameter))
