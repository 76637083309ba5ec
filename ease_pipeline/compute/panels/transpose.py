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

# These are the places of the arrays among the arguments of `transpose_square`.
SOURCE = 0
ROWS = 1
SCALE = 2
PANEL = 3


def _interleaving(start: int) -> Any:
    """Make the mask that takes lanes from two lines in turn, from the lane `start` of each on."""
    lanes = []
    for lane in range(start, start + LINE_WIDTH // 2):
        lanes += [lane, LINE_WIDTH + lane]
    return ir.VectorType(ir.IntType(32), LINE_WIDTH)(lanes)


def _transpose_square(typing_context: Any, source: Any, rows: Any, scale: Any, panel: Any, top: Any, left: Any) -> Any:
    """Set panel[top + i, left + j] = scale[left + j] · source[rows[left + j], top + i], within one square."""
    if any(array.dtype != types.float32 or array.layout != "C" for array in (source, scale, panel)):
        return None  # numba then reports that no version of this function takes such arrays.

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), LINE_WIDTH)
        first_row, first_lane = arguments[4:]

        def line(index: int, row: Any, column: Any) -> Any:
            kind = signature.args[index]
            array = context.make_array(kind)(context, builder, arguments[index])
            pointer = cgutils.get_item_pointer(context, builder, kind, array, [row, column])
            return builder.bitcast(pointer, vector.as_pointer())

        def of_lane(index: int, lane: int) -> Any:
            data = data_of(context, builder, signature, arguments, index)
            return builder.load(builder.gep(data, [builder.add(first_lane, first_lane.type(lane))]))

        lines = []
        for lane in range(LINE_WIDTH):
            source_row = builder.sext(of_lane(ROWS, lane), first_row.type)
            numbers = builder.load(line(SOURCE, source_row, first_row), align=4)
            lines.append(builder.fmul(numbers, broadcast(builder, of_lane(SCALE, lane), LINE_WIDTH)))

        half = LINE_WIDTH // 2
        masks = [_interleaving(0), _interleaving(half)]
        for _ in range(half.bit_length()):  # Interleaving the halves log₂(LINE_WIDTH) times transposes them.
            interleaved = []
            for at in range(half):
                interleaved += [builder.shuffle_vector(lines[at], lines[at + half], mask) for mask in masks]
            lines = interleaved
        for at, square_row in enumerate(lines):
            builder.store(square_row, line(PANEL, builder.add(first_row, first_row.type(at)), first_lane), align=4)

    return types.void(source, rows, scale, panel, types.int64, types.int64), generate


transpose_square: Any = intrinsic(_transpose_square)
