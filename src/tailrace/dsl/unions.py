"""Bringing pipes to the same fields, so that their rows can follow one another."""

from collections.abc import Sequence

from tailrace.dsl.lowering import project
from tailrace.errors import PlanError, listing
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import column
from tailrace.plan.functions import cast, common_type
from tailrace.plan.steps import Step


def united(step: Step, branches: Sequence[n.Node]) -> n.Node:
    shared = dict(branches[0].fields)
    for branch in branches[1:]:
        if odd := shared.keys() ^ branch.fields.keys():
            raise PlanError(
                f'only one pipe has the field "{min(odd)}": ({listing(shared)}) and ({listing(branch.fields)})'
            )
        for name, kind in branch.fields.items():
            widened = widest(shared[name], kind)
            if widened is None:
                raise PlanError(f'the field "{name}" is {shared[name]} in one pipe and {kind} in another; cast one')
            shared[name] = widened
    return n.Union(step, tuple(_as(step, branch, t.Fields(shared)) for branch in branches))


def widest(first: t.Type, second: t.Type) -> t.Type | None:
    """The type that holds every value of both, if there is one."""
    if first == second:
        return first
    exact = all(kind in t.INTEGERS or isinstance(kind, t.Decimal) for kind in (first, second))
    return common_type(first, second) if exact or {first, second} == {*t.FLOATS} else None


def _as(step: Step, node: n.Node, fields: t.Fields) -> n.Node:
    if node.fields == fields:
        return node
    return project(step, node, {name: cast(column(name, node.fields[name]), kind) for name, kind in fields.items()})
