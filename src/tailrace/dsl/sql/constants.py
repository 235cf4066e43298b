"""SQL's literals, intervals and names of types."""

import decimal
import re
from collections.abc import Callable

from sqlglot import exp

from tailrace.dsl.sql.syntax import Tree, unsupported, whole_number
from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.declared import as_type
from tailrace.plan.expressions import Expression, Literal
from tailrace.plan.functions import call, literal, render
from tailrace.plan.types import Fields, Type

# The function that adds an interval to a time, and how many of that function's units it spans.
type Interval = tuple[str, Expression]

_SECOND = 1_000_000
UNITS = {
    "year": ("add_months", 12),
    "quarter": ("add_months", 3),
    "month": ("add_months", 1),
    "week": ("add_days", 7),
    "day": ("add_days", 1),
    "hour": ("add_microseconds", 3600 * _SECOND),
    "minute": ("add_microseconds", 60 * _SECOND),
    "second": ("add_microseconds", _SECOND),
    "millisecond": ("add_microseconds", 1000),
    "microsecond": ("add_microseconds", 1),
}
_TYPES: dict[str, Type] = {
    "BOOLEAN": t.BOOL,
    "INT": t.INT32,
    "BIGINT": t.INT64,
    "FLOAT": t.FLOAT32,
    "DOUBLE": t.FLOAT64,
    "DATE": t.DATE,
    **dict.fromkeys(["TEXT", "VARCHAR"], t.TEXT),
    **dict.fromkeys(["BINARY", "VARBINARY", "BLOB"], t.BYTES),
    **dict.fromkeys(["TIMESTAMP", "TIMESTAMPNTZ", "DATETIME"], t.TIMESTAMP),
    **dict.fromkeys(["TIMESTAMPTZ", "TIMESTAMPLTZ"], t.INSTANT),
}
_TYPE_HELP = "Types: BOOLEAN, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p, s), TEXT, BLOB, DATE, TIMESTAMP, TIMESTAMPTZ"


def constant(tree: Tree) -> Expression:
    match tree:
        case exp.Null():
            return literal(None)
        case exp.Boolean():
            return literal(tree.this)
        case exp.HexString() if len(tree.name) % 2 == 0:
            return literal(bytes.fromhex(tree.name))
        case exp.Literal(is_string=True):
            return literal(tree.name)
        case exp.Literal():
            return _number(tree.name)
        case exp.Neg(this=exp.Literal(is_string=False)):
            return _number(f"-{tree.this.name}")
    raise unsupported("this literal", tree)


def _number(digits: str) -> Expression:
    """As in both engines, 1.5 is a decimal and 1.5e0 a float."""
    try:
        if "e" in digits.lower():
            return literal(float(digits))
        number = decimal.Decimal(digits)
        return literal(number if "." in digits else int(number))
    except ArithmeticError, ValueError:
        raise PlanError(f"{digits} is not a number") from None


def text(value: Expression, what: str) -> str:
    if not (isinstance(value, Literal) and isinstance(value.value, str)):
        raise PlanError(f"{what} must be text in single quotes, not {render(value)}")
    return value.value


def unit(name: str) -> str:
    singular = name.lower().removesuffix("s")
    if singular not in UNITS:
        raise PlanError(f'"{name}" is not a unit of time. Units: {", ".join(UNITS)}')
    return singular


def interval(tree: exp.Interval, bind: Callable[[Tree], Expression]) -> Interval:
    if not isinstance(tree.unit, exp.Var):
        raise unsupported("an interval of several units, or of none", tree, "Write INTERVAL 1 DAY + INTERVAL 2 HOUR")
    if isinstance(tree.this, exp.Literal) and not re.fullmatch(r" *[+-]?[0-9]{1,18} *", tree.this.name):
        raise unsupported("an interval that is not a whole number of units", tree)
    amount = literal(int(tree.this.name)) if isinstance(tree.this, exp.Literal) else bind(tree.this)
    function, size = UNITS[unit(tree.unit.name)]
    return function, amount if size == 1 else call("multiply", amount, literal(size))


def type_of(tree: Tree) -> Type:
    name, inner = tree.this.name if isinstance(tree, exp.DataType) else "", tree.expressions
    match name, inner:
        case "USERDEFINED", []:
            return as_type(tree.text("kind"))
        case "DECIMAL", [precision, *scale] if len(scale) <= 1:
            return t.Decimal(*(whole_number(each.this, "DECIMAL") for each in (precision, *scale)), *[0][len(scale) :])
        case "ARRAY" | "LIST", [item] if not tree.args.get("values"):
            return t.List(type_of(item))
        case "MAP", [key, value]:
            return t.Map(type_of(key), type_of(value))
        case "STRUCT", [_, *_] if all(isinstance(member, exp.ColumnDef) for member in inner):
            return t.Record(Fields((member.name, type_of(member.args["kind"])) for member in inner))
        case _, [] if name in _TYPES:
            return _TYPES[name]
    raise unsupported("the type", tree, _TYPE_HELP)
