"""A normalised W holds popular items back, after Steck's EDLAE (2020) and the DAN of Park and others (2025).

An item's size d is its entry on the diagonal of RᵀR. Its ridge is λ + growth · d, and W_ij is multiplied by
(d_i / d_j)^power. With R's columns scaled, that is the textbook problem again, so every solver serves.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, column_squares, scaled_columns
from ease_pipeline.compute.topk.lists import Lists, Ranking
from ease_pipeline.compute.topk.product_ranking import Addition
from ease_pipeline.core.arrays import (
    Array,
    EntryValues,
    ItemValues,
    ListItems,
    ListScores,
    Mask,
    Positions,
    ScoreTable,
)
from ease_pipeline.models.model import Diagnosis, ItemWeights, Model

STEPS_IN_DOUBLING = 4  # A ridge moves in steps, so that a night changes few of them and an update stays cheap.


class Normalization(NamedTuple):
    """This is what turns the normalised problem into the textbook one, and its solution back.

    Attributes:
        column_factors: The factors on R's columns, which turn each item's own ridge into λ.
        sizes: Each item's size as a multiple of the mean, or 1 for an item that has no entries.
        power: The power on the sizes. It is one number, kept as an array so that it is stored with the others.
    """

    column_factors: ItemValues
    sizes: ItemValues
    power: Array

    @classmethod
    def of(cls, matrix: Matrix, regularization: float, growth: float, power: float) -> Self:
        sizes = column_squares(matrix)
        steps = np.rint(STEPS_IN_DOUBLING * np.log2(1 + growth * sizes / regularization))
        factors = np.exp2(-steps / STEPS_IN_DOUBLING / 2)  # This is the square root of λ over the item's own ridge.
        relative = np.where(sizes > 0, sizes / sizes.mean(), 1)
        return cls(
            column_factors=factors.astype(np.float32), sizes=relative.astype(np.float32), power=np.array([power])
        )


@dataclass(frozen=True, eq=False)
class Normalized(Model):
    """The solver's model was fitted to the scaled columns. W_ij is its weight times factors[i] / factors[j]."""

    solved: Model
    normalization: Normalization

    @property
    def layout(self) -> str:  # type: ignore[override]
        return self.solved.layout

    @property
    def item_count(self) -> int:
        return self.solved.item_count

    @cached_property
    def factors(self) -> ItemValues:
        column_factors, sizes, [power] = self.normalization
        return np.asarray(column_factors * sizes ** np.float32(power), np.float32)

    def with_power(self, power: float) -> Self:
        return replace(self, normalization=self.normalization._replace(power=np.array([power])))

    def _history(self, history: Matrix) -> Matrix:
        return scaled_columns(history, self.factors)

    def _rows(self, matrix: Matrix) -> Matrix:
        return scaled_columns(matrix, self.normalization.column_factors)

    def _ranking(self, ranking: Ranking) -> Ranking:
        return replace(ranking, scale=ranking.scale / self.factors)

    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        return self.solved.rank(self._history(history), blocked, self._ranking(ranking))

    def rank_with(self, history: Matrix, blocked: Matrix, ranking: Ranking, plus: Addition) -> Lists:
        return self.solved.rank_with(self._history(history), blocked, self._ranking(ranking), plus)

    def scores(self, history: Matrix) -> ScoreTable:
        scores = self.solved.scores(self._history(history))
        return np.asarray(np.divide(scores, self.factors, out=scores))

    def scores_at(self, history: Matrix, items: ListItems) -> ListScores:
        return np.asarray(self.solved.scores_at(self._history(history), items) / self.factors[items])

    def weights_at(self, sources: Positions, targets: Positions) -> Array:
        return np.asarray(self.solved.weights_at(sources, targets) * self.factors[sources] / self.factors[targets])

    def parts(self, history: Matrix, item: int) -> EntryValues:
        return np.asarray(self.solved.parts(self._history(history), item) / self.factors[item])

    def reasons(self, history: Matrix, items: ListItems) -> ListItems:
        return self.solved.reasons(self._history(history), items)

    def item_weights(
        self, start: int, stop: int, of_similar: Ranking, of_targets: Ranking, of_sources: Ranking
    ) -> ItemWeights:
        of_sources = replace(of_sources, scale=of_sources.scale * self.factors)
        own = self.factors[start:stop, None]
        found = self.solved.item_weights(start, stop, self._ranking(of_similar), self._ranking(of_targets), of_sources)
        found.similar.scores[:] *= own
        found.outward.scores[:] *= own / self.factors[found.outward.items]
        found.inward.scores[:] *= self.factors[found.inward.items] / own
        return found

    def with_rows(self, matrix: Matrix) -> Model:
        solved = self.solved.with_rows(self._rows(matrix))
        return self if solved is self.solved else replace(self, solved=solved)

    def largest_diagonal(self) -> float | None:
        return self.solved.largest_diagonal()

    def diagnose(self, matrix: Matrix, regularization: float) -> Diagnosis:
        found = self.solved.diagnose(self._rows(matrix), regularization)
        unusable = np.count_nonzero(~np.isfinite(self.factors) | (self.factors <= 0))
        return replace(found, not_finite=(found.not_finite or 0) + int(unusable))

    def scores_without(self, trained_on: Matrix, queries: Matrix) -> tuple[ScoreTable, Mask] | None:
        found = self.solved.scores_without(self._rows(trained_on), self._history(queries))
        if found is None:
            return None
        scores, usable = found
        return scores / self.factors, usable

    def to_arrays(self) -> dict[str, Array]:
        return self.solved.to_arrays() | self.normalization._asdict()

    @classmethod
    def around(cls, solved: Model, normalization: Normalization | None) -> Model:
        """Wrap the solver's model, unless there is no normalisation."""
        return cls(solved, normalization) if normalization else solved
