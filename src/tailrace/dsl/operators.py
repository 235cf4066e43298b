"""What Python's operators mean where that depends on the operands' types."""

import datetime as dt

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression
from tailrace.plan.functions import call, literal
from tailrace.plan.functions.signatures import TIMES


def add(a: Expression, b: Expression) -> Expression:
    if {a.type, b.type} <= {t.TEXT, t.NULL} and t.TEXT in (a.type, b.type):
        return call("concat", a, b)
    if isinstance(a.type, t.List):
        return call("list_concat", a, b)
    if a.type in TIMES:
        raise PlanError(f"add a datetime.timedelta to a {a.type}, or use .dt.add(days=...)")
    return call("add", a, b)


def subtract(a: Expression, b: Expression) -> Expression:
    if a.type == b.type == t.DATE:
        return call("time_since", a, b, options=("day",))
    if a.type in TIMES:
        raise PlanError(f'subtract a datetime.timedelta from a {a.type}, or use .dt.since(other, "second")')
    return call("subtract", a, b)


def shift(time: Expression, delta: dt.timedelta) -> Expression:
    if delta.seconds or delta.microseconds:
        return call("add_microseconds", time, literal(delta // dt.timedelta(microseconds=1)))
    return call("add_days", time, literal(delta.days))


def both(a: Expression, b: Expression) -> Expression:
    return call("bit_and" if a.type in t.INTEGERS and b.type in t.INTEGERS else "and", a, b)


def either(a: Expression, b: Expression) -> Expression:
    return call("bit_or" if a.type in t.INTEGERS and b.type in t.INTEGERS else "or", a, b)


def just_one(a: Expression, b: Expression) -> Expression:
    return call("ne" if t.BOOL in (a.type, b.type) else "bit_xor", a, b)
