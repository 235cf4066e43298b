"""Compiles a kernel with Numba, into machine code that runs without it. `calling` describes the code's entry."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tailrace.kernels import intrinsics, memory
from tailrace.kernels.declaring import HELPERS
from tailrace.kernels.machine import ENTRY, MOST_RESULTS, Kind, target_machine

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
_WORD = ir.IntType(64)
_WORDS = _WORD.as_pointer()
_ARRAY_FIELDS = ir.LiteralStructType([_WORDS, ir.IntType(32), _WORDS, _WORDS])  # NumPy's data, nd, dimensions, strides


def machine_code(function: Callable[..., Any], kinds: Sequence[Kind]) -> bytes:
    """An object file."""
    _announce()
    dispatcher, signature = numba.njit(**_OPTIONS)(_with_callees(function)), tuple(map(_numba_type, kinds))
    dispatcher.compile(signature)
    module = llvm.parse_assembly(dispatcher.inspect_llvm(signature))
    module.link_in(llvm.parse_assembly(str(_entry(dispatcher.targetctx, dispatcher.overloads[signature].fndesc))))
    needed = [each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")]
    assert not needed, f"{function.__name__} calls {needed}, which only Numba provides"
    return bytes(target_machine().emit_object(module))


@cache
def _announce() -> None:
    print("tailrace: compiling kernels, which takes a few seconds the first time", file=sys.stderr)


def _with_callees(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy that calls Numba's forms of the helpers and machine operations. The originals stay plain Python."""
    code, names = function.__code__, function.__globals__
    callees = {name: _callee(names[name]) for name in code.co_names if type(names.get(name)) is FunctionType}
    return FunctionType(code, names | callees)


@cache
def _callee(function: Callable[..., Any]) -> Any:
    if function.__module__ == memory.__name__:
        return intrinsic(getattr(intrinsics, function.__name__))
    assert function in HELPERS, f"{function.__name__} is not declared as a helper"
    return numba.njit(forceinline=True, **_OPTIONS)(_with_callees(function))


def _numba_type(kind: Kind) -> Any:
    item = numba.from_dtype(np.dtype(kind.dtype))
    return types.Array(item, kind.dimensions, "C" if kind.contiguous else "A") if kind.dimensions else item


def _entry(context: Any, kernel: Any) -> Any:
    module = context.create_module(ENTRY)
    function = ir.Function(module, ir.FunctionType(_WORD, [_WORDS, _WORDS]), ENTRY)
    builder, (words, results) = ir.IRBuilder(function.append_basic_block()), function.args
    given = _load_words(builder, words, len(kernel.argtypes))
    arguments = [_argument(context, builder, kind, word) for kind, word in zip(kernel.argtypes, given, strict=True)]
    callee = context.declare_function(module, kernel)
    status, result = context.call_conv.call_function(builder, callee, kernel.restype, kernel.argtypes, arguments)
    if isinstance(kernel.restype, types.BaseTuple):
        returned = list(zip(cgutils.unpack_tuple(builder, result), kernel.restype, strict=True))
    else:
        returned = [] if kernel.restype == types.none else [(result, kernel.restype)]
    assert len(returned) <= MOST_RESULTS
    for place, (value, kind) in enumerate(returned):
        builder.store(context.cast(builder, value, kind, types.int64), builder.gep(results, [_WORD(place)]))
    builder.ret(builder.select(status.is_error, _WORD(-1), _WORD(len(returned))))
    return module


def _argument(context: Any, builder: Any, kind: Any, word: Any) -> Any:
    if kind == types.float64:
        return builder.bitcast(word, ir.DoubleType())
    if not isinstance(kind, types.Array):
        return builder.trunc(word, context.get_value_type(kind))
    fields = builder.load(builder.inttoptr(word, _ARRAY_FIELDS.as_pointer()))
    data, _, shape, strides = cgutils.unpack_tuple(builder, fields)
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array,
        data=builder.bitcast(data, array.data.type),
        shape=_load_words(builder, shape, kind.ndim),
        strides=_load_words(builder, strides, kind.ndim),
        itemsize=context.get_abi_sizeof(context.get_data_type(kind.dtype)),
        meminfo=None,
    )
    return array._getvalue()


def _load_words(builder: Any, address: Any, count: int) -> list[Any]:
    return [builder.load(builder.gep(address, [_WORD(place)])) for place in range(count)]
