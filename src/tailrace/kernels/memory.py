"""Machine operations that kernels need and Numba does not offer. None checks bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

SHORT = 32  # a copy of this fixed length needs no branch, so short values are copied with what follows them
ORIGIN = np.zeros(1, np.uint8)  # a kernel reaches any number of buffers by their distance from this one

_ORIGIN_ADDRESS = ORIGIN.ctypes.data
_BYTES = ir.IntType(8).as_pointer()


def distance_to(buffer: pa.Buffer | None) -> int:
    return int(buffer.address if buffer is not None else 0) - _ORIGIN_ADDRESS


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


def _equal_bits(_: Any, array: Any, index: Any, code: Any) -> Any:
    """A bit for each of the 64 bytes at `array[index]`, set where the byte is `code`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lanes = ir.VectorType(ir.IntType(8), 64), ir.VectorType(ir.IntType(32), 64)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        loaded = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer()), align=1)
        one = builder.insert_element(vector(None), builder.trunc(arguments[2], ir.IntType(8)), ir.IntType(32)(0))
        repeated = builder.shuffle_vector(one, one, lanes(None))
        return builder.bitcast(builder.icmp_unsigned("==", loaded, repeated), ir.IntType(64))

    return types.uint64(array, types.intp, types.int64), generate


def _count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


load64 = intrinsic(_load64)
load32 = intrinsic(_load32)
prefetch = intrinsic(_prefetch)
copy_bytes = intrinsic(_copy_bytes)
equal_bits = intrinsic(_equal_bits)
count_bits = intrinsic(_count_bits)
lowest_bit = intrinsic(_lowest_bit)
