"""Joins of two or more pipes: matching the keys' types, naming the output, and folding the keys."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal, get_args

from tailrace.dsl.lowering import extend, project
from tailrace.dsl.selectors import dedup_fields
from tailrace.dsl.unions import widest
from tailrace.errors import PlanError, listing, suggestion
from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression, column
from tailrace.plan.functions import call, cast
from tailrace.plan.steps import Step

Small = Literal["left", "right"] | None

KINDS = get_args(n.JoinKind)
_OTHER_SIDE: dict[Small, Small] = {"left": "right", "right": "left", None: None}


@frozen
class Side:
    node: n.Node
    keys: list[str]


@frozen
class Joining:
    step: Step
    sides: list[Side]
    nulls_equal: bool
    keep_keys: bool
    small: Small

    def build(self, how: n.JoinKind, required: Sequence[bool] | None) -> n.Node:
        self._validate(how, required)
        nodes = [self._with_private_names(index) for index in range(len(self.sides))]
        if how in ("semi", "anti"):
            joined = reduce(
                lambda left, index: self._join(left, nodes[index], how, 0, index), range(1, len(nodes)), nodes[0]
            )
            return project(self.step, joined, {name: _field(joined, 0, name) for name in self.sides[0].node.fields})

        only = {"left": 0, "right": len(nodes) - 1, "outer": None}
        required = required or [index == only.get(how, index) for index in range(len(nodes))]
        first, *others = sorted(range(len(nodes)), key=lambda index: not required[index])
        joined = nodes[first]
        for index in others:
            kind: n.JoinKind = "inner" if required[index] else "left" if required[first] else "outer"
            joined = self._join(joined, nodes[index], kind, first, index)
        return project(self.step, joined, self._output(joined, first, required[first]))

    def _validate(self, how: str, required: Sequence[bool] | None) -> None:
        if how not in KINDS:
            hint = ' Did you mean "outer"?' if how == "full" else suggestion(str(how), KINDS)
            raise PlanError(f'no kind of join "{how}".{hint} Kinds: {listing(KINDS)}')
        if self.small not in (None, "left", "right"):
            raise PlanError(f'small is "left" or "right", not {self.small!r}')
        if required is not None and (how != "inner" or len(required) != len(self.sides)):
            raise PlanError(
                f"required takes the place of how, with a True or False for each of the {len(self.sides)} pipes"
            )
        counts = {len(side.keys) for side in self.sides}
        if len(counts) > 1:
            raise PlanError(f"the pipes have different numbers of keys: {[side.keys for side in self.sides]}")
        if (how == "cross") != (counts == {0}):
            raise PlanError('give the keys as on=, or left_on= and right_on=; only how="cross" has none')

    def _with_private_names(self, index: int) -> n.Node:
        """A side's fields, and its keys in the type that all sides share, under names that no other side has."""
        side = self.sides[index]
        fields = side.node.fields
        columns: dict[str, Expression] = {_private(index, name): column(name, kind) for name, kind in fields.items()}
        for position, name in enumerate(side.keys):
            columns[_key(index, position)] = cast(column(name, fields[name]), self._key_type(position))
        return project(self.step, side.node, columns)

    def _key_type(self, position: int) -> t.Type:
        named = [(side.keys[position], side.node.fields[side.keys[position]]) for side in self.sides]
        first_name, shared = named[0]
        for name, kind in named[1:]:
            widened = widest(shared, kind)
            if widened is None:
                raise PlanError(
                    f'the keys "{first_name}" ({named[0][1]}) and "{name}" ({kind}) differ in type; cast one'
                )
            shared = widened
        if not t.is_orderable(shared):
            raise PlanError(f'the key "{first_name}" is {shared}, and maps cannot be compared')
        return shared

    def _join(self, left: n.Node, right: n.Node, how: n.JoinKind, first: int, index: int) -> n.Node:
        pairs = tuple((_key(first, position), _key(index, position)) for position in range(len(self.sides[0].keys)))
        swapped = _OTHER_SIDE[self.small] if first > index else self.small
        joined = n.Join(self.step, (left, right), how, pairs, self.nulls_equal, small=swapped)
        if how != "outer":
            return joined
        # Later sides must match a key whichever earlier side had it.
        either = {pair[0]: call("coalesce", *(column(name, joined.fields[name]) for name in pair)) for pair in pairs}
        return extend(self.step, joined, either)

    def _output(self, joined: n.Node, first: int, first_required: bool) -> dict[str, Expression]:
        leading = self.sides[0].keys
        shown: list[dict[str, Expression]] = [
            {name: _field(joined, index, name) for name in side.node.fields} for index, side in enumerate(self.sides)
        ]
        for position, name in enumerate(() if self.keep_keys else leading):
            namesakes = [index for index, side in enumerate(self.sides) if side.keys[position] == name]
            if len(namesakes) > 1 and not (first == 0 and first_required):
                shown[0][name] = column(_key(first, position), joined.fields[_key(first, position)])
            for index in namesakes[1:]:
                shown[index].pop(name, None)
        return dict(zip(dedup_fields(*shown), (value for side in shown for value in side.values()), strict=True))


def _private(index: int, name: str) -> str:
    return f"{n.HIDDEN}{name} {index}"


def _key(index: int, position: int) -> str:
    return f"{n.HIDDEN}key {position} of {index}."


def _field(joined: n.Node, index: int, name: str) -> Expression:
    return column(_private(index, name), joined.fields[_private(index, name)])
