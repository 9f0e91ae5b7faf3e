"""Sixteen float32 values that Numba treats as one. LLVM lowers them to AVX-512, AVX2 or NEON.

Arithmetic and comparisons work as on scalars, and a scalar operand stands for sixteen copies of itself. Loads and
stores take a flat index into a C-contiguous float32 array, and do not check it.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from splat_slam.kernels.compiler import FAST_MATH

Lanes: TypeAlias = Any
WIDTH = 16
BLOCK_SIDE = 4  # the lanes as a square of pixels

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS, _BITS = (ir.VectorType(element, WIDTH) for element in (_FLOAT, _INT, ir.IntType(1)))
_ZEROS = ir.Constant(_FLOATS, None)
_HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)


class _Vector(types.Type):
    def __init__(self, element: str) -> None:
        super().__init__(f"{element}x{WIDTH}")


_lanes, _mask = _Vector("float"), _Vector("bool")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _lanes else _BITS)


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(order)), order))


def _lower(context: Any, builder: Any, kind: Any, value: Any, role: str) -> Any:
    if role == "array":
        return context.make_array(kind)(context, builder, value).data
    if role == "index":
        return context.cast(builder, value, kind, types.intp)
    if role == "tuple":
        return cgutils.unpack_tuple(builder, value)
    if isinstance(kind, _Vector):
        return value
    first = builder.insert_element(_ZEROS, context.cast(builder, value, kind, types.float32), _INT(0))
    return _shuffle(builder, first, first, [0] * WIDTH)


def _instruction(result: Any, *roles: str) -> Callable[[Callable[..., Any]], Any]:
    """Turns `emit(builder, *values)`, which writes LLVM, into a function that kernels can call."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(builder, *(_lower(context, builder, *each) for each in zip(signature.args, values, roles)))
            if isinstance(value, list):
                return context.make_tuple(builder, result, value)
            return context.get_dummy_value() if result is types.void else value

        # Numba reads the number of arguments from the signature.
        by_arity = (
            lambda typing: (result(), generate),
            lambda typing, a: (result(a), generate),
            lambda typing, a, b: (result(a, b), generate),
            lambda typing, a, b, c: (result(a, b, c), generate),
            lambda typing, a, b, c, d: (result(a, b, c, d), generate),
        )
        return intrinsic(by_arity[len(roles)])

    return define


def _operator(symbols: tuple[Any, ...], result: Any, emit: Callable[..., Any]) -> None:
    instruction = _instruction(result, "lanes", "lanes")(emit)

    def choose(a: Any, b: Any) -> Any:
        return (lambda a, b: instruction(a, b)) if isinstance(a, _Vector) or isinstance(b, _Vector) else None

    for symbol in symbols:
        overload(symbol, strict=False)(choose)  # strict would compare annotations too


