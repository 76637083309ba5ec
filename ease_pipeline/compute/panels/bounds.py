"""This module bounds a panel's sums from above, with weights of one byte. Those fit a core's own cache, and add up as
integers.

For most users, no item of a panel can enter their list. The bounds show that without reading the panel itself, and
since they only ever skip work, the lists are the same to the last bit.

With weight ≤ step · level for each row, and each history entry's share of Σ value · step as a 16-bit integer, a sum is
at most unit · (Σ ⌊level · share / 256⌋ + 1.5 for each entry). A long history is summed in stretches, each of which may
use all 16 bits, since its unit would else be too coarse.
"""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ease_pipeline.compute.kernels import kernel, summing_kernel
from ease_pipeline.compute.matrices import Matrix, Rows, longest_row
from ease_pipeline.compute.panels.row_sum import PANEL_WIDTH
from ease_pipeline.compute.prefetch import emit_prefetch
from ease_pipeline.compute.topk.heap import ALL_BUT_SIGN
from ease_pipeline.compute.vectors import broadcast, data_of, mask_of_reaching
from ease_pipeline.core.arrays import Array

# The first half of a panel's columns are in the low bytes of these words, and the rest in the high ones.
WORDS = PANEL_WIDTH // 2
LEVELS = 126  # A row's largest weight is this many steps, so that it fits a signed byte even when it is rounded up.
BYTE = 256  # A byte has this many values.
LOW_BYTE = 0xFF
LARGEST_SHARE = 32_767  # One share must fit a signed 16-bit integer.
ALL_SHARES = 60_000  # The shares of one stretch add up to no more than this.
# These keep a row of zeros, and an empty history, from leading to a division by zero.
SMALLEST_WEIGHT = 1e-25
SMALLEST_TOTAL = 1e-300
STRETCH = 64  # Half of ALL_SHARES, and one more for each of so many entries, stays within 16 bits.
LONGEST_HISTORY = 2500  # The margins below cover the rounding of this many entries.
LOST_BY_ENTRY = 1.5  # Rounding down loses at most 1 in an entry's product, and ½ in its share.
# Float32 rounding can move the true sum of n terms by n · 2⁻²⁴ of their sizes. The margins cover that.
LEVEL_MARGIN = 0.05
BIAS_MARGIN = 0.001
ENTRIES_AHEAD = 32  # An entry's row of levels is asked for this many turns before it is needed.
FEWEST_ITEMS = 6000  # A panel with fewer rows fits a core's own cache as it is.
FEWEST_READS = 20  # Each row must be read this often to repay the rounding.


def bounds_help(history: Matrix) -> bool:
    """Say whether bounds are worth their cost, and sound.

    A negative value would turn an upper bound into a lower one.
    """
    items = history.shape[1]
    return bool(items >= FEWEST_ITEMS and history.nnz >= FEWEST_READS * items and history.data.min(initial=0) >= 0)


def raised(bias: Array) -> Array:
    """Raise each bias by a margin, so that rounding cannot put a true score above its bound."""
    return np.asarray(bias + np.float32(BIAS_MARGIN) * np.abs(bias))


@kernel
def round_up(panels: Array, levels: Array, steps: Array, start: int, stop: int) -> None:
    """Round a range of rows up to levels.

    The panels of a batch have the same steps, so that shares are worked out once for all.
    """
    bits = panels.view(np.int32)
    for row in range(start, stop):
        largest = np.int32(0)
        for panel in range(len(panels)):
            for lane in range(PANEL_WIDTH):  # Sizes order as their bits do, and the compiler vectorises integers.
                largest = max(largest, np.int32(bits[panel, row, lane] & ALL_BUT_SIGN))
        steps[row] = max(float(np.int32(largest).view(np.float32)), SMALLEST_WEIGHT) / LEVELS
        factor = np.float32(1) / steps[row]
        margin = np.float32(LEVEL_MARGIN)
        for panel in range(len(panels)):
            for word in range(WORDS):
                low = np.int32(np.ceil(panels[panel, row, word] * factor + margin)) & LOW_BYTE
                # The low byte stays under the high one when that is read, and counts as its fraction.
                fraction = np.float32(low) * np.float32(1 / BYTE)
                high = np.ceil(panels[panel, row, WORDS + word] * factor + margin - fraction)
                levels[panel, row, word] = (np.int32(high) << 8) | low


