"""Which expressions cost an engine less to compute again than their rows would to store."""

from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Expression, parts
from tailrace.plan.functions.aggregates import NARROW_DECIMAL
from tailrace.plan.functions.signatures import TIMES

_QUICK_ON_ANY_TYPE = {"eq", "ne", "lt", "le", "gt", "ge", "is_in", "is_null", "is_not_null", "when", "coalesce"}


def is_quick(*expressions: Expression) -> bool:
    return all(_is_quick(part) for part in parts(*expressions) if isinstance(part, Call))


def _is_quick(call: Call) -> bool:
    if call.function == "cast" and call.type == t.DATE:  # there are few dates, and a file spells each out once
        return True
    return call.function in _QUICK_ON_ANY_TYPE or all(_is_one_word(each.type) for each in (call, *call.arguments))


def _is_one_word(kind: t.Type) -> bool:
    return kind in (t.BOOL, *t.INTEGERS, *t.FLOATS, *TIMES) or NARROW_DECIMAL.admits(kind)
