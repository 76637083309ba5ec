"""These are the pieces that kernels need to work on a processor's vectors, in LLVM's terms."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

MASK_BITS = 64


def data_of(context: Any, builder: Any, signature: Any, arguments: Any, index: int) -> Any:
    """Give a pointer to the first element of an array argument."""
    return context.make_array(signature.args[index])(context, builder, arguments[index]).data


def broadcast(builder: Any, scalar: Any, width: int) -> Any:
    """Make a vector that has the scalar in each of its lanes."""
    first = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


def mask_of_reaching(builder: Any, vector: Any, bar: Any) -> Any:
    """Give 64 bits, with one set for each lane that is at least the bar."""
    reached = builder.fcmp_ordered(">=", vector, broadcast(builder, bar, vector.type.count))
    return builder.zext(builder.bitcast(reached, ir.IntType(vector.type.count)), ir.IntType(MASK_BITS))


def _reaching(typing_context: Any, scores: Any, start: Any, bar: Any) -> Any:
    """Return a bit for each of the MASK_BITS scores from `start` on that is at least the bar."""
    if scores.dtype != types.float32 or scores.layout != "C":
        return None  # numba then reports that no version of this function takes such an array.

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, start_value, bar_value = arguments
        first = builder.gep(data_of(context, builder, signature, arguments, 0), [start_value])
        vector = builder.load(builder.bitcast(first, ir.VectorType(ir.FloatType(), MASK_BITS).as_pointer()), align=4)
        return mask_of_reaching(builder, vector, bar_value)

    return types.uint64(scores, types.int64, types.float32), generate


def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set. At least one must be."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_never_zero = ir.IntType(1)(1)
        return builder.cttz(arguments[0], is_never_zero)

    return types.int64(types.uint64), generate


reaching: Any = intrinsic(_reaching)
lowest_bit: Any = intrinsic(_lowest_bit)
