"""This module makes lists from a product of sparse matrices, or from the sum of two such products, in one pass over
each row.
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

SUM, SCALE, BOOST, BIAS = range(4)  # An item's figures stand together, so that they come in one cache line.
CACHED = 1 << 18  # This many figures stay in the processor's cache. Of more, those of the next row are asked for early.


class Addition(NamedTuple):
    """An addition is a second product, times `boost`.

    It may have further columns, for items that the ranking's bias does not reach. Of those, only each row's `others`
    best count, and they are `discounted`.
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
    """Do as `accumulate_row` does, with a factor for each column, and after `count` columns have been reached."""
    (starts, indices, values), (right_starts, right_indices, right_values) = left, right
    bits = figures.view(np.uint32)
    for entry in range(starts[row], starts[row + 1]):
        prefetch_row(right, indices[min(entry + ROWS_AHEAD, len(indices) - 1)])
        value, span = values[entry], slice(right_starts[indices[entry]], right_starts[indices[entry] + 1])
        columns, weights = right_indices[span], right_values[span]
        after = indices[min(entry + 1, len(indices) - 1)]
        for column in right_indices[right_starts[after] : right_starts[after + 1] if len(figures) > CACHED else 0]:
            prefetch(figures, np.int64(column) * 4)
        for at in range(len(columns)):
            first = np.uint64(np.uint32(columns[at])) * np.uint64(4)
            touched[np.uint64(count)] = columns[at]
            count += bits[first] == UNTOUCHED_BITS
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
    (blocked_starts, blocked_items, _), (known, others, eligible, boost), (categories, cap) = blocked, further, caps
    width = len(table)
    best_others: Array = np.empty(others, np.int64)
    figures, bits, touched = table.reshape(-1), table.view(np.uint32), np.empty(width + 1, np.int32)
    scores = np.empty(width, np.float32)
    for user in range(start, stop):
        heap, forbidden = heaps[user], blocked_items[blocked_starts[user] : blocked_starts[user + 1]]
        count = _accumulate(first[0], user, first[1], figures, SCALE, touched, 0)
        reached = touched[: _accumulate(second[0], user, second[1], figures, BOOST, touched, count)]
        for at in range(len(reached)):
            scores[at] = table[np.uint32(reached[at]), SUM] + table[np.uint32(reached[at]), BIAS]
        offer_best(heap, scores[: len(reached)], reached, forbidden, categories, cap)
        for item in by_bias:  # The items that were not reached score their bias alone.
            if pack(table[item, BIAS], item) < heap[0]:
                break
            if bits[item, SUM] == UNTOUCHED_BITS and position(forbidden, 0, len(forbidden), item) < 0:
                offer(heap, item, table[item, BIAS], categories, cap)
        best_others[:] = VACANT
        for item in reached[count:]:
            is_better = item >= known and eligible[item] and pack(table[item, SUM], item) > best_others[0]
            if is_better and position(forbidden, 0, len(forbidden), item) < 0:
                replace_entry(best_others, 0, pack(table[item, SUM], item))
        for entry in best_others:
            item, rank = np.int32(item_of(entry)), 0
            for other in best_others:
                rank += other >= entry
            if entry != VACANT:
                offer(heap, item, np.float32(discounted(score_of(entry), rank) * boost[item]), categories, cap)
        for item in reached:
            table[np.uint32(item), SUM] = UNTOUCHED


@kernel
def _entries(scores: Array) -> Array:
    entries, count = np.empty(len(scores), np.int64), 0
    for item, score in enumerate(scores):
        entries[count] = pack(score, item)
        count += not np.isnan(score)
    return entries[:count]


def _best_first(scores: Array) -> Array:
    """Order the items whose score is a number. Sorting their heap entries is much quicker than a stable `argsort`."""
    return np.asarray(item_of(np.sort(_entries(scores))[::-1]), np.int32)


def rank_product(
    left: Matrix, right: Matrix, blocked: Matrix, ranking: Ranking, plus: Addition | None = None, fills: bool = True
) -> Lists:
    """Rank each row of left · right, with `plus` added. `ranking.eligible` covers the further columns of `plus` too.

    Without `fills`, a list holds only the items that its row reaches.
    """
    known, heaps = len(ranking.bias), new_heaps(left.shape[0], ranking.k)
    plus = plus or Addition(empty(left.shape[0], 1), empty(1, known), np.ones(known, np.float32), 0)
    table = np.empty((len(plus.boost), 4), np.float32)
    table[:, SUM], table[known:, SCALE:] = UNTOUCHED, (1, 1, np.nan)
    table[:known, SCALE], table[:known, BOOST] = ranking.scale, plus.boost[:known]
    table[:known, BIAS] = np.where(ranking.eligible[:known], ranking.bias, np.nan)
    by_bias = _best_first(table[:, BIAS]) if fills else np.empty(0, np.int32)
    factors = (rows_of(left), rows_of(right)), (rows_of(plus.left), rows_of(plus.right))
    rules = (known, plus.others, ranking.eligible, plus.boost), (ranking.categories, ranking.category_cap)

    # Each thread has a copy. NumPy puts it into large pages, in which a kernel finds a random item sooner.
    table_of = cache(lambda _: table.copy())

    def work(start: int, stop: int) -> None:
        _rank_rows(*factors, rows_of(blocked), table_of(get_ident()), by_bias, *rules, heaps, start, stop)

    over_ranges(work, len(heaps), per_core=4)
    return lists_from(heaps)
