"""Calls a kernel's machine code. That needs only llvmlite, which starts in a tenth of the time that Numba takes.

The code's entry gets a word for each argument, which is a number or the address of an array's fields. It fills in the
results, and returns how many there are, or -1 if the kernel raised.
"""

import ctypes
import struct
import threading
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from tailrace.kernels import code_cache
from tailrace.kernels.machine import ENTRY, MOST_RESULTS, PROCESSOR, Kind, target_machine

_Results = ctypes.c_int64 * MOST_RESULTS
_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, _Results)  # ctypes releases the GIL for the call
_FIELDS_OFFSET = object.__basicsize__
_PACKING = {"bool": "q", "int64": "q", "uint64": "Q", "float64": "d"}

_loading = threading.Lock()


class Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._versions: dict[tuple[object, ...], _Version] = {}

    def __call__(self, arguments: tuple[Any, ...]) -> Any:
        key = tuple([(a.dtype, a.ndim, a.flags.c_contiguous) if type(a) is np.ndarray else type(a) for a in arguments])
        if key not in self._versions:
            with _loading:
                if key not in self._versions:
                    self._versions[key] = _Version(self._function, [_kind_of(each) for each in arguments])
        return self._versions[key].call(arguments)


class _Version:
    """A kernel for one combination of argument types."""

    def __init__(self, function: Callable[..., Any], kinds: list[Kind]) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._words = struct.Struct("".join("Q" if kind.dimensions else _PACKING[kind.dtype] for kind in kinds))

        def compile_now() -> bytes:
            from tailrace.kernels.compiling import machine_code

            return machine_code(function, kinds)

        code = code_cache.cached(self._name, repr((kinds, PROCESSOR, llvm.llvm_version_info)), compile_now)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())  # which owns the code
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._entry = _Entry(self._engine.get_function_address(ENTRY))

    def call(self, arguments: tuple[Any, ...]) -> Any:
        words, results = [id(a) + _FIELDS_OFFSET if type(a) is np.ndarray else a for a in arguments], _Results()
        count = self._entry(self._words.pack(*words), results)
        assert count >= 0, f"the kernel {self._name} raised"
        return results[0] if count == 1 else tuple(results[:count]) or None


def _kind_of(value: Any) -> Kind:
    if type(value) is np.ndarray and value.ndim:
        return Kind(value.dtype.name, value.ndim, value.flags.c_contiguous)
    for types, name in ((bool, "bool"), (np.uint64, "uint64"), (int | np.integer, "int64"), (float, "float64")):
        if isinstance(value, types):
            return Kind(name)
    raise TypeError(f"a kernel takes arrays and numbers, not {type(value)}")
