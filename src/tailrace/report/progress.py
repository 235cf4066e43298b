"""Progress on standard error: a live bar for each flow on a terminal, and plain lines anywhere else."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tailrace.engines.session import Observer

if TYPE_CHECKING:
    from rich.table import Table

_PATIENCE = 0.5  # seconds; a shorter run neither flickers nor pays for importing Rich
_FRAME = 0.1


def progress_display(redact: Callable[[str], str]) -> Lines | Bars:
    live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    return Bars(redact) if live else Lines(redact)


class Lines(Observer):
    """For a log: a line when a step first starts, one when a slow stage ends, and at most one a second for rounds."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._announced: set[tuple[str, str]] = set()
        self._last_round = -float("inf")

    def stage_started(self, flow: str, stage: str) -> None:
        if (flow, stage) not in self._announced:
            self._announced.add((flow, stage))
            self._say(flow, stage)

    def round_started(self, flow: str, number: int) -> None:
        if time.monotonic() - self._last_round >= 1:
            self._last_round = time.monotonic()
            self._say(flow, f"round {number}")

    def stage_finished(self, flow: str, stage: str, rows: int | None, seconds: float) -> None:
        if seconds >= 1:
            counted = "" if rows is None else f" and gave {rows:,} row{'s' * (rows != 1)}"
            self._say(flow, f"{stage} took {seconds:.1f} s{counted}")

    def close(self) -> None: ...

    def _say(self, flow: str, text: str) -> None:
        sys.stderr.write(self._redact(f"[{flow}] {text}\n"))


@dataclass
class _FlowState:
    stage: str = ""
    busy: bool = False
    seen: set[str] = field(default_factory=set)
    fraction: float | None = None
    round: int | None = None
    started: float = field(default_factory=time.monotonic)


class Bars(Observer):
    """For a terminal: each running flow with its stage, its round, a bar and its time. It leaves nothing behind."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._flows: dict[str, _FlowState] = {}
        self._latest: str | None = None  # shown also between its stages, when a kernel may be at work
        self._closed = threading.Event()
        self._painter = threading.Thread(target=self._paint, name="tailrace progress", daemon=True)
        self._painter.start()

    def stage_started(self, flow: str, stage: str) -> None:
        state = self._state(flow)
        if stage not in state.seen:  # a loop's stages come round again, so a new one means that it is over
            state.seen.add(stage)
            state.round = None
        state.stage, state.busy, self._latest = stage, True, flow

    def stage_advanced(self, flow: str, fraction: float) -> None:
        self._state(flow).fraction = fraction

    def round_started(self, flow: str, number: int) -> None:
        self._state(flow).round = number

    def stage_finished(self, flow: str, stage: str, rows: int | None, seconds: float) -> None:
        state = self._state(flow)
        state.busy, state.fraction = False, None

    def close(self) -> None:
        self._closed.set()
        self._painter.join()

    def _state(self, flow: str) -> _FlowState:
        return self._flows.setdefault(flow, _FlowState())

    def _paint(self) -> None:
        if self._closed.wait(_PATIENCE):
            return
        from rich.console import Console
        from rich.live import Live

        # Rich would send standard output to its own console, which is wrong when that output is redirected.
        console = Console(file=sys.stderr)
        with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=sys.stdout.isatty()) as live:
            while not self._closed.is_set():
                live.update(self._frame(), refresh=True)
                self._closed.wait(_FRAME)

    def _frame(self) -> Table:
        from rich.progress_bar import ProgressBar
        from rich.table import Column, Table
        from rich.text import Text

        table = Table.grid(
            Column(no_wrap=True, style="bold", max_width=32),
            Column(no_wrap=True, ratio=1),
            Column(width=20),
            Column(no_wrap=True, justify="right", min_width=7),
            padding=(0, 1),
            expand=True,
        )
        for flow, state in list(self._flows.items()):
            if state.busy or flow == self._latest:
                stage = state.stage if state.round is None else f"round {state.round}: {state.stage}"
                bar = ProgressBar(None if state.fraction is None else 1, state.fraction or 0)
                elapsed = f"{time.monotonic() - state.started:.1f} s"
                table.add_row(Text(self._redact(flow)), Text(self._redact(stage)), bar, elapsed)
        if not table.row_count:
            table.add_row("Starting", "", ProgressBar(None), "")
        return table
