"""This module defines what a top-k kernel is asked, and what it answers."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, empty, rows_of
from ease_pipeline.compute.topk.heap import VACANT, offer_best, unpack
from ease_pipeline.core.arrays import Array, ItemGroups, ItemMask, ItemValues, ListItems, ListScores, ScoreTable

ENTRIES_IN_BLOCK = 14_000_000  # Lists with this many entries are ranked at once, since each block costs a pass over W.


class Lists(NamedTuple):
    """Lists have one row for each user, best first. Item -1 and score -inf pad a short list."""

    items: ListItems
    scores: ListScores


@dataclass(frozen=True)
class Ranking:
    """Items are ranked by `scale` × their score + `bias`.

    Attributes:
        k: The length of a list.
        eligible: For each item, whether a list may hold it.
        scale: For each item, the factor on its score.
        bias: For each item, what is added after that.
        categories: For each item, its group or -1. It is read only under a cap.
        category_cap: The most items of one group in a list, or 0 for no limit.
    """

    k: int
    eligible: ItemMask
    scale: ItemValues
    bias: ItemValues
    categories: ItemGroups = field(default_factory=lambda: np.empty(0, np.int32))
    category_cap: int = 0

    @classmethod
    def plain(cls, items: int, k: int) -> Self:
        """Rank that many items by their scores alone, with all of them eligible."""
        return cls(
            k=k, eligible=np.ones(items, bool), scale=np.ones(items, np.float32), bias=np.zeros(items, np.float32)
        )

    @property
    def eligible_bias(self) -> ItemValues:
        """Give the bias of the eligible items, and NaN for the others, which keeps them out of every heap."""
        return np.where(self.eligible, self.bias, np.nan).astype(np.float32)

    def for_kernels(self) -> tuple[ItemMask, ItemValues, ItemValues, ItemGroups, int]:
        return self.eligible, self.scale, self.bias, self.categories, self.category_cap


def new_heaps(users: int, k: int) -> Array:
    return np.full((users, k), VACANT, np.int64)


def lists_from(heaps: Array) -> Lists:
    """Turn heaps into lists. The heaps are sorted in place, and are of no use afterwards."""
    lists = Lists(np.empty(heaps.shape, np.int32), np.empty(heaps.shape, np.float32))

    def finish(start: int, stop: int) -> None:
        heaps[start:stop].sort(axis=1)
        unpack(heaps[start:stop], lists.items[start:stop], lists.scores[start:stop])

    over_ranges(finish, len(heaps), per_core=2)
    return lists


@kernel
def _offer_rows(
    heaps: Array,
    table: Array,
    by_size: bool,
    blocked: Rows,
    rules: tuple[Array, Array, Array, int],
    start: int,
    stop: int,
) -> None:
    """Offer a range of the table's rows to their heaps. With `by_size`, signs are ignored and zeros are left out."""
    blocked_starts, blocked_items, _ = blocked
    scale, bias, categories, cap = rules
    width = table.shape[1]
    scores = np.empty(width, np.float32)
    items = np.empty(width, np.int32)
    for item in range(width):
        items[item] = item
    for row in range(start, stop):
        values = table[row]
        for item in range(width):
            value = abs(values[item]) if by_size else values[item]
            score = value * scale[item] + bias[item]
            scores[item] = np.float32(np.nan) if by_size and score == 0 else score
        forbidden = blocked_items[blocked_starts[row] : blocked_starts[row + 1]]
        offer_best(heaps[row], scores, items, forbidden, categories, cap)


def _top_columns(table: ScoreTable, blocked: Matrix, ranking: Ranking, *, by_size: bool) -> Lists:
    heaps = new_heaps(len(table), ranking.k)
    table = np.ascontiguousarray(table, np.float32)
    rules = (ranking.scale.astype(np.float32), ranking.eligible_bias, ranking.categories, ranking.category_cap)
    over_ranges(partial(_offer_rows, heaps, table, by_size, rows_of(blocked), rules), len(table), per_core=1)
    return lists_from(heaps)


def best_columns(scores: ScoreTable, blocked: Matrix, ranking: Ranking) -> Lists:
    """List each row's best eligible items, except its blocked ones, from scores that are all at hand."""
    return _top_columns(scores, blocked, ranking, by_size=False)


def at_slots(lists: Lists, slots: Array) -> Lists:
    """Take each row's entries at those places. A place of -1 gives padding."""
    one_more_column = ((0, 0), (0, 1))  # It holds the padding, and a place of -1 reads it.
    items = np.take_along_axis(np.pad(lists.items, one_more_column, constant_values=-1), slots, axis=1)
    scores = np.take_along_axis(np.pad(lists.scores, one_more_column, constant_values=-np.inf), slots, axis=1)
    return Lists(items, scores)


def only(lists: Lists, keep: Array) -> Lists:
    """Keep the entries that the mask `keep` marks, and close the gaps that the others leave. The shape stays."""
    kept = Lists(np.full(keep.shape, -1, np.int32), np.full(keep.shape, -np.inf, np.float32))
    is_filled = np.arange(keep.shape[1]) < keep.sum(axis=1)[:, None]
    kept.items[is_filled] = lists.items[keep]
    kept.scores[is_filled] = lists.scores[keep]
    return kept


def side_by_side(first: Lists, second: Lists) -> Lists:
    """Join two lists for each row: the entries of the first, and then those of the second."""
    both = Lists(np.hstack([first.items, second.items]), np.hstack([first.scores, second.scores]))
    items, scores = only(both, both.items >= 0)
    width = int((items >= 0).sum(axis=1).max(initial=0))
    return Lists(items[:, :width].copy(), scores[:, :width].copy())


def heaviest_columns(table: ScoreTable, ranking: Ranking) -> Lists:
    """List each row's eligible entries as they are, in the order of their size times the ranking's scale.

    Zeros are left out.
    """
    without_bias = replace(ranking, bias=np.zeros_like(ranking.scale))
    items = _top_columns(table, empty(*table.shape), without_bias, by_size=True).items
    return Lists(items, np.where(items >= 0, np.take_along_axis(table, items, axis=1), np.float32(-np.inf)))
