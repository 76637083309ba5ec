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


class ExactEase(Model):
    inverse_diagonal: ItemTotals  # diag(P), float64. With it, P = (I − W) · diag(P).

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
        rows, diagonal = (
            self.scores(identity_rows(start, stop, self.item_count)),
            self.inverse_diagonal.astype(np.float32),
        )
        rows[np.arange(stop - start), np.arange(start, stop)] = 0
        rows *= diagonal
        rows /= diagonal[start:stop, None]
        return rows

    def item_weights(
        self, start: int, stop: int, of_similar: Ranking, of_targets: Ranking, of_sources: Ranking
    ) -> ItemWeights:
        """P is symmetric, so one pass over the columns gives the rows too."""
        diagonal, step = self.inverse_diagonal.astype(np.float32), max(1, SCORES_AT_ONCE // self.item_count)
        by_size, by_value = (replace(ranking, scale=ranking.scale / diagonal) for ranking in (of_targets, of_similar))
        found = []
        for first in range(start, stop, step):
            columns = self.column_range(first, last := min(first + step, stop))
            similar = best_columns(columns, identity_rows(first, last, self.item_count), by_value)
            found.append([similar, heaviest_columns(columns, by_size), heaviest_columns(columns, of_sources)])
        weights = ItemWeights(*(Lists(*map(np.vstack, zip(*way, strict=True))) for way in zip(*found, strict=True)))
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
            users, places = slots[first:last] // items.shape[1], np.searchsorted(group, wanted[first:last])
            reasons[slots[first:last]] = self.largest_parts(history, group, users, places)

        in_threads(explain, panel_groups(np.unique(wanted[wanted >= 0])))
        return reasons.reshape(items.shape)

    def diagnose(self, matrix: Matrix, regularization: float) -> Diagnosis:
        values = [array for array in self.to_arrays().values() if array.dtype.kind == "f"]
        residual = float(column_residuals(self, matrix, regularization).max())
        return Diagnosis(count_not_finite(*values), residual)

    def scores_without(self, trained_on: Matrix, queries: Matrix) -> tuple[ScoreTable, Mask]:
        """Score each query without its row x, for which the inverse is P + (Px)(Px)ᵀ / (1 − xᵀPx)."""
        both = stacked([trained_on, queries])
        through_inverse = self.scores(both)
        through_inverse[entry_rows(both), both.indices] -= both.data
        through_inverse *= -self.inverse_diagonal.astype(np.float32)
        own, asked = np.split(through_inverse, 2)

        def dot(rows: Matrix) -> Array:
            return np.bincount(entry_rows(rows), rows.data * own[entry_rows(rows), rows.indices], len(own))

        pivots = 1 - dot(trained_on)
        usable = pivots >= SMALLEST_PIVOT
        pivots[~usable] = 1
        asked += own * (dot(queries) / pivots).astype(np.float32)[:, None]
        own *= own / pivots.astype(np.float32)[:, None]
        own += self.inverse_diagonal.astype(np.float32)
        asked /= -own
        asked[entry_rows(queries), queries.indices] += queries.data
        return asked, usable
