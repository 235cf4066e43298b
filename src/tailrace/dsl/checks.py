"""Assertions about rows."""

from collections.abc import Iterable

from tailrace.dsl.lowering import lift
from tailrace.errors import PlanError
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression, column
from tailrace.plan.functions import call, cast, literal
from tailrace.plan.steps import Step

_LEVELS = ("valid", "strict")
_VALUES_SHOWN = 5


def checked(step: Step, node: n.Node, condition: Expression, message: str, level: str, shown: Iterable[str]) -> n.Node:
    """Check each row. A failure's reason is the message and the values of the fields `shown`."""
    if level not in _LEVELS:
        raise PlanError(f'a check\'s level is "valid" or "strict", not {level!r}')
    pieces = [literal(f"check failed: {message}")]
    printable = [name for name in shown if not t.holds(node.fields[name], t.List, t.Map, t.Record, t.BYTES)]
    for position, name in enumerate(printable[:_VALUES_SHOWN]):
        field = column(name, node.fields[name])
        value = call("brief_text", field) if field.type in t.FLOATS else cast(field, t.TEXT, strict=False)
        pieces += [literal(f"{', ' if position else ', where '}{name} is "), call("coalesce", value, literal("null"))]
    lifted, [condition] = lift(step, node, [condition])
    return n.selection(step, n.Check(step, (lifted,), condition, call("concat", *pieces), level), node.fields)
