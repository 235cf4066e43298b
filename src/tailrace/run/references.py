"""What a Python function refers to outside itself, read from its bytecode."""

import dis
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType

from tailrace.run.releases import release_of

_UNFOLLOWABLE = ("eval", "exec", "globals", "__import__")
_DEEPEST_ATTRIBUTE = 4


class Doubt(Exception):
    """Something that a plan reaches cannot be compared between runs."""


def captured_by(function: FunctionType) -> dict[str, object]:
    return dict(zip(function.__code__.co_freevars, map(_contents, function.__closure__ or ()), strict=True))


def named_by(function: FunctionType) -> list[object]:
    """The globals and members of modules that a function's code names."""
    codes, captured = list(_nested(function.__code__)), captured_by(function)
    if any("import_module" in code.co_names for code in codes):
        raise Doubt(f"{function.__name__} calls import_module, so its code cannot be followed")
    named = (value for code in codes for value in _loaded(code, function, captured))
    return [value for value in named if value is not sys.stdout and value is not sys.stderr]


def reads_environment(value: object) -> bool:
    return value is os.environ or value is os.getenv or value is os.path.expandvars


def variables_named_in(texts: Iterable[str]) -> dict[str, str]:
    """The environment variables that are words of these texts, or that start or end with one such as `RATE_`."""
    words = {word for text in texts for word in re.findall(r"\w+", text) if word.strip("_")}
    starts = tuple(word for word in words if word.endswith("_"))
    ends = tuple(word for word in words if word.startswith("_"))
    names = (name for name in os.environ if name in words or name.startswith(starts) or name.endswith(ends))
    return {name: os.environ[name] for name in sorted(names)}


def _loaded(code: CodeType, function: FunctionType, captured: dict[str, object]) -> Iterator[object]:
    namespace = function.__globals__
    instructions = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
    for position, instruction in enumerate(instructions):
        name, following = instruction.argval, instructions[position + 1 : position + 1 + _DEEPEST_ATTRIBUTE]
        if instruction.opname == "IMPORT_NAME":
            level, members = (earlier.argval for earlier in instructions[position - 2 : position])
            yield from _imported(importlib.util.resolve_name("." * level + name, namespace.get("__package__")), members)
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            if name in _UNFOLLOWABLE and name not in namespace:
                raise Doubt(f"{function.__name__} calls {name}, so its code cannot be followed")
            yield _through_modules(namespace.get(name), following)
        elif instruction.opname == "LOAD_DEREF" and isinstance(captured.get(name), ModuleType):
            yield _through_modules(captured[name], following)


def _through_modules(value: object, following: Iterable[dis.Instruction]) -> object:
    """Read `helpers.clean` as that one function, not as all of its module."""
    for instruction in following:
        if not isinstance(value, ModuleType) or instruction.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
            break
        value = getattr(value, instruction.argval, None)
    return value


def _imported(module: str, members: tuple[str, ...] | None) -> Iterator[object]:
    """What an `import` inside a function brings. A library may be slow to load, and its release says enough."""
    package = module.partition(".")[0]
    if package == "tailrace":
        raise Doubt("a function imports Tailrace as it runs, so its code cannot be followed")
    if release := release_of(package):
        yield release
        yield os.environ if package == "os" else None
    elif package in sys.modules or importlib.util.find_spec(package):
        imported = __import__(module, fromlist=members or ["__name__"])
        yield [getattr(imported, member, None) for member in members] if members else imported


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None
