"""Processor instructions that numba does not expose, for functions compiled by `replication.jit`."""

from typing import Any

from numba import types
from numba.extending import intrinsic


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
