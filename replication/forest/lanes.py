"""Eight numbers that act as one, for functions compiled by `replication.jit`.

`Lanes` take the usual arithmetic and comparison operators, lane by lane, with other lanes or with a scalar.
They are LLVM vectors, which become whatever vector instructions the processor has, with the same results.
A *table* below is a C-ordered int32 array with eight columns. Nothing here checks bounds.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

WIDTH = 8
_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):
    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(f"Lanes({scalar})")


INTEGERS, FLOATS, MASK = Lanes(types.int32), Lanes(types.float32), Lanes(types.boolean)
_ELEMENTS = {INTEGERS: _I32, FLOATS: ir.FloatType(), MASK: ir.IntType(1)}


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_ELEMENTS[lanes], WIDTH))


def new_table(rows: int) -> NDArray[np.int32]:
    """A table of zeros in which no row straddles two cache lines."""
    padded = np.zeros((rows + 1) * WIDTH, dtype=np.int32)
    skip = -padded.ctypes.data % 32 // 4
    return padded[skip : skip + rows * WIDTH].reshape(rows, WIDTH)


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    seeded = builder.insert_element(empty, context.cast(builder, value, given, wanted.scalar), _I32(0))
    return _shuffle(builder, seeded, empty, [0] * WIDTH)


def _compare(builder: Any, lanes: Lanes, symbol: str, left: Any, right: Any) -> Any:
    return (builder.fcmp_ordered if lanes == FLOATS else builder.icmp_signed)(symbol, left, right)


def _define(function: Any, emit: Any, result: Lanes | None = None) -> None:
    """Let `function` take lanes on the left, and like lanes or a scalar on the right."""

    def typer(left: Any, right: Any) -> Lanes | None:
        fits = isinstance(left, Lanes) and (right == left or isinstance(right, types.Number))
        return (result or left) if fits else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, other = signature.args
        return emit(builder, lanes, values[0], _as_lanes(context, builder, values[1], other, lanes))

    type_callable(function)(lambda _context: typer)
    for right in (Lanes, types.Number):
        lower_builtin(function, Lanes, right)(lower)


def _define_arithmetic(function: Any, on_integers: str, on_floats: str = "") -> None:
    def emit(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
        return getattr(builder, on_floats if lanes == FLOATS else on_integers)(left, right)

    _define(function, emit)


def _define_comparison(function: Any, symbol: str) -> None:
    _define(function, lambda builder, lanes, left, right: _compare(builder, lanes, symbol, left, right), MASK)


def _define_choice(function: Any, symbol: str) -> None:
    def emit(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
        return builder.select(_compare(builder, lanes, symbol, left, right), left, right)

    _define(function, emit)


def smaller(left: Any, right: Any) -> Any:
    """The lane-wise minimum. Compiled code only."""


def larger(left: Any, right: Any) -> Any:
    """The lane-wise maximum. Compiled code only."""


_define_arithmetic(operator.add, "add", "fadd")
_define_arithmetic(operator.sub, "sub", "fsub")
_define_arithmetic(operator.mul, "mul", "fmul")
_define_arithmetic(operator.truediv, "sdiv", "fdiv")
_define_arithmetic(operator.and_, "and_")
_define_arithmetic(operator.lshift, "shl")
_define_arithmetic(operator.rshift, "ashr")
_define_comparison(operator.eq, "==")
_define_comparison(operator.lt, "<")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
_define_choice(smaller, "<")
_define_choice(larger, ">")


@intrinsic
def filled(_context: Any, value: Any) -> Any:
    """One scalar in every lane."""
    lanes = FLOATS if isinstance(value, types.Float) else INTEGERS
    return lanes(value), lambda context, builder, _, values: _as_lanes(
        context, builder, values[0], value, lanes
    )


@intrinsic
def lane_numbers(_context: Any) -> Any:
    """0, 1, ..., 7."""
    return INTEGERS(), lambda *_: ir.Constant(ir.VectorType(_I32, WIDTH), list(range(WIDTH)))


@intrinsic
def floats(_context: Any, _integers: Any) -> Any:
    return FLOATS(INTEGERS), lambda context, builder, _, values: builder.sitofp(
        values[0], context.get_value_type(FLOATS)
    )


@intrinsic
def where(_context: Any, _mask: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.select(values[0], values[1], _as_lanes(context, builder, values[2], otherwise, chosen))

    return chosen(MASK, chosen, otherwise), emit


@intrinsic
def as_bits(_context: Any, _mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""
    return types.uint64(MASK), lambda _, builder, __, values: builder.zext(
        builder.bitcast(values[0], ir.IntType(WIDTH)), _I64
    )


@intrinsic
def lane(_context: Any, lanes: Any, _index: Any) -> Any:
    return lanes.scalar(lanes, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


def _reduction(symbol: str) -> Any:
    def reduce(_context: Any, lanes: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            kept = values[0]
            for distance in (4, 2, 1):
                other = _shuffle(builder, kept, kept, [index ^ distance for index in range(WIDTH)])
                kept = builder.select(_compare(builder, lanes, symbol, kept, other), kept, other)
            return builder.extract_element(kept, _I32(0))

        return lanes.scalar(lanes), emit

    return intrinsic(reduce)


smallest, largest = _reduction("<"), _reduction(">")


@intrinsic
def permute(_context: Any, _lanes: Any, _order: Any) -> Any:
    """`lanes[order]`."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        permuted = values[0]
        # LLVM does not find this instruction by itself.
        if "+avx2" in context.codegen().magic_tuple()[2].split(","):
            shape = ir.FunctionType(permuted.type, [permuted.type] * 2)
            return builder.call(
                cgutils.get_or_insert_function(builder.module, shape, "llvm.x86.avx2.permd"), values
            )
        for index in map(_I32, range(WIDTH)):
            value = builder.extract_element(values[0], builder.extract_element(values[1], index))
            permuted = builder.insert_element(permuted, value, index)
        return permuted

    return INTEGERS(INTEGERS, INTEGERS), emit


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


