"""What a top-k kernel is asked, and what it answers."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.kernels import over_ranges
from ease_pipeline.compute.matrices import Matrix, rows_of
from ease_pipeline.compute.topk.heap import VACANT, offer_rows, unpack
from ease_pipeline.core.arrays import Array, ItemGroups, ItemMask, ItemValues, ListItems, ListScores, ScoreTable

ENTRIES_IN_BLOCK = 14_000_000  # of the lists ranked at once: each block costs a pass over W


class Lists(NamedTuple):
    """One row a user, best first. Item -1 and score -inf pad a short list."""

    items: ListItems
    scores: ListScores


@dataclass(frozen=True)
class Ranking:
    """Items are ranked by `scale` × their score + `bias`. Only the scorer sets those two."""

    k: int
    eligible: ItemMask
    scale: ItemValues
    bias: ItemValues
    categories: ItemGroups = field(default_factory=lambda: np.empty(0, np.int32))
    category_cap: int = 0

    @classmethod
    def plain(cls, items: int, k: int) -> Self:
        return cls(k, np.ones(items, bool), np.ones(items, np.float32), np.zeros(items, np.float32))

    def for_kernels(self) -> tuple[ItemMask, ItemValues, ItemValues, ItemGroups, int]:
        return self.eligible, self.scale, self.bias, self.categories, self.category_cap


def new_heaps(users: int, k: int) -> Array:
    return np.full((users, k), VACANT, np.int64)


def lists_from(heaps: Array) -> Lists:
    lists = Lists(np.empty(heaps.shape, np.int32), np.empty(heaps.shape, np.float32))

    def finish(start: int, stop: int) -> None:
        heaps[start:stop].sort(axis=1)
        unpack(heaps[start:stop], lists.items[start:stop], lists.scores[start:stop])

    over_ranges(finish, len(heaps), per_core=2)
    return lists


def best_columns(scores: ScoreTable, blocked: Matrix, ranking: Ranking) -> Lists:
    """Each row's best eligible items, less its blocked ones, from scores that are all at hand."""
    heaps = new_heaps(len(scores), ranking.k)
    arguments = (heaps, np.ascontiguousarray(scores, np.float32), rows_of(blocked), *ranking.for_kernels())
    over_ranges(partial(offer_rows, *arguments), len(scores), per_core=1)
    return lists_from(heaps)
