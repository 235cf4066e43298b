"""Machine operations that kernels need and Numba does not offer. None checks bounds."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_BYTES = ir.IntType(8).as_pointer()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [index])


def _unaligned_load(bits: int) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), ir.IntType(bits).as_pointer())
        return builder.zext(builder.load(address, align=1), ir.IntType(64))

    return generate


def _load64(_: Any, array: Any, index: Any) -> Any:
    """The eight bytes at `array[index]`, as a uint64."""
    return types.uint64(array, index), _unaligned_load(64)


def _load32(_: Any, array: Any, index: Any) -> Any:
    """The four bytes at `array[index]`, as a uint64."""
    return types.uint64(array, index), _unaligned_load(32)


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_address(context, builder, signature, arguments), _BYTES)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, into every level, as data

    return types.void(array, index), generate


def _copy_bytes(_: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    """`target[at : at + count] = source[start : start + count]`, for bytes that do not overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to = _address(context, builder, signature, arguments)
        origin = _address(context, builder, types.void(*signature.args[2:4]), arguments[2:4])
        cgutils.raw_memcpy(builder, to, origin, context.cast(builder, arguments[4], signature.args[4], types.intp), 1)

    return types.void(target, at, source, start, count), generate


load64 = intrinsic(_load64)
load32 = intrinsic(_load32)
prefetch = intrinsic(_prefetch)
copy_bytes = intrinsic(_copy_bytes)
