"""The code of the operations that `memory` declares, as Numba's `intrinsic` takes it."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tailrace.kernels.memory import SHORT

_BYTES = ir.IntType(8).as_pointer()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [index])


def _both_addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [_address(context, builder, types.void(*signature.args[at:]), arguments[at:]) for at in (0, 2)]


def _unaligned_load(bits: int) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), ir.IntType(bits).as_pointer())
        return builder.zext(builder.load(address, align=1), ir.IntType(64))

    return generate


def load64(_: Any, array: Any, index: Any) -> Any:
    return types.uint64(array, index), _unaligned_load(64)


def load32(_: Any, array: Any, index: Any) -> Any:
    return types.uint64(array, index), _unaligned_load(32)


def prefetch(_: Any, array: Any, index: Any) -> Any:

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_address(context, builder, signature, arguments), _BYTES)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, into every level, as data

    return types.void(array, index), generate


def copy_bytes(_: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, origin = _both_addresses(context, builder, signature, arguments)
        cgutils.raw_memcpy(builder, to, origin, context.cast(builder, arguments[4], signature.args[4], types.intp), 1)

    return types.void(target, at, source, start, count), generate


def copy_short(_: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    # LLVM would merge a `memcpy` of this length with one of any length in the other branch, and call the C library.
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, origin = (
            builder.bitcast(each, ir.VectorType(ir.IntType(8), SHORT).as_pointer())
            for each in _both_addresses(context, builder, signature, arguments)
        )
        builder.store(builder.load(origin, align=1), to, align=1)

    return types.void(target, at, source, start), generate


def equal_bits(_: Any, array: Any, index: Any, code: Any) -> Any:

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, lanes = ir.VectorType(ir.IntType(8), 64), ir.VectorType(ir.IntType(32), 64)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        loaded = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer()), align=1)
        one = builder.insert_element(vector(None), builder.trunc(arguments[2], ir.IntType(8)), ir.IntType(32)(0))
        repeated = builder.shuffle_vector(one, one, lanes(None))
        return builder.bitcast(builder.icmp_unsigned("==", loaded, repeated), ir.IntType(64))

    return types.uint64(array, types.intp, types.int64), generate


def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


def lowest_bit(_: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


def high_product(_: Any, left: Any, right: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(word, wide) for word in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate
