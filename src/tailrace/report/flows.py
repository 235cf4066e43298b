"""Questions that are asked alike of a flow and of a cascade."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from tailrace.engines.choice import ambient, choose
from tailrace.engines.session import Context, Engine
from tailrace.run.cascade import Cascade
from tailrace.run.flow import Flow
from tailrace.settings import Settings

if TYPE_CHECKING:
    from tailrace.engines.explain import Stage

type Work = Flow | Cascade

STAGE_NAMES = {
    "read": "read",
    "table": "table",
    "sql": "SQL",
    "python": "Python",
    "routine": "routine",
    "result": "write",
}


def flows_of(work: Work) -> tuple[Flow, ...]:
    return work.flows if isinstance(work, Cascade) else (work,)


def needs_of(work: Work, flow: Flow) -> tuple[str, ...]:
    return work.needs[flow.name] if isinstance(work, Cascade) else ()


def own_settings(work: Work) -> list[Settings]:
    return [part.settings for part in (work, *flows_of(work))]


def redactor(work: Work) -> Callable[[str], str]:
    def redact(text: str) -> str:
        for settings in (ambient().settings, *own_settings(work)):
            text = settings.redact(text)
        return text

    return redact


def physical_stages(work: Work, flow: Flow, engine: str | Engine | None = None) -> tuple[str, list[Stage]]:
    """The engine that would run a flow, and its stages. Those of kind `result` are the sinks, in order."""
    from tailrace.engines.explain import explain
    from tailrace.engines.sql.dialect import DUCKDB, SPARK

    settings = ambient().settings | work.settings | flow.settings
    engine = engine or flow.engine or work.engine or settings.engine
    name = "spark" if engine == "spark" else choose(engine, settings).name  # explaining needs no PySpark
    dialect = SPARK if name == "spark" else DUCKDB
    stages = explain(dialect, [sink.node for sink in flow.sinks], Context(flow.name, settings))
    paths = (sink.target.path for sink in flow.sinks)
    return name, [replace(stage, title=next(paths)) if stage.kind == "result" else stage for stage in stages]
