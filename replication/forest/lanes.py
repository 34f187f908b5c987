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
Table = NDArray[np.int32]
_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):
    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(f"Lanes({scalar})")


INTEGERS, FLOATS, DOUBLES, MASK = map(Lanes, (types.int32, types.float32, types.float64, types.boolean))
_ELEMENTS = {INTEGERS: _I32, FLOATS: ir.FloatType(), DOUBLES: ir.DoubleType(), MASK: ir.IntType(1)}
_FOUR = types.UniTuple(INTEGERS, 4)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_ELEMENTS[lanes], WIDTH))


def new_table(rows: int) -> Table:
    """A table of zeros in which no row straddles two cache lines."""
    padded = np.zeros((rows + 1) * WIDTH, dtype=np.int32)
    skip = -padded.ctypes.data % 32 // 4
    return padded[skip : skip + rows * WIDTH].reshape(rows, WIDTH)


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _call(builder: Any, name: str, values: Any) -> Any:
    """An LLVM function whose result has the type of its arguments."""
    shape = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    seeded = builder.insert_element(empty, context.cast(builder, value, given, wanted.scalar), _I32(0))
    return _shuffle(builder, seeded, empty, [0] * WIDTH)


def _compare(builder: Any, lanes: Lanes, symbol: str, left: Any, right: Any) -> Any:
    return (builder.icmp_signed if lanes == INTEGERS else builder.fcmp_ordered)(symbol, left, right)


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


def _arithmetic(on_integers: str, on_floats: str = "") -> Any:
    def emit(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
        return getattr(builder, on_floats if lanes in (FLOATS, DOUBLES) else on_integers)(left, right)

    return emit


def _comparison(symbol: str) -> Any:
    return lambda builder, lanes, left, right: _compare(builder, lanes, symbol, left, right)


def _choice(symbol: str) -> Any:
    def emit(builder: Any, lanes: Lanes, left: Any, right: Any) -> Any:
        return builder.select(_compare(builder, lanes, symbol, left, right), left, right)

    return emit


def smaller(left: Any, right: Any) -> Any:
    """The lane-wise minimum. Compiled code only."""


def larger(left: Any, right: Any) -> Any:
    """The lane-wise maximum. Compiled code only."""


_define(operator.add, _arithmetic("add", "fadd"))
_define(operator.sub, _arithmetic("sub", "fsub"))
_define(operator.mul, _arithmetic("mul", "fmul"))
_define(operator.truediv, _arithmetic("sdiv", "fdiv"))
_define(operator.and_, _arithmetic("and_"))
_define(operator.lshift, _arithmetic("shl"))
_define(operator.rshift, _arithmetic("ashr"))
_define(operator.eq, _comparison("=="), MASK)
_define(operator.lt, _comparison("<"), MASK)
_define(operator.gt, _comparison(">"), MASK)
_define(operator.ge, _comparison(">="), MASK)
_define(smaller, _choice("<"))
_define(larger, _choice(">"))


@intrinsic
def filled(_context: Any, value: Any) -> Any:
    """One scalar in every lane, as an integer or in single precision."""
    lanes = FLOATS if isinstance(value, types.Float) else INTEGERS

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], value, lanes)

    return lanes(value), emit


@intrinsic
def lane_numbers(_context: Any) -> Any:
    """0, 1, ..., 7."""
    return INTEGERS(), lambda *_: ir.Constant(ir.VectorType(_I32, WIDTH), list(range(WIDTH)))


def _from_integers(lanes: Lanes) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(lanes))

    return intrinsic(lambda _context, _integers: (lanes(INTEGERS), emit))


def _of_doubles(name: str, result: Lanes) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        found = _call(builder, f"llvm.{name}.v{WIDTH}f64", values)
        return builder.fptosi(found, context.get_value_type(INTEGERS)) if result == INTEGERS else found

    return intrinsic(lambda _context, _doubles: (result(DOUBLES), emit))


floats, doubles = _from_integers(FLOATS), _from_integers(DOUBLES)
rounded, rounded_up = _of_doubles("rint", INTEGERS), _of_doubles("ceil", INTEGERS)
absolute = _of_doubles("fabs", DOUBLES)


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


