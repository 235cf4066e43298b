"""Sending Tailrace, the user's code and the side files to executors."""

import atexit
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from uuid import uuid4
from zipimport import zipimporter

from tailrace.engines.spark.link import Link
from tailrace.engines.spark.modules import sources_in_use, tailrace_sources, zipped
from tailrace.engines.spark.worker import Setting
from tailrace.settings import Settings, SideFile
from tailrace.storage.files import is_local, local_path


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
