"""Processor instructions that numba does not expose, for functions compiled by `replication.compiled.jit`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

COMPARED_AT_ONCE = 32


@intrinsic
def trailing_zeros(_context: Any, _word: Any) -> Any:
    """The position of the lowest set bit of a nonzero uint64."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.uint64(types.uint64), emit


@intrinsic
def popcount(_context: Any, _word: Any) -> Any:
    """The number of set bits of a uint64."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.uint64), emit


@intrinsic
def bit_length(_context: Any, _number: Any) -> Any:
    """`int.bit_length` of a non-negative int64."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        leading_zeros = builder.ctlz(arguments[0], context.get_constant(types.boolean, False))
        return builder.sub(context.get_constant(types.int64, 64), leading_zeros)

    return types.int64(types.int64), emit


@intrinsic
def count_below(_context: Any, numbers: Any, _start: Any, _limit: Any) -> Any:
    """How many of `numbers[start : start + COMPARED_AT_ONCE]` are below `limit`, for an int32 array."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array, start, limit = arguments
        vector = ir.VectorType(cgutils.int32_t, COMPARED_AT_ONCE)
        first = builder.gep(context.make_array(numbers)(context, builder, array).data, [start])
        loaded = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
        limits = builder.insert_element(vector(None), limit, cgutils.int32_t(0))
        below = builder.icmp_signed("<", loaded, builder.shuffle_vector(limits, limits, vector(None)))
        count = builder.ctpop(builder.bitcast(below, ir.IntType(COMPARED_AT_ONCE)))
        return builder.zext(count, ir.IntType(64))

    return types.int64(numbers, types.int64, types.int32), emit


@intrinsic
def copy_into(_context: Any, target: Any, source: Any) -> Any:
    """`target[:] = source` for C-ordered arrays of one type and size that do not overlap."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        to, given = (context.make_array(source)(context, builder, array) for array in arguments)
        cgutils.raw_memcpy(builder, to.data, given.data, given.nitems, given.itemsize)

    return types.void(target, source), emit


@intrinsic
def prefetch(_context: Any, array: Any) -> Any:
    """Ask for the start of an array to be brought into the cache, without waiting for it."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = builder.bitcast(
            context.make_array(array)(context, builder, arguments[0]).data, cgutils.voidptr_t
        )
        read, keep, data = map(cgutils.int32_t, (0, 3, 1))
        shape = ir.FunctionType(ir.VoidType(), [start.type, *[cgutils.int32_t] * 3])
        builder.call(
            cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0"),
            [start, read, keep, data],
        )

    return types.void(array), emit
