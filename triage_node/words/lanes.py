"""Vectors of neighbouring pixels, for numba kernels.

`Lanes` is an LLVM vector with Python's arithmetic operators, which LLVM lowers to AVX-512, AVX2
or NEON. Loads and stores check no bounds.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
#: How many 32-bit lanes the kernels take a register to hold.
REGISTER = 16 if "+avx512bw" in _FEATURES else 8

_I16, _I32, _F32 = ir.IntType(16), ir.IntType(32), ir.FloatType()


class Lanes(types.Type):  # type: ignore[misc]
    """`count` values of float32 or int32."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.llvm = ir.VectorType(_F32 if dtype == types.float32 else _I32, count)
        super().__init__(f"Lanes({dtype}, {count})")


register_model(Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, lanes.llvm))


def _pick(builder: Any, vector: Any, lanes: Any, second: Any = None) -> Any:
    mask = list(lanes)
    return builder.shuffle_vector(vector, second or vector, ir.VectorType(_I32, len(mask))(mask))


def _split(builder: Any, vector: Any, count: int) -> list[Any]:
    starts = range(0, vector.type.count, count)
    return [_pick(builder, vector, range(start, start + count)) for start in starts]


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [_pick(builder, a, range(2 * a.type.count), b) for a, b in pairs]
    return parts[0]


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """Fill `lanes` with a scalar, or with copies of a narrower vector."""
    if not isinstance(kind, Lanes):
        scalar = context.cast(builder, value, kind, lanes.dtype)
        value = builder.insert_element(Lanes(lanes.dtype, 1).llvm(None), scalar, _I32(0))
    return _pick(builder, value, (lane % value.type.count for lane in range(lanes.count)))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call one of LLVM's own intrinsics, which are named for the type that they work on."""
    vector = values[0].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    return _call(builder, f"llvm.{name}.{suffix}", result, *values)


def _lanewise(on_floats: Any, on_integers: Any = None) -> Any:
    """An operation on each lane of its first operand. The second may be a scalar."""

    @intrinsic
    def operation(typer: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            step = on_floats if left.dtype == types.float32 else on_integers
            return step(builder, values[0], _spread(context, builder, values[1], right, left))

        return left(left, right), emit

    return operation


def _operator(symbol: Any, operation: Any) -> None:
    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures
        return (lambda left, right: operation(left, right)) if isinstance(left, Lanes) else None


_FUSE = ["contract"]
_operator(operator.add, _lanewise(lambda b, x, y: b.fadd(x, y, flags=_FUSE)))
_operator(operator.sub, _lanewise(lambda b, x, y: b.fsub(x, y, flags=_FUSE)))
_operator(operator.mul, _lanewise(lambda b, x, y: b.fmul(x, y, flags=_FUSE)))
_operator(operator.truediv, _lanewise(ir.IRBuilder.fdiv))
_operator(operator.and_, _lanewise(None, ir.IRBuilder.and_))
_operator(operator.or_, _lanewise(None, ir.IRBuilder.or_))

minimum = _lanewise(
    lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y),
    lambda b, x, y: b.select(b.icmp_signed("<", x, y), x, y),
)
maximum = _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, array, index)


def _rows(context: Any, builder: Any, signature: Any, values: Any, rows: int, row: Lanes) -> Any:
    """Pointers to `rows` runs of lanes, one below the other, from `array[index]` on."""
    index = cgutils.unpack_tuple(builder, values[1])
    for down in range(rows):
        below = [*index[:-2], builder.add(index[-2], index[-2].type(down)), index[-1]]
        address = _address(context, builder, signature.args[0], values[0], below)
        yield builder.bitcast(address, row.llvm.as_pointer())


