"""Approximate EASE and item-based collaborative filtering are both a sparse W, which this module scores with."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import (
    Matrix,
    Rows,
    count_not_finite,
    from_named_parts,
    identity_rows,
    named_parts,
    position,
    rows_of,
    transposed,
    values_at,
)
from ease_pipeline.compute.prefetch import ROWS_AHEAD, prefetch_row
from ease_pipeline.compute.topk.lists import Lists, Ranking
from ease_pipeline.compute.topk.product_ranking import Addition, rank_product
from ease_pipeline.compute.topk.sparse_product import UNTOUCHED, accumulate_row, heaviest_entries
from ease_pipeline.core.arrays import Array, EntryValues, ListItems, ListScores, NamedArrays, Positions, ScoreTable
from ease_pipeline.models.model import Diagnosis, ItemWeights, Model

MARKS = 1 << 14  # Items share these marks, so that all of them stay in the nearest cache.
MARK_BITS = MARKS - 1  # These low bits of an item's number choose its mark.
LONGEST_SCANNED = 256  # In a longer row, searching for each item is quicker.


@kernel
def _largest_parts(history: Rows, weights: Rows, items: Array, reasons: Array, start: int, stop: int) -> None:
    """Find, for each of users' `items`, the history item that adds most to it, and write that to `reasons`.

    A user's items are marked, so that a scan of a row of W passes over most of its other entries at once.
    """
    starts, indices, values = history
    weight_starts, targets, strengths = weights
    largest = np.empty(items.shape[1], np.float32)
    marks = np.zeros(MARKS, np.bool_)
    for user in range(start, stop):
        largest[:] = 0
        wanted = items[user]
        for item in wanted:
            marks[item & MARK_BITS] = True
        for entry in range(starts[user], starts[user + 1]):
            prefetch_row(weights, indices[min(entry + ROWS_AHEAD, len(indices) - 1)])
            source = indices[entry]
            first = weight_starts[source]
            last = weight_starts[source + 1]
            if last - first > LONGEST_SCANNED:
                for slot, item in enumerate(wanted):
                    at = position(targets, first, last, item)
                    if at >= 0 and values[entry] * strengths[at] > largest[slot]:
                        largest[slot] = values[entry] * strengths[at]
                        reasons[user, slot] = source
                continue
            for place in range(np.uint64(first), np.uint64(last)):
                if marks[np.uint32(targets[place] & MARK_BITS)]:
                    for slot, item in enumerate(wanted):
                        if item == targets[place] and values[entry] * strengths[place] > largest[slot]:
                            largest[slot] = values[entry] * strengths[place]
                            reasons[user, slot] = source
        for item in wanted:
            marks[item & MARK_BITS] = False


@kernel
def _scores_at(history: Rows, weights: Rows, width: int, items: Array, scores: Array, start: int, stop: int) -> None:
    sums = np.full(width, UNTOUCHED)
    touched = np.empty(width + 1, np.int32)
    for user in range(start, stop):
        count = accumulate_row(history, user, weights, sums, touched)
        reached = touched[:count]
        for slot in range(items.shape[1]):
            scores[user, slot] = sums[items[user, slot]]
        for item in reached:
            sums[np.uint32(item)] = UNTOUCHED


@dataclass(frozen=True, eq=False)
class SparseWeights(Model):
    """This model scores with a sparse W.

    Attributes:
        weights: W, as a matrix of items × items. Entry (i, j) is what having item i adds to item j's score.
    """

    layout = "sparse"

    weights: Matrix

    @property
    def item_count(self) -> int:
        return int(self.weights.shape[0])

    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        return rank_product(history, self.weights, blocked, ranking)

    def rank_with(self, history: Matrix, blocked: Matrix, ranking: Ranking, plus: Addition) -> Lists:
        return rank_product(history, self.weights, blocked, ranking, plus)

    def scores(self, history: Matrix) -> ScoreTable:
        return np.asarray((history @ self.weights).toarray())

    def scores_at(self, history: Matrix, items: ListItems) -> ListScores:
        scores = np.zeros(items.shape, np.float32)
        arguments = (rows_of(history), rows_of(self.weights), self.item_count, np.ascontiguousarray(items), scores)
        over_ranges(partial(_scores_at, *arguments), len(items), per_core=4)
        return scores

    def weights_at(self, sources: Positions, targets: Positions) -> Array:
        return values_at(self.weights, sources, targets)

    @cached_property
    def _by_target(self) -> Matrix:
        return transposed(self.weights)

    def item_weights(
        self, start: int, stop: int, of_similar: Ranking, of_targets: Ranking, of_sources: Ranking
    ) -> ItemWeights:
        items = identity_rows(start, stop, self.item_count)
        similar = rank_product(items, self.weights, items, of_similar, fills=False)
        return ItemWeights(
            similar=similar,
            outward=heaviest_entries(self.weights[start:stop], of_targets),
            inward=heaviest_entries(self._by_target[start:stop], of_sources),
        )

    def parts(self, history: Matrix, item: int) -> EntryValues:
        into_item = self.weights[history.indices][:, [item]].toarray().ravel()
        return np.asarray(history.data * into_item)

    def reasons(self, history: Matrix, items: ListItems) -> ListItems:
        reasons = np.full(items.shape, -1, np.int32)
        arguments = (rows_of(history), rows_of(self.weights), np.ascontiguousarray(items), reasons)
        over_ranges(partial(_largest_parts, *arguments), len(items))
        return reasons

    def largest_diagonal(self) -> float:
        return float(np.abs(self.weights.diagonal()).max())

    def diagnose(self, matrix: Matrix, regularization: float) -> Diagnosis:
        return Diagnosis(not_finite=count_not_finite(self.weights.data))

    def to_arrays(self) -> dict[str, Array]:
        return named_parts("weights", self.weights)

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        return cls(from_named_parts("weights", arrays))
