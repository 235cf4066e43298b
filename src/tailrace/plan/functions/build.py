"""Building checked expressions from the function table."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, cycle
from weakref import WeakKeyDictionary

from tailrace.errors import PlanError, suggestion
from tailrace.plan import types as t
from tailrace.plan.declared import MAX_NESTING
from tailrace.plan.expressions import Call, Expression, Literal
from tailrace.plan.functions.casts import is_castable
from tailrace.plan.functions.catalog import FUNCTIONS
from tailrace.plan.functions.literals import exactly_as, scalar_literal
from tailrace.plan.functions.render import render
from tailrace.plan.functions.table import Function
from tailrace.plan.types import Type

_MOST_SHOWN = 6  # of a call's arguments, in a message
_rows: WeakKeyDictionary[Call, Function] = WeakKeyDictionary()


def call(name: str, *arguments: Expression, options: tuple[Hashable, ...] = ()) -> Expression:
    """Apply a function of the table, converting its arguments to the types that it takes."""
    function, kinds, result = _choose(name, arguments, options)
    built = Call(result, tuple(map(cast, arguments, kinds, strict=True)), name, options)
    if function.check:
        function.check(built)
    _rows[built] = function
    return _folded(function, built) or built


def literal(value: object, kind: Type | None = None) -> Expression:
    """A constant. A list gives a list, and a dict a record unless `kind` or its keys call for a map."""
    return _constant(value, kind, 0)


def cast(expression: Expression, kind: Type, strict: bool = True) -> Expression:
    """Convert a value. One that the type cannot hold fails the row, or becomes null if not `strict`."""
    if expression.type == kind:
        return expression
    if isinstance(expression, Literal) and (same := exactly_as(expression, kind)):
        return same
    if not is_castable(expression.type, kind):
        raise PlanError(f"{render(expression)} is {expression.type}, which cannot be cast to {kind}")
    converted = call("cast", expression, options=(kind,))
    return converted if strict else lenient(converted)


def lenient(expression: Expression) -> Expression:
    """Null where the outermost function would fail. Failures inside its arguments still count."""
    return call("lenient", expression) if isinstance(expression, Call) and may_fail(expression) else expression


def when(condition: Expression, value: Expression) -> Expression:
    """The value where the condition is true, and otherwise null."""
    return call("when", condition, value, literal(None))


def all_of(conditions: Sequence[Expression]) -> Expression:
    return _balanced("and", conditions) if conditions else literal(True)


def any_of(conditions: Sequence[Expression]) -> Expression:
    return _balanced("or", conditions)


def _balanced(connective: str, conditions: Sequence[Expression]) -> Expression:
    """It stays shallow however many conditions there are."""
    if len(conditions) == 1:
        return conditions[0]
    half = len(conditions) // 2
    return call(connective, _balanced(connective, conditions[:half]), _balanced(connective, conditions[half:]))


def function_of(part: Call) -> Function:
    """The row of the table that a call uses."""
    if part not in _rows:
        _rows[part] = _choose(part.function, part.arguments, part.options)[0]
    return _rows[part]


def may_fail(part: Call) -> bool:
    """Whether the function itself can fail here, whatever its arguments do."""
    failure = function_of(part).fails
    return failure is not None and not (failure.unless and failure.unless(part))


def evaluated_by(part: Expression) -> tuple[Expression, ...]:
    """The parts whose failures count as this one's."""
    match part:
        case Call(function="or_null"):
            return ()
        case Call(function="lenient"):
            return part.arguments[0].arguments
    return part.arguments


def can_fail(*expressions: Expression) -> bool:
    """Whether some row could make one of the expressions fail."""
    seen, stack = set(expressions), list(expressions)
    while stack:
        part = stack.pop()
        if isinstance(part, Call) and may_fail(part):
            return True
        stack.extend(set(evaluated_by(part)) - seen)
        seen.update(evaluated_by(part))
    return False


def _choose(
    name: str, arguments: Sequence[Expression], options: tuple[Hashable, ...]
) -> tuple[Function, list[Type], Type]:
    if name not in FUNCTIONS:
        raise PlanError(f'no function "{name}".{suggestion(name, FUNCTIONS)}')
    for function in FUNCTIONS[name]:
        if fit := function.signature.match(arguments, options):
            return function, *fit
    if len(arguments) > _MOST_SHOWN:  # the odd one is among the first of each type
        firsts: dict[Type, Expression] = {}
        for argument in arguments:
            firsts.setdefault(argument.type, argument)
        arguments = [*firsts.values()][:_MOST_SHOWN]
    given = ", ".join(f"{render(argument)} is {argument.type}" for argument in arguments) or "nothing was given"
    wanted = " or ".join(f"({function.signature})" for function in FUNCTIONS[name])
    raise PlanError(f"{FUNCTIONS[name][0].usage} takes {wanted}, but {given}. Convert a value with .cast()")


def _folded(function: Function, built: Call) -> Literal | None:
    """The call's value, if its arguments are literals. What would fail is left to fail on a row."""
    values = [part.value for part in built.arguments if isinstance(part, Literal) and part.value is not None]
    if function.fold and len(values) == len(built.arguments):
        with suppress(ArithmeticError, ValueError, PlanError):
            return exactly_as(scalar_literal(function.fold(*values, *built.options)), built.type)
    return None


def _constant(value: object, kind: Type | None, depth: int) -> Expression:
    if depth > MAX_NESTING:
        raise PlanError(f"a value may nest {MAX_NESTING} levels deep at most")
    built: Expression
    if isinstance(value, list | tuple):
        item = kind.item if isinstance(kind, t.List) else None
        built = call("list_of", *(_constant(each, item, depth + 1) for each in value))
    elif not isinstance(value, Mapping):
        built = scalar_literal(value)
    elif isinstance(kind, t.Map) or not value or not all(isinstance(key, str) for key in value):
        kinds = cycle((kind.key, kind.value) if isinstance(kind, t.Map) else [None])
        built = call("map_of", *(_constant(each, next(kinds), depth + 1) for each in chain(*value.items())))
    else:
        fields = kind.fields if isinstance(kind, t.Record) else t.Fields()
        members = (_constant(each, fields.get(name), depth + 1) for name, each in value.items())
        built = call("record", *members, options=tuple(value))
    return built if kind is None else cast(built, kind)
