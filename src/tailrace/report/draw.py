"""Pictures of flows and cascades."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from tailrace.errors import UsageError, listing
from tailrace.plan.steps import Step
from tailrace.plan.types import Fields
from tailrace.report.diagram import Arrow, Box, Group, as_dot, as_mermaid, laid_out
from tailrace.report.flows import STAGE_NAMES, Work, flows_of, needs_of, physical_stages, redactor
from tailrace.report.outline import Item, assemblies, outline
from tailrace.report.saving import save

if TYPE_CHECKING:
    from tailrace.engines.explain import Stage

_EXTENSIONS = (".svg", ".png", ".dot", ".gv", ".mmd", ".mermaid")
_FIELDS_ON_AN_ARROW = 6
_MOST_BOXES = 400  # past this a picture is slow to lay out, and of no use
_STAGE_COLOURS = {
    "read": "source",
    "table": "source",
    "sql": "step",
    "python": "code",
    "routine": "code",
    "result": "sink",
}


def draw(
    work: Work, path: str | os.PathLike[str], physical: bool = False, redact: Callable[[str], str] | None = None
) -> None:
    """Write a picture in the format that the path's extension names."""
    path, redact = os.fspath(path), redact or redactor(work)
    extension = os.path.splitext(path)[1].lower()
    if extension not in _EXTENSIONS:
        raise UsageError(f"cannot tell what kind of picture {path} is; end its name with one of {listing(_EXTENSIONS)}")
    is_picture = extension in (".svg", ".png")
    diagram = _diagram(work, physical=physical, abridge=is_picture)
    if is_picture:
        save(path, laid_out(as_dot(diagram, redact), extension[1:]))
    else:
        save(path, (as_dot if extension in (".dot", ".gv") else as_mermaid)(diagram, redact).encode())


def svg_element(work: Work, redact: Callable[[str], str]) -> ElementTree.Element:
    """The picture, to be put inside a page."""
    svg = ElementTree.fromstring(laid_out(as_dot(_diagram(work, abridge=True), redact), "svg"))
    for element in list(svg.iter()):
        element.tag = element.tag.rpartition("}")[2]
        element.attrib.pop("id", None)
        element[:] = [child for child in element if not child.tag.endswith("title")]  # tool tips of our own ids
    return svg


def notebook_html(work: Work) -> str:
    return ElementTree.tostring(svg_element(work, redactor(work)), encoding="unicode", method="html")


def _diagram(work: Work, *, physical: bool = False, abridge: bool = False) -> Group:
    outlines = {flow: outline(flow) for flow in flows_of(work)}
    abridge = abridge and sum(map(len, outlines.values())) > _MOST_BOXES
    diagram = Group(work.name)
    ends: dict[str, dict[str, Item]] = {}
    for index, (flow, items) in enumerate(outlines.items()):
        frame = diagram if flow is work else Group(f"flow {flow.name}")
        sketch = _Sketch(f"f{index}_", frame, diagram.arrows)
        if physical:
            sketch.add_stages(physical_stages(work, flow)[1], items)
        else:
            sketch.add_steps(_abridged(items) if abridge else items)
        if frame is not diagram:
            diagram.members.append(frame)
        ends[flow.name] = sketch.sinks
        diagram.arrows += [
            Arrow(sink_box, source_box, dashed=True)
            for needed in needs_of(work, flow)
            for sink_box, sink in ends[needed].items()
            for source_box, source in sketch.sources.items()
            if any(_overlap(path, sink.paths[0]) for path in source.paths)
        ]
    return diagram


class _Sketch:
    """One flow's part of a diagram. It remembers the boxes of its sources and sinks, which link it to other flows."""

    def __init__(self, prefix: str, frame: Group, arrows: list[Arrow]) -> None:
        self._prefix, self._frame, self._arrows = prefix, frame, arrows
        self.sources: dict[str, Item] = {}
        self.sinks: dict[str, Item] = {}

    def add_steps(self, items: Sequence[Item]) -> None:
        ids = {item: f"{self._prefix}{item.number}" for item in items}
        homes: dict[Item, Group] = {}
        for name, members in assemblies(items):
            self._frame.members.append(home := Group(name))
            homes |= dict.fromkeys(members, home)
        traps: dict[str, str] = {}
        for item in items:
            homes.get(item, self._frame).members.append(Box(ids[item], item.kind, item.step.operation, item.detail))
            self._arrows += [Arrow(ids[feeder], ids[item], _field_lines(fields)) for feeder, fields in item.inputs]
            self._note_end(ids[item], item)
            if item.trap:
                trap = traps.setdefault(item.trap, f"{self._prefix}trap{len(traps)}")
                self._arrows.append(Arrow(ids[item], trap, dashed=True))
        self._frame.members += [Box(box, "trap", "trap", path) for path, box in traps.items()]

    def add_stages(self, stages: Sequence[Stage], items: Sequence[Item]) -> None:
        sinks = (item for item in items if item.kind == "sink")
        for stage in stages:
            box = self._prefix + stage.name
            self._frame.members.append(Box(box, _STAGE_COLOURS[stage.kind], STAGE_NAMES[stage.kind], stage.title))
            self._arrows += [Arrow(self._prefix + name, box) for name in dict.fromkeys(stage.inputs)]
            if stage.kind == "result":
                self._note_end(box, next(sinks))
            elif stage.kind == "read":
                for item in items:
                    if item.kind == "source" and stage.title.startswith(f"{item.detail.rpartition(' as ')[0]} ("):
                        self._note_end(box, item)

    def _note_end(self, box: str, item: Item) -> None:
        if item.paths:
            (self.sinks if item.kind == "sink" else self.sources)[box] = item


def _abridged(items: Sequence[Item]) -> list[Item]:
    """Just the sources and sinks, with one box between them for all the steps."""
    sources = [item for item in items if item.kind == "source"]
    count = sum(item.kind == "step" for item in items)
    steps = Item(0, "step", Step(f"{count:,} steps"), "", [(item, item.fields) for item in sources])
    return [*sources, steps, *(replace(item, inputs=[(steps, item.fields)]) for item in items if item.kind == "sink")]


def _field_lines(fields: Fields) -> list[str]:
    lines = [f"{name}: {kind}" for name, kind in fields.items()]
    if len(lines) > _FIELDS_ON_AN_ARROW:
        lines[_FIELDS_ON_AN_ARROW - 1 :] = [f"and {len(lines) - _FIELDS_ON_AN_ARROW + 1} more"]
    return lines


def _overlap(source: str, sink: str) -> bool:
    """Whether a source's path, up to any wildcard, leads to a sink or into it."""
    fixed = takewhile(lambda part: not any(mark in part for mark in "*?[{"), source.split("/"))
    return all(first == second for first, second in zip(fixed, sink.split("/"), strict=False))
