"""Hashes of a plan and of all the Python that it reaches, equal from one process to the next."""

from __future__ import annotations

import copyreg
import dis
import functools
import hashlib
import importlib.util
import marshal
import os
import pickle
import re
import sys
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, ModuleType

import pyarrow as pa

from tailrace.plan.nodes import Cache, Checkpoint
from tailrace.plan.steps import Step
from tailrace.schemes.source import Source

ASPECTS = ("plan", "code", "parameters")  # parameters are the values that functions capture or name
MOST_BYTES = 64 * 2**20
MOST_OBJECTS = 500_000

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, type(...)})
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_CLASS_PLUMBING = frozenset(
    {"__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}
    | {"__annotations__", "__annotate_func__", "__annotations_cache__", "__dataclass_fields__", "__dataclass_params__"}
)


class Doubt(Exception):
    """Something that the plan reaches cannot be compared between runs."""


class Digest:
    """Walks a value once, without recursion, since plans and expressions may be deep."""

    def __init__(self, root: object) -> None:
        self.sources: list[Source] = []
        self.library_names: set[str] = set()  # of the installed functions that the user's code refers to
        self._hashes = {aspect: hashlib.sha256() for aspect in ASPECTS}
        self._seen: dict[int, tuple[int, object]] = {}  # holds each object, so that its id is not used again
        self._numbered = dict.fromkeys(ASPECTS, 0)
        self._bytes = 0
        self._pending: list[tuple[str, object]] = [("plan", root)]
        while self._pending:
            aspect, value = self._pending.pop()
            try:
                self._pending.extend(reversed(list(self._visit(aspect, value))))
            except Doubt:
                raise
            except Exception as error:  # pickling runs the object's own code, which may raise anything
                raise Doubt(f"it uses a {type(value).__name__}, which cannot be compared between runs") from error

    def hashes(self) -> dict[str, str]:
        return {aspect: digest.hexdigest() for aspect, digest in self._hashes.items()}

    def _feed(self, aspect: str, content: bytes | memoryview) -> None:
        self._bytes += len(content)
        if self._bytes > MOST_BYTES or len(self._seen) > MOST_OBJECTS:
            raise Doubt("it holds too much data in memory to compare")
        self._hashes[aspect].update(len(content).to_bytes(8))
        self._hashes[aspect].update(content)

    def _visit(self, aspect: str, value: object) -> Iterable[tuple[str, object]]:
        """Hash what is the value's own, and return its parts."""
        if _is_plain(value):
            self._feed(aspect, marshal.dumps(value, 2))  # type: ignore[arg-type]  # later versions depend on identity
            return ()
        if id(value) in self._seen:
            self._feed(aspect, b"again %d" % self._seen[id(value)][0])
            return ()
        self._seen[id(value)] = self._numbered[aspect], value
        self._numbered[aspect] += 1
        if isinstance(value, FunctionType | type | ModuleType | BuiltinFunctionType | CodeType):
            self._feed(aspect, b"code")
            return self._code_parts(aspect, value)
        self._feed(aspect, type(value).__qualname__.encode())
        return [(aspect, part) for part in self._data_parts(aspect, value)]

    def _data_parts(self, aspect: str, value: object) -> Iterable[object]:
        match value:
            case Step():
                return value.operation, value.trap  # moving a step to another line changes no row
            case Cache() | Checkpoint():
                return value.inputs
            case list() | tuple() if type(value) in (list, tuple):
                return len(value), *value
            case set() | frozenset():
                return [sorted(value, key=repr)]
            case dict() | MappingProxyType() if type(value) in (dict, MappingProxyType):
                return list(value), list(value.values())
            case pickle.PickleBuffer():
                self._feed(aspect, value.raw())
                return ()
            case pa.Table():
                return value.schema.to_string(), [batch.serialize() for batch in self._batches(value)]
            case property():
                return value.fget, value.fset
            case staticmethod() | classmethod():
                return [value.__func__]
            case functools.cached_property():
                return [value.func]
            case Source():
                self.sources.append(value)
        if wrapped := getattr(value, "__dict__", {}).get("__wrapped__"):  # a cached or compiled function
            return [wrapped]
        return _pickled_parts(value)

    def _batches(self, table: pa.Table) -> list[pa.RecordBatch]:
        if table.nbytes > MOST_BYTES:
            raise Doubt("it holds too much data in memory to compare")
        return list(table.to_batches())

    def _code_parts(self, aspect: str, value: object) -> Iterator[tuple[str, object]]:
        if isinstance(value, CodeType):
            shape = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_exceptiontable
            yield "code", (value.co_code, value.co_consts, value.co_names, value.co_varnames, *shape)
        elif isinstance(value, ModuleType):
            yield from _module_parts(value)
        elif isinstance(value, FunctionType):
            yield from self._function_parts(aspect, value)
        elif isinstance(value, BuiltinFunctionType):
            yield aspect, value.__qualname__
            yield "parameters", value.__self__  # its module, or the object whose method it is
        elif isinstance(value, type):
            yield aspect, value.__qualname__
            if release := _release_of(value.__module__):
                yield "code", release
            else:
                members = {name: member for name, member in vars(value).items() if name not in _CLASS_PLUMBING}
                own = {name: member for name, member in members.items() if not hasattr(member, "__objclass__")}
                yield "code", (value.__bases__, list(members), own, getattr(value, "_member_map_", None))

    def _function_parts(self, aspect: str, function: FunctionType) -> Iterator[tuple[str, object]]:
        captured = [_contents(cell) for cell in function.__closure__ or ()]
        if release := _release_of(function.__globals__.get("__name__", "")):
            self.library_names.add(f"{function.__module__}.{function.__qualname__}")
            yield aspect, (function.__code__.co_qualname, function.__code__.co_firstlineno)
            yield "code", release
            if "<locals>" in function.__code__.co_qualname:
                yield aspect, (captured, function.__defaults__, function.__kwdefaults__)
            return
        yield "code", function.__code__
        yield "parameters", (captured, function.__defaults__, function.__kwdefaults__, vars(function))
        for value in _outside_values(function):
            yield "parameters", value


def _is_plain(value: object) -> bool:
    if type(value) is list or type(value) is tuple:
        return _PLAIN.issuperset(map(type, value))
    return type(value) in _PLAIN


def _contents(cell: object) -> object:
    try:
        return cell.cell_contents  # type: ignore[attr-defined]
    except ValueError:  # not assigned yet
        return None


def _pickled_parts(value: object) -> Iterable[object]:
    reducer = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(5)
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _module_parts(module: ModuleType) -> Iterator[tuple[str, object]]:
    if release := _release_of(module.__name__):
        yield "code", release
    else:  # any of its names may be looked up when the function runs
        yield "parameters", {name: value for name, value in vars(module).items() if not name.startswith("__")}


def _outside_values(function: FunctionType) -> Iterator[object]:
    """The globals, modules and environment variables that a function's code names."""
    namespace = function.__globals__
    cells = dict(zip(function.__code__.co_freevars, map(_contents, function.__closure__ or ()), strict=True))
    for code in _nested(function.__code__):
        instructions = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
        for position, instruction in enumerate(instructions):
            name = instruction.argval
            if instruction.opname == "IMPORT_NAME":
                level, members = (earlier.argval for earlier in instructions[position - 2 : position])
                yield from _imported(
                    importlib.util.resolve_name("." * level + name, namespace.get("__package__")), members
                )
            elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                if name in ("eval", "exec", "globals", "__import__") and name not in namespace:
                    raise Doubt(f"{function.__name__} calls {name}, so its code cannot be followed")
                yield _through_modules(namespace.get(name), instructions[position + 1 : position + 5])
            elif instruction.opname == "LOAD_DEREF" and isinstance(cells.get(name), ModuleType):
                yield _through_modules(cells[name], instructions[position + 1 : position + 5])
        if {"environ", "getenv"}.intersection(code.co_names):
            yield [os.environ.get(text) for text in code.co_consts if isinstance(text, str) and text.isidentifier()]


def _through_modules(value: object, following: Iterable[dis.Instruction]) -> object:
    """Read `helpers.clean` as that one function, not as all of its module."""
    for instruction in following:
        if not isinstance(value, ModuleType) or instruction.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
            break
        owner, value = value, getattr(value, instruction.argval, None)
        if not callable(value) and not isinstance(value, ModuleType) and _release_of(owner.__name__):
            return owner  # a library's state, such as sys.stderr, is not the flow's
    return None if value is os.environ else value


def _imported(module: str, members: tuple[str, ...] | None) -> Iterator[object]:
    if release := _release_of(module.partition(".")[0]):
        yield release
    elif importlib.util.find_spec(module.partition(".")[0]):
        imported = __import__(module, fromlist=members or ["__name__"])
        yield [getattr(imported, member, None) for member in members] if members else imported


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.cache
def _release_of(module: str) -> str | None:
    """What changes when an installed module does, found without importing it. None for the user's own modules."""
    if module in sys.modules:
        file = getattr(sys.modules[module], "__file__", None)
    else:
        spec = importlib.util.find_spec(module) if module.isidentifier() else None
        file = spec.origin if spec else None
    if file is None or file in ("built-in", "frozen"):
        return f"{module} {sys.version}" if module.partition(".")[0] in sys.stdlib_module_names else None
    if module == "__main__" or file.startswith(f"{_PACKAGE}jobs{os.sep}"):
        return None
    installed = re.match(r".*/(site|dist)-packages/", file)
    if installed or file.startswith(_PACKAGE):
        folder = installed[0] if installed else os.path.dirname(_PACKAGE[:-1])
        size = os.path.getsize(file) if os.path.isfile(file) else None
        return f"{module} {size} {_distributions(folder, module.partition('.')[0])}"
    return f"{module} {sys.version}" if file.startswith(_STANDARD_LIBRARY) else None


@functools.cache
def _distributions(folder: str, package: str) -> list[str]:
    """The names of a package's records, which hold its version. Times would change with every fresh install."""
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [name for name in names if name.endswith(".dist-info") and package.lower() in name.lower()]
