"""Taking conditions apart."""

from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Expression, Literal
from tailrace.plan.functions import call, literal

UNKNOWN = literal(None, t.BOOL)


def conjuncts(condition: Expression) -> list[Expression]:
    """Conditions that are all true exactly where this one is."""
    match condition:
        case Call(function="and", arguments=(first, second)):
            return conjuncts(first) + conjuncts(second)
        case Call(function="not", arguments=(Call(function="or", arguments=(first, second)),)):
            return conjuncts(call("not", first)) + conjuncts(call("not", second))
        case Call(function="not", arguments=(Call(function="not", arguments=(inner,)),)):
            return conjuncts(inner)
        case Call(function="or", arguments=(first, Call(function="and", arguments=(_, Literal(value=None))))):
            return conjuncts(first)  # as in `x IN (SELECT ...)`, whose second part is never true
    return [condition]
