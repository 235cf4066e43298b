"""The sort order that the specification gives to records, as keys that a pipe can sort by."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression, column
from tailrace.plan.functions import call, literal
from tailrace.plan.sorting import ComputedKey
from tailrace.schemes.avro.schema import Schema, as_record
from tailrace.schemes.avro.types import members, type_of

_Value = Callable[[t.Fields], Expression]


def sort_keys(schema: Schema) -> list[ComputedKey]:
    return list(_record_keys(as_record(schema), None, False, ""))


def _record_keys(record: Schema, value: _Value | None, descending: bool, path: str) -> Iterator[ComputedKey]:
    for field in record.fields:
        if field.order != "ignore":
            flipped = descending != (field.order == "descending")
            yield from _keys(field.schema, _member(value, field.name), flipped, path + field.name)


def _keys(schema: Schema, value: _Value, descending: bool, path: str) -> Iterator[ComputedKey]:
    if schema.kind == "record":
        yield from _record_keys(schema, value, descending, f"{path}.")
    elif schema.kind == "enum":
        tests = [_test("eq", value, symbol) for symbol in schema.symbols]
        yield ComputedKey(_position(tests), descending)
    elif schema.kind == "union":
        yield from _union_keys(schema, value, descending, path)
    elif _sorts_plainly(schema):
        yield ComputedKey(value, descending)
    else:
        why = "maps have no order" if t.holds(type_of(schema), t.Map) else "its items have an order of their own"
        raise PlanError(f'cannot sort by the Avro field "{path}": {why}. Give it "order": "ignore"')


def _union_keys(union: Schema, value: _Value, descending: bool, path: str) -> Iterator[ComputedKey]:
    """First by branch, and then by that branch's value."""
    if _sorts_plainly(union):
        yield ComputedKey(value, descending)
        return
    values = {branch: _member(value, name) for name, branch in members(union).items()}
    tests = [_test("is_null" if b.kind == "null" else "is_not_null", values.get(b, value)) for b in union.inner]
    yield ComputedKey(_position(tests), descending)
    for branch in union.inner:
        if branch.kind != "null":
            yield from _keys(branch, values.get(branch, value), descending, path)


def _sorts_plainly(schema: Schema) -> bool:
    """Whether Avro's order is ours for the type that the schema reads as."""
    if schema.kind == "union" and (members(schema) or any(branch.kind == "null" for branch in schema.inner[1:])):
        return False
    fields_agree = all(field.order == "ascending" and _sorts_plainly(field.schema) for field in schema.fields)
    return schema.kind not in ("enum", "map") and fields_agree and all(map(_sorts_plainly, schema.inner))


def _member(record: _Value | None, name: str) -> _Value:
    if record is None:
        return lambda fields: column(name, fields.type_of(name))
    return lambda fields: call("field", record(fields), options=(name,))


def _test(function: str, value: _Value, *constants: str) -> _Value:
    return lambda fields: call(function, value(fields), *map(literal, constants))


def _position(tests: Sequence[_Value]) -> _Value:
    """Of the first test that holds."""

    def bind(fields: t.Fields) -> Expression:
        cases = ((test(fields), literal(position)) for position, test in enumerate(tests))
        return call("when", *chain(*cases), literal(len(tests)))

    return bind
