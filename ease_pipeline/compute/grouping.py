"""Bringing equal numbers together in linear time."""

from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix
from ease_pipeline.core.arrays import Array, Positions


@kernel
def group(rows: Array, row_count: int) -> tuple[Array, Array]:
    """A counting sort: where each row's members start, and the members in that order."""
    starts, order = np.zeros(row_count + 2, np.int64), np.empty(len(rows), np.uint32)
    for row in rows:
        starts[row + 2] += 1
    starts = np.cumsum(starts)
    for member, row in enumerate(rows):
        order[starts[row + 1]] = member
        starts[row + 1] += 1
    return starts[:-1], order


@kernel
def _order_rows(starts: Array, values: Array, order: Array, start: int, stop: int) -> None:
    for row in range(start, stop):
        first, last = starts[row], starts[row + 1]
        order[first:last] = first + np.argsort(-values[first:last], kind="mergesort")


def heaviest_first(matrix: Matrix) -> Positions:
    """The order of the entries that puts each row's largest first."""
    order = np.empty(matrix.nnz, matrix.indptr.dtype)
    over_ranges(partial(_order_rows, matrix.indptr, matrix.data, order), matrix.shape[0])
    return order