_operator((operator.add, operator.iadd), _lanes, lambda builder, a, b: builder.fadd(a, b, flags=FAST_MATH))
_operator((operator.sub, operator.isub), _lanes, lambda builder, a, b: builder.fsub(a, b, flags=FAST_MATH))
_operator((operator.mul, operator.imul), _lanes, lambda builder, a, b: builder.fmul(a, b, flags=FAST_MATH))
_operator((operator.truediv,), _lanes, lambda builder, a, b: builder.fdiv(a, b))
_operator((operator.lt,), _mask, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_operator((operator.le,), _mask, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
_operator((operator.gt,), _mask, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_operator((operator.ge,), _mask, lambda builder, a, b: builder.fcmp_ordered(">=", a, b))
_operator((operator.and_, operator.iand), _mask, lambda builder, a, b: builder.and_(a, b))
_operator((operator.or_, operator.ior), _mask, lambda builder, a, b: builder.or_(a, b))


def _llvm_function(name: str) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v16f32"), [a])

    return _instruction(_lanes, "lanes")(emit)


floor, sqrt, absolute = map(_llvm_function, ("floor", "sqrt", "fabs"))


@_instruction(_lanes, "lanes")
def spread(builder: Any, value: Any) -> Any:
    """A scalar in every lane."""
    return value


@_instruction(_lanes)
def lane_numbers(builder: Any) -> Any:
    return ir.Constant(_FLOATS, [float(number) for number in range(WIDTH)])


@_instruction(types.float32, "lanes", "index")
def lane(builder: Any, values: Any, number: Any) -> Any:
    return builder.extract_element(values, number)


@_instruction(_lanes, "lanes", "lanes", "lanes")
def where(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    return builder.select(mask, a, b)


@_instruction(_lanes, "lanes", "lanes")
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """Gives b where a is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_instruction(_lanes, "lanes", "lanes")
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """Gives b where a is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_instruction(types.boolean, "lanes")
def any_lane(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


@_instruction(types.int64, "lanes")
def lane_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(64))


@_instruction(_lanes, "lanes", "lanes")
def times_power_of_two(builder: Any, values: Any, exponents: Any) -> Any:
    """values · 2^exponents for whole exponents. Without an instruction for it, by adding to the exponent bits."""
    if _HAS_AVX512:
        kind = ir.FunctionType(_FLOATS, [_FLOATS, _FLOATS, _FLOATS, ir.IntType(WIDTH), _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512.mask.scalef.ps.512")
        every_lane, usual_rounding = ir.IntType(WIDTH)(-1), _INT(4)
        return builder.call(function, [values, exponents, _ZEROS, every_lane, usual_rounding])
    shifted = builder.shl(builder.fptosi(exponents, _INTS), ir.Constant(_INTS, [23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(values, _INTS), shifted), _FLOATS)


@_instruction(_lanes, "lanes")
def bit_pattern(builder: Any, values: Any) -> Any:
    """Each value's bits, read as an integer."""
    return builder.sitofp(builder.bitcast(values, _INTS), _FLOATS)


def _address(builder: Any, data: Any, index: Any, count: int = WIDTH) -> Any:
    return builder.bitcast(builder.gep(data, [index]), ir.VectorType(_FLOAT, count).as_pointer())


@_instruction(_lanes, "array", "index")
def load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(_address(builder, data, index), align=4)


@_instruction(types.void, "array", "index", "lanes")
def store(builder: Any, data: Any, index: Any, values: Any) -> None:
    builder.store(values, _address(builder, data, index), align=4)


@_instruction(types.void, "array", "index", "lanes", "lanes")
def store_where(builder: Any, data: Any, index: Any, mask: Any, values: Any) -> None:
    """Lanes outside the mask may lie past the end of the array."""
    address = _address(builder, data, index)
    kind = ir.FunctionType(ir.VoidType(), [_FLOATS, address.type, _INT, _BITS])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.masked.store.v16f32.p0")
    builder.call(function, [values, address, _INT(4), mask])


def _gather(builder: Any, data: Any, indices: Any, offset: Any, kind: Any, step: int = 1) -> Any:
    """A vector of the values of any type that start at data[step · indices + offset]."""
    base, values = builder.gep(data, [offset]), ir.Constant(ir.VectorType(kind, WIDTH), None)
    whole = builder.mul(builder.fptosi(indices, _INTS), ir.Constant(_INTS, [step] * WIDTH))
    for number in map(_INT, range(WIDTH)):
        address = builder.bitcast(builder.gep(base, [builder.extract_element(whole, number)]), kind.as_pointer())
        values = builder.insert_element(values, builder.load(address, align=1), number)
    return values


def _fields(builder: Any, words: Any, bits: int) -> list[Any]:
    """The unsigned numbers that are packed in 32-bit words."""
    shifted = (builder.lshr(words, ir.Constant(_INTS, [shift] * WIDTH)) for shift in range(0, 32, bits))
    return [
        builder.sitofp(builder.and_(each, ir.Constant(_INTS, [(1 << bits) - 1] * WIDTH)), _FLOATS) for each in shifted
    ]


@_instruction(_lanes, "array", "lanes", "index")
def gather(builder: Any, data: Any, indices: Any, offset: Any) -> Any:
    """array.flat[indices + offset], from a float32 or an unsigned array."""
    values = _gather(builder, data, indices, offset, data.type.pointee)
    return values if data.type.pointee == _FLOAT else builder.uitofp(values, _FLOATS)


@_instruction(types.UniTuple(_lanes, 2), "array", "lanes", "index")
def gather_pairs(builder: Any, data: Any, indices: Any, offset: Any) -> Any:
    """`gather` and the values after, from a float32 or uint16 array, at the cost of one."""
    if data.type.pointee != _FLOAT:
        return _fields(builder, _gather(builder, data, indices, offset, _INT), 16)
    pairs = builder.bitcast(_gather(builder, data, indices, offset, ir.DoubleType()), ir.VectorType(_FLOAT, 2 * WIDTH))
    return [_shuffle(builder, pairs, pairs, list(range(first, 2 * WIDTH, 2))) for first in (0, 1)]


@_instruction(types.UniTuple(_lanes, 4), "array", "lanes", "index")
def gather_bytes(builder: Any, data: Any, pixels: Any, offset: Any) -> Any:
    """The four bytes from array.flat[3 · pixels + offset]."""
    return _fields(builder, _gather(builder, data, pixels, offset, _INT, step=3), 8)


def _block_rows(builder: Any, data: Any, index: Any, stride: Any) -> list[Any]:
    starts = [builder.add(index, builder.mul(stride, stride.type(row))) for row in range(BLOCK_SIDE)]
    return [_address(builder, data, start, BLOCK_SIDE) for start in starts]


@_instruction(_lanes, "array", "index", "index")
def load_block(builder: Any, data: Any, index: Any, stride: Any) -> Any:
    """A 4x4 square of an image whose rows are `stride` apart."""
    a, b, c, d = (builder.load(row, align=4) for row in _block_rows(builder, data, index, stride))
    half = list(range(WIDTH // 2))
    return _shuffle(builder, _shuffle(builder, a, b, half), _shuffle(builder, c, d, half), list(range(WIDTH)))


@_instruction(types.void, "array", "index", "index", "lanes")
def store_block(builder: Any, data: Any, index: Any, stride: Any, values: Any) -> None:
    for first, row in zip(range(0, WIDTH, BLOCK_SIDE), _block_rows(builder, data, index, stride)):
        builder.store(_shuffle(builder, values, values, list(range(first, first + BLOCK_SIDE))), row, align=4)


@_instruction(types.UniTuple(_lanes, WIDTH), "tuple")
def transpose(builder: Any, rows: list[Any]) -> list[Any]:
    """Sixteen rows as sixteen columns, by four perfect shuffles."""
    half = WIDTH // 2
    zipped = [[first + number // 2 + number % 2 * WIDTH for number in range(WIDTH)] for first in (0, half)]
    for _ in range(4):
        rows = [_shuffle(builder, a, b, order) for a, b in zip(rows[:half], rows[half:]) for order in zipped]
    return rows


@_instruction(_lanes, "tuple")
def totals(builder: Any, rows: list[Any]) -> Any:
    """The sum of row k in lane k, for up to sixteen rows. Far cheaper than summing each row alone."""
    even, odd = list(range(0, 2 * WIDTH, 2)), list(range(1, 2 * WIDTH, 2))
    for _ in range(4):
        pairs = zip(rows[::2], [*rows[1::2], _ZEROS])
        rows = [builder.fadd(_shuffle(builder, a, b, even), _shuffle(builder, a, b, odd)) for a, b in pairs]
    return rows[0]


@_instruction(types.void, "array", "index")
def prefetch(builder: Any, data: Any, index: Any) -> None:
    address = builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
    read, keep_close, is_data = _INT(0), _INT(3), _INT(1)
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, read, keep_close, is_data])


@_instruction(types.CPointer(types.float32), "index")
def floats_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _FLOAT.as_pointer())


@_instruction(types.CPointer(types.uint8), "index")
def bytes_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, ir.IntType(8).as_pointer())


@_instruction(types.float32, "lanes")
def least(builder: Any, values: Any) -> Any:
    """Of values that are not NaN."""
    kind, name = ir.FunctionType(_FLOAT, [_FLOATS]), "llvm.vector.reduce.fmin.v16f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [values], fastmath=("nnan",))


@_instruction(types.int64, "index")
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_instruction(types.int64, "index")
def lowest_set_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))


@_instruction(types.void)
def align_stack(builder: Any) -> None:
    """Call first in a kernel that runs out of registers, so that no spilled value straddles two cache lines."""
    slot = cgutils.alloca_once(builder, _FLOATS)
    slot.align = 4 * WIDTH
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)
