"""A temporary folder that stands in for every path of a job under test."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tailrace.dsl.sources import table
from tailrace.errors import PlanError, SourceError, listing
from tailrace.plan import nodes as n
from tailrace.plan.types import Fields
from tailrace.run.cascade import Cascade
from tailrace.run.flow import Flow
from tailrace.run.statistics import Statistics
from tailrace.schemes.parquet import Parquet
from tailrace.schemes.scheme import Scheme
from tailrace.schemes.source import Paths, Source, as_taps
from tailrace.schemes.tap import Tap
from tailrace.settings import Settings
from tailrace.storage.compression import compressing
from tailrace.storage.files import absolute, confined_to, locate

Rows = list[dict[str, Any]]


@contextmanager
def sandbox(sources: Mapping[str, object]) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="tailrace-test-") as folder, confined_to(os.path.realpath(folder)):
        as_rows = {}
        for path, content in sources.items():
            if isinstance(content, str | bytes | Path):
                _plant(Path(absolute(path)), content)
            else:
                as_rows[absolute(path)] = content
        try:
            with patch.object(Source, "declare", _Swapper(as_rows, folder).declare):
                yield
        except SourceError as error:
            error.args = (str(error).replace(os.path.realpath(folder), ""),)
            error.add_note(f"Under test, a job reads only its `sources`: {listing(sources)}")
            raise


def read_sinks(work: Flow | Cascade) -> dict[str, Rows]:
    return {sink.target.path: sink.read().rows(engine="local") for flow in _flows(work) for sink in flow.sinks}


def read_traps(work: Flow | Cascade, statistics: Statistics, settings: Settings) -> dict[str, Rows]:
    nodes = n.walk(*(sink.node for flow in _flows(work) for sink in flow.sinks))
    paths = [node.step.trap.label for node in nodes if node.step.trap] + list(statistics.trapped)
    paths += [own["tailrace.trap"] for own in (settings, work.settings) if "tailrace.trap" in own]
    return {path: _records(path) for path in dict.fromkeys(paths)}


class _Swapper:
    """Declares sources with Parquet files of the test's rows in place of some paths."""

    def __init__(self, rows: Mapping[str, object], folder: str) -> None:
        self._rows, self._folder = rows, folder
        self._declare = Source.declare

    def declare(self, paths: Paths, scheme: Scheme | None = None, *options: Any, **named: Any) -> Source:
        taps = as_taps(paths, scheme)
        swapped = [self._swap(tap) if absolute(tap.path) in self._rows else tap for tap in taps]
        source = self._declare(swapped, None, *options, **named)
        object.__setattr__(source, "label", ", ".join(tap.path for tap in taps))
        return source

    def _swap(self, tap: Tap) -> Tap:
        fields: Fields | None = tap.scheme.fields if tap.scheme else None
        try:
            pipe = table(self._rows[absolute(tap.path)], fields)
        except PlanError as error:
            raise PlanError(f"the rows given for {tap.path} do not fit: {error}") from error
        path = os.path.join(tempfile.mkdtemp(dir=os.path.realpath(self._folder)), "rows.parquet")
        with locate(path)[0].open_output_stream(path) as stream:
            Parquet().for_writing(pipe.fields).write(stream, pipe.fields, pipe.to_arrow(engine="local").to_batches())
        return Tap(Path(path), Parquet())


def _plant(file: Path, content: str | bytes | Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        import shutil

        (shutil.copytree if content.is_dir() else shutil.copy)(content, file)
    elif isinstance(content, bytes):
        file.write_bytes(content)
    else:
        with compressing(locate(str(file))[0].open_output_stream(str(file), compression=None), file.name) as stream:
            stream.write(content.encode())


def _flows(work: Flow | Cascade) -> tuple[Flow, ...]:
    return work.flows if isinstance(work, Cascade) else (work,)


def _records(trap: str) -> Rows:
    system, path = locate(trap)
    if not os.path.exists(path):
        return []
    with system.open_input_stream(path) as stream:
        return [json.loads(line) for line in stream.read().splitlines()]
