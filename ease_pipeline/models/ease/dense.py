"""Exact EASE is fitted in one items × items buffer: W_ij = −P_ij / P_jj, with P = (RᵀR + λI)⁻¹."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import numpy.typing as npt

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.kernels import in_threads, kernel, over_ranges, summing_kernel
from ease_pipeline.compute.linalg import cholesky
from ease_pipeline.compute.linalg.gram import mirror, upper_gram
from ease_pipeline.compute.matrices import Matrix, Rows, rows_of
from ease_pipeline.compute.panels.product import panel_groups, times_transpose
from ease_pipeline.compute.panels.ranking import best_by_panels
from ease_pipeline.compute.prefetch import ROWS_AHEAD, prefetch_row
from ease_pipeline.compute.topk.lists import Lists, Ranking, lists_from
from ease_pipeline.core.arrays import (
    Array,
    ItemTotals,
    ListItems,
    ListScores,
    NamedArrays,
    Positions,
    ScoreTable,
    Weights,
)
from ease_pipeline.models.ease.exact import ExactEase

STRETCH = 512  # Vectors are multiplied in stretches of this many numbers, which stay in the nearest cache.
VECTORS_IN_PASS = 4  # `_dot_rows` spells out a sum for each of these.


@summing_kernel
def _dot_rows(columns: Array, vectors: Array) -> Array:
    """Compute columns · vectorsᵀ. Four vectors share each pass, over a stretch that stays in the nearest cache."""
    products = np.zeros((len(columns), len(vectors)))
    for start in range(0, columns.shape[1], STRETCH):
        span = slice(start, start + STRETCH)
        for column in range(len(columns)):
            piece = columns[column, span]
            for at in range(0, len(vectors), VECTORS_IN_PASS):
                a = vectors[at, span]
                b = vectors[at + 1, span]
                c = vectors[at + 2, span]
                d = vectors[at + 3, span]
                with_a = with_b = with_c = with_d = 0.0
                for item in range(len(piece)):
                    with_a += piece[item] * a[item]
                    with_b += piece[item] * b[item]
                    with_c += piece[item] * c[item]
                    with_d += piece[item] * d[item]
                for offset, total in enumerate((with_a, with_b, with_c, with_d)):
                    products[column, at + offset] += total
    return products


@kernel
def _largest_parts(columns: Array, history: Rows, users: Array, targets: Array) -> Array:
    """Find, for each pair of a user and a target, the history item with the largest part above 0, or -1."""
    starts, indices, values = history
    reasons = np.full(len(users), -1, np.int32)
    for pair in range(len(users)):
        prefetch_row(history, users[min(pair + ROWS_AHEAD, len(users) - 1)])
        column = columns[targets[pair]]
        largest = 0.0
        for entry in range(starts[users[pair]], starts[users[pair] + 1]):
            part = values[np.uint64(entry)] * column[np.uint32(indices[np.uint64(entry)])]
            if part > largest:
                largest = part
                reasons[pair] = indices[np.uint64(entry)]
    return reasons


@summing_kernel
def _scores_by_item(
    columns: Array, history: Rows, starts: Array, slots: Array, scores: Array, start: int, stop: int
) -> None:
    """Score the slots that hold a range of items.

    `slots` lists places in the flattened `scores`, grouped by their item. Group 0 is that of the padding, so an item's
    group begins at starts[item + 1].
    """
    row_starts, indices, values = history
    width = scores.shape[1]
    for item in range(start, stop):
        column = columns[item]
        for at in range(starts[item + 1], starts[item + 2]):
            prefetch_row(history, slots[min(at + ROWS_AHEAD, len(slots) - 1)] // width)
            user = slots[at] // width
            total = np.float32(0.0)
            for entry in range(row_starts[user], row_starts[user + 1]):
                total += values[np.uint64(entry)] * column[np.uint32(indices[np.uint64(entry)])]
            scores[user, slots[at] - user * width] = total


@dataclass(frozen=True, eq=False)
class DenseEase(ExactEase):
    """This is exact EASE with all of W in memory.

    Attributes:
        by_column: Wᵀ, so that each column of W is contiguous.
        inverse_diagonal: The diagonal of P.
    """

    layout = "dense"

    by_column: Weights
    inverse_diagonal: ItemTotals

    @classmethod
    def fit(cls, matrix: Matrix, regularization: float, dtype: npt.DTypeLike = np.float32) -> Self:
        """Fit without checking the result. `dtype` is the precision of the inversion, and W is float32 either way."""
        buffer = upper_gram(matrix, regularization, dtype)
        cholesky.invert(buffer.T)
        return cls.from_inverse(buffer)

    @classmethod
    def from_inverse(cls, buffer: Array) -> Self:
        """Turn P, given as an upper triangle, into Wᵀ in the same memory."""
        diagonal = buffer.diagonal().astype(np.float64)
        with np.errstate(divide="ignore", over="ignore"):  # The checks report a broken inverse.
            mirror(buffer, -1 / diagonal)
        np.fill_diagonal(buffer, 0)
        return cls(buffer if buffer.dtype == np.float32 else _narrow_in_place(buffer), diagonal)

    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        # Items with a high bias go first, and then popular ones, which have a small P_jj.
        likely_first = np.lexsort((self.inverse_diagonal, -ranking.bias)).astype(np.int32)
        return lists_from(best_by_panels(self.by_column, likely_first, history, blocked, ranking))

    def scores(self, history: Matrix) -> ScoreTable:
        return times_transpose(history, self.by_column)

    def scores_at(self, history: Matrix, items: ListItems) -> ListScores:
        """Score each user's own few items. The work goes by item, so that each column of W is fetched once."""
        scores = np.zeros(items.shape, np.float32)
        starts, slots = group(items.ravel() + np.int32(1), self.item_count + 1)  # The padding, -1, becomes group 0.
        over_ranges(partial(_scores_by_item, self.by_column, rows_of(history), starts, slots, scores), self.item_count)
        return scores

    def weights_at(self, sources: Positions, targets: Positions) -> Array:
        return np.asarray(self.by_column[targets, sources])

    def columns(self, items: Array) -> Array:
        return np.asarray(self.by_column[items])

    def column_range(self, start: int, stop: int) -> Array:
        return self.by_column[start:stop]

    def largest_diagonal(self) -> float:
        return float(np.abs(self.by_column.diagonal()).max())

    def weigh(self, vectors: Array) -> Array:
        count = vectors.shape[1]
        missing = -count % VECTORS_IN_PASS
        padded = np.ascontiguousarray(np.pad(vectors.T, ((0, missing), (0, 0))))
        products = in_threads(lambda rows: _dot_rows(rows, padded), panel_groups(self.by_column))
        return np.vstack(products)[:, :count]

    def largest_parts(self, history: Matrix, items: Array, users: Array, places: Array) -> Array:
        return _largest_parts(self.by_column, rows_of(history), users, items[places])

    def to_arrays(self) -> dict[str, Array]:
        return {"by_column": self.by_column, "inverse_diagonal": self.inverse_diagonal}

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        return cls(arrays["by_column"], arrays["inverse_diagonal"])


def _narrow_in_place(wide: Array) -> Array:
    """Turn a float64 matrix into float32 within its own memory."""
    narrow = wide.reshape(-1).view(np.float32)[: wide.size].reshape(wide.shape)
    for row in range(len(wide)):
        narrow[row] = wide[row].astype(np.float32)
    return narrow
