"""Popularity is the simplest baseline."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, column_sums, empty
from ease_pipeline.compute.topk.lists import Lists, Ranking
from ease_pipeline.compute.topk.product_ranking import rank_product
from ease_pipeline.core.arrays import Array, EntryValues, ItemValues, ListItems, NamedArrays, ScoreTable
from ease_pipeline.models.model import ItemWeights, Model, empty_lists


@dataclass(frozen=True, eq=False)
class ItemCounts(Model):
    """Everyone gets the same scores: each item's number of users."""

    layout = "popularity"

    counts: ItemValues

    @classmethod
    def fit(cls, matrix: Matrix) -> Self:
        return cls(column_sums(matrix, matrix.data > 0).astype(np.float32))

    @property
    def item_count(self) -> int:
        return len(self.counts)

    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        # With no weights, every item scores its bias alone.
        by_count = replace(ranking, bias=self.counts * ranking.scale + ranking.bias)
        return rank_product(history, empty(self.item_count, self.item_count), blocked, by_count)

    def scores(self, history: Matrix) -> ScoreTable:
        return np.tile(self.counts, (history.shape[0], 1))

    def item_weights(
        self, start: int, stop: int, of_similar: Ranking, of_targets: Ranking, of_sources: Ranking
    ) -> ItemWeights:
        nothing = empty_lists(stop - start)
        return ItemWeights(similar=nothing, outward=nothing, inward=nothing)

    def parts(self, history: Matrix, item: int) -> EntryValues:
        return np.zeros(history.nnz)

    def reasons(self, history: Matrix, items: ListItems) -> ListItems:
        return np.full(items.shape, -1, np.int32)

    def to_arrays(self) -> dict[str, Array]:
        return {"counts": self.counts}

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        return cls(arrays["counts"])
