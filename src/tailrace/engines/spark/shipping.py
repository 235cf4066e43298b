"""Sending Tailrace, the user's code and the side files to executors."""

import annotationlib
import atexit
import hashlib
import io
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any
from uuid import uuid4
from zipimport import zipimporter

from pyspark import cloudpickle  # unlike the one on PyPI, it keeps the names of functions' files

from tailrace.engines.spark.link import Link
from tailrace.engines.spark.modules import own_modules, sources_in_use, tailrace_sources, zipped
from tailrace.engines.spark.worker import Setting
from tailrace.errors import EngineError
from tailrace.settings import Settings, SideFile
from tailrace.storage.files import is_local, local_path

_pickling = threading.Lock()  # cloudpickle has one list of modules for the whole process


def prepare_executors(link: Link, settings: Settings, run: str) -> Setting:
    """Ship what a run's Python code needs, and describe it for the workers."""

    def shipped(name: str, write: Callable[[Path], object], *, importable: bool = False) -> str:
        file = _outbox() / name
        if not file.exists():
            draft = file.with_name(uuid4().hex)
            write(draft)
            draft.replace(file)
        link.ship(file, importable=importable)
        return name

    def shipped_archive(stem: str, content: bytes, *, importable: bool) -> str:
        return shipped(f"{stem}-{_digest(content)}.zip", lambda to: to.write_bytes(content), importable=importable)

    def shipped_side_file(file: SideFile) -> str:
        source = Path(local_path(file.path))
        files = [source, *sorted(source.rglob("*"))]
        version = _digest(repr([(each, each.stat().st_size, each.stat().st_mtime_ns) for each in files]).encode())
        if source.is_dir():
            inside = {str(each.relative_to(source)): each.read_bytes() for each in files if each.is_file()}
            return shipped(f"folder-{version}.zip", lambda to: to.write_bytes(zipped(inside)))
        return shipped(f"side-{version}{source.suffix}", lambda to: shutil.copy(source, to))

    if not link.has_tailrace:
        shipped_archive("tailrace", _tailrace_archive(), importable=True)
    hadoop = link.hadoop_configuration()
    if link.in_process:
        return Setting(run, settings, hadoop, paths=tuple(map(os.path.abspath, sys.path)))
    sources = sources_in_use()
    modules = shipped_archive("modules", zipped(sources), importable=False) if sources else None
    local = [file for file in settings.side_files if is_local(file.path) and os.path.exists(local_path(file.path))]
    return Setting(run, settings, hadoop, modules=modules, copies={file: shipped_side_file(file) for file in local})


def pickled(work: object) -> bytes:
    """The user's functions travel with the present values of their globals, as the local engine would see them.

    If one of those cannot be pickled, such as a lock or a connection, executors import the modules afresh instead.
    """
    with _pickling:
        modules = [each for each in own_modules() if each.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return _dumped(work)
        except Exception:
            pass
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
        try:
            return _dumped(work)
        except Exception as error:
            raise EngineError(
                f"a Python function cannot be sent to Spark's executors: {error}. "
                "Make that object inside the function, or at the top of a module that the job imports"
            ) from error


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Annotations may name what is not defined yet, or what only a type checker imports."""
        if isinstance(value, annotationlib.ForwardRef):  # it would bring all of its module's globals
            return annotationlib.ForwardRef, (value.__forward_arg__,)
        if isinstance(value, FunctionType):
            try:
                annotationlib.get_annotations(value)
            except NameError:
                value.__annotations__ = annotationlib.get_annotations(value, format=annotationlib.Format.STRING)
        return super().reducer_override(value)  # type: ignore[no-untyped-call]


def _dumped(work: object) -> bytes:
    _Pickler(file := io.BytesIO()).dump(work)  # type: ignore[no-untyped-call]
    return file.getvalue()


@cache
def _tailrace_archive() -> bytes:
    """Run from what `tailrace package` made, that archive also holds the modules that the job imports late."""
    loader = sys.modules["tailrace"].__loader__
    return Path(loader.archive).read_bytes() if isinstance(loader, zipimporter) else zipped(tailrace_sources())


@cache
def _outbox() -> Path:
    """Spark serves shipped files from where they lie, for as long as it runs."""
    folder = tempfile.mkdtemp(prefix="tailrace-shipped-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
