"""This module builds dense symmetric matrices: one triangle of RᵀR + λI, and the other triangle from the first."""

import numpy as np
import numpy.typing as npt

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, rows_of, transposed, with_values
from ease_pipeline.compute.prefetch import ROWS_AHEAD, prefetch_entries
from ease_pipeline.core.arrays import Array

MIRROR_TILE = 64


def _row_tails(matrix: Matrix) -> Rows:
    """Give, for each entry in the order of items, its place in R and where its user's row ends.

    The triangle needs only what lies between.
    """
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
            others, values = user_items[places[entry] : ends[entry]], user_values[places[entry] : ends[entry]]
            value = np.float64(values[0])
            for at in range(len(others)):
                sums[np.uint32(others[at])] += value * values[at]
        sums[item] += ridge
        row, tail = gram[item, item:], sums[item:]
        for other in range(len(row)):
            row[other] = tail[other]
            tail[other] = 0.0


def upper_gram(matrix: Matrix, ridge: float, dtype: npt.DTypeLike) -> Array:
    """Compute RᵀR + λI, row-major.

    Only the upper triangle is set, which is the lower one of its column-major transpose.
    """
    by_user, tails = rows_of(matrix), _row_tails(matrix)
    gram = np.empty((matrix.shape[1],) * 2, dtype)
    over_ranges(lambda start, stop: _accumulate(by_user, tails, ridge, gram, start, stop), len(gram), per_core=64)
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
                upper, factor = square[top + row, left : left + width], row_factors[top + row]
                for column in range(width):
                    tile[row, column] = upper[column]
                    upper[column] *= factor
            for column in range(width):
                lower, factor = square[left + column, top : top + height], row_factors[left + column]
                for row in range(height if left > top else column):
                    lower[row] = tile[row, column] * factor


def mirror(square: Array, row_factors: Array | None = None) -> None:
    """Copy the upper triangle to the lower, and in the same pass multiply each row by its factor."""
    factors = np.ones(len(square), square.dtype) if row_factors is None else row_factors.astype(square.dtype)
    over_ranges(lambda first, last: _mirror(square, factors, first, last), -(-len(square) // MIRROR_TILE))