@intrinsic(prefer_literal=True)
def load(typer: Any, array: Any, index: Any, rows: Any, columns: Any) -> Any:
    """The tile of `rows` × `columns` whose top left is `array[index]`; `rows` is 1, 2, 4, ..."""
    row = Lanes(array.dtype, columns.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _rows(context, builder, signature, values, rows.literal_value, row)
        return _join(builder, [builder.load(pointer, align=4) for pointer in pointers])

    index = types.UniTuple(types.intp, len(index))
    return Lanes(row.dtype, rows.literal_value * row.count)(array, index, rows, columns), emit


@intrinsic(prefer_literal=True)
def store(typer: Any, array: Any, index: Any, rows: Any, tile: Any) -> Any:
    """The reverse of `load`."""
    row = Lanes(tile.dtype, tile.count // rows.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = _rows(context, builder, signature, values, rows.literal_value, row)
        for part, pointer in zip(_split(builder, values[3], row.count), pointers, strict=True):
            builder.store(part, pointer, align=4)

    return types.none(array, types.UniTuple(types.intp, len(index)), rows, tile), emit


@intrinsic(prefer_literal=True)
def gather(typer: Any, array: Any, index: Any, count: Any) -> Any:
    """One value from each of the first `count` planes, at the row and column of `index`."""
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        y, x = cgutils.unpack_tuple(builder, values[1])
        vector = lanes.llvm(None)
        for k in range(lanes.count):
            value = builder.load(_address(context, builder, array, values[0], [y.type(k), y, x]))
            vector = builder.insert_element(vector, value, _I32(k))
        return vector

    return lanes(array, types.UniTuple(types.intp, 2), count), emit


@intrinsic(prefer_literal=True)
def spread(typer: Any, value: Any, count: Any) -> Any:
    """`count` lanes, filled with a scalar or with copies of a narrower vector."""
    lanes = Lanes(getattr(value, "dtype", value), count.literal_value)
    return lanes(value, count), lambda c, b, s, values: _spread(c, b, values[0], value, lanes)


@intrinsic(prefer_literal=True)
def repeat(typer: Any, value: Any, times: Any) -> Any:
    """`(value,) * times`. A tuple of vectors stays in registers, where an array would not."""
    result = types.UniTuple(value, times.literal_value)
    return result(value, times), lambda c, b, s, v: c.make_tuple(b, result, v[:1] * result.count)


@intrinsic
def push(typer: Any, vectors: Any, last: Any) -> Any:
    """`(*vectors[1:], last)`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kept = cgutils.unpack_tuple(builder, values[0])[1:]
        return context.make_tuple(builder, vectors, [*kept, values[1]])

    return vectors(vectors, last), emit


@intrinsic
def add_scaled(typer: Any, sums: Any, vector: Any, weights: Any, row: Any) -> Any:
    """The tuple of `sums[k] + vector * weights[row, k]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        totals = []
        for k, total in enumerate(cgutils.unpack_tuple(builder, values[0])):
            at = _address(context, builder, weights, values[2], [values[3], values[3].type(k)])
            weight = _spread(context, builder, builder.load(at), weights.dtype, vector)
            totals.append(_llvm(builder, "fmuladd", vector.llvm, values[1], weight, total))
        return context.make_tuple(builder, sums, totals)

    return sums(sums, vector, weights, types.intp), emit


@intrinsic
def sqrt(typer: Any, vector: Any) -> Any:
    return vector(vector), lambda c, builder, s, v: _llvm(builder, "sqrt", vector.llvm, v[0])


@intrinsic
def to_float(typer: Any, vector: Any) -> Any:
    result = Lanes(types.float32, vector.count)
    return result(vector), lambda c, builder, s, values: builder.sitofp(values[0], result.llvm)


@intrinsic
def all_below(typer: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        below = builder.fcmp_ordered("<", *values)
        return _llvm(builder, "vector.reduce.and", ir.IntType(1), below)

    return types.boolean(left, right), emit


@intrinsic
def pack(typer: Any, low: Any, high: Any) -> Any:
    """Round two float vectors to 16-bit integers, and hold each pair in one 32-bit lane."""
    result = Lanes(types.int32, low.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (builder.fptosi(_llvm(builder, "rint", low.llvm, v), result.llvm) for v in values)
        return builder.or_(builder.and_(a, result.llvm(0xFFFF)), builder.shl(b, result.llvm(16)))

    return result(low, high), emit


def _dot(builder: Any, left: Any, right: Any) -> Any:
    """`left.low * right.low + left.high * right.high` in each lane of one register."""
    halves = [builder.bitcast(value, ir.VectorType(_I16, 2 * REGISTER)) for value in (left, right)]
    if "+avx2" in _FEATURES:
        # LLVM would find PMADDWD in the portable form, but not once it has hoisted half of it.
        name = "llvm.x86.avx512.pmaddw.d.512" if REGISTER == 16 else "llvm.x86.avx2.pmadd.wd"
        return _call(builder, name, left.type, *halves)
    products = builder.mul(*(builder.sext(h, ir.VectorType(_I32, 2 * REGISTER)) for h in halves))
    return builder.add(*(_pick(builder, products, range(i, 2 * REGISTER, 2)) for i in (0, 1)))


@intrinsic
def add_dots(typer: Any, total: Any, pairs: Any, weights: Any, index: Any) -> Any:
    """`total` plus the dot product of a tuple of packed pairs with `weights[index]` onwards."""
    register = Lanes(types.int32, REGISTER)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        index = cgutils.unpack_tuple(builder, values[3])
        first = _address(context, builder, weights, values[2], index)
        totals = _split(builder, values[0], REGISTER)
        for k, pair in enumerate(cgutils.unpack_tuple(builder, values[1])):
            weight = builder.load(builder.gep(first, [_I32(k)]))
            weight = _spread(context, builder, weight, weights.dtype, register)
            dots = [_dot(builder, part, weight) for part in _split(builder, pair, REGISTER)]
            totals = [builder.add(*both) for both in zip(totals, dots, strict=True)]
        return _join(builder, totals)

    return total(total, pairs, weights, types.UniTuple(types.intp, len(index))), emit