def _reduction(combine: Any) -> Any:
    def reduce(_context: Any, lanes: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            kept = values[0]
            for distance in (4, 2, 1):
                other = _shuffle(builder, kept, kept, [index ^ distance for index in range(WIDTH)])
                kept = combine(builder, lanes, kept, other)
            return builder.extract_element(kept, _I32(0))

        return lanes.scalar(lanes), emit

    return intrinsic(reduce)


smallest, largest, total = map(_reduction, (_choice("<"), _choice(">"), _arithmetic("add", "fadd")))


@intrinsic
def permute(_context: Any, _lanes: Any, _order: Any) -> Any:
    """`lanes[order]`."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        permuted = values[0]
        # LLVM does not find this instruction by itself.
        if "+avx2" in context.codegen().magic_tuple()[2].split(","):
            return _call(builder, "llvm.x86.avx2.permd", values)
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


def _lanes_of(array_type: Any) -> Lanes:
    return DOUBLES if array_type.dtype == types.float64 else INTEGERS


def _lanes_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    _forbid_unrolling(builder)
    offset = builder.mul(index, _I64(WIDTH if array_type.ndim == 2 else 1))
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
def add_row(_context: Any, target: Any, _target_row: Any, source: Any, _source_row: Any, width: Any) -> Any:
    """`target[target_row] += source[source_row]` for C-ordered doubles, whose width is written as a constant."""
    size = width.literal_value

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        to = _address(context, builder, target, values[0], builder.mul(values[1], _I64(size)), size)
        term = _address(context, builder, source, values[2], builder.mul(values[3], _I64(size)), size)
        builder.store(builder.fadd(builder.load(to, align=8), builder.load(term, align=8)), to, align=8)

    return types.void(target, types.intp, source, types.intp, width), emit


def _block_rows(context: Any, builder: Any, table_type: Any, table: Any, row: Any, column: Any) -> list[Any]:
    """The addresses of the rows of `table[row : row + 8, column : column + 4]`."""
    corner = builder.add(builder.mul(row, _I64(WIDTH)), column)
    offsets = [builder.add(corner, _I64(below * WIDTH)) for below in range(WIDTH)]
    return [_address(context, builder, table_type, table, offset, 4) for offset in offsets]


def _transposed(builder: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    """Transpose the 4 × 4 block in the vectors' lower halves, and the one in their upper halves."""
    vectors = []
    for interleave in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
        upper, lower = _shuffle(builder, a, b, interleave), _shuffle(builder, c, d, interleave)
        for pairs in ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]):
            vectors.append(_shuffle(builder, upper, lower, pairs))
    return vectors


@intrinsic
def four_columns(_context: Any, table: Any, _row: Any, _column: Any) -> Any:
    """`table[row : row + 8, column : column + 4].T`, as four lanes."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        rows = [builder.load(address, align=4) for address in _block_rows(context, builder, table, *values)]
        paired = [_shuffle(builder, rows[i], rows[i + 4], list(range(WIDTH))) for i in range(4)]
        return context.make_tuple(builder, _FOUR, _transposed(builder, *paired))

    return _FOUR(table, types.intp, types.intp), emit


@intrinsic
def store_four_columns(_context: Any, table: Any, _row: Any, _column: Any, _columns: Any) -> Any:
    """The reverse of `four_columns`."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        paired = _transposed(builder, *cgutils.unpack_tuple(builder, values[3]))
        for row, address in enumerate(_block_rows(context, builder, table, *values[:3])):
            half = [4 * (row // 4) + column for column in range(4)]
            builder.store(_shuffle(builder, paired[row % 4], paired[row % 4], half), address, align=4)

    return types.void(table, types.intp, types.intp, _FOUR), emit


@intrinsic
def gather(_context: Any, matrix: Any, rows: Any, columns: Any) -> Any:
    """`matrix[rows, columns]` of a C-ordered matrix of doubles or non-negative integers.

    Either index may be a scalar. A flat array counts as one column.
    """
    lanes = _lanes_of(matrix)

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def index(argument: int, kind: Any, at: Any) -> Any:
            if isinstance(kind, Lanes):
                return builder.zext(builder.extract_element(values[argument], at), _I64)
            return context.cast(builder, values[argument], kind, types.intp)

        array = context.make_array(matrix)(context, builder, values[0])
        stride = cgutils.unpack_tuple(builder, array.shape)[1] if matrix.ndim == 2 else _I64(1)
        found = ir.Constant(ir.VectorType(array.data.type.pointee, WIDTH), ir.Undefined)
        for at in map(_I32, range(WIDTH)):
            row = builder.gep(array.data, [builder.mul(index(1, rows, at), stride)])
            found = builder.insert_element(found, builder.load(builder.gep(row, [index(2, columns, at)])), at)
        return found if lanes == DOUBLES else builder.zext(found, context.get_value_type(INTEGERS))

    return lanes(matrix, rows, columns), emit
