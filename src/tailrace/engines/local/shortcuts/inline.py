"""Runs the simplest projections and filters on Arrow batches, where most of them copy nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Column, Expression, Literal, parts
from tailrace.plan.regex.characters import WHITESPACE

if TYPE_CHECKING:
    import pyarrow as pa

_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
_FUNCTIONS = {
    "and": "and_kleene",
    "or": "or_kleene",
    "not": "invert",
    "is_null": "is_null",
    "is_not_null": "is_valid",
    "coalesce": "coalesce",
    **_COMPARISONS,
}
_SIMPLE = (t.BOOL, t.TEXT, *t.INTEGERS)  # Arrow compares these as we do


def steps_to(last: n.Node, is_private: Callable[[n.Node], bool]) -> tuple[n.Node, ...]:
    """The run of such steps that ends with a node."""
    steps: list[n.Node] = []
    while is_private(last) and can_run(last):
        steps.append(last)
        last = last.input
    return tuple(reversed(steps))


def can_run(node: n.Node) -> bool:
    if isinstance(node, n.Project) and not node.verified:
        return all(map(_can_compute, parts(*node.columns.values())))
    return isinstance(node, n.Filter) and all(map(_can_compute, parts(node.condition)))


def _can_compute(part: Expression) -> bool:
    match part:
        case Column() | Call(function="record" | "strip" | "is_null" | "is_not_null"):
            return True
        case Literal(value=value):
            return part.type in _SIMPLE and value is not None
        case Call(function=function):
            return function in _FUNCTIONS and all(argument.type in _SIMPLE for argument in part.arguments)
    return False


def run(steps: Sequence[n.Node], batch: pa.RecordBatch) -> pa.RecordBatch:
    import pyarrow as pa

    for step in steps:
        if isinstance(step, n.Project):
            batch = pa.RecordBatch.from_arrays(_computed(list(step.columns.values()), batch), list(step.columns))
        elif isinstance(step, n.Filter):
            [kept] = _computed([step.condition], batch)
            batch = batch if kept.true_count == len(batch) else batch.filter(kept)
    return batch


def _computed(roots: Sequence[Expression], batch: pa.RecordBatch) -> list[pa.Array]:
    import pyarrow as pa
    import pyarrow.compute as pc

    values: dict[Expression, pa.Array | pa.Scalar] = {}

    def array(part: Expression) -> pa.Array:
        return pa.repeat(values[part], len(batch)) if isinstance(values[part], pa.Scalar) else values[part]

    for part in parts(*roots):
        match part:
            case Column(name=name):
                values[part] = batch[name]
            case Literal():
                values[part] = _scalar(part)
            case Call(function="record", options=names):
                values[part] = pa.StructArray.from_arrays([array(each) for each in part.arguments], list(names))
            case Call(function="strip", arguments=[text], options=[characters]):
                values[part] = pc.utf8_trim(values[text], WHITESPACE if characters is None else characters)
            case Call(function=function):
                values[part] = pc.call_function(_FUNCTIONS[function], [values[each] for each in part.arguments])
    return [array(root) for root in roots]


@lru_cache(maxsize=256)
def _scalar(constant: Literal) -> pa.Scalar:
    """`pa.scalar` would import pandas."""
    import numpy as np
    import pyarrow as pa

    from tailrace.kernels.arrays import as_arrow
    from tailrace.schemes.binary.arrays import from_bytes

    if isinstance(constant.value, str):
        return from_bytes([constant.value.encode()], pa.string())[0]
    return as_arrow(np.array([constant.value], str(constant.type)))[0]
