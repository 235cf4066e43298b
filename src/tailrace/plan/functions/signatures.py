"""The types that a function takes and gives, and how arguments of different types meet."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression, Literal
from tailrace.plan.functions.literals import decimal_type, exactly_as
from tailrace.plan.types import Fields, Type

# A type, or a function of the arguments' types and the options, which gives None if they do not fit.
type Result = Type | Callable[[Sequence[Any], tuple[Any, ...]], Type | None]

TIMES = (t.DATE, t.TIMESTAMP, t.INSTANT)
_DIGITS: dict[Type, int] = {t.NULL: 1, t.INT32: 10, t.INT64: 19}


def is_exact(kind: Type) -> bool:
    return kind in t.INTEGERS or isinstance(kind, t.Decimal)


def is_number(kind: Type) -> bool:
    return is_exact(kind) or kind in t.FLOATS


def has_fixed_size(kind: Type) -> bool:
    return not is_nested(kind) and kind not in (t.TEXT, t.BYTES)


def is_nested(kind: Type) -> bool:
    return isinstance(kind, t.List | t.Map | t.Record)


def as_decimal(kind: Type) -> t.Decimal:
    """The narrowest decimal type that holds every value of an exact type."""
    return kind if isinstance(kind, t.Decimal) else t.Decimal(_DIGITS[kind], 0)


def whole_digits(kind: Type) -> int:
    return as_decimal(kind).precision - as_decimal(kind).scale


def capped_decimal(whole: int, scale: int) -> t.Decimal:
    return t.Decimal(max(1, min(whole + scale, t.MAX_PRECISION)), scale)


def common_type(a: Type, b: Type) -> Type | None:
    """The type in which values of two types are compared or mixed, if there is one."""
    if a == b or t.NULL in (a, b):
        return b if a == t.NULL else a
    if is_number(a) and is_number(b):
        if a in t.FLOATS or b in t.FLOATS:
            return t.FLOAT64
        if a in t.INTEGERS and b in t.INTEGERS:
            return t.INT64
        return capped_decimal(max(whole_digits(a), whole_digits(b)), max(as_decimal(a).scale, as_decimal(b).scale))
    if a in TIMES and b in TIMES and t.DATE in (a, b):
        return b if a == t.DATE else a
    match a, b:
        case t.List(), t.List():
            item = common_type(a.item, b.item)
            return item and t.List(item)
        case t.Map(), t.Map():
            key, value = common_type(a.key, b.key), common_type(a.value, b.value)
            return key and value and t.Map(key, value)
        case t.Record(), t.Record() if list(a.fields) == list(b.fields):
            shared = {name: kind for name in a.fields if (kind := common_type(a.fields[name], b.fields[name]))}
            return t.Record(Fields(shared)) if len(shared) == len(a.fields) else None
    return None


def storable(kind: Type) -> Type:
    """The type with text in place of what nothing gave a type: a bare None, or the items of an empty list."""
    match kind:
        case t.List(item):
            return t.List(storable(item))
        case t.Map(key, value):
            return t.Map(storable(key), storable(value))
        case t.Record(fields):
            return t.Record(Fields((name, storable(each)) for name, each in fields.items()))
    return t.TEXT if kind == t.NULL else kind


def unify(kinds: Sequence[Type], literals: Sequence[Literal]) -> Type | None:
    """The common type of values. A literal takes the others' type if it fits, so that no field needs a cast."""
    result: Type | None = t.NULL
    for kind in kinds:
        result = result and common_type(result, kind)
    for literal in sorted(literals, key=lambda literal: literal.type == t.TEXT):
        if result is not None and not (kinds and exactly_as(literal, result)):
            met = common_type(result, _own_type(literal, beside=result))
            result = met or (result if exactly_as(literal, result) else None)
    return result


def _own_type(literal: Literal, beside: Type) -> Type:
    if isinstance(beside, t.Decimal) and is_number(literal.type):
        return decimal_type(literal.value) or literal.type
    return literal.type


@frozen
class Variable(Type):
    """Any type that `admits` allows, the same at each of its places in a signature."""

    name: str
    admits: Callable[[Type], bool]
    default: Type = t.NULL  # for a bare None

    def __str__(self) -> str:
        return self.name


