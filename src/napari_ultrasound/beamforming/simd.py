"""Fixed-width float32 vectors for numba, which cannot otherwise keep a running sum in vector registers.

LLVM maps them onto whatever the processor has: AVX-512, AVX2 or NEON.
"""

from typing import Any

from llvmlite import ir
from numba import types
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


@compiled
def add_scaled(typing: Any, total: Any, vector: Any, factor: Any) -> Any:
    """total + vector × factor"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(total.llvm, None), args[2], ir.IntType(32)(0))
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), total.llvm.count), None)
        factors = builder.shuffle_vector(first, first, everywhere)
        return builder.fadd(args[0], builder.fmul(args[1], factors, flags=FAST), flags=FAST)

    return total(total, vector, types.float32), emit


@compiled
def times_i(typing: Any, vector: Any) -> Any:
    """i × vector, read as (real, imaginary) pairs."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = vector.llvm.count
        picks = [(k ^ 1) + (0 if k % 2 else width) for k in range(width)]
        mask = ir.Constant(ir.VectorType(ir.IntType(32), width), picks)
        return builder.shuffle_vector(args[0], builder.fneg(args[0]), mask)

    return vector(vector), emit
