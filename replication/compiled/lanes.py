"""Eight numbers that act as one, for functions compiled by `replication.compiled.jit`.

`Lanes` take the usual arithmetic and comparison operators, lane by lane, with other lanes or with a scalar.
They are LLVM vectors, which become whatever vector instructions the processor has, with the same results.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
I32, I64 = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):
    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(f"Lanes({scalar})")


INTEGERS, FLOATS, DOUBLES, MASK = map(Lanes, (types.int32, types.float32, types.float64, types.boolean))
_ELEMENTS = {INTEGERS: I32, FLOATS: ir.FloatType(), DOUBLES: ir.DoubleType(), MASK: ir.IntType(1)}


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_ELEMENTS[lanes], WIDTH))


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(order)), order))


def _call(builder: Any, name: str, values: Any) -> Any:
    """An LLVM function whose result has the type of its arguments."""
    shape = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


def as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    seeded = builder.insert_element(empty, context.cast(builder, value, given, wanted.scalar), I32(0))
    return shuffle(builder, seeded, empty, [0] * WIDTH)


def _compare(builder: Any, lanes: Lanes, symbol: str, left: Any, right: Any) -> Any:
    return (builder.icmp_signed if lanes == INTEGERS else builder.fcmp_ordered)(symbol, left, right)


def _define(function: Any, emit: Any, result: Lanes | None = None) -> None:
    """Let `function` take lanes on the left, and like lanes or a scalar on the right."""

    def typer(left: Any, right: Any) -> Lanes | None:
        fits = isinstance(left, Lanes) and (right == left or isinstance(right, types.Number))
        return (result or left) if fits else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, other = signature.args
        return emit(builder, lanes, values[0], as_lanes(context, builder, values[1], other, lanes))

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
        return as_lanes(context, builder, values[0], value, lanes)

    return lanes(value), emit


@intrinsic
def lane_numbers(_context: Any) -> Any:
    """0, 1, ..., 7."""
    return INTEGERS(), lambda *_: ir.Constant(ir.VectorType(I32, WIDTH), list(range(WIDTH)))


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
        return builder.select(values[0], values[1], as_lanes(context, builder, values[2], otherwise, chosen))

    return chosen(MASK, chosen, otherwise), emit


@intrinsic
def as_bits(_context: Any, _mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""
    return types.uint64(MASK), lambda _, builder, __, values: builder.zext(
        builder.bitcast(values[0], ir.IntType(WIDTH)), I64
    )


@intrinsic
def lane(_context: Any, lanes: Any, _index: Any) -> Any:
    return lanes.scalar(lanes, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


def _reduction(combine: Any) -> Any:
    def reduce(_context: Any, lanes: Any) -> Any:
        def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            kept = values[0]
            for distance in (4, 2, 1):
                other = shuffle(builder, kept, kept, [index ^ distance for index in range(WIDTH)])
                kept = combine(builder, lanes, kept, other)
            return builder.extract_element(kept, I32(0))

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
        for index in map(I32, range(WIDTH)):
            value = builder.extract_element(values[0], builder.extract_element(values[1], index))
            permuted = builder.insert_element(permuted, value, index)
        return permuted

    return INTEGERS(INTEGERS, INTEGERS), emit
