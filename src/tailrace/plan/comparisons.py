"""Conditions that compare a field with constants, which a range of the field's values can rule out."""

from bisect import bisect_left
from typing import Any

from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Column, Expression, Literal

MIRRORED = {"eq": "eq", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_ORDERED = (*t.INTEGERS, t.TEXT, t.DATE, t.TIMESTAMP, t.INSTANT)  # not floats, whose ranges leave NaN out


@frozen
class Comparison:
    """It holds if it does with one of the values, and so never for null."""

    name: str
    kind: t.Type
    function: str
    values: tuple[Any, ...]  # in order

    def may_hold(self, least: Any, most: Any) -> bool:
        if self.function == "eq":
            first = bisect_left(self.values, least)
            return first < len(self.values) and bool(self.values[first] <= most)
        (value,) = self.values
        return bool({"lt": least < value, "le": least <= value, "gt": most > value, "ge": most >= value}[self.function])


def comparison_in(condition: Expression) -> Comparison | None:
    match condition:
        case Call(_, (Column() as field, Literal(value=value)), function) if function in MIRRORED:
            values = [value]
        case Call(_, (Literal(value=value), Column() as field), function) if function in MIRRORED:
            function, values = MIRRORED[function], [value]
        case Call(_, (Column() as field, *listed), "is_in", many) if all(isinstance(each, Literal) for each in listed):
            function, values = "eq", [*many, *(each.value for each in listed if isinstance(each, Literal))]
        case _:
            return None
    if None in values or not (field.type in _ORDERED or isinstance(field.type, t.Decimal)):
        return None
    return Comparison(field.name, field.type, function, tuple(sorted(values)))
