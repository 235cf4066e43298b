"""The least and the greatest value that a number can have. Arithmetic within them needs no check."""

import operator
from collections.abc import Iterable
from math import inf, isnan
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Expression, Literal
from tailrace.plan.functions.literals import LIMITS
from tailrace.plan.functions.signatures import ANY, takes
from tailrace.plan.functions.table import Function

RANGED = (*t.INTEGERS, t.FLOAT64)

_OPERATORS = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
_SMALL = {"length", "byte_length", "find", "list_len", "year", "quarter", "month", "day", "hour", "minute", "second"}


class Range(NamedTuple):
    """Both ends are included. It says nothing of nulls and NaN."""

    least: float
    most: float

    @classmethod
    def spanning(cls, numbers: Iterable[float]) -> Range:
        ordered = sorted(numbers)
        return cls(-inf, inf) if any(map(isnan, ordered)) else cls(ordered[0], ordered[-1])

    def holds(self, number: float) -> bool:
        return self.least <= number <= self.most

    def fits(self, kind: t.Type) -> bool:
        return all(map(_OF_TYPE[kind].holds, self))


# Only rewrites use it, to tell the functions around a value what is known of it.
WITHIN = Function(
    "within", takes(ANY, gives=lambda kinds, _: kinds[0]), "", "The value, which is in the option's range.", "{0}"
)

_OF_TYPE = {kind: Range(-limit, limit - 1) for kind, limit in LIMITS.items()} | {t.FLOAT64: Range(-inf, inf)}
_known: WeakKeyDictionary[Expression, Range] = WeakKeyDictionary()


def range_of(number: Expression) -> Range:
    """Where an integer would not fit its type it is null, so the range always does."""
    pending = [number]
    while number not in _known:  # without recursion, as expressions may be deep
        part = pending[-1]
        if unknown := [each for each in _operands(part) if each not in _known]:
            pending += unknown
        else:
            least, most = _OF_TYPE[part.type]
            _known[pending.pop()] = Range(*(min(max(end, least), most) for end in _unclipped(part)))
    return _known[number]


def always_fits(call: Call) -> bool:
    """Whether no row can make a sum, difference or product of integers overflow."""
    return _unclipped(call).fits(call.type)


def uncast(number: Expression) -> Expression:
    """The integer that a number was cast from, if it was."""
    is_cast = isinstance(number, Call) and number.function == "cast" and number.arguments[0].type in t.INTEGERS
    return number.arguments[0] if is_cast else number


def _operands(part: Expression) -> list[Expression]:
    return [each for each in part.arguments if each.type in (RANGED if part.type == t.FLOAT64 else t.INTEGERS)]


def _unclipped(part: Expression) -> Range:
    """Rounding keeps the order of floats, so their ends are computed as the engines would compute them."""
    if isinstance(part, Literal) and isinstance(part.value, int | float):
        return Range.spanning([part.value])
    if not isinstance(part, Call):
        return _OF_TYPE[part.type]
    is_float = part.type == t.FLOAT64
    ranges = [Range(*map(float, each)) if is_float else each for each in map(range_of, _operands(part))]
    match part.function, ranges:
        case "within", _:
            return cast(Range, part.options[0])
        case name, [a, b] if name in _OPERATORS:
            return Range.spanning(_OPERATORS[name](first, second) for first in a for second in b)
        case "floor_divide" | "quotient", [a, b] if b.least > 0 and not is_float:
            return Range(min(a.least // b.least, 0), max(a.most // b.least, 0))
        case "modulo", [_, b] if not is_float:
            return Range(min(b.least + 1, 0), max(b.most - 1, 0))
        case "cast" | "lenient" | "or_null", [a]:
            return a
        case "cast", [] if part.arguments[0].type == t.BOOL:
            return Range(0, 1)
        case "when" | "coalesce" | "least" | "greatest", choices if choices:
            return Range.spanning(end for choice in choices for end in choice)
        case name, _ if name in _SMALL:
            return _OF_TYPE[t.INT32]
    return _OF_TYPE[part.type]
