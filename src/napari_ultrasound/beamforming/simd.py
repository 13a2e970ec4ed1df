"""Fixed-width float32 vectors for numba, which cannot otherwise keep a running sum in vector registers.

Vectors add, subtract, multiply and divide with each other and with numbers. LLVM maps them onto whatever the
processor has: AVX-512, AVX2, SSE or NEON. No access to an array is checked.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

#: numba drops each function's first parameter, which its type hints do not know.
compiled: Any = intrinsic
INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        self.llvm = ir.VectorType(ir.FloatType(), width)
        super().__init__(f"Vector{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, llvm_type: Any) -> Any:
    start = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [index]), llvm_type.as_pointer())


def _picked(builder: Any, first: Any, second: Any, picks: Iterable[int]) -> Any:
    """The items at these places in two vectors that are laid end to end."""
    picks = list(picks)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(picks)), picks))


def _elementwise(emit: Callable[..., Any]) -> Any:
    """A function of two vectors. A number in the place of one stands for a vector that is full of it."""

    def typed(typing: Any, first: Any, second: Any) -> Any:
        vector = first if isinstance(first, Vector) else second

        def as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
            if isinstance(kind, Vector):
                return value
            number = context.cast(builder, value, kind, types.float32)
            alone = builder.insert_element(ir.Constant(vector.llvm, None), number, INT32(0))
            return _picked(builder, alone, alone, [0] * vector.width)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, *(as_vector(context, builder, *pair) for pair in zip(signature.args, args)))

        return vector(first, second), generate

    return compiled(typed)


def _define_operator(symbol: Any, instruction: str) -> None:
    # "contract" lets a product and a sum become one instruction.
    apply = _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))

    @overload(symbol)
    def for_vectors(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if isinstance(a, Vector) or isinstance(b, Vector) else None


for _symbols, _instruction in (
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub,), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv,), "fdiv"),
):
    for _symbol in _symbols:
        _define_operator(_symbol, _instruction)


def _from_llvm(name: str) -> Any:
    def typed(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = ir.FunctionType(vector.llvm, [vector.llvm])
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{vector.width}f32"), args
            )

        return vector(vector), generate

    return compiled(typed)


sqrt = _from_llvm("sqrt")
floor = _from_llvm("floor")
absolute = _from_llvm("fabs")
minimum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
#: 1 where the first is at most the second, and 0 elsewhere.
at_most = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<=", a, b), a.type(1.0), a.type(0.0)))


@compiled
def zeros(typing: Any, like: Any) -> Any:
    """Zeros, as many as the tuple `like` is long."""
    vector = Vector(len(like))
    return vector(like), lambda *_: ir.Constant(vector.llvm, None)


@compiled
def load(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """As many values as the vector `like` has, from this flat index on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], like.llvm), align=4)

    return like(array, types.intp, like), generate


@compiled
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the vector from this flat index on. An array of int32 gets its whole parts."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        is_whole = array.dtype == types.int32
        values = builder.fptosi(args[2], ir.VectorType(INT32, vector.width)) if is_whole else args[2]
        builder.store(values, _address(context, builder, array, args[0], args[1], values.type), align=4)

    return types.void(array, types.intp, vector), generate


@compiled
def prefetch(typing: Any, address: Any) -> Any:
    """Start to bring the memory at this address into the second-level cache. Any address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, INT32(0), INT32(2), INT32(1)])

    return types.void(types.intp), generate


@compiled
def times_i(typing: Any, vector: Any) -> Any:
    """i × vector, read as (real, imaginary) pairs."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picks = [(k ^ 1) + (0 if k % 2 else vector.width) for k in range(vector.width)]
        return _picked(builder, args[0], builder.fneg(args[0]), picks)

    return vector(vector), generate


def _addresses_of_fours(context: Any, builder: Any, array: Any, starts: Any, args: Any) -> Iterator[Any]:
    for place in range(16):
        at = builder.add(args[3], args[3].type(place))
        start = builder.sext(builder.load(_address(context, builder, starts, args[2], at, INT32)), at.type)
        yield _address(context, builder, array, args[0], builder.add(args[1], start), Vector(4).llvm)


@compiled
def gather_fours(typing: Any, array: Any, offset: Any, starts: Any, index: Any) -> Any:
    """Four values from each of the 16 places offset + starts[index:][:16]: the first of each, the second, and so on."""
    vector = Vector(16)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def joined(first: Any, second: Any) -> Any:
            return _picked(builder, first, second, range(2 * first.type.count))

        fours = [builder.load(at, align=4) for at in _addresses_of_fours(context, builder, array, starts, args)]
        rows = [joined(joined(fours[k], fours[k + 4]), joined(fours[k + 8], fours[k + 12])) for k in range(4)]
        return context.make_tuple(builder, signature.return_type, _transposed(builder, rows))

    return types.UniTuple(vector, 4)(array, types.intp, starts, types.intp), generate


@compiled
def add_fours(typing: Any, array: Any, offset: Any, starts: Any, index: Any, vectors: Any) -> Any:
    """The adjoint of `gather_fours`: add four vectors to those places, which may repeat."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        rows = _transposed(builder, cgutils.unpack_tuple(builder, args[4]))
        for place, at in enumerate(_addresses_of_fours(context, builder, array, starts, args)):
            square, row = divmod(place, 4)
            four = _picked(builder, rows[row], rows[row], range(4 * square, 4 * square + 4))
            builder.store(builder.fadd(builder.load(at, align=4), four), at, align=4)

    return types.void(array, types.intp, starts, types.intp, vectors), generate


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose each square that n vectors hold side by side, by interleaving the first half of them with the rest."""
    size, width = len(rows), rows[0].type.count
    picks = [
        [square + half + k + side for square in range(0, width, size) for k in range(size // 2) for side in (0, width)]
        for half in (0, size // 2)
    ]
    for _ in range(size.bit_length() - 1):
        rows = [_picked(builder, rows[top], rows[top + size // 2], pick) for top in range(size // 2) for pick in picks]
    return rows


@compiled
def transpose_8(typing: Any, source: Any, corner: Any, target: Any, target_corner: Any) -> Any:
    """Copy 8 × 8 complex numbers from source (a, ·, b) to target (·, b, a). Both last axes must be contiguous."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def rows_at(array_type: Any, array: Any, indices: Any, axis: int) -> Iterator[Any]:
            held = context.make_array(array_type)(context, builder, array)
            strides = cgutils.unpack_tuple(builder, held.strides)
            start = held.data
            for stride, position in zip(strides, cgutils.unpack_tuple(builder, indices)):
                start = cgutils.pointer_add(builder, start, builder.mul(stride, position))
            for step in range(8):
                offset = builder.mul(strides[axis], strides[axis].type(step))
                yield cgutils.pointer_add(builder, start, offset, ir.VectorType(ir.DoubleType(), 8).as_pointer())

        rows = [builder.load(address, align=4) for address in rows_at(source, args[0], args[1], 0)]
        for values, address in zip(_transposed(builder, rows), rows_at(target, args[2], args[3], 1)):
            builder.store(values, address, align=4)

    index = types.UniTuple(types.intp, 3)
    return types.void(source, index, target, index), generate
