"""Expressions as short readable text, for messages and diagrams."""

from typing import Any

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


def spelt(value: object) -> str:
    """A constant as its author would write it: text with backslashes, such as a regex, is a raw string."""
    if not isinstance(value, str):
        return str(value)
    if "\\" in value and value.isprintable() and not value.endswith("\\"):
        return next((f"r{quote}{value}{quote}" for quote in ("'", '"', "'''") if quote not in value), repr(value))
    return repr(value)


def _text(part: Expression, arguments: list[str]) -> str:
    match part:
        case Column(name=name):
            return name
        case Literal(value=value):
            return spelt(value)
        case Call(function=name) if name in _OPERATORS:
            operands = (
                f"({text})" if isinstance(inner, Call) and inner.function in _OPERATORS else text
                for inner, text in zip(part.arguments, arguments, strict=True)
            )
            return f" {_OPERATORS[name]} ".join(operands)
        case Call(function="field"):
            return f"{arguments[0]}.{part.options[0]}"
        case Call(function="list_get"):
            return f"{arguments[0]}[{arguments[1]}]"
        case Call(function="lenient"):
            return f"or_null({arguments[0]})"
        case Call():
            return f"{part.function}({', '.join([*arguments, *map(spelt, part.options)])})"
        case AggregateCall():
            return _summary(part.function, arguments, part.options[0])
        case WindowCall():
            return _window(part, arguments)
    assert isinstance(part, PythonCall)
    return f"{getattr(part.function, '__name__', 'function')}({', '.join(arguments)})"


def _summary(name: str, arguments: list[str], settings: Any) -> str:
    if name == "count_rows":
        return "count()"
    if name.startswith("quantile"):
        return f"{name}({arguments[0]}, {settings.fraction})"
    if len(arguments) > 1 and not name.endswith("_by"):
        return f"{name}({arguments[0]} {_order(arguments[1:], settings.descending)})"
    return f"{name}({', '.join(arguments)})"


def _window(call: WindowCall, arguments: list[str]) -> str:
    from tailrace.plan.functions.windows import RUNNING, is_aggregate, shape_of  # which imports this module

    shape, option = shape_of(call), call.options[1]
    own, keys, frame = arguments[: shape.own], arguments[shape.own :], shape.frame
    if is_aggregate(call):
        function = _summary(call.function, own, option)
    else:
        distance = [] if option is None else [str(option)]
        function = f"{call.function}({', '.join([*own[:1], *distance, *(text for text in own[1:] if text != 'None')])})"
    clauses = [f"partition by {', '.join(keys[: shape.partition])}"] if shape.partition else []
    if shape.descending:
        clauses.append(_order(keys[shape.partition :], shape.descending))
        if frame != RUNNING:
            clauses.append(f"{frame.unit} ({frame.start}, {frame.end})")
    return f"{function} over ({' '.join(clauses)})"


def _order(keys: list[str], descending: tuple[bool, ...]) -> str:
    return "order by " + ", ".join(key + " descending" * down for key, down in zip(keys, descending, strict=True))
