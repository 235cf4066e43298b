"""A flow as its author wrote it: a step for each call, whatever plan nodes the call became."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tailrace.engines.scanning import source_of
from tailrace.plan import nodes as n
from tailrace.plan.expressions import AggregateCall, Call, Column, Expression, SortKey, WindowCall, parts, substitute
from tailrace.plan.functions import can_fail, render
from tailrace.plan.functions.render import spelt
from tailrace.plan.functions.windows import settled, shape_of
from tailrace.plan.steps import Step
from tailrace.plan.types import Fields
from tailrace.storage.files import absolute

if TYPE_CHECKING:
    from tailrace.run.flow import Flow

# The steps that cut text up with a regex, and the function with which each does it.
_CUTS = {"parse": "groups", "split": "split", "split_rows": "split", "match_rows": "extract_all"}


@dataclass(eq=False)
class Item:
    """A source, a step or a sink."""

    number: int
    kind: str  # "source", "step" or "sink"
    step: Step
    detail: str
    inputs: list[tuple[Item, Fields]] = field(default_factory=list)
    fields: Fields = field(default_factory=Fields)
    paths: Sequence[str] = ()  # absolute, of a source or a sink
    trap: str | None = None  # where its failing rows go, if it can have any

    @property
    def place(self) -> str:
        return f"{os.path.basename(self.step.file)}:{self.step.line}" if self.step.file else ""


def outline(flow: Flow) -> list[Item]:
    """A flow's items, each after those that feed it."""
    calls: dict[Step, list[n.Node]] = {}
    for node in n.walk(*(sink.node for sink in flow.sinks)):
        calls[node.step] = [*calls.pop(node.step, []), node]  # a step takes the place of its last node
    items = {step: _item(number, made) for number, (step, made) in enumerate(calls.items(), 1)}
    for step, made in calls.items():
        feeding = dict.fromkeys(each for node in made for each in node.inputs if each.step is not step)
        items[step].inputs = [(items[node.step], node.fields) for node in feeding]
        items[step].kind = "step" if feeding else "source"
    sinks = []
    for number, sink in enumerate(flow.sinks, len(items) + 1):
        path, fields = sink.target.path, sink.node.fields
        sinks.append(Item(number, "sink", sink.step, path, [(items[sink.node.step], fields)], fields, [absolute(path)]))
    return [*items.values(), *sinks]


def _item(number: int, made: list[n.Node]) -> Item:
    step = made[0].step
    paths = [path for node in made if isinstance(node, n.Scan) for path in source_of(node).paths]
    trap = _shortened(step.trap.path) if step.trap and any(map(_can_fail, made)) else None
    return Item(number, "step", step, _detail(made), fields=made[-1].fields, paths=paths, trap=trap)


def _shortened(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)


def _can_fail(node: n.Node) -> bool:
    match node:
        case n.Project():
            return can_fail(*node.columns.values(), *node.verified)
        case n.Filter():
            return can_fail(node.condition)
    return isinstance(node, n.Scan | n.Check | n.Transform)


def assemblies(items: Sequence[Item]) -> Iterator[tuple[str, list[Item]]]:
    """Each use of an assembly, with its steps. The function that writes the sinks is the flow itself, not one."""
    outermost = {item.step.assembly for item in items if item.kind == "sink"}
    by_name: dict[str, list[Item]] = {}
    for item in items:
        if item.step.assembly and item.step.assembly not in outermost:
            by_name.setdefault(item.step.assembly, []).append(item)
    for name, members in by_name.items():
        repeated = max(Counter((item.place, item.step.operation) for item in members).values()) > 1
        for use in _connected(members) if repeated else [members]:
            yield name, use


def _connected(members: list[Item]) -> list[list[Item]]:
    groups: list[list[Item]] = []
    for item in members:
        feeders = [feeder for feeder, _ in item.inputs]
        joined = [group for group in groups if any(feeder in group for feeder in feeders)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(member for group in joined for member in group), item])
    return groups


