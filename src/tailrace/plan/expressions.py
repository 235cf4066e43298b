"""The typed expression tree. An expression that exists has been checked against its row's fields."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace

from tailrace.frozen import frozen
from tailrace.plan.types import Type


@frozen(eq=False)
class Expression:
    """A value for each row. Parts may be shared, so walk a tree with `parts` and `substitute`."""

    type: Type
    arguments: tuple[Expression, ...]


@frozen(eq=False)
class Column(Expression):
    name: str


@frozen(eq=False)
class Literal(Expression):
    value: object


@frozen(eq=False)
class Call(Expression):
    """A function of the table. Options are fixed when built: a regex, a format, a record's field name."""

    function: str
    options: tuple[Hashable, ...] = ()


@frozen(eq=False)
class AggregateCall(Expression):
    """One value from a group's rows. It never fails: what can, such as narrowing a sum, is a `Call` around it."""

    function: str
    options: tuple[Hashable, ...] = ()


@frozen(eq=False)
class WindowCall(Expression):
    """A value from the rows around this one. Its partition and order keys are among its arguments."""

    function: str
    options: tuple[Hashable, ...] = ()


@frozen(eq=False)
class PythonCall(Expression):
    """A user's scalar function. Pipes lift it out into a step of its own."""

    function: Callable[..., object]


@frozen
class SortKey:
    """A field to order by. Nulls are the smallest value."""

    name: str
    descending: bool = False


def column(name: str, kind: Type) -> Column:
    return Column(kind, (), name)


def parts(*roots: Expression) -> Iterator[Expression]:
    """Every distinct part of the expressions, arguments before their users."""
    seen: set[Expression] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        part, expanded = stack.pop()
        if expanded:
            yield part
        elif part not in seen:
            seen.add(part)
            stack.append((part, True))
            stack.extend((argument, False) for argument in reversed(part.arguments))


def columns_in(*roots: Expression) -> set[str]:
    return {part.name for part in parts(*roots) if isinstance(part, Column)}


def replace_parts(root: Expression, replacements: Mapping[Expression, Expression]) -> Expression:
    """Rebuild an expression with some of its parts exchanged for others."""
    changed = dict(replacements)
    for part in parts(root):
        if part not in changed:
            changed[part] = _with_arguments(part, changed)
    return changed[root]


def _with_arguments(part: Expression, changed: Mapping[Expression, Expression]) -> Expression:
    arguments = tuple(changed[argument] for argument in part.arguments)
    return part if arguments == part.arguments else replace(part, arguments=arguments)


def substitute(root: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Rebuild an expression from the leaves up, passing each part through `change`."""
    changed: dict[Expression, Expression] = {}
    for part in parts(root):
        changed[part] = change(_with_arguments(part, changed))
    return changed[root]
