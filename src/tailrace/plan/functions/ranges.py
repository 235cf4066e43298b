"""The least and the greatest value that an integer expression can have. Arithmetic within them needs no check."""

from collections.abc import Iterable
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Expression, Literal
from tailrace.plan.functions.literals import LIMITS
from tailrace.plan.functions.signatures import ANY, takes
from tailrace.plan.functions.table import Function

_SMALL = {"length", "byte_length", "find", "list_len", "year", "quarter", "month", "day", "hour", "minute", "second"}


class Range(NamedTuple):
    """Both ends are included. It says nothing of nulls."""

    least: int
    most: int

    @classmethod
    def spanning(cls, numbers: Iterable[int]) -> Range:
        ordered = sorted(numbers)
        return cls(ordered[0], ordered[-1])

    def holds(self, number: int) -> bool:
        return self.least <= number <= self.most

    def fits(self, kind: t.Type) -> bool:
        return all(map(_OF_TYPE[kind].holds, self))


# Only rewrites use it, to tell the functions around a value what is known of it.
WITHIN = Function(
    "within", takes(ANY, gives=lambda kinds, _: kinds[0]), "", "The value, which is in the option's range.", "{0}"
)

_OF_TYPE = {kind: Range(-limit, limit - 1) for kind, limit in LIMITS.items()}
_known: WeakKeyDictionary[Expression, Range] = WeakKeyDictionary()


def range_of(integer: Expression) -> Range:
    """Where a result would not fit its type it is null, so the range always does."""
    pending = [integer]
    while integer not in _known:  # without recursion, as expressions may be deep
        part = pending[-1]
        if unknown := [each for each in part.arguments if each.type in t.INTEGERS and each not in _known]:
            pending += unknown
        else:
            least, most = _OF_TYPE[part.type]
            _known[pending.pop()] = Range(*(min(max(end, least), most) for end in _unclipped(part)))
    return _known[integer]


def always_fits(call: Call) -> bool:
    """Whether no row can make a sum, difference or product of integers overflow."""
    return _unclipped(call).fits(call.type)


def uncast(number: Expression) -> Expression:
    """The integer that a number was cast from, if it was."""
    is_cast = isinstance(number, Call) and number.function == "cast" and number.arguments[0].type in t.INTEGERS
    return number.arguments[0] if is_cast else number


def _unclipped(part: Expression) -> Range:
    if isinstance(part, Literal) and isinstance(part.value, int):
        return Range(part.value, part.value)
    if not isinstance(part, Call):
        return _OF_TYPE[part.type]
    match part.function, [range_of(each) for each in part.arguments if each.type in t.INTEGERS]:
        case "within", _:
            return cast(Range, part.options[0])
        case "add", [a, b]:
            return Range(a.least + b.least, a.most + b.most)
        case "subtract", [a, b]:
            return Range(a.least - b.most, a.most - b.least)
        case "multiply", [a, b]:
            return Range.spanning(first * second for first in a for second in b)
        case "floor_divide" | "quotient", [a, b] if b.least > 0:
            return Range(min(a.least // b.least, 0), max(a.most // b.least, 0))
        case "modulo", [_, b]:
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
