"""This module puts entries in order by their rows."""

import numpy as np

from ease_pipeline.compute.kernels import kernel
from ease_pipeline.core.arrays import Array


@kernel
def group(rows: Array, row_count: int) -> tuple[Array, Array]:
    """Sort members by their rows, by counting, in linear time. Members of one row keep their order.

    Args:
        rows: For each member, its row, from 0 up to but not including `row_count`.
        row_count: The number of rows.

    Returns:
        Where each row's members start, with one more value for the end, and the members in that order.
    """
    # A row is counted two places up. After the running sum, its start stands one place up, and serves as its cursor.
    # Each cursor ends where the next row starts, which leaves every start in its own place.
    starts = np.zeros(row_count + 2, np.int64)
    for row in rows:
        starts[row + 2] += 1
    for row in range(row_count + 1):
        starts[row + 1] += starts[row]
    order = np.empty(len(rows), np.uint32)
    for member, row in enumerate(rows):
        order[starts[row + 1]] = member
        starts[row + 1] += 1
    return starts[:-1], order
