"""This module puts entries in order by their rows."""

import numpy as np

from ease_pipeline.compute.kernels import kernel
from ease_pipeline.core.arrays import Array


@kernel
def group(rows: Array, row_count: int) -> tuple[Array, Array]:
    """Sort by counting, in linear time. Return where each row's members start, and the members in that order."""
    starts, order = np.zeros(row_count + 2, np.int64), np.empty(len(rows), np.uint32)
    for row in rows:
        starts[row + 2] += 1
    for row in range(row_count + 1):
        starts[row + 1] += starts[row]
    for member, row in enumerate(rows):
        order[starts[row + 1]] = member
        starts[row + 1] += 1
    return starts[:-1], order
