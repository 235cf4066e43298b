"""What runs in a Python worker on an executor, around a reader, a writer or the user's function."""

import importlib
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
from pyspark import SparkFiles, TaskContext

from tailrace.engines.choice import using
from tailrace.engines.spark.failures import Carried
from tailrace.engines.spark.hadoop import HadoopConfiguration, resolver
from tailrace.engines.spark.modules import own_modules
from tailrace.errors import TailraceError
from tailrace.frozen import frozen
from tailrace.settings import Settings, SideFile
from tailrace.storage.files import using_file_systems
from tailrace.storage.remote import ArrowFileSystems

type Work = Callable[[Iterator[pa.RecordBatch]], Iterable[pa.RecordBatch]]


@frozen
class Setting:
    """The surroundings of one run's Python code."""

    run: str  # random, and known only to the run
    settings: Settings
    hadoop: HadoopConfiguration | None
    paths: tuple[str, ...] = ()  # to import from, where workers share the driver's files
    modules: str | None = None  # otherwise, the name of a shipped archive of the user's modules
    copies: Mapping[SideFile, str] = field(default_factory=dict)  # the names under which side files were shipped


@dataclass
class _Tenant:
    """The run that this worker served last."""

    run: str = ""
    paths: tuple[str, ...] = ()


_tenant = _Tenant()


def run(setting: Setting, work: bytes, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if _tenant.run != setting.run:
        _move_in(setting)
    systems = resolver(setting.hadoop, setting.settings) if setting.hadoop else ArrowFileSystems(setting.settings)
    try:
        with using(settings=_local_settings(setting)), using_file_systems(systems):
            yield from pickle.loads(work)(batches)
    except TailraceError as error:
        raise Carried(error, setting.run) from None
    for _ in batches:  # Spark discards a worker that leaves input unread
        pass


def partition_number() -> int:
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()


def _move_in(setting: Setting) -> None:
    """Spark reuses workers, and an earlier run's modules may have the same names as this one's."""
    for module in own_modules():
        del sys.modules[module.__name__]
    kept = [path for path in sys.path if path not in _tenant.paths]
    wanted = [SparkFiles.get(setting.modules)] if setting.modules else setting.paths
    _tenant.run, _tenant.paths = setting.run, tuple(path for path in wanted if path not in kept)
    sys.path[:] = [*_tenant.paths, *kept]
    importlib.invalidate_caches()


def _local_settings(setting: Setting) -> Settings:
    """The run's settings, with side files where this machine has them."""
    if not setting.copies:
        return setting.settings
    entries: dict[bool, list[str]] = {False: [], True: []}
    for file in setting.settings.side_files:
        copy = setting.copies.get(file, "")
        path = f"file://{os.path.abspath(SparkFiles.get(copy))}" if copy else file.path
        entries[file.archive or copy.startswith("folder-")].append(f"{path}#{file.name}")
    return setting.settings | {"tailrace.files": ",".join(entries[False]), "tailrace.archives": ",".join(entries[True])}
