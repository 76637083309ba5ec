"""This module holds what the two exact forms of EASE have in common."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.compute.matrices import Matrix, count_not_finite, entry_rows, identity_rows, stacked
from ease_pipeline.compute.panels.product import panel_groups
from ease_pipeline.compute.topk.lists import Lists, Ranking, best_columns, heaviest_columns
from ease_pipeline.core.arrays import Array, EntryValues, ItemTotals, ListItems, Mask, ScoreTable
from ease_pipeline.models.ease.optimality import column_residuals
from ease_pipeline.models.model import SCORES_AT_ONCE, Diagnosis, ItemWeights, Model

SMALLEST_PIVOT = 1e-3  # Removing a row whose 1 − xᵀPx is smaller would leave mostly rounding.


def _one_below_another(pieces: list[Lists]) -> Lists:
    return Lists(np.vstack([piece.items for piece in pieces]), np.vstack([piece.scores for piece in pieces]))


class ExactEase(Model):
    """This is EASE at its exact optimum, where W_ij = −P_ij / P_jj and P = (RᵀR + λI)⁻¹.

    Attributes:
        inverse_diagonal: The diagonal of P, in float64. With it, P = (I − W) · diag(P).
    """

    inverse_diagonal: ItemTotals

    @abstractmethod
    def columns(self, items: Array) -> Array:
        """Give W[:, items]ᵀ, for a few items."""

    @abstractmethod
    def weigh(self, vectors: Array) -> Array:
        """Compute Wᵀ · vectors in float64, for a few vectors."""

    @abstractmethod
    def largest_parts(self, history: Matrix, items: Array, users: Array, places: Array) -> Array:
        """Find, for each pair of users[n] and items[places[n]], the history item with the largest part, or -1."""

    @property
    def item_count(self) -> int:
        return len(self.inverse_diagonal)

    def column_range(self, start: int, stop: int) -> Array:
        """Give W[:, start:stop]ᵀ.

        It comes from the rows of W, since P is symmetric and so W_ij · P_jj = W_ji · P_ii.
        """
        rows = self.scores(identity_rows(start, stop, self.item_count))
        diagonal = self.inverse_diagonal.astype(np.float32)
        rows[np.arange(stop - start), np.arange(start, stop)] = 0
        rows *= diagonal
        rows /= diagonal[start:stop, None]
        return rows

    def item_weights(
        self, start: int, stop: int, of_similar: Ranking, of_targets: Ranking, of_sources: Ranking
    ) -> ItemWeights:
        """P is symmetric, so one pass over the columns gives the rows too.

        As W_ij = W_ji · P_ii / P_jj, row i ranks as column i does when each entry j is divided by P_jj.
        """
        diagonal = self.inverse_diagonal.astype(np.float32)
        by_value = replace(of_similar, scale=of_similar.scale / diagonal)
        by_size = replace(of_targets, scale=of_targets.scale / diagonal)
        similar = []
        outward = []
        inward = []
        step = max(1, SCORES_AT_ONCE // self.item_count)
        for first in range(start, stop, step):
            last = min(first + step, stop)
            columns = self.column_range(first, last)
            similar.append(best_columns(columns, identity_rows(first, last, self.item_count), by_value))
            outward.append(heaviest_columns(columns, by_size))
            inward.append(heaviest_columns(columns, of_sources))
        weights = ItemWeights(
            similar=_one_below_another(similar), outward=_one_below_another(outward), inward=_one_below_another(inward)
        )
        weights.similar.scores[:] *= diagonal[start:stop, None]
        weights.outward.scores[:] *= diagonal[start:stop, None] / diagonal[weights.outward.items]
        return weights

    def parts(self, history: Matrix, item: int) -> EntryValues:
        return np.asarray(history.data * self.columns(np.array([item], np.int32))[0, history.indices])

    def reasons(self, history: Matrix, items: ListItems) -> ListItems:
        # The work goes by recommended item, so that each column of W is fetched once.
        slots = np.argsort(items, axis=None, kind="stable")
        wanted = items.ravel()[slots]
        reasons = np.full(items.size, -1, np.int32)

        def explain(group: Array) -> None:
            first, last = np.searchsorted(wanted, np.array([group[0], group[-1] + 1], wanted.dtype))
            users = slots[first:last] // items.shape[1]
            places = np.searchsorted(group, wanted[first:last])
            reasons[slots[first:last]] = self.largest_parts(history, group, users, places)

        in_threads(explain, panel_groups(np.unique(wanted[wanted >= 0])))
        return reasons.reshape(items.shape)

    def diagnose(self, matrix: Matrix, regularization: float) -> Diagnosis:
        values = [array for array in self.to_arrays().values() if array.dtype.kind == "f"]
        residual = float(column_residuals(self, matrix, regularization).max())
        return Diagnosis(not_finite=count_not_finite(*values), residual=residual)

    def scores_without(self, trained_on: Matrix, queries: Matrix) -> tuple[ScoreTable, Mask]:
        """Score each query without its row x, for which the inverse is P + (Px)(Px)ᵀ / (1 − xᵀPx)."""
        both = stacked([trained_on, queries])
        # As P = (I − W) · diag(P), a row's product with P follows from its scores. Working in place saves memory.
        through_inverse = self.scores(both)
        through_inverse[entry_rows(both), both.indices] -= both.data
        through_inverse *= -self.inverse_diagonal.astype(np.float32)
        own, asked = np.split(through_inverse, 2)

        def times_own(rows: Matrix) -> Array:
            """Multiply each of those rows by its own Px."""
            return np.bincount(entry_rows(rows), rows.data * own[entry_rows(rows), rows.indices], len(own))

        pivots = 1 - times_own(trained_on)
        usable = pivots >= SMALLEST_PIVOT
        pivots[~usable] = 1

        # `asked` becomes the query times the new inverse, and `own` becomes that inverse's diagonal.
        asked += own * (times_own(queries) / pivots).astype(np.float32)[:, None]
        own *= own / pivots.astype(np.float32)[:, None]
        own += self.inverse_diagonal.astype(np.float32)

        # The scores are the query, less the first divided by the second.
        asked /= -own
        asked[entry_rows(queries), queries.indices] += queries.data
        return asked, usable