def _lanes_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    _forbid_unrolling(builder)
    offset = builder.mul(index, _I64(WIDTH if array_type.ndim == 2 else 1))
    return _address(context, builder, array_type, array, offset, WIDTH)


@intrinsic
def load(_context: Any, array: Any, _index: Any) -> Any:
    """A row of a table, or `array[index : index + 8]` of a flat array of 32-bit integers."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_lanes_address(context, builder, array, *values), align=4)

    return INTEGERS(array, types.intp), emit


@intrinsic
def store(_context: Any, array: Any, _index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        builder.store(values[2], _lanes_address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def add_row(_context: Any, target: Any, _target_row: Any, source: Any, _source_row: Any, width: Any) -> Any:
    """`target[target_row] += source[source_row]` for C-ordered doubles, whose width is written as a constant."""
    size = width.literal_value

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        to = _address(context, builder, target, values[0], builder.mul(values[1], _I64(size)), size)
        term = _address(context, builder, source, values[2], builder.mul(values[3], _I64(size)), size)
        builder.store(builder.fadd(builder.load(to, align=8), builder.load(term, align=8)), to, align=8)

    return types.void(target, types.intp, source, types.intp, width), emit


@intrinsic
def four_columns(_context: Any, table: Any, _row: Any, _column: Any) -> Any:
    """`table[row : row + 8, column : column + 4].T`, as four lanes."""
    result = types.UniTuple(INTEGERS, 4)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        corner = builder.add(builder.mul(values[1], _I64(WIDTH)), values[2])
        offsets = [builder.add(corner, _I64(row * WIDTH)) for row in range(WIDTH)]
        rows = [builder.load(_address(context, builder, table, values[0], at, 4), align=4) for at in offsets]
        a, b, c, d = (_shuffle(builder, rows[i], rows[i + 4], list(range(WIDTH))) for i in range(4))
        columns = []
        for interleave in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
            upper, lower = _shuffle(builder, a, b, interleave), _shuffle(builder, c, d, interleave)
            for pairs in ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]):
                columns.append(_shuffle(builder, upper, lower, pairs))
        return context.make_tuple(builder, result, columns)

    return result(table, types.intp, types.intp), emit


@intrinsic
def gather(_context: Any, matrix: Any, rows: Any, columns: Any) -> Any:
    """`matrix[rows, columns]` of a C-ordered matrix of non-negative integers. Either index may be a scalar."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def index(argument: int, kind: Any, at: Any) -> Any:
            if isinstance(kind, Lanes):
                return builder.zext(builder.extract_element(values[argument], at), _I64)
            return context.cast(builder, values[argument], kind, types.intp)

        array = context.make_array(matrix)(context, builder, values[0])
        stride = cgutils.unpack_tuple(builder, array.shape)[1]
        found = ir.Constant(ir.VectorType(array.data.type.pointee, WIDTH), ir.Undefined)
        for at in map(_I32, range(WIDTH)):
            row = builder.gep(array.data, [builder.mul(index(1, rows, at), stride)])
            found = builder.insert_element(found, builder.load(builder.gep(row, [index(2, columns, at)])), at)
        return builder.zext(found, context.get_value_type(INTEGERS))

    return INTEGERS(matrix, rows, columns), emit
