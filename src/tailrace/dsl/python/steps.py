"""Building the nodes that run Python functions. Arrow is imported only once one is built."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Literal

from tailrace.dsl.expr import Expr, as_operands
from tailrace.errors import PlanError
from tailrace.plan import nodes as n
from tailrace.plan.declared import FieldsLike, TypeLike, as_fields, as_type
from tailrace.plan.expressions import PythonCall
from tailrace.plan.steps import Step, building


def udf(function: Callable[..., object], returns: TypeLike) -> Callable[..., Expr]:
    """Make a Python function of values usable in an expression: `tr.udf(slug, str)(col("title"))`.

    It is called for every row that reaches the step, also with None, and also inside a `when` that does not pick it.
    """
    with building("udf"):
        require_function(function)
        kind = as_type(returns)

    @wraps(function)
    def call(*arguments: object) -> Expr:
        operands = as_operands(*arguments)
        return Expr(lambda fields: PythonCall(kind, tuple(operand.bind(fields) for operand in operands), function))

    return call


def transform(
    step: Step,
    node: n.Node,
    kind: Literal["map", "flat_map", "map_batches"],
    function: Callable[..., Any],
    fields: FieldsLike | None,
    adds: FieldsLike | None,
) -> n.Node:
    from tailrace.dsl.python.batches import BatchTask
    from tailrace.dsl.python.rows import FlatMapTask, MapTask, Shape

    require_function(function)
    if bool(fields) == bool(adds):
        raise PlanError('give either the whole output, as fields={"n": int}, or what to append, as adds={"n": int}')
    shape = Shape(as_fields(fields or adds or {}), added=bool(adds))
    task = {"map": MapTask, "flat_map": FlatMapTask, "map_batches": BatchTask}[kind]
    output = node.fields + shape.fields if shape.added else shape.fields
    return n.Transform(step, (node,), partial(task, function, shape), output)


def require_function(function: object) -> None:
    if not callable(function):
        raise PlanError(f"the first argument must be a function, not {function!r:.100}")
