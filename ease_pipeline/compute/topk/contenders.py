"""Finding the few scores that are worth offering to a heap, without a branch for each of the others.

A sample sets a floor that a little more than k scores reach. If the heap's weakest is then under that floor, the next
round goes deeper, and the last takes all the rest. So the result is that of offering every score.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ease_pipeline.compute.kernels import kernel
from ease_pipeline.compute.panels.row_sum import broadcast, data_of, lowest_bit
from ease_pipeline.core.arrays import Array

ROUNDS = (1, 4, 2**31)  # how deep each goes, in multiples of k
NO_CEILING = np.float32(np.nan)
LOWEST = np.finfo(np.float32).min
STRIDE = 16
SCORES_IN_MASK = 64


def _reaching(typing_context: Any, scores: Any, start: Any, floor: Any) -> Any:
    """A bit for each of the scores from `start` on that is at least the floor."""
    if (scores.dtype, scores.layout) != (types.float32, "C"):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.gep(data_of(context, builder, signature, arguments, 0), [arguments[1]])
        vector = builder.load(
            builder.bitcast(first, ir.VectorType(ir.FloatType(), SCORES_IN_MASK).as_pointer()), align=4
        )
        reached = builder.fcmp_ordered(">=", vector, broadcast(builder, arguments[2], SCORES_IN_MASK))
        return builder.bitcast(reached, ir.IntType(SCORES_IN_MASK))

    return types.uint64(scores, types.int64, types.float32), generate


reaching: Any = intrinsic(_reaching)


@kernel
def _floor(scores: Array, wanted: int, ceiling: np.float32) -> np.float32:
    rank = wanted * 5 // (4 * STRIDE) + 3
    if rank > len(scores) // STRIDE:
        return LOWEST
    highest = np.full(rank, LOWEST)  # in rising order
    for score in scores[::STRIDE]:
        if score > highest[0] and not score >= ceiling:
            slot = 1
            while slot < rank and highest[slot] < score:
                highest[slot - 1], slot = highest[slot], slot + 1
            highest[slot - 1] = score
    return np.float32(highest[0])


@kernel
def contenders(scores: Array, wanted: int, ceiling: np.float32, places: Array) -> tuple[Array, np.float32]:
    """The places of the highest scores under the ceiling, and the next round's ceiling. NaN and −∞ never contend."""
    floor, count, whole = _floor(scores, wanted, ceiling), 0, len(scores) - len(scores) % SCORES_IN_MASK
    for start in range(0, whole, SCORES_IN_MASK):
        bits = reaching(scores, start, floor) & ~reaching(scores, start, ceiling)
        while bits:
            places[count], count = start + lowest_bit(bits), count + 1
            bits &= bits - np.uint64(1)
    for at in range(whole, len(scores)):
        places[count] = at
        count += (scores[at] >= floor) & ~(scores[at] >= ceiling)
    return places[:count], floor
