"""The users × users form gives exact EASE for catalogues far larger than their number of users. W is never built.

With K = (RRᵀ + λI)⁻¹ and S = RᵀKR, P = (I − S) / λ, so W_ij = S_ij / (1 − S_jj).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from ease_pipeline.compute.kernels import over_ranges
from ease_pipeline.compute.linalg import blas, cholesky
from ease_pipeline.compute.linalg.gram import mirror, upper_gram
from ease_pipeline.compute.matrices import (
    Matrix,
    entry_rows,
    from_entries,
    from_named_parts,
    named_parts,
    rows_of,
    transposed,
)
from ease_pipeline.compute.panels.product import aligned_zeros, panel_groups
from ease_pipeline.compute.topk.lists import Lists, Ranking, lists_from, new_heaps
from ease_pipeline.core.arrays import Array, ItemTotals, NamedArrays, Positions, ScoreTable
from ease_pipeline.models.ease import dual_kernels
from ease_pipeline.models.ease.dual_kernels import LANES
from ease_pipeline.models.ease.exact import ExactEase

ROWS_AT_ONCE = 4 * LANES
SCORED_ALONE = 128  # The check of the diagonal scores at most this many items.
ROUNDING = 1e-6  # In that check, an item's score for itself counts as 0 below this.
DENSE_ADVANTAGE = 20  # BLAS does about this many multiplications in the time of one sparse one.


def _inverse_diagonal(user_inverse: Array, by_item: Matrix, regularization: float) -> Array:
    """Give diag(P), which is (1 − diag(S)) / λ."""
    pieces = over_ranges(partial(dual_kernels.explained, user_inverse, rows_of(by_item)), by_item.shape[0])
    return np.asarray((1 - np.concatenate(pieces)) / regularization)


@dataclass(frozen=True, eq=False)
class DualEase(ExactEase):
    """This is exact EASE that works out its scores from K and R.

    Attributes:
        user_inverse: K, in the shape (users, users). It is float64, since 1 − S_jj loses digits for a popular item.
        by_item: Rᵀ.
        inverse_diagonal: The diagonal of P.
        regularization: λ.
    """

    layout = "dual"
    holds_rows = True

    user_inverse: Array
    by_item: Matrix
    inverse_diagonal: ItemTotals
    regularization: float

    @classmethod
    def fit(cls, matrix: Matrix, regularization: float) -> Self:
        by_item = transposed(matrix)
        inverse = upper_gram(by_item, regularization, np.float64)
        cholesky.invert(inverse.T)
        mirror(inverse)
        return cls(
            user_inverse=inverse,
            by_item=by_item,
            inverse_diagonal=_inverse_diagonal(inverse, by_item, regularization),
            regularization=regularization,
        )

    def with_rows(self, matrix: Matrix) -> Self:
        return self if matrix.shape[0] == len(self.user_inverse) else self.fit(matrix, self.regularization)

    @cached_property
    def _unexplained(self) -> Array:
        """Give 1 − diag(S)."""
        return self.regularization * self.inverse_diagonal

    def _through_users(self, history: Matrix) -> Array:
        """Compute history · RᵀK."""
        overlap = dual_kernels.overlaps(rows_of(history), rows_of(self.by_item), len(self.user_inverse))
        if DENSE_ADVANTAGE * np.count_nonzero(overlap) > overlap.size:
            return np.asarray(overlap @ self.user_inverse)
        return np.asarray(Matrix(overlap) @ self.user_inverse)

    def _score(self, history: Matrix, use: Callable[[int, Array], None]) -> None:
        """Score the histories LANES at a time, on every core.

        `use` is called with the number of the first of those rows, and their scores in the shape (items, LANES).
        """
        model = (self.user_inverse, rows_of(self.by_item), self._unexplained)

        def score(start: int, stop: int) -> None:
            panel = aligned_zeros((len(self.user_inverse), LANES), np.float64)
            scores = np.empty((self.item_count, LANES), np.float32)
            for batch in range(start * ROWS_AT_ONCE, stop * ROWS_AT_ONCE, ROWS_AT_ONCE):
                through_users = self._through_users(history[batch : batch + ROWS_AT_ONCE])
                for first in range(0, len(through_users), LANES):
                    rows = history[batch + first : batch + first + LANES]
                    panel[:, : rows.shape[0]] = through_users[first : first + LANES].T
                    dual_kernels.score_lanes(panel, rows_of(rows), *model, scores)
                    use(batch + first, scores)

        with blas.blas_threads(1):
            over_ranges(score, math.ceil(history.shape[0] / ROWS_AT_ONCE), per_core=4)

    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        heaps = new_heaps(history.shape[0], ranking.k)
        self._score(history, partial(dual_kernels.offer_lanes, heaps, rows_of(blocked), *ranking.for_kernels()))
        return lists_from(heaps)

    def scores(self, history: Matrix) -> ScoreTable:
        result = np.empty(history.shape, np.float32)
        self._score(history, lambda first, scores: dual_kernels.copy_lanes(scores, result[first : first + LANES]))
        return result

    def _solved_users(self, items: Array) -> Array:
        """Give one row for each item j, whose product with item i's users is W_ij."""
        return np.asarray(self.by_item[items] @ self.user_inverse / self._unexplained[items, None])

    def columns(self, items: Array) -> Array:
        columns = (self.by_item @ self._solved_users(items).T).T
        columns[np.arange(len(items)), items] = 0
        return np.asarray(columns)

    def weights_at(self, sources: Positions, targets: Positions) -> Array:
        weights = np.empty(len(sources))
        order = np.argsort(targets, kind="stable")
        for items in panel_groups(np.unique(targets)):
            first, last = np.searchsorted(targets, [items[0], items[-1] + 1], sorter=order)
            pairs = order[first:last]
            users = self.by_item[sources[pairs]]
            places = np.searchsorted(items, targets[pairs])
            terms = users.data * self._solved_users(items)[places[entry_rows(users)], users.indices]
            weights[pairs] = np.bincount(entry_rows(users), terms, len(pairs))
        return np.where(sources == targets, 0, weights)

    def largest_diagonal(self) -> float:
        """Score a spread of items for themselves alone, as a list would, and see that diag(P) agrees with K for all.

        Scores take 1 − λP_jj off S_jj, which leaves 0 only while it does.
        """
        stride = math.ceil(self.item_count / SCORED_ALONE)
        items = np.argsort(self.inverse_diagonal)[::stride].astype(np.int32)
        alone = from_entries(np.arange(len(items)), items, None, (len(items), self.item_count))
        with np.errstate(all="ignore"):
            scored = np.abs(self.scores_at(alone, items[:, None]))
            gaps = 1 - _inverse_diagonal(self.user_inverse, self.by_item, self.regularization) / self.inverse_diagonal
        beyond_rounding = np.where(scored < ROUNDING, 0, scored)
        return float(np.abs(np.append(beyond_rounding, gaps)).max())

    def weigh(self, vectors: Array) -> Array:
        through = self.by_item @ (self.user_inverse @ (self.by_item.T @ vectors))
        return np.asarray(vectors + (through - vectors) / self._unexplained[:, None])

    def largest_parts(self, history: Matrix, items: Array, users: Array, places: Array) -> Array:
        solved = self._solved_users(items)
        return dual_kernels.largest_parts(solved, items, rows_of(self.by_item), rows_of(history), users, places)

    def to_arrays(self) -> dict[str, Array]:
        return named_parts("by_item", self.by_item) | {
            "user_inverse": self.user_inverse,
            "inverse_diagonal": self.inverse_diagonal,
            "regularization": np.array([self.regularization]),
        }

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        return cls(
            user_inverse=arrays["user_inverse"],
            by_item=from_named_parts("by_item", arrays),
            inverse_diagonal=arrays["inverse_diagonal"],
            regularization=float(arrays["regularization"][0]),
        )
