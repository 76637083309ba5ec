"""These kernels ask the processor for a sparse row ahead of its turn.

Kernels that hop between short rows would otherwise wait on memory.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ease_pipeline.compute.kernels import kernel_part
from ease_pipeline.compute.matrices import Rows

ROWS_AHEAD = 6  # A row is asked for this many turns before it is needed.
CACHE_LINE = 64  # A cache line holds this many bytes.
LINE_WIDTH = CACHE_LINE // 4  # A cache line holds this many float32 or int32 values.
MOST_ENTRIES = 64  # The processor follows a longer row by itself.

# These are the arguments of LLVM's prefetch.
FOR_READING = 0
KEEP_IN_ALL_CACHES = 3
DATA_CACHE = 1


def emit_prefetch(builder: Any, pointer: Any) -> None:
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    address = builder.bitcast(pointer, cgutils.voidptr_t)
    builder.call(function, [address, word(FOR_READING), word(KEEP_IN_ALL_CACHES), word(DATA_CACHE)])


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Ask for the element at that place of the flattened array. A place beyond the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        emit_prefetch(builder, builder.gep(data, [arguments[1]]))

    return types.void(array, types.int64), generate


prefetch: Any = intrinsic(_prefetch)


@kernel_part
def prefetch_entries(rows: Rows, start: int, stop: int) -> None:
    _, indices, values = rows
    for at in range(start, min(stop, start + MOST_ENTRIES) + LINE_WIDTH - 1, LINE_WIDTH):
        prefetch(indices, at)
        prefetch(values, at)


@kernel_part
def prefetch_row(rows: Rows, row: int) -> None:
    starts = rows[0]
    prefetch_entries(rows, starts[row], starts[row + 1])
