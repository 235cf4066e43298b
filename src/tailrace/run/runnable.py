"""What flows and cascades have in common: a name, their own options, and ways to look at them without running."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, cast

from tailrace.errors import PlanError
from tailrace.run.listeners import Listener
from tailrace.settings import Settings

if TYPE_CHECKING:
    from tailrace.engines.session import Engine
    from tailrace.run.cascade import Cascade
    from tailrace.run.flow import Flow


class Runnable:
    def __init__(
        self,
        name: str,
        engine: str | Engine | None,
        settings: Mapping[str, object] | None,
        listeners: Iterable[Listener],
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise PlanError(f'the first argument is a name, as in {type(self).__name__}("daily", ...), not {name!r}')
        self.name = name
        self.engine = engine
        self.settings = Settings(settings)
        self.listeners = tuple(listeners) if isinstance(listeners, Iterable) else ()
        if not isinstance(listeners, Iterable) or not all(
            isinstance(listener, Listener) for listener in self.listeners
        ):
            raise PlanError("listeners is a list of instances of subclasses of Listener")

    def describe(self, *, json: bool = False) -> str:
        """The sources, steps and sinks, with their fields, as an indented tree or as JSON. Runs nothing."""
        from tailrace.report.describe import describe

        return describe(self._work, json=json)

    def explain(self, engine: str | Engine | None = None) -> str:
        """The stages that an engine would run, with their SQL. Runs nothing."""
        from tailrace.report.describe import explain

        return explain(self._work, engine)

    def draw(self, path: str | os.PathLike[str], *, physical: bool = False) -> None:
        """Write a diagram in the format that the extension names; `physical` shows the engine's stages."""
        from tailrace.report.draw import draw

        draw(self._work, path, physical=physical)

    def _repr_html_(self) -> str:
        from tailrace.report.draw import notebook_html

        return notebook_html(self._work)

    @property
    def _work(self) -> Flow | Cascade:
        return cast("Flow | Cascade", self)
