"""Dense symmetric matrices: one triangle of RᵀR + λI, and the other triangle from the first."""

import numpy as np
import numpy.typing as npt

from ease_pipeline.models.kernels import kernel, over_ranges
from ease_pipeline.models.matrices import Array, Matrix, Rows, rows_of, transposed
from ease_pipeline.models.prefetch import ROWS_AHEAD, prefetch_row

MIRROR_TILE = 64


@kernel
def _accumulate(by_user: Rows, by_item: Rows, ridge: float, gram: Array, start: int, stop: int) -> None:
    user_starts, user_items, user_values = by_user
    item_starts, item_users, item_values = by_item
    sums = np.zeros(len(gram))  # float64, so that each entry is rounded once
    for item in range(start, stop):
        for entry in range(item_starts[item], item_starts[item + 1]):
            prefetch_row(by_user, item_users[min(entry + ROWS_AHEAD, len(item_users) - 1)])
            value = np.float64(item_values[entry])
            # A user's items are sorted and include this one, so walking back from their last stays in the triangle.
            at = np.uint64(user_starts[item_users[entry] + 1] - 1)
            while user_items[at] > item:
                sums[np.uint32(user_items[at])] += value * user_values[at]
                at -= np.uint64(1)
            sums[item] += value * value
        sums[item] += ridge
        row, tail = gram[item, item:], sums[item:]
        for other in range(len(row)):
            row[other] = tail[other]
            tail[other] = 0.0


def upper_gram(matrix: Matrix, ridge: float, dtype: npt.DTypeLike) -> Array:
    """RᵀR + λI, row-major. Only the upper triangle is set: the lower one of its column-major transpose."""
    by_user, by_item = rows_of(matrix), rows_of(transposed(matrix))
    gram = np.empty((matrix.shape[1],) * 2, dtype)
    over_ranges(lambda start, stop: _accumulate(by_user, by_item, ridge, gram, start, stop), len(gram), per_core=64)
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
