"""This is the innermost loop of ranking.

It is written in LLVM's terms, since numba alone would keep the sums in memory and not in registers.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ease_pipeline.compute.prefetch import CACHE_LINE
from ease_pipeline.compute.vectors import broadcast, data_of, mask_of_reaching

ROW_BYTES = 256  # A panel's row takes this many bytes, so that its sums fit the processor's registers.
PANEL_WIDTH = ROW_BYTES // 4  # A row holds this many float32 values.


def _summing(size: int) -> Any:
    """Make the loop that sums so many bytes of each row."""

    def sum_rows(
        typing_context: Any,
        panel: Any,
        lane: Any,
        items: Any,
        values: Any,
        start: Any,
        stop: Any,
        bias: Any,
        bar: Any,
        sums: Any,
    ) -> Any:
        """Set sums = bias + Σ values[e] · panel[items[e]] over start ≤ e < stop, from that lane on.

        Return a bit for each of those lanes whose sum is at least the bar.
        """
        width = size * 8 // panel.dtype.bitwidth

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            _, first_lane, _, _, first_entry, end_entry, _, bar_value, _ = arguments
            data = partial(data_of, context, builder, signature, arguments)
            vector = ir.VectorType(context.get_value_type(panel.dtype), width)

            def from_first_lane(pointer: Any) -> Any:
                return builder.bitcast(builder.gep(pointer, [first_lane]), vector.as_pointer())

            panel_data = from_first_lane(data(0))
            items_data = data(2)
            values_data = data(3)
            bias_data = from_first_lane(data(6))
            sums_data = from_first_lane(data(8))

            rows = builder.bitcast(panel_data, ir.ArrayType(vector, ROW_BYTES // size).as_pointer())
            total = cgutils.alloca_once_value(builder, builder.load(bias_data, align=4))
            with cgutils.for_range(builder, end_entry, start=first_entry) as loop:
                item = builder.load(builder.gep(items_data, [loop.index]))
                row = builder.load(builder.gep(rows, [item, ir.IntType(32)(0)]), align=4)
                value = builder.load(builder.gep(values_data, [loop.index]))
                factor = broadcast(builder, context.cast(builder, value, values.dtype, panel.dtype), width)
                product = builder.fmul(row, factor, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
            result = builder.load(total)
            builder.store(result, sums_data, align=4)
            return builder.shl(mask_of_reaching(builder, result, bar_value), first_lane)

        whole = types.int64
        return types.uint64(panel, whole, items, values, whole, whole, bias, panel.dtype, sums), generate

    return intrinsic(sum_rows)


sum_panel_rows = _summing(ROW_BYTES)
sum_panel_line = _summing(CACHE_LINE)
