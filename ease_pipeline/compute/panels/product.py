"""This module multiplies by a dense W, a panel of columns at a time.

A panel stays in cache while all users pass over it.
"""

import math

import numpy as np
import numpy.typing as npt

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, rows_of
from ease_pipeline.compute.panels.row_sum import PANEL_WIDTH, sum_panel_rows
from ease_pipeline.compute.panels.transpose import transpose_square
from ease_pipeline.compute.prefetch import CACHE_LINE, LINE_WIDTH, ROWS_AHEAD, prefetch
from ease_pipeline.core.arrays import Array

STRETCH = 2048  # This many rows of a panel are filled at a time, so that they stay in the cache meanwhile.


def aligned_zeros(shape: tuple[int, ...], dtype: npt.DTypeLike = np.float32) -> Array:
    """Allocate zeros at the start of a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    offset = -raw.ctypes.data % CACHE_LINE
    return raw[offset : offset + size].view(dtype).reshape(shape)


@kernel
def gather_panel(source: Array, rows: Array, scale: Array, panel: Array) -> None:
    """Set panel[:, lane] = scale[lane] · source[rows[lane]]."""
    # Whole squares are transposed in registers, and the edges that they leave are copied one number at a time.
    height = len(panel) - len(panel) % LINE_WIDTH
    width = len(rows) - len(rows) % LINE_WIDTH
    for start in range(0, height, STRETCH):
        for left in range(0, width, LINE_WIDTH):
            for top in range(start, min(start + STRETCH, height), LINE_WIDTH):
                transpose_square(source, rows, scale, panel, top, left)
    for lane in range(len(rows)):
        first_missing = height if lane < width else 0
        for at in range(first_missing, len(panel)):
            panel[at, lane] = scale[lane] * source[rows[lane], at]


@kernel
def _multiply_panel(panel: Array, left: Rows, product: Array, first: int) -> None:
    """Set the product's columns from `first` on to left · panel."""
    starts, indices, values = left
    zeros = np.zeros(PANEL_WIDTH, np.float32)
    sums = np.empty(PANEL_WIDTH, np.float32)
    width = product.shape[1]
    for row in range(len(product)):
        for lane in range(0, PANEL_WIDTH, LINE_WIDTH):  # Rows of the product lie too far apart to be foreseen.
            prefetch(product, (row + ROWS_AHEAD) * width + first + lane)
        sum_panel_rows(panel, 0, indices, values, starts[row], starts[row + 1], zeros, np.float32(0.0), sums)
        target = product[row, first : first + PANEL_WIDTH]
        for lane in range(len(target)):
            target[lane] = sums[lane]


def panel_groups(items: Array) -> list[Array]:
    """Cut an array into pieces that each fill one panel. The last may be shorter."""
    return [items[start : start + PANEL_WIDTH] for start in range(0, len(items), PANEL_WIDTH)]


def times_transpose(left: Matrix, dense: Array) -> Array:
    """Compute left · denseᵀ."""
    if not left.nnz:
        return np.zeros((left.shape[0], len(dense)), np.float32)
    product = np.empty((left.shape[0], len(dense)), np.float32)
    groups = panel_groups(np.arange(len(dense), dtype=np.int32))

    def multiply(first: int, last: int) -> None:
        panel = aligned_zeros((left.shape[1], PANEL_WIDTH))
        for group in groups[first:last]:
            gather_panel(dense, group, np.ones(len(group), np.float32), panel)
            _multiply_panel(panel, rows_of(left), product, int(group[0]))

    over_ranges(multiply, len(groups), per_core=2)
    return product
