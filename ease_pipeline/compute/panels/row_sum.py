"""This is the innermost loop of ranking.

It is written in LLVM's terms, since numba alone would keep the sums in memory and not in registers.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROW_BYTES = 256
PANEL_WIDTH = ROW_BYTES // 4  # A row of a panel holds this many float32 values.


def data_of(context: Any, builder: Any, signature: Any, arguments: Any, index: int) -> Any:
    """Give a pointer to the first element of an array argument."""
    return context.make_array(signature.args[index])(context, builder, arguments[index]).data


def broadcast(builder: Any, scalar: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


def _sum_panel_rows(
    typing_context: Any, panel: Any, items: Any, values: Any, start: Any, stop: Any, bias: Any, bar: Any, sums: Any
) -> Any:
    """Set sums = bias + Σ values[e] · panel[items[e]] over start ≤ e < stop. Return a bit for each sum ≥ bar."""
    width = ROW_BYTES * 8 // panel.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(panel.dtype), width)
        data = partial(data_of, context, builder, signature, arguments)

        def vectors(index: int) -> Any:
            return builder.bitcast(data(index), vector.as_pointer())

        rows, indices, factors = vectors(0), data(1), data(2)
        total = cgutils.alloca_once_value(builder, builder.load(vectors(5), align=4))
        with cgutils.for_range(builder, arguments[4], start=arguments[3]) as loop:
            item = builder.load(builder.gep(indices, [loop.index]))
            row = builder.load(builder.gep(rows, [item]), align=4)
            value = builder.load(builder.gep(factors, [loop.index]))
            factor = broadcast(builder, context.cast(builder, value, values.dtype, panel.dtype), width)
            product = builder.fmul(row, factor, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        result = builder.load(total)
        builder.store(result, vectors(7), align=4)
        reached = builder.fcmp_ordered(">=", result, broadcast(builder, arguments[6], width))
        return builder.zext(builder.bitcast(reached, ir.IntType(width)), ir.IntType(64))

    return types.uint64(panel, items, values, types.int64, types.int64, bias, panel.dtype, sums), generate


def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.uint64), generate


sum_panel_rows: Any = intrinsic(_sum_panel_rows)
lowest_bit: Any = intrinsic(_lowest_bit)
