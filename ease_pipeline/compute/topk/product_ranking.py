"""This module makes lists from a product of sparse matrices, or from the sum of two such products.

It passes over each row once, and never builds the product.
"""

from functools import cache
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from ease_pipeline.compute.kernels import kernel, kernel_part, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, empty, position, rows_of
from ease_pipeline.compute.prefetch import ROWS_AHEAD, prefetch, prefetch_row
from ease_pipeline.compute.topk.heap import VACANT, item_of, offer, offer_best, pack, replace_entry, score_of
from ease_pipeline.compute.topk.lists import Lists, Ranking, lists_from, new_heaps
from ease_pipeline.compute.topk.sparse_product import UNTOUCHED, UNTOUCHED_BITS
from ease_pipeline.core.arrays import Array, ItemValues

# Each item has a row of figures in one table, so that they come in one cache line. These are its columns.
SUM = 0
SCALE = 1
BOOST = 2
BIAS = 3
FIGURES = 4
CACHED = 1 << 18  # This many figures stay in the processor's cache. Of more, those of the next row are asked for early.


class Addition(NamedTuple):
    """An addition is a second product, left · right, times `boost`.

    It may have further columns, for new items, which the ranking's bias does not reach.

    Attributes:
        left: One row for each user.
        right: One column for each item, further ones included.
        boost: A factor for each column of `right`.
        others: Of the further columns, only this many of each row's best count, and they are `discounted`.
    """

    left: Matrix
    right: Matrix
    boost: ItemValues
    others: int


@kernel_part
def discounted(score: Any, rank: Any) -> Any:
    """The second best new item counts half, the third a third, and so on. The arguments are numbers or arrays."""
    return score / rank


@kernel_part
def _accumulate(left: Rows, row: int, right: Rows, figures: Array, factor_at: int, touched: Array, count: int) -> int:
    """Add one row of left · right to the items' sums, each times the item's figure in the column `factor_at`.

    `figures` is the flattened table. `touched` already lists `count` items. Those that are reached for the first time
    are added to it, and the new count is returned.
    """
    starts, indices, values = left
    right_starts, right_indices, right_values = right
    bits = figures.view(np.uint32)
    for entry in range(starts[row], starts[row + 1]):
        prefetch_row(right, indices[min(entry + ROWS_AHEAD, len(indices) - 1)])
        value = values[entry]
        span = slice(right_starts[indices[entry]], right_starts[indices[entry] + 1])
        columns = right_indices[span]
        weights = right_values[span]
        # A table that fits the cache needs no prefetching. It gets an empty slice, since a branch around the slice
        # would make numba count references to the array.
        following = indices[min(entry + 1, len(indices) - 1)]
        following_end = right_starts[following + 1] if len(figures) > CACHED else 0
        for column in right_indices[right_starts[following] : following_end]:
            prefetch(figures, np.int64(column) * FIGURES)
        for at in range(len(columns)):
            first = np.uint64(np.uint32(columns[at])) * np.uint64(FIGURES)
            # Every column is written down, but only a new one is counted. That spares a branch.
            touched[np.uint64(count)] = columns[at]
            count += bits[first] == UNTOUCHED_BITS
            # Adding 0 turns -0 into 0, so that no sum looks untouched again.
            figures[first] += value * weights[at] * figures[first + np.uint64(factor_at)] + np.float32(0.0)
    return count


