"""Bringing equal numbers together in linear time."""

import numpy as np

from ease_pipeline.compute.kernels import kernel
from ease_pipeline.compute.matrices import Matrix, entry_rows
from ease_pipeline.compute.topk.heap import LOW_HALF, pack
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
def _by_falling_value(values: Array) -> Array:
    keys = np.empty(len(values), np.int64)
    for entry in range(len(values)):
        keys[entry] = ~pack(values[entry], entry)
    return keys


def falling_order(values: Array) -> Positions:
    """Equal ones keep their order."""
    return np.asarray(np.sort(_by_falling_value(values)) & LOW_HALF, np.int32)


def heaviest_first(matrix: Matrix) -> Positions:
    """The order of the entries that puts each row's largest first. Equal ones keep their order."""
    order = falling_order(matrix.data)
    return np.asarray(order[group(entry_rows(matrix)[order], matrix.shape[0])[1]])
