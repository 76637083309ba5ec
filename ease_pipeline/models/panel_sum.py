"""The innermost loop of ranking, in LLVM's terms: numba alone would keep the sums in memory, not in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ease_pipeline.models.prefetch import emit_prefetch

ENTRIES_AHEAD = 32
ROW_BYTES = 256
PANEL_WIDTH = ROW_BYTES // 4  # in float32


def _sum_panel_rows(
    typing_context: Any,
    panel: Any,
    steps: Any,
    items: Any,
    values: Any,
    start: Any,
    stop: Any,
    bias: Any,
    bar: Any,
    sums: Any,
) -> Any:
    """Set sums = bias + Σ values[e] · panel[items[e]] over start ≤ e < stop. Return a bit for each sum ≥ bar.

    A panel of integers has `steps`, one factor for each row. For any other that is None.
    """
    width = ROW_BYTES * 8 // sums.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(sums.dtype), width)

        def data(index: int) -> Any:
            return context.make_array(signature.args[index])(context, builder, arguments[index]).data

        def vectors(index: int) -> Any:
            element = context.get_value_type(signature.args[index].dtype)
            return builder.bitcast(data(index), ir.VectorType(element, width).as_pointer())

        def broadcast(scalar: Any) -> Any:
            first = builder.insert_element(ir.Constant(vector, None), scalar, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), width), None))

        rows, indices, factors = vectors(0), data(2), data(3)
        entries = context.make_array(items)(context, builder, arguments[2]).nitems
        last = builder.sub(entries, entries.type(1))
        total = cgutils.alloca_once_value(builder, builder.load(vectors(6), align=4))
        with cgutils.for_range(builder, arguments[5], start=arguments[4]) as loop:
            item = builder.load(builder.gep(indices, [loop.index]))
            row = builder.load(builder.gep(rows, [item]), align=1)
            factor = context.cast(builder, builder.load(builder.gep(factors, [loop.index])), values.dtype, sums.dtype)
            if steps != types.none:
                ahead = builder.add(loop.index, last.type(ENTRIES_AHEAD))
                ahead = builder.select(builder.icmp_signed("<", ahead, last), ahead, last)
                emit_prefetch(builder, builder.gep(rows, [builder.load(builder.gep(indices, [ahead]))]))
                row = builder.sitofp(row, vector)
                factor = builder.fmul(factor, builder.load(builder.gep(data(1), [item])))
            product = builder.fmul(row, broadcast(factor), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        result = builder.load(total)
        builder.store(result, vectors(8), align=4)
        reached = builder.bitcast(builder.fcmp_ordered(">=", result, broadcast(arguments[7])), ir.IntType(width))
        return builder.zext(reached, ir.IntType(64))

    return types.uint64(panel, steps, items, values, types.int64, types.int64, bias, sums.dtype, sums), generate


def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.uint64), generate


sum_panel_rows: Any = intrinsic(_sum_panel_rows)
lowest_bit: Any = intrinsic(_lowest_bit)
