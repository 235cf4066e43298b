"""From what the user typed to a job: a bundled or registered name, a file, or a module."""

from __future__ import annotations

import atexit
import os
import pkgutil
import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from tailrace.errors import UsageError, listing, suggestion
from tailrace.run.job import Job

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINT_GROUP = "tailrace.jobs"

AnyJob = Job[..., Any]


def job_names() -> list[str]:
    """The bundled jobs, and those that installed packages register."""
    return sorted({*_bundled(), *_registered().names})


def find_job(wanted: str) -> AnyJob:
    """Load `NAME`, `FILE.py` or `package.module`. The last two take `:NAME` to pick one job of several."""
    if wanted in _bundled():
        return _pick(vars(import_module(f"tailrace.jobs.{wanted}")), wanted, wanted)
    place, _, name = wanted.rpartition(":")
    if not place or not name.isidentifier():
        place, name = wanted, ""
    if place.endswith(".py") or os.sep in place:
        return _pick(_run_file(place), name, place)
    if wanted in _registered().names:
        return _pick({wanted: _registered()[wanted].load()}, "", f'the entry point "{wanted}"')
    if _is_module(place):
        return _pick(vars(import_module(place)), name, place)
    names = job_names()
    raise UsageError(f'no job "{wanted}".{suggestion(wanted, names)} Give a Python file, or one of: {listing(names)}')


def _bundled() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(import_module("tailrace.jobs").__path__)]


def _registered() -> EntryPoints:
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)


def _is_module(name: str) -> bool:
    if not all(part.isidentifier() for part in name.split(".")):
        return False
    sys.path.append(os.getcwd())
    try:
        return find_spec(name) is not None
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return False
        raise


def _run_file(path: str) -> dict[str, Any]:
    """Run a file as `python FILE` would, but not as `__main__`.

    It leaves no module behind, so its functions are pickled whole and Spark's executors need not import it.
    """
    if not os.path.isfile(path):
        raise UsageError(f"the job's file {path} does not exist")
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    module = sys.modules["__job__"] = ModuleType("__job__")
    module.__file__ = os.path.abspath(path)
    atexit.register(vars(module).clear)  # as Python does for a module, which closes any file left open
    try:
        with open(path, "rb") as file:
            exec(compile(file.read(), module.__file__, "exec", dont_inherit=True), vars(module))
    finally:
        del sys.modules["__job__"]
    return vars(module)


def _pick(namespace: Mapping[str, Any], name: str, place: str) -> AnyJob:
    jobs = {key: value for key, value in namespace.items() if isinstance(value, Job)}
    if not jobs:
        raise UsageError(f"{place} holds no job. Put @tr.job above a function that returns a flow or a cascade")
    if name:
        if name not in jobs:
            raise UsageError(f'no job "{name}" in {place}.{suggestion(name, jobs)} Jobs: {listing(jobs)}')
        return jobs[name]
    own = {key: job for key, job in jobs.items() if job.function.__module__ == namespace.get("__name__")} or jobs
    first, *others = own
    if others:
        raise UsageError(f"{place} holds several jobs: {listing(own)}. Pick one, as in {place}:{first}")
    return own[first]