@kernel
def _rank_rows(
    first: tuple[Rows, Rows],
    second: tuple[Rows, Rows],
    blocked: Rows,
    table: Array,
    by_bias: Array,
    further: tuple[int, int, Array, Array],
    caps: tuple[Array, int],
    heaps: Array,
    start: int,
    stop: int,
) -> None:
    """Fill the heaps of a range of users. `by_bias` lists the items that may fill up a list, best first."""
    blocked_starts, blocked_items, _ = blocked
    known, others, eligible, boost = further
    categories, cap = caps
    width = len(table)
    figures = table.reshape(-1)
    bits = table.view(np.uint32)
    touched = np.empty(width + 1, np.int32)
    scores = np.empty(width, np.float32)
    best_others: Array = np.empty(others, np.int64)
    for user in range(start, stop):
        heap = heaps[user]
        forbidden = blocked_items[blocked_starts[user] : blocked_starts[user + 1]]
        by_first = _accumulate(first[0], user, first[1], figures, SCALE, touched, 0)
        by_both = _accumulate(second[0], user, second[1], figures, BOOST, touched, by_first)
        reached = touched[:by_both]
        for at in range(len(reached)):
            scores[at] = table[np.uint32(reached[at]), SUM] + table[np.uint32(reached[at]), BIAS]
        offer_best(heap, scores[: len(reached)], reached, forbidden, categories, cap)

        # The items that were not reached score their bias alone.
        for item in by_bias:
            if pack(table[item, BIAS], item) < heap[0]:
                break
            if bits[item, SUM] == UNTOUCHED_BITS and position(forbidden, 0, len(forbidden), item) < 0:
                offer(heap, item, table[item, BIAS], categories, cap)

        # Only the second product reaches the further columns. The best of those are offered, discounted by their rank.
        best_others[:] = VACANT
        for item in reached[by_first:]:
            is_better = item >= known and eligible[item] and pack(table[item, SUM], item) > best_others[0]
            if is_better and position(forbidden, 0, len(forbidden), item) < 0:
                replace_entry(best_others, 0, pack(table[item, SUM], item))
        for entry in best_others:
            item = np.int32(item_of(entry))
            rank = 0
            for other in best_others:
                rank += other >= entry
            if entry != VACANT:
                offer(heap, item, np.float32(discounted(score_of(entry), rank) * boost[item]), categories, cap)

        for item in reached:
            table[np.uint32(item), SUM] = UNTOUCHED


@kernel
def _entries(scores: Array) -> Array:
    """Pack each item with its score, and leave out those whose score is NaN."""
    entries = np.empty(len(scores), np.int64)
    count = 0
    for item, score in enumerate(scores):
        entries[count] = pack(score, item)
        count += not np.isnan(score)
    return entries[:count]


def _best_first(scores: Array) -> Array:
    """Order the items whose score is a number. Sorting their heap entries is much quicker than a stable `argsort`."""
    return np.asarray(item_of(np.sort(_entries(scores))[::-1]), np.int32)


def rank_product(
    left: Matrix, right: Matrix, blocked: Matrix, ranking: Ranking, plus: Addition | None = None, *, fills: bool = True
) -> Lists:
    """Rank each row of left · right.

    Args:
        left: One row for each list.
        right: One column for each item.
        blocked: The items that each list must not hold.
        ranking: What to rank by. Its `eligible` covers the further columns of `plus` too.
        plus: A second product to add, or None.
        fills: Whether items that a row does not reach compete too, by their bias alone.
    """
    known = len(ranking.bias)
    if plus is None:
        plus = Addition(left=empty(left.shape[0], 1), right=empty(1, known), boost=np.ones(known, np.float32), others=0)

    table = np.empty((len(plus.boost), FIGURES), np.float32)
    table[:, SUM] = UNTOUCHED
    table[:known, SCALE] = ranking.scale
    table[:known, BOOST] = plus.boost[:known]
    table[:known, BIAS] = np.where(ranking.eligible[:known], ranking.bias, np.nan)
    # A further column gets its boost after its discount, and a bias of NaN keeps it from competing before that.
    table[known:, SCALE] = 1
    table[known:, BOOST] = 1
    table[known:, BIAS] = np.nan
    by_bias = _best_first(table[:, BIAS]) if fills else np.empty(0, np.int32)

    heaps = new_heaps(left.shape[0], ranking.k)
    first = (rows_of(left), rows_of(right))
    second = (rows_of(plus.left), rows_of(plus.right))
    further = (known, plus.others, ranking.eligible, plus.boost)
    caps = (ranking.categories, ranking.category_cap)

    @cache
    def table_of(thread: int) -> Array:
        """Give each thread its own copy. NumPy puts it into large pages, in which a random item is found sooner."""
        return table.copy()

    def work(start: int, stop: int) -> None:
        _rank_rows(first, second, rows_of(blocked), table_of(get_ident()), by_bias, further, caps, heaps, start, stop)

    over_ranges(work, len(heaps), per_core=4)
    return lists_from(heaps)
