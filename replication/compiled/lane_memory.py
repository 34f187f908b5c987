"""Moving lanes from and to arrays, in compiled code.

A *table* is a C-ordered int32 array with eight columns. Nothing here checks bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from replication.compiled.lanes import DOUBLES, I32, I64, INTEGERS, WIDTH, Lanes, as_lanes, shuffle

LaneTable = NDArray[np.int32]
Packed = NDArray[np.uint8]
"""A matrix of integers, as rows by columns by bytes, lowest first. One compiled function reads any width."""
_FOUR = types.UniTuple(INTEGERS, 4)


def new_table(rows: int) -> LaneTable:
    """A table of zeros in which no row straddles two cache lines."""
    padded = np.zeros((rows + 1) * WIDTH, dtype=np.int32)
    skip = -padded.ctypes.data % 32 // 4
    return padded[skip : skip + rows * WIDTH].reshape(rows, WIDTH)


def new_packed(rows: int, columns: int, width: int) -> Packed:
    """Room for integers of `width` bytes, and beyond the last for the rest of the four that `gather` reads."""
    return np.empty(rows * columns * width + 3, np.uint8)[:-3].reshape(rows, columns, width)


def _forbid_unrolling(builder: Any) -> None:
    """Most loops here are short, and unrolling them only adds branches to mispredict.

    LLVM leaves a loop of unknown length alone if it holds a convergent call, even one without instructions.
    """
    nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
    builder.call(nothing, [], attrs=("convergent", "nounwind", "readnone"))


@intrinsic
def keep_rolled(_context: Any) -> Any:
    """Keep the enclosing loop from being unrolled, as `load` and `store` do."""
    return types.void(), lambda _, builder, *__: _forbid_unrolling(builder)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, width: int) -> Any:
    element = builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])
    return builder.bitcast(element, ir.VectorType(element.type.pointee, width).as_pointer())


def _lanes_of(array_type: Any) -> Lanes:
    return DOUBLES if array_type.dtype == types.float64 else INTEGERS


def _lanes_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    _forbid_unrolling(builder)
    offset = builder.mul(index, I64(WIDTH if array_type.ndim == 2 else 1))
    return _address(context, builder, array_type, array, offset, WIDTH)


@intrinsic
def load(_context: Any, array: Any, _index: Any) -> Any:
    """A row of a table, or `array[index : index + 8]` of a flat array of doubles or 32-bit integers."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_lanes_address(context, builder, array, *values), align=4)

    return _lanes_of(array)(array, types.intp), emit


@intrinsic
def store(_context: Any, array: Any, _index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        builder.store(values[2], _lanes_address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def add_span(_context: Any, target: Any, _to: Any, source: Any, _from: Any, length: Any) -> Any:
    """Add `length` doubles, a constant count, from one flat place in a C-ordered array to one in another."""
    size = length.literal_value

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        to = _address(context, builder, target, values[0], values[1], size)
        term = _address(context, builder, source, values[2], values[3], size)
        builder.store(builder.fadd(builder.load(to, align=8), builder.load(term, align=8)), to, align=8)

    return types.void(target, types.intp, source, types.intp, length), emit


def _block_rows(context: Any, builder: Any, table_type: Any, table: Any, row: Any, column: Any) -> list[Any]:
    """The addresses of the rows of `table[row : row + 8, column : column + 4]`."""
    corner = builder.add(builder.mul(row, I64(WIDTH)), column)
    offsets = [builder.add(corner, I64(below * WIDTH)) for below in range(WIDTH)]
    return [_address(context, builder, table_type, table, offset, 4) for offset in offsets]


def _transposed(builder: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    """Transpose the 4 × 4 block in the vectors' lower halves, and the one in their upper halves."""
    vectors = []
    for interleave in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
        upper, lower = shuffle(builder, a, b, interleave), shuffle(builder, c, d, interleave)
        for pairs in ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]):
            vectors.append(shuffle(builder, upper, lower, pairs))
    return vectors


@intrinsic
def four_columns(_context: Any, table: Any, _row: Any, _column: Any) -> Any:
    """`table[row : row + 8, column : column + 4].T`, as four lanes."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        rows = [builder.load(address, align=4) for address in _block_rows(context, builder, table, *values)]
        paired = [shuffle(builder, rows[i], rows[i + 4], list(range(WIDTH))) for i in range(4)]
        return context.make_tuple(builder, _FOUR, _transposed(builder, *paired))

    return _FOUR(table, types.intp, types.intp), emit


@intrinsic
def store_four_columns(_context: Any, table: Any, _row: Any, _column: Any, _columns: Any) -> Any:
    """The reverse of `four_columns`."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        paired = _transposed(builder, *cgutils.unpack_tuple(builder, values[3]))
        for row, address in enumerate(_block_rows(context, builder, table, *values[:3])):
            half = [4 * (row // 4) + column for column in range(4)]
            builder.store(shuffle(builder, paired[row % 4], paired[row % 4], half), address, align=4)

    return types.void(table, types.intp, types.intp, _FOUR), emit


@intrinsic
def gather(_context: Any, matrix: Any, rows: Any, columns: Any) -> Any:
    """`matrix[rows, columns]` of a C-ordered matrix of doubles or non-negative integers, or of a `Packed` one.

    Either index may be a scalar. A flat array counts as one column.
    """
    lanes = _lanes_of(matrix)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def index(argument: int, kind: Any, at: Any) -> Any:
            if isinstance(kind, Lanes):
                return builder.zext(builder.extract_element(values[argument], at), I64)
            return context.cast(builder, values[argument], kind, types.intp)

        array = context.make_array(matrix)(context, builder, values[0])
        _, length, width = [*cgutils.unpack_tuple(builder, array.shape), I64(1), I64(1)][:3]
        stride, packed = builder.mul(length, width), matrix.ndim == 3
        element = I32 if packed else array.data.type.pointee
        found = ir.Constant(ir.VectorType(element, WIDTH), ir.Undefined)
        for at in map(I32, range(WIDTH)):
            row = builder.gep(array.data, [builder.mul(index(1, rows, at), stride)])
            address = builder.gep(row, [builder.mul(index(2, columns, at), width)])
            loaded = builder.load(builder.bitcast(address, element.as_pointer()), align=1)
            found = builder.insert_element(found, loaded, at)
        if packed:
            own_bits = builder.sub(builder.shl(I64(1), builder.mul(width, I64(8))), I64(1))
            return builder.and_(found, as_lanes(context, builder, own_bits, types.int64, INTEGERS))
        return found if lanes == DOUBLES else builder.zext(found, context.get_value_type(INTEGERS))

    return lanes(matrix, rows, columns), emit
