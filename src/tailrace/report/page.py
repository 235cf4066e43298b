"""A run's report: one page of HTML that loads nothing and runs no script."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from importlib.resources import files
from typing import TYPE_CHECKING
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tailrace.report.charts import bar, figure, table, tag
from tailrace.report.draw import svg_element
from tailrace.report.extras import Report
from tailrace.report.saving import PAGE_START

if TYPE_CHECKING:
    from tailrace.engines.ledger import StageTime
    from tailrace.run.cascade import Cascade
    from tailrace.run.flow import Flow
    from tailrace.run.statistics import FlowStatistics, Statistics

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_BETWEEN = "between stages: starting, kernels and committing"


def page(
    title: str,
    work: Flow | Cascade | None,
    statistics: Statistics | None,
    report: Report,
    failure: str | None,
    redact: Callable[[str], str],
) -> str:
    """The page of a run. `work` is None if it could not be built, and `statistics` if it could not start."""
    body = tag("body", tag("h1", title), *_headline(statistics, failure))
    if failure:
        body.append(tag("section", tag("h2", "Failure"), tag("pre", failure), id="failure"))
    if report.extras:
        body.append(tag("section", tag("h2", "Results"), *map(figure, report.extras), id="results"))
    if statistics:
        body.extend(tag("section", *_flow(flow), class_="flow") for flow in statistics.flows)
    if work:
        body.append(tag("section", tag("h2", "Diagram"), tag("div", svg_element(work, redact), class_="diagram")))
    for element in body.iter():
        element.text, element.tail = element.text and redact(element.text), element.tail and redact(element.tail)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", redact(title)),
        tag("style", files("tailrace.report").joinpath("page.css").read_text(encoding="utf-8")),
    )
    html = ElementTree.tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"{PAGE_START}{html}\n"


def _headline(statistics: Statistics | None, failure: str | None) -> Iterator[Element]:
    dry = statistics and any(flow.status == "would run" for flow in statistics.flows)
    verdict = tag(
        "span", "Failed" if failure else "Dry run" if dry else "Succeeded", class_="bad" if failure else "good"
    )
    yield tag("p", verdict, f", {datetime.datetime.now(datetime.UTC):%Y-%m-%d %H:%M:%S} UTC", class_="note")
    if statistics:
        rows = {"rows read": statistics.read, "rows written": statistics.written, "rows trapped": statistics.trapped}
        tallies = {name: f"{sum(tally.values()):,}" for name, tally in rows.items()}
        tallies["seconds"] = f"{statistics.seconds:.2f}"
        yield tag("div", *(tag("div", tag("b", amount), name) for name, amount in tallies.items()), class_="tallies")


def _flow(flow: FlowStatistics) -> Iterator[Element]:
    yield tag("h2", f"Flow: {flow.name}")
    status = tag("span", flow.status.capitalize(), class_="bad" if flow.status in ("failed", "not started") else "good")
    timing = f" in {flow.seconds:.2f} s on the {flow.engine} engine" if flow.engine else ""
    yield tag("p", status, timing, flow.reason and f": {flow.reason}")
    taps = {"read": flow.read, "wrote": flow.written, "trapped": flow.trapped}
    if rows := [
        {"": verb, "rows": count, "path": path} for verb, tally in taps.items() for path, count in tally.items()
    ]:
        yield table(rows)
    if flow.stages:
        yield tag("h3", "Steps")
        yield _steps(flow.stages, flow.seconds)
    if flow.counters:
        yield tag("h3", "Counters")
        yield table([{"counter": name, "count": count} for name, count in flow.counters.items()])
    for path, sample in flow.samples.items():
        yield tag("h3", f"Trapped in {path}: {len(sample):,} of {flow.trapped.get(path, len(sample)):,}")
        yield table([{name: value for name, value in row.items() if value is not None} for row in sample])


def _steps(stages: Sequence[StageTime], total: float) -> Element:
    """A loop's step has a stage or more for each round: it gets their total time, and the rows of the largest."""
    by_step: dict[str, list[StageTime]] = {}
    for stage in stages:
        by_step.setdefault(stage.name, []).append(stage)
    seconds = {name: sum(stage.seconds for stage in its) for name, its in by_step.items()}
    by_step[_BETWEEN], seconds[_BETWEEN] = [], max(0.0, total - sum(seconds.values()))
    longest = max(seconds.values()) or 1
    return table(
        [
            {
                "step": name,
                "stages": len(its) or None,
                "rows": max((stage.rows for stage in its if stage.rows is not None), default=None),
                "seconds": Decimal(f"{seconds[name]:.3f}"),
                "": bar(seconds[name] / longest),
            }
            for name, its in by_step.items()
        ]
    )
