"""This module transposes a square of numbers in registers. Each of its sides is one cache line.

It is written in LLVM's terms, since numba alone would move one number at a time.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ease_pipeline.compute.prefetch import LINE_WIDTH
from ease_pipeline.compute.vectors import broadcast, data_of


def _transpose_square(typing_context: Any, source: Any, rows: Any, scale: Any, panel: Any, top: Any, left: Any) -> Any:
    """Set panel[top + i, left + j] = scale[left + j] · source[rows[left + j], top + i], within one square."""
    if any((array.dtype, array.layout) != (types.float32, "C") for array in (source, scale, panel)):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, (first_row, first_lane) = ir.VectorType(ir.FloatType(), LINE_WIDTH), arguments[4:]

        def line(index: int, row: Any, column: Any) -> Any:
            kind = signature.args[index]
            array = context.make_array(kind)(context, builder, arguments[index])
            pointer = cgutils.get_item_pointer(context, builder, kind, array, [row, column])
            return builder.bitcast(pointer, vector.as_pointer())

        def of_lane(index: int, lane: int) -> Any:
            data = data_of(context, builder, signature, arguments, index)
            return builder.load(builder.gep(data, [builder.add(first_lane, first_lane.type(lane))]))

        lines = [
            builder.fmul(
                builder.load(line(0, builder.sext(of_lane(1, lane), first_row.type), first_row), align=4),
                broadcast(builder, of_lane(2, lane), LINE_WIDTH),
            )
            for lane in range(LINE_WIDTH)
        ]
        half = LINE_WIDTH // 2
        masks = [
            ir.VectorType(ir.IntType(32), LINE_WIDTH)(
                [start + at // 2 + at % 2 * LINE_WIDTH for at in range(LINE_WIDTH)]
            )
            for start in (0, half)
        ]
        for _ in range(half.bit_length()):  # Interleaving the halves log₂(LINE_WIDTH) times transposes them.
            lines = [builder.shuffle_vector(lines[at], lines[at + half], mask) for at in range(half) for mask in masks]
        for at, square_row in enumerate(lines):
            builder.store(square_row, line(3, builder.add(first_row, first_row.type(at)), first_lane), align=4)

    return types.void(source, rows, scale, panel, types.int64, types.int64), generate


transpose_square: Any = intrinsic(_transpose_square)
