"""Telling the user's own Python modules from installed ones, and packing them to travel."""

import ast
import io
import os
import sys
import sysconfig
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import resources
from importlib.machinery import ModuleSpec, PathFinder
from importlib.resources.abc import Traversable
from pathlib import Path
from types import ModuleType

_NEVER_THE_USERS = ("tailrace", "pyspark", "py4j", "__main__", "__mp_main__")
_STANDARD_LIBRARY = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "platstdlib"))


def own_modules() -> list[ModuleType]:
    """The loaded modules that no installer put in place."""
    return [
        module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType and module.__name__ == name and _is_own(name, vars(module).get("__file__"))
    ]


def own_sources(starts: Iterable[str], path: list[str]) -> dict[str, bytes]:
    """The user's modules and whole packages that these files import from `path`, however deep or late."""
    sources: dict[str, bytes] = {}
    waiting = [Path(file).read_bytes() for file in starts]
    seen: set[str] = set()
    while waiting:
        for name in _imported_names(waiting.pop()) - seen:
            seen.add(name)
            found = _sources_of(name, PathFinder.find_spec(name, path))
            sources |= found
            waiting += found.values()
    return sources


def sources_in_use() -> dict[str, bytes]:
    """The user's modules that this process has loaded, or that those may yet import."""
    loaded = {name: module for module in own_modules() if os.path.isfile(name := module.__file__ or "")}
    jobs = [word.rpartition(":")[0] if ".py:" in word else word for word in sys.argv]  # these are not kept as modules
    sources = own_sources(filter(_is_script, [*loaded, *jobs]), sys.path)
    for file, module in loaded.items():
        ending = "/__init__.py" if hasattr(module, "__path__") else ".py"
        if _is_script(file):
            sources[module.__name__.replace(".", "/") + ending] = Path(file).read_bytes()
    return sources


def tailrace_sources() -> dict[str, bytes]:
    return dict(_files_below(resources.files("tailrace"), "tailrace"))


def zipped(files: Mapping[str, bytes]) -> bytes:
    """An archive whose bytes depend on the files alone."""
    folders = {f"{parent}/" for name in files for parent in Path(name).parents[:-1]}  # for namespace packages
    with io.BytesIO() as buffer:
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in sorted({*folders, *files}):
                archive.writestr(zipfile.ZipInfo(name), files.get(name, b""), zipfile.ZIP_DEFLATED)
        return buffer.getvalue()


def _is_script(file: str | None) -> bool:
    return file is not None and file.endswith(".py") and os.path.isfile(file)


@cache
def _is_own(name: str, file: str | None) -> bool:
    top = name.partition(".")[0]
    if not isinstance(file, str) or top in _NEVER_THE_USERS or top in sys.stdlib_module_names:
        return False
    parts = Path(file).parts
    if file.startswith(_STANDARD_LIBRARY) or "site-packages" in parts or "dist-packages" in parts:
        return False
    depth = name.count(".") + parts[-1].startswith("__init__.")
    return not _holds_installed(Path(*parts[: -1 - depth]))


@cache
def _holds_installed(folder: Path) -> bool:
    """Whether `pip install --target` filled this folder."""
    return any(folder.glob("*.dist-info"))


def _imported_names(source: bytes) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError, ValueError:
        return set()  # it cannot be imported either, and says so if that is tried
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    origins = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in plain + origins}


def _sources_of(name: str, spec: ModuleSpec | None) -> dict[str, bytes]:
    if spec is None:
        return {}
    if spec.submodule_search_locations is None:
        is_wanted = _is_script(spec.origin) and _is_own(name, spec.origin)
        return {f"{name}.py": Path(str(spec.origin)).read_bytes()} if is_wanted else {}
    folders = [Path(folder) for folder in spec.submodule_search_locations if os.path.isdir(folder)]
    own = [folder for folder in folders if _is_own(name, str(folder / "__init__.py"))]
    return {file: source for folder in own for file, source in _files_below(folder, name) if file.endswith(".py")}


def _files_below(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.is_dir() and entry.name.isidentifier() and entry.name != "__pycache__":
            yield from _files_below(entry, f"{prefix}/{entry.name}")
        elif entry.is_file() and (prefix.partition("/")[0] == "tailrace" or entry.name.endswith(".py")):
            yield f"{prefix}/{entry.name}", entry.read_bytes()
