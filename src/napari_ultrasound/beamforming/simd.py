"""Fixed-width float32 vectors for numba, which cannot otherwise keep a running sum in vector registers.

LLVM maps them onto whatever the processor has: AVX-512, AVX2 or NEON.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

FAST = ("contract",)
#: numba drops each function's first parameter, which its type hints do not know.
compiled: Any = intrinsic


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.llvm = ir.VectorType(ir.FloatType(), width)
        super().__init__(f"Vector{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector: Vector) -> Any:
    start = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [index]), vector.llvm.as_pointer())


@compiled
def zeros(typing: Any, like: Any) -> Any:
    """Zeros, as many as the tuple `like` is long."""
    vector = Vector(len(like))
    return vector(like), lambda *_: ir.Constant(vector.llvm, None)


@compiled
def load(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """array[index:][:width of `like`], unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], like), align=4)

    return like(array, types.intp, like), emit


@compiled
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], vector), align=4)

    return types.void(array, types.intp, vector), emit


def _picked(builder: Any, first: Any, second: Any, picks: Iterable[int]) -> Any:
    """The items at these places in two vectors that are laid end to end."""
    picks = list(picks)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks))


def _everywhere(builder: Any, value: Any, vector: Vector) -> Any:
    first = builder.insert_element(ir.Constant(vector.llvm, None), value, ir.IntType(32)(0))
    return _picked(builder, first, first, [0] * vector.llvm.count)


def _add_product(builder: Any, total: Any, first: Any, second: Any) -> Any:
    return builder.fadd(total, builder.fmul(first, second, flags=FAST), flags=FAST)


@compiled
def times(typing: Any, first: Any, second: Any) -> Any:
    return first(first, second), lambda context, builder, signature, args: builder.fmul(*args)


@compiled
def add_product(typing: Any, total: Any, first: Any, second: Any) -> Any:
    """total + first × second"""
    return total(total, first, second), lambda context, builder, signature, args: _add_product(builder, *args)


@compiled
def add_scaled(typing: Any, total: Any, vector: Any, factor: Any) -> Any:
    """total + vector × factor"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _add_product(builder, args[0], args[1], _everywhere(builder, args[2], total))

    return total(total, vector, types.float32), emit


@compiled
def between(typing: Any, first: Any, second: Any, fraction: Any) -> Any:
    """first + (second − first) × fraction"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _add_product(builder, args[0], builder.fsub(args[1], args[0]), _everywhere(builder, args[2], first))

    return first(first, second, types.float32), emit


@compiled
def gather_pairs(typing: Any, array: Any, starts: Any, index: Any) -> Any:
    """Two complex numbers from each of the four places starts[index:][:4] in the array, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = context.make_array(starts)(context, builder, args[1]).data
        pairs = []
        for offset in range(4):
            place = builder.load(builder.gep(places, [builder.add(args[2], args[2].type(offset))]))
            pairs.append(builder.load(_address(context, builder, array, args[0], place, Vector(4)), align=4))
        halves = _picked(builder, pairs[0], pairs[1], range(8)), _picked(builder, pairs[2], pairs[3], range(8))
        return _picked(builder, *halves, range(16))

    return Vector(16)(array, starts, types.intp), emit


@compiled
def pair_weights(typing: Any, first: Any, second: Any, index: Any) -> Any:
    """What to multiply `gather_pairs` by: first[index:][:4] for the first of each pair, and second for the other."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        early = builder.load(_address(context, builder, first, args[0], args[2], Vector(4)), align=4)
        late = builder.load(_address(context, builder, second, args[1], args[2], Vector(4)), align=4)
        return _picked(builder, early, late, [pair + side for pair in range(4) for side in (0, 0, 4, 4)])

    return Vector(16)(first, second, types.intp), emit


@compiled
def transpose_8(typing: Any, source: Any, corner: Any, target: Any, target_corner: Any) -> Any:
    """Copy 8 × 8 complex numbers from source (a, ·, b) to target (·, b, a). Both last axes must be contiguous."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        row = ir.VectorType(ir.DoubleType(), 8)

        def rows_at(array_type: Any, array: Any, indices: Any, axis: int) -> Iterator[Any]:
            held = context.make_array(array_type)(context, builder, array)
            strides = cgutils.unpack_tuple(builder, held.strides)
            start = held.data
            for stride, position in zip(strides, cgutils.unpack_tuple(builder, indices)):
                start = cgutils.pointer_add(builder, start, builder.mul(stride, position))
            for step in range(8):
                offset = builder.mul(strides[axis], strides[axis].type(step))
                yield cgutils.pointer_add(builder, start, offset, row.as_pointer())

        rows = [builder.load(address, align=4) for address in rows_at(source, args[0], args[1], 0)]
        # Three rounds of interleaving the first four rows with the last four are a transposition.
        for _ in range(3):
            rows = [
                _picked(builder, rows[top], rows[top + 4], [half + k + side for k in range(4) for side in (0, 8)])
                for top in range(4)
                for half in (0, 4)
            ]
        for values, address in zip(rows, rows_at(target, args[2], args[3], 1)):
            builder.store(values, address, align=4)

    index = types.UniTuple(types.intp, 3)
    return types.void(source, index, target, index), emit


@compiled
def times_i(typing: Any, vector: Any) -> Any:
    """i × vector, read as (real, imaginary) pairs."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = vector.llvm.count
        picks = [(k ^ 1) + (0 if k % 2 else width) for k in range(width)]
        return _picked(builder, args[0], builder.fneg(args[0]), picks)

    return vector(vector), emit