def _detail(made: list[n.Node]) -> str:
    """What a call does, in the user's terms: fields that we made on the way are spelt out as their expressions."""
    if routines := [node.description for node in made if isinstance(node, n.Routine)]:
        return routines[-1] if routines[-1] != made[0].step.operation else ""
    lifted: dict[str, Expression] = {}
    phrases = []
    for node in made:
        computed = node.columns if isinstance(node, n.Project) else getattr(node, "calls", {})
        if isinstance(node, n.Window):
            computed = {name: _without_tie_breakers(call, node.input.fields) for name, call in node.calls.items()}
        shown = {name: _spelt_out(value, lifted) for name, value in computed.items() if not _is_copy(name, value)}
        lifted |= {name: value for name, value in shown.items() if name.startswith(n.HIDDEN)}
        results = {name: value for name, value in shown.items() if name not in lifted}
        phrases += [_phrase(node, lifted), _formulas(node.step.operation, results)]
    return "; ".join(dict.fromkeys(filter(None, phrases))).replace(n.HIDDEN, "")


def _formulas(operation: str, results: Mapping[str, Expression]) -> str:
    calls = [part for part in parts(*results.values()) if isinstance(part, Call)]
    if cuts := [call for call in calls if call.function == _CUTS.get(operation)]:
        text = cuts[-1].arguments[0]
        if operation == "split_rows" and isinstance(text, Call):
            text = text.arguments[0]  # before its end was trimmed
        return f"{render(text)} with {spelt(cuts[-1].options[0])} into {', '.join(results)}"
    return ", ".join(f"{name} = {render(value)}" for name, value in results.items())


def _without_tie_breakers(call: WindowCall, fields: Fields) -> WindowCall:
    """The call with the shortest order that, once the row's other fields are added, is the same."""

    def keys(window: WindowCall) -> list[tuple[str, bool]]:
        return list(zip(map(render, window.arguments[first:]), shape_of(window).descending, strict=True))

    shape = shape_of(call)
    first = shape.own + shape.partition
    for count in range(1, len(shape.descending)):
        options = replace(shape, descending=shape.descending[:count]), *call.options[1:]
        shorter = replace(call, arguments=call.arguments[: first + count], options=options)
        if keys(settled(shorter, fields))[: len(shape.descending)] == keys(call):
            return shorter
    return call


def _phrase(node: n.Node, lifted: Mapping[str, Expression]) -> str:
    def named(name: str) -> str:
        return render(lifted[name]) if name in lifted else name

    def order(keys: Sequence[SortKey]) -> str:
        return ", ".join(named(key.name) + " descending" * key.descending for key in keys)

    match node:
        case n.Scan():
            source = source_of(node)
            return f"{source.label} as {type(source.scheme).__name__}"
        case n.Table():
            return f"{node.data.num_rows:,} row{'s' * (node.data.num_rows != 1)}"
        case n.Filter() | n.Check():
            return render(_spelt_out(node.condition, lifted))
        case n.Aggregate():
            return f"by {', '.join(map(named, node.keys))}" if node.keys else ""
        case n.Transform():
            functions = [each.__name__ for each in getattr(node.make_task, "args", ()) if hasattr(each, "__name__")]
            return " ".join([*functions, *([f"by {', '.join(map(named, node.keys))}"] if node.keys else [])])
        case n.Join():
            pairs = ((named(left), named(right)) for left, right in node.keys)
            on = ", ".join(left if left == right.rstrip("_") else f"{left} = {right}" for left, right in pairs)
            return f"{node.how} on {on}" if on else node.how
        case n.Explode():
            return named(node.name) if node.step.operation == "explode" else ""
        case n.Sort():
            return f"by {order(node.keys)}"
        case n.Limit():
            return f"{node.count:,}"
        case n.Checkpoint():
            return node.path
    return ""


def _is_copy(name: str, value: Expression) -> bool:
    return isinstance(value, Column) and value.name == name


def _spelt_out(value: Expression, lifted: Mapping[str, Expression]) -> Expression:
    def plain(part: Expression) -> Expression:
        match part:
            case Column():
                return lifted.get(part.name, part)
            case Call(
                function="cast", arguments=(AggregateCall(function="sum") | WindowCall(function="sum") as total,)
            ):
                return total  # the cast that narrows a sum is ours, not the user's
        return part

    return substitute(value, plain)
