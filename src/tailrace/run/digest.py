"""Hashes of a plan and of all the Python that it reaches, equal from one process to the next."""

from __future__ import annotations

import copyreg
import functools
import hashlib
import marshal
import pickle
import sys
from annotationlib import Format, ForwardRef, call_evaluate_function, get_annotations
from collections.abc import Iterable, Iterator
from itertools import chain
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import TYPE_CHECKING, TypeAliasType, TypeVar

from tailrace.plan.nodes import Cache, Checkpoint
from tailrace.plan.steps import Step
from tailrace.run.references import Doubt, captured_by, named_by, reads_environment, variables_named_in
from tailrace.run.releases import checksum, release_of
from tailrace.schemes.source import Source

if TYPE_CHECKING:
    import pyarrow as pa

ASPECTS = ("plan", "code", "parameters")  # parameters are the values that functions capture or name
MOST_BYTES = 64 * 2**20
MOST_OBJECTS = 500_000

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, type(...)})
_CLASS_PLUMBING = frozenset(
    {"__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}
    | {"__classdictcell__"}
    | {"__annotations__", "__annotate_func__", "__annotations_cache__", "__dataclass_fields__", "__dataclass_params__"}
)


class Digest:
    """Walks a value once, without recursion, since plans and expressions may be deep."""

    def __init__(self, root: object) -> None:
        self.sources: list[Source] = []
        self.library_names: set[str] = set()  # of the installed functions that the user's code refers to
        self._hashes = {aspect: hashlib.sha256() for aspect in ASPECTS}
        self._seen: dict[int, tuple[int, object]] = {}  # holds each object, so that its id is not used again
        self._numbered = dict.fromkeys(ASPECTS, 0)
        self._bytes = 0
        self._plain: list[object] = []
        self._reads_environment = False
        self._pending: list[tuple[str, object]] = [("plan", root)]
        while self._pending:
            aspect, value = self._pending.pop()
            try:
                self._pending.extend(reversed(list(self._visit(aspect, value))))
            except Doubt:
                raise
            except Exception as error:  # pickling runs the object's own code, which may raise anything
                raise Doubt(f"it uses a {type(value).__name__}, which cannot be compared between runs") from error
        if self._reads_environment:  # one function may name the variable that another looks up
            values = chain.from_iterable(one if isinstance(one, list | tuple) else [one] for one in self._plain)
            variables = variables_named_in({value for value in values if isinstance(value, str)})
            self._feed("parameters", ascii(variables).encode())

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
            self._plain.append(value)
            return ()
        if reads_environment(value):
            self._feed(aspect, getattr(value, "__name__", "environ").encode())
            self._reads_environment = True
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
            case _ if "pyarrow" in sys.modules and isinstance(value, sys.modules["pyarrow"].Table):
                return self._table_parts(value)
            case property():
                return value.fget, value.fset
            case staticmethod() | classmethod():
                return [value.__func__]
            case functools.cached_property():
                return [value.func]
            case ForwardRef():
                return [value.__forward_arg__]
            case TypeAliasType():
                return [call_evaluate_function(value.evaluate_value, Format.FORWARDREF)]
            case TypeVar():
                bound = value.evaluate_bound
                return value.__name__, bound and call_evaluate_function(bound, Format.FORWARDREF)
            case Source():
                self.sources.append(value)
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):  # its pickle has a random id
            return [value.py_func]
        return _pickled_parts(value)

    def _table_parts(self, table: pa.Table) -> Iterable[object]:
        if table.nbytes > MOST_BYTES:
            raise Doubt("it holds too much data in memory to compare")
        return table.schema.to_string(), [batch.serialize() for batch in table.to_batches()]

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
            if release := release_of(value.__module__):
                yield "code", release
            else:
                members = {name: member for name, member in vars(value).items() if name not in _CLASS_PLUMBING}
                own = {name: member for name, member in members.items() if not hasattr(member, "__objclass__")}
                yield "code", (value.__bases__, list(members), own, getattr(value, "_member_map_", None))
                yield "code", get_annotations(value, format=Format.FORWARDREF)

    def _function_parts(self, aspect: str, function: FunctionType) -> Iterator[tuple[str, object]]:
        captured = list(captured_by(function).values())
        if release := release_of(function.__globals__.get("__name__", "")):
            self.library_names.add(f"{function.__module__}.{function.__qualname__}")
            yield aspect, (function.__code__.co_qualname, function.__code__.co_firstlineno)
            yield "code", release
            if "<locals>" in function.__code__.co_qualname:
                yield aspect, (captured, function.__defaults__, function.__kwdefaults__)
            return
        yield "code", (function.__code__, get_annotations(function, format=Format.FORWARDREF))
        yield "parameters", (captured, function.__defaults__, function.__kwdefaults__, vars(function))
        for value in named_by(function):
            yield "parameters", value


def _is_plain(value: object) -> bool:
    if type(value) is list or type(value) is tuple:
        return _PLAIN.issuperset(map(type, value))
    return type(value) in _PLAIN


def _pickled_parts(value: object) -> Iterable[object]:
    reducer = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(5)
    if isinstance(reduced, str):  # only a name, as for a cached or a compiled function
        return reduced, getattr(value, "__wrapped__", None) or sys.modules.get(getattr(value, "__module__", ""))
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _module_parts(module: ModuleType) -> Iterator[tuple[str, object]]:
    if release := release_of(module.__name__):
        yield "code", release
    else:  # any of its names may be looked up when the function runs
        file = getattr(module, "__file__", None) or ""
        yield "code", None if file.endswith(".py") else checksum(file)
        yield "parameters", {name: value for name, value in vars(module).items() if not name.startswith("__")}
