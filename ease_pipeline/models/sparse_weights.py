"""Models that are a sparse W: approximate EASE, and item-based collaborative filtering."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import (
    Matrix,
    Rows,
    count_not_finite,
    from_named_parts,
    named_parts,
    rows_of,
    transposed,
    values_at,
)
from ease_pipeline.compute.topk.heap import position
from ease_pipeline.compute.topk.lists import Lists, Ranking
from ease_pipeline.compute.topk.sparse_product import UNTOUCHED, accumulate_row, heaviest_entries, rank_product
from ease_pipeline.core.arrays import Array, EntryValues, ListItems, ListScores, NamedArrays, Positions, ScoreTable
from ease_pipeline.models.model import Diagnosis, Model


@kernel
def _largest_parts(history: Rows, weights: Rows, items: Array, reasons: Array, start: int, stop: int) -> None:
    starts, indices, values = history
    weight_starts, targets, strengths = weights
    largest = np.empty(items.shape[1], np.float32)
    for user in range(start, stop):
        largest[:] = 0
        for entry in range(starts[user], starts[user + 1]):
            source = indices[entry]
            for slot in range(items.shape[1]):
                at = position(targets, weight_starts[source], weight_starts[source + 1], items[user, slot])
                if at >= 0 and values[entry] * strengths[at] > largest[slot]:
                    largest[slot], reasons[user, slot] = values[entry] * strengths[at], source


@kernel
def _scores_at(history: Rows, weights: Rows, width: int, items: Array, scores: Array, start: int, stop: int) -> None:
    sums, touched = np.full(width, UNTOUCHED), np.empty(width + 1, np.int32)
    for user in range(start, stop):
        reached = touched[: accumulate_row(history, user, weights, sums, touched)]
        for slot in range(items.shape[1]):
            scores[user, slot] = sums[items[user, slot]]
        for item in reached:
            sums[item] = UNTOUCHED


@dataclass(frozen=True, eq=False)
class SparseWeights(Model):
    layout = "sparse"

    weights: Matrix

    @property
    def item_count(self) -> int:
        return int(self.weights.shape[0])

    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        return rank_product(history, self.weights, blocked, ranking)

    def scores(self, history: Matrix) -> ScoreTable:
        return np.asarray((history @ self.weights).toarray())

    def scores_at(self, history: Matrix, items: ListItems) -> ListScores:
        scores = np.zeros(items.shape, np.float32)
        arguments = (rows_of(history), rows_of(self.weights), self.item_count, np.ascontiguousarray(items), scores)
        over_ranges(partial(_scores_at, *arguments), len(items))
        return scores

    def weights_at(self, sources: Positions, targets: Positions) -> Array:
        return values_at(self.weights, sources, targets)

    def heaviest_weights(self, start: int, stop: int, of_targets: Ranking, of_sources: Ranking) -> tuple[Lists, Lists]:
        return heaviest_entries(self.weights[start:stop], of_targets), heaviest_entries(
            transposed(self.weights[:, start:stop]), of_sources
        )

    def parts(self, history: Matrix, item: int) -> EntryValues:
        return np.asarray(history.data * self.weights[history.indices][:, [item]].toarray().ravel())

    def reasons(self, history: Matrix, items: ListItems) -> ListItems:
        reasons = np.full(items.shape, -1, np.int32)
        arguments = (rows_of(history), rows_of(self.weights), np.ascontiguousarray(items), reasons)
        over_ranges(partial(_largest_parts, *arguments), len(items))
        return reasons

    def diagnose(self, matrix: Matrix, regularization: float) -> Diagnosis:
        return Diagnosis(float(np.abs(self.weights.diagonal()).max()), count_not_finite(self.weights.data))

    def to_arrays(self) -> dict[str, Array]:
        return named_parts("weights", self.weights)

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        return cls(from_named_parts("weights", arrays))
