"""This module puts entries in order by their rows."""

import numpy as np

from ease_pipeline.compute.kernels import kernel
from ease_pipeline.compute.matrices import Matrix, entry_rows
from ease_pipeline.core.arrays import Array, Positions


@kernel
def group(rows: Array, row_count: int) -> tuple[Array, Array]:
    """Sort by counting, in linear time. Return where each row's members start, and the members in that order."""
    starts, order = np.zeros(row_count + 2, np.int64), np.empty(len(rows), np.uint32)
    for row in rows:
        starts[row + 2] += 1
    starts = np.cumsum(starts)
    for member, row in enumerate(rows):
        order[starts[row + 1]] = member
        starts[row + 1] += 1
    return starts[:-1], order


def heaviest_first(matrix: Matrix) -> Positions:
    """Give the order of the entries that puts each row's largest first. Equal ones keep their order."""
    return np.lexsort((-matrix.data, entry_rows(matrix)))