T = Variable("T", lambda kind: True)
V = Variable("V", lambda kind: True)
COMPARABLE = Variable("comparable", t.is_orderable, t.TEXT)
SCALAR = Variable("scalar", lambda kind: not is_nested(kind), t.TEXT)
NUMBER = Variable("number", is_number, t.INT64)
EXACT = Variable("decimal", is_exact, t.INT64)
TIME = Variable("time", TIMES.__contains__, t.TIMESTAMP)
RECORD = Variable("record", lambda kind: isinstance(kind, t.Record))
# These two are settled for each argument by itself.
ANY = Variable("any", lambda kind: True)
DECIMAL = Variable("decimal", lambda kind: is_exact(kind) or kind == t.NULL)


@frozen
class Signature:
    """Parameters, of which those in `repeated` may come any number of times, before those in `last`."""

    first: tuple[Type, ...]
    result: Result
    repeated: tuple[Type, ...] = ()
    last: tuple[Type, ...] = ()

    def __str__(self) -> str:
        more = [*self.repeated, "..."] if self.repeated else []
        return ", ".join(map(str, [*self.first, *more, *self.last]))

    def parameters(self, count: int) -> tuple[Type, ...] | None:
        spare = count - len(self.first) - len(self.last)
        parameters = self.first + self.repeated * (spare // max(1, len(self.repeated))) + self.last
        return parameters if len(parameters) == count else None

    def match(self, arguments: Sequence[Expression], options: tuple[Any, ...]) -> tuple[list[Type], Type] | None:
        """The types to convert the arguments to, and the type of the result; None if the arguments do not fit."""
        parameters = self.parameters(len(arguments))
        if parameters is None:
            return None
        solution = _Solution()
        if not all(map(solution.meet, parameters, arguments, strict=True)) or not solution.settle():
            return None
        kinds = list(map(solution.parameter_type, parameters, arguments, strict=True))
        result = self.result(kinds, options) if callable(self.result) else solution.filled(self.result)
        return (kinds, result) if result else None


def takes(
    *first: Type,
    gives: Result,
    repeated: tuple[Type, ...] = (),
    last: tuple[Type, ...] = (),
) -> Signature:
    return Signature(first, gives, repeated, last)


class _Solution:
    """The types that a signature's variables take in one call."""

    def __init__(self) -> None:
        self._met: dict[Variable, tuple[list[Type], list[Literal]]] = defaultdict(lambda: ([], []))
        self._settled: dict[Variable, Type] = {}

    def meet(self, parameter: Type, argument: Expression) -> bool:
        if isinstance(argument, Literal):
            if isinstance(parameter, Variable) and parameter not in (ANY, DECIMAL):
                self._met[parameter][1].append(argument)
                return True
            if parameter in TIMES and argument.type == t.TEXT:
                return exactly_as(argument, parameter) is not None
        return self._meet_type(parameter, argument.type)

    def _meet_type(self, parameter: Type, kind: Type) -> bool:
        match parameter:
            case Variable() if parameter in (ANY, DECIMAL):
                return parameter.admits(kind)
            case Variable():
                self._met[parameter][0].append(kind)
                return True
            case t.List(item):
                return kind == t.NULL or (isinstance(kind, t.List) and self._meet_type(item, kind.item))
            case t.Map(key, value) if isinstance(kind, t.Map):
                return self._meet_type(key, kind.key) and self._meet_type(value, kind.value)
        return common_type(kind, parameter) == parameter

    def settle(self) -> bool:
        for variable, (kinds, literals) in self._met.items():
            kind = unify(kinds, literals)
            kind = variable.default if kind == t.NULL else kind
            if kind is None or not variable.admits(kind):
                return False
            self._settled[variable] = kind
        return True

    def parameter_type(self, parameter: Type, argument: Expression) -> Type:
        if parameter == DECIMAL:
            is_integer = isinstance(argument, Literal) and argument.type in t.INTEGERS
            narrowest = decimal_type(argument.value) if isinstance(argument, Literal) and is_integer else None
            return narrowest or as_decimal(argument.type)
        return argument.type if parameter == ANY else self.filled(parameter)

    def filled(self, kind: Type) -> Type:
        match kind:
            case Variable():
                return self._settled.get(kind, kind.default)
            case t.List(item):
                return t.List(self.filled(item))
            case t.Map(key, value):
                return t.Map(self.filled(key), self.filled(value))
        return kind
