"""This module builds dense symmetric matrices: one triangle of RᵀR + λI, and the other triangle from the first."""

import math
from functools import partial

import numpy as np
import numpy.typing as npt

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, rows_of, transposed, with_values
from ease_pipeline.compute.prefetch import ROWS_AHEAD, prefetch_entries
from ease_pipeline.core.arrays import Array

MIRROR_TILE = 64  # A triangle is mirrored in squares with this side, which stay in the cache.


def _row_tails(matrix: Matrix) -> Rows:
    """Give, for each entry in the order of items, its place in R and where its user's row ends.

    The triangle needs only what lies between.
    """
    # Each entry's value is its own place, so that transposing carries the places along.
    by_item = transposed(with_values(matrix, np.arange(matrix.nnz, dtype=matrix.indptr.dtype)))
    return by_item.indptr, by_item.data, matrix.indptr[1:][by_item.indices]


@kernel
def _accumulate(by_user: Rows, tails: Rows, ridge: float, gram: Array, start: int, stop: int) -> None:
    _, user_items, user_values = by_user
    item_starts, places, ends = tails
    sums = np.zeros(len(gram))  # With float64, each entry is rounded only once.
    for item in range(start, stop):
        for entry in range(item_starts[item], item_starts[item + 1]):
            ahead = min(entry + ROWS_AHEAD, len(places) - 1)
            prefetch_entries(by_user, places[ahead], ends[ahead])
            others = user_items[places[entry] : ends[entry]]
            values = user_values[places[entry] : ends[entry]]
            value = np.float64(values[0])  # The tail of a user's row begins with the item itself.
            for at in range(len(others)):
                sums[np.uint32(others[at])] += value * values[at]
        sums[item] += ridge
        row = gram[item, item:]
        tail = sums[item:]
        for other in range(len(row)):
            row[other] = tail[other]
            tail[other] = 0.0


def upper_gram(matrix: Matrix, ridge: float, dtype: npt.DTypeLike) -> Array:
    """Compute RᵀR + λI, row-major.

    Only the upper triangle is set, which is the lower one of its column-major transpose.
    """
    tails = _row_tails(matrix)
    size = matrix.shape[1]
    gram = np.empty((size, size), dtype)
    over_ranges(partial(_accumulate, rows_of(matrix), tails, ridge, gram), size, per_core=64)
    return gram


@kernel
def _mirror(square: Array, row_factors: Array, first_tile: int, last_tile: int) -> None:
    size = len(square)
    tile = np.empty((MIRROR_TILE, MIRROR_TILE), square.dtype)
    for top in range(first_tile * MIRROR_TILE, min(last_tile * MIRROR_TILE, size), MIRROR_TILE):
        height = min(MIRROR_TILE, size - top)
        for left in range(top, size, MIRROR_TILE):
            width = min(MIRROR_TILE, size - left)
            for row in range(height):
                upper = square[top + row, left : left + width]
                factor = row_factors[top + row]
                for column in range(width):
                    tile[row, column] = upper[column]
                    upper[column] *= factor
            for column in range(width):
                lower = square[left + column, top : top + height]
                factor = row_factors[left + column]
                # In a tile on the diagonal, only the part below the diagonal is written.
                for row in range(height if left > top else column):
                    lower[row] = tile[row, column] * factor


def mirror(square: Array, row_factors: Array | None = None) -> None:
    """Copy the upper triangle to the lower, and in the same pass multiply each row by its factor."""
    factors = np.ones(len(square), square.dtype) if row_factors is None else row_factors.astype(square.dtype)
    tile_count = math.ceil(len(square) / MIRROR_TILE)
    over_ranges(partial(_mirror, square, factors), tile_count)
