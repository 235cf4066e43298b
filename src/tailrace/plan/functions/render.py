"""Expressions as short readable text, for messages and diagrams."""

from __future__ import annotations

from tailrace.plan.expressions import AggregateCall, Call, Column, Expression, Literal, PythonCall, WindowCall, parts

_LONGEST = 200
_OPERATORS = {
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "and": "and",
    "or": "or",
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "modulo": "%",
    "power": "**",
}


def render(expression: Expression) -> str:
    """Readable text, cut short if it is long. It does not identify an expression."""
    texts: dict[Expression, str] = {}
    for part in parts(expression):
        text = _text(part, [texts[argument] for argument in part.arguments])
        texts[part] = text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."
    return texts[expression]


def _text(part: Expression, arguments: list[str]) -> str:
    match part:
        case Column(name=name):
            return name
        case Literal(value=value):
            return repr(value) if isinstance(value, str) else str(value)
        case Call(function=name) if name in _OPERATORS:
            operands = (
                f"({text})" if isinstance(inner, Call) and inner.function in _OPERATORS else text
                for inner, text in zip(part.arguments, arguments, strict=True)
            )
            return f" {_OPERATORS[name]} ".join(operands)
        case Call(function="field"):
            return f"{arguments[0]}.{part.options[0]}"
        case Call():
            return f"{part.function}({', '.join([*arguments, *map(repr, part.options)])})"
        case AggregateCall(function=name) | WindowCall(function=name):
            return f"{name}({', '.join(arguments)})"
    assert isinstance(part, PythonCall)
    return f"{getattr(part.function, '__name__', 'function')}({', '.join(arguments)})"
