"""A flow or a cascade as text: what was written, and what an engine would run. Neither runs anything."""

from __future__ import annotations

import json as json_module
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tailrace.plan.types import Fields
from tailrace.report.flows import STAGE_NAMES, Work, flows_of, needs_of, physical_stages, redactor
from tailrace.report.outline import Item, assemblies, outline

if TYPE_CHECKING:
    from tailrace.engines.session import Engine
    from tailrace.run.flow import Flow


class _Tree(NamedTuple):
    text: str
    notes: Sequence[str] = ()
    branches: Sequence[_Tree] = ()

    def lines(self) -> Iterator[str]:
        yield self.text
        yield from (f"{'│' if self.branches else ' '}   {note}" for note in self.notes)
        for index, branch in enumerate(self.branches, 1):
            first, rest = ("└── ", "    ") if index == len(self.branches) else ("├── ", "│   ")
            yield from ((rest if number else first) + line for number, line in enumerate(branch.lines()))


def describe(work: Work, json: bool = False) -> str:
    """The tree of flows and steps with their fields or, as JSON, just the fields of each sink by its path."""
    if json:
        sinks = {sink.target.path: _spelt(sink.node.fields) for flow in flows_of(work) for sink in flow.sinks}
        return redactor(work)(json_module.dumps(sinks, indent=2, ensure_ascii=False))
    flows = [_flow_tree(flow, needs_of(work, flow)) for flow in flows_of(work)]
    tree = flows[0] if work is flows_of(work)[0] else _Tree(f'cascade "{work.name}"', branches=flows)
    return redactor(work)("\n".join(tree.lines()))


def explain(work: Work, engine: str | Engine | None = None) -> str:
    """The stages that an engine would run, in order, with their SQL."""
    paragraphs = []
    for flow in flows_of(work):
        engine_name, stages = physical_stages(work, flow, engine)
        paragraphs.append(f'flow "{flow.name}", on the {engine_name} engine')
        for stage in stages:
            result = "" if stage.kind == "result" else f"{stage.name} = "
            inputs = f", from {', '.join(stage.inputs)}" if stage.inputs and not stage.sql else ""
            sql = "\n" + textwrap.indent(stage.sql, "    ") if stage.sql else ""
            paragraphs.append(f"{result}{STAGE_NAMES[stage.kind]} {stage.title}{inputs}{sql}")
    return redactor(work)("\n\n".join(paragraphs))


def _flow_tree(flow: Flow, needs: Sequence[str]) -> _Tree:
    items = outline(flow)
    homes = {item: name for name, members in assemblies(items) for item in members}
    after = ", after " + ", ".join(f'"{name}"' for name in needs) if needs else ""
    return _Tree(f'flow "{flow.name}"{after}', branches=[_item_tree(item, homes.get(item)) for item in items])


def _item_tree(item: Item, assembly: str | None) -> _Tree:
    where = ", ".join(filter(None, (item.place, assembly and f"in {assembly}")))
    text = " ".join(filter(None, (f"[{item.number}]", item.step.operation, item.detail, where and f" ({where})")))
    notes = [f"in      [{feeder.number}] {', '.join(fields)}" for feeder, fields in item.inputs]
    if item.kind == "sink":
        notes.append(f"fields  {json_module.dumps(_spelt(item.fields), ensure_ascii=False)}")
    else:
        notes.append(f"out     {item.fields}")
    if item.trap:
        notes.append(f"trap    {item.trap}")
    return _Tree(text, notes)


def _spelt(fields: Fields) -> dict[str, str]:
    return {name: str(kind) for name, kind in fields.items()}
