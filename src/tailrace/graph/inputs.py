"""Checking what users give a graph: its edges, its vertices, and the vertices that an algorithm starts from."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import cast

from tailrace.dsl.expr import Expr, col, lit
from tailrace.dsl.functions import concat
from tailrace.dsl.pipe import Pipe
from tailrace.dsl.sources import table
from tailrace.errors import PlanError
from tailrace.graph.shape import Family
from tailrace.plan import types as t
from tailrace.plan.nodes import Check, Table
from tailrace.plan.steps import building
from tailrace.plan.types import Type

type Id = int | str
type Vertices = Id | Iterable[Id] | Pipe


def id_type(*named: tuple[Pipe, str]) -> Type:
    """The one type that holds the ids of all these fields."""
    kinds = [(name, pipe.fields.type_of(name)) for pipe, name in named]
    for name, kind in kinds:
        if kind not in (*t.INTEGERS, t.TEXT):
            raise PlanError(f'"{name}" is {kind}, and a vertex\'s id is an integer or text; cast it')
        if (kind == t.TEXT) != (kinds[0][1] == t.TEXT):
            raise PlanError(f'the ids "{kinds[0][0]}" ({kinds[0][1]}) and "{name}" ({kind}) differ in type; cast one')
    return t.INT64 if any(kind == t.INT64 for _, kind in kinds) else kinds[0][1]


def with_ids(pipe: Pipe, *names: str) -> Pipe:
    return _require(pipe, reduce(and_, (col(name).is_not_null() for name in names)), "a vertex's id must not be null")


def with_weights(pipe: Pipe, name: str) -> Pipe:
    kind, weight = pipe.fields.type_of(name), col(name)
    if kind not in (*t.INTEGERS, *t.FLOATS) and not isinstance(kind, t.Decimal):
        raise PlanError(f'"{name}" is {kind}, and a weight is a number; cast it')
    valid = (weight >= 0) & weight.is_finite() if kind in t.FLOATS else weight >= 0
    return _require(pipe, valid, "a weight must be a finite number from 0")


def listed_vertices(vertices: Pipe) -> Pipe:
    """With the field `id`, which a pipe of one field need not call so."""
    require_pipe("vertices", vertices)
    [only, *others] = vertices.fields
    return with_ids(vertices if others or only == "id" else vertices.rename({only: "id"}), "id")


def some_vertices(family: Family, argument: str, given: Vertices) -> Pipe:
    """A pipe of `id`."""
    return _identified(family, _as_pipe(family, argument, given)).select("id")


def weighted_vertices(family: Family, argument: str, given: Vertices | Mapping[Id, float]) -> Pipe:
    """A pipe of `id` and `weight`, which is 1 unless a dict or a field gives it."""
    if isinstance(given, Mapping):
        for id, weight in given.items():
            require_number(f"the weight of {id!r}", weight, 0)
        ids = _ids(family, argument, given)
        given = table([(id, float(given[id])) for id in ids], {"id": _widest(family), "weight": float})
    pipe = _identified(family, _as_pipe(family, argument, given))
    if "weight" not in pipe.fields:
        return pipe.select("id", weight=lit(1.0))
    return with_weights(pipe, "weight").select("id", weight=col("weight").cast(float))


def members(family: Family, communities: Pipe, name: str) -> Pipe:
    """A pipe of `id`, any `side`, and a `community` that is an integer or text."""
    require_pipe("communities", communities)
    kind = communities.fields.type_of(name)
    community = col(name) if kind in t.INTEGERS else col(name).cast(str)
    if f"{name}_side" in communities.fields:
        community = concat(col(f"{name}_side"), ":", community.cast(str))
    checked = _require(communities, col(name).is_not_null(), "a community must not be null")
    return _identified(family, checked).select(*family.naming(), community=community)


def require_pipe(argument: str, given: object) -> None:
    if not isinstance(given, Pipe):
        raise PlanError(f"{argument} must be a pipe, not {type(given).__name__}; make one with tr.table or tr.read")


def require_number(argument: str, given: object, low: float, below: float = math.inf) -> None:
    if isinstance(given, bool) or not isinstance(given, int | float) or not low <= given < below:
        upper = "" if below == math.inf else f" to below {below:g}"
        raise PlanError(f"{argument} must be a number from {low:g}{upper}, not {given!r}")


def require_rounds(rounds: object) -> None:
    if isinstance(rounds, bool) or not isinstance(rounds, int) or rounds < 1:
        raise PlanError(f"rounds must be a whole number from 1, not {rounds!r}")


def _require(pipe: Pipe, condition: Expr, message: str) -> Pipe:
    """A check that no run switches off."""
    check = cast(Check, pipe.check(condition, message).node)
    return Pipe(replace(check, level="none"), pipe.current_trap, pipe.name)


def _as_pipe(family: Family, argument: str, given: Vertices) -> Pipe:
    if isinstance(given, Pipe):
        return given
    ids = _ids(family, argument, given)
    if family.id_type != t.TEXT:
        return table([(id,) for id in ids], {"id": t.INT64})
    import pyarrow as pa

    from tailrace.schemes.text.arrays import text_array

    with building(argument) as step:  # not tr.table, which imports pandas
        return Pipe(Table(step, (), pa.table({"id": text_array(cast(list[str], ids))})))


def _ids(family: Family, argument: str, given: Id | Iterable[Id]) -> list[Id]:
    ids = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for id in ids:
        is_integer = hasattr(id, "__index__") and not isinstance(id, bool)
        if not (isinstance(id, str) if family.id_type == t.TEXT else is_integer):
            raise PlanError(f"{argument} has {id!r}, and the graph's ids are {family.id_type}")
    if not ids:
        raise PlanError(f"{argument} names no vertex")
    return ids


def _widest(family: Family) -> Type:
    return t.TEXT if family.id_type == t.TEXT else t.INT64


def _identified(family: Family, pipe: Pipe) -> Pipe:
    pipe = listed_vertices(pipe)
    if (id_type((pipe, "id")) == t.TEXT) != (family.id_type == t.TEXT):
        raise PlanError(f'"id" is {pipe.fields["id"]}, and the graph\'s ids are {family.id_type}; cast it')
    return pipe.assign(id=col("id").cast(family.id_type))