@summing_kernel
def share_out(history: Rows, steps: Array, shares: Array, units: Array, start: int, stop: int) -> None:
    """Express each history entry as a 16-bit share of its user's total, and give each user the unit of those shares."""
    starts, indices, values = history
    sizes = np.empty(longest_row(starts[start : stop + 1]))
    for user in range(start, stop):
        first = np.uint64(starts[user])
        count = np.uint64(starts[user + 1] - starts[user])
        fullest = SMALLEST_TOTAL  # This becomes the largest total of any stretch.
        largest = np.int64(0)  # This becomes the bits of the largest single size.
        for at in range(count):
            sizes[at] = np.float64(values[first + at]) * steps[np.uint32(indices[first + at])]
        for begin in range(0, count, STRETCH):
            total = 0.0
            for at in range(np.uint64(begin), min(np.uint64(begin + STRETCH), count)):
                total += sizes[at]
                bits = np.float64(sizes[at]).view(np.int64)  # As integers, the compiler vectorises their maximum.
                largest = bits if bits > largest else largest
            fullest = max(fullest, total)
        one_share = max(fullest / ALL_SHARES, np.int64(largest).view(np.float64) / LARGEST_SHARE)
        units[user] = BYTE * one_share
        factor = 1 / one_share
        for at in range(count):
            shares[first + at] = sizes[at] * factor


def _may_reach(
    typing_context: Any, levels: Any, items: Any, shares: Any, start: Any, stop: Any, unit: Any, bias: Any, bar: Any
) -> Any:
    """Return a bit for each column whose bound, over the entries start ≤ e < stop, reaches the bar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        short = ir.VectorType(ir.IntType(16), WORDS)
        wide = ir.VectorType(ir.IntType(32), WORDS)
        real = ir.VectorType(ir.FloatType(), WORDS)
        _, items_value, _, first, end, unit_value, _, bar_value = arguments
        data = partial(data_of, context, builder, signature, arguments)
        rows = builder.bitcast(data(0), short.as_pointer())
        indices = data(1)
        factors = data(2)
        offsets = builder.bitcast(data(6), real.as_pointer())
        last = builder.sub(context.make_array(items)(context, builder, items_value).nitems, first.type(1))

        def row_of(entry: Any) -> Any:
            return builder.gep(rows, [builder.load(builder.gep(indices, [entry]))])

        def least(one: Any, other: Any) -> Any:
            return builder.select(builder.icmp_signed("<", one, other), one, other)

        def add(total: Any, value: Any) -> None:
            plus = builder.fadd if value.type == real else builder.add
            builder.store(plus(builder.load(total), value), total)

        # The columns in the low bytes have one total, and those in the high bytes another.
        totals = [cgutils.alloca_once_value(builder, real(None)) for _ in range(2)]
        with cgutils.for_range_slice(builder, first, end, first.type(STRETCH)) as (begin, _):
            parts = [cgutils.alloca_once_value(builder, short(None)) for _ in totals]
            stretch_end = least(builder.add(begin, end.type(STRETCH)), end)
            with cgutils.for_range(builder, stretch_end, start=begin) as loop:
                ahead = least(builder.add(loop.index, last.type(ENTRIES_AHEAD)), last)
                emit_prefetch(builder, row_of(ahead))
                row = builder.load(row_of(loop.index), align=2)
                share = builder.load(builder.gep(factors, [loop.index]))
                share = builder.sext(broadcast(builder, share, WORDS), wide)
                low_bytes_on_top = builder.shl(row, short([8] * WORDS))
                for part, half in zip(parts, (low_bytes_on_top, row), strict=True):
                    # Only the top 16 bits of each product are kept, which the processor does in one instruction.
                    product = builder.mul(builder.sext(half, wide), share)
                    add(part, builder.trunc(builder.lshr(product, wide([16] * WORDS)), short))
            for total, part in zip(totals, parts, strict=True):
                add(total, builder.sitofp(builder.load(part), real))

        entry_count = builder.sitofp(builder.sub(end, first), ir.FloatType())
        lost = builder.fmul(entry_count, ir.FloatType()(LOST_BY_ENTRY))
        reached = []
        for half, total in enumerate(totals):
            bound = builder.fadd(builder.load(total), broadcast(builder, lost, WORDS))
            offset = builder.load(builder.gep(offsets, [last.type(half)]), align=4)
            bound = builder.fadd(builder.fmul(bound, broadcast(builder, unit_value, WORDS)), offset)
            mask = mask_of_reaching(builder, bound, bar_value)
            reached.append(builder.shl(mask, last.type(half * WORDS)))
        return builder.or_(*reached)

    return types.uint64(levels, items, shares, types.int64, types.int64, types.float32, bias, types.float32), generate


may_reach: Any = intrinsic(_may_reach)
