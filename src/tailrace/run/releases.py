"""Telling installed code, which counts by its release, from the user's own, which is followed function by function."""

import functools
import importlib.util
import os
import re
import sys
import zlib
from types import FunctionType, ModuleType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


@functools.cache
def release_of(module: str) -> str | None:
    """What changes when an installed module does, found without importing it. None for the user's own modules.

    It goes by contents, since every fresh install has new times.
    """
    file, package = _file_of(module), module.partition(".")[0]
    if file is None or file in ("built-in", "frozen"):
        return f"{module} {sys.version}" if package in sys.stdlib_module_names else None
    if module == "__main__" or file.startswith(f"{_PACKAGE}jobs{os.sep}"):
        return None
    if file.startswith(_PACKAGE):
        return f"{module} {checksum(file)} {_distributions(os.path.dirname(_PACKAGE[:-1]), package)}"
    if installed := re.match(r".*/(site|dist)-packages/", file):
        source = checksum(file) if file.endswith(".py") else None
        return None if _uses_tailrace(module) else f"{module} {source} {_distributions(installed[0], package)}"
    return f"{module} {sys.version}" if file.startswith(_STANDARD_LIBRARY) else None


def checksum(file: str) -> int | None:
    """None if there is no such file, as for a module in an archive."""
    if not os.path.isfile(file):
        return None
    with open(file, "rb") as stream:
        return zlib.crc32(stream.read())


def _file_of(module: str) -> str | None:
    if module in sys.modules:
        return getattr(sys.modules[module], "__file__", None)
    spec = importlib.util.find_spec(module) if module.isidentifier() else None
    return spec.origin if spec else None


def _uses_tailrace(module: str) -> bool:
    """A job is the user's own code also when it is installed."""
    members = vars(sys.modules[module]).values() if module in sys.modules else ()
    homes = [member.__name__ for member in members if type(member) is ModuleType]
    homes += [member.__module__ or "" for member in members if type(member) is FunctionType]
    return any(home.partition(".")[0] == "tailrace" for home in homes)


@functools.cache
def _distributions(folder: str, package: str) -> list[int | None]:
    """A distribution's RECORD holds a hash of each of its files."""
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    records = [name for name in names if name.endswith(".dist-info") and package.lower() in name.lower()]
    return [checksum(os.path.join(folder, name, "RECORD")) for name in records]
