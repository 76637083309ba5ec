"""A panel in one byte a weight, rounded up. Its sums are upper bounds, and it fits a core's own cache.

Most users have no contender in most panels. The bounds show that without reading the panel itself, and since they
only ever skip work, the lists are the same to the last bit.
"""

import numpy as np

from ease_pipeline.models.kernels import kernel
from ease_pipeline.models.matrices import Array, Matrix
from ease_pipeline.models.panel_sum import PANEL_WIDTH

LEVELS = 126
# Float32 rounding can move a sum of n terms by n · 2⁻²⁴ of their sizes. The margins cover that for both sums.
LONGEST_HISTORY = 10_000
LEVEL_MARGIN = 0.25
BIAS_MARGIN = 0.002
FEWEST_ITEMS = 6000  # a smaller panel is in that cache as it is
FEWEST_READS = 10  # of each row, to repay the rounding


def bounds_help(history: Matrix) -> bool:
    """A negative value would turn an upper bound into a lower one."""
    items = history.shape[1]
    return bool(items >= FEWEST_ITEMS and history.nnz >= FEWEST_READS * items and history.data.min(initial=0) >= 0)


@kernel
def round_up(panel: Array, levels: Array, steps: Array) -> None:
    """Set steps[row] · levels[row] ≥ panel[row]."""
    bits = panel.view(np.int32)
    for row in range(len(panel)):
        largest = np.int32(0)
        for lane in range(PANEL_WIDTH):  # as integers, which the compiler vectorises
            largest = max(largest, np.int32(bits[row, lane] & 0x7FFFFFFF))
        steps[row] = max(float(np.int32(largest).view(np.float32)), 1e-25) / LEVELS
        factor = np.float32(1) / steps[row]
        for lane in range(PANEL_WIDTH):
            levels[row, lane] = np.int32(np.ceil(panel[row, lane] * factor + np.float32(LEVEL_MARGIN)))


def raised(bias: Array) -> Array:
    return np.asarray(bias + np.float32(BIAS_MARGIN) * np.abs(bias))
