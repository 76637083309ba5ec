"""This module ranks by a dense part plus a sparse one.

The best by each are shortlisted, and then ranked by their sum.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, position, rows_of
from ease_pipeline.compute.topk.heap import VACANT, item_of, offer_best, pack, score_of
from ease_pipeline.compute.topk.lists import Lists, Ranking
from ease_pipeline.compute.topk.product_ranking import Addition, discounted
from ease_pipeline.compute.topk.sparse_product import UNTOUCHED, UNTOUCHED_BITS, accumulate_row
from ease_pipeline.core.arrays import Array, ListItems


@kernel
def _shortlist(
    left: Rows,
    right: Rows,
    blocked: Rows,
    adjustments: Array,
    eligible: Array,
    sizes: tuple[int, int, int],
    items: Array,
    sparse_parts: Array,
    start: int,
    stop: int,
) -> None:
    """Fill the shortlists of a range of users.

    `adjustments` has each item's boost and bias side by side, and a bias of NaN keeps it from being a rival.
    """
    (blocked_starts, blocked_items, _), (known, listed, rivals), width = blocked, sizes, len(adjustments)
    sums, touched = np.full(width, UNTOUCHED), np.empty(width + 1, np.int32)
    scores, other_scores = np.empty(width, np.float32), np.empty(width, np.float32)
    heaps, nothing, no_cap = np.empty(items.shape[1] - listed, np.int64), touched[:0], 0
    bits = sums.view(np.uint32)
    for user in range(start, stop):
        heaps[:] = VACANT
        reached = touched[: accumulate_row(left, user, right, sums, touched)]
        for slot, item in enumerate(items[user, :listed]):
            sparse_parts[user, slot] = sums[item] if item >= 0 else 0
            if item >= 0 and bits[item] != UNTOUCHED_BITS:
                sums[item] = np.nan
        for at in range(len(reached)):
            column = np.uint32(reached[at])
            scores[at] = sums[column] * adjustments[column, 0] + adjustments[column, 1]
            other_scores[at] = sums[column] if column >= known and eligible[column] else np.float32(np.nan)
        forbidden = blocked_items[blocked_starts[user] : blocked_starts[user + 1]]
        offer_best(heaps[:rivals], scores[: len(reached)], reached, forbidden, nothing, no_cap)
        offer_best(heaps[rivals:], other_scores[: len(reached)], reached, forbidden, nothing, no_cap)
        for slot, entry in enumerate(heaps):
            items[user, listed + slot] = -1 if entry == VACANT else item_of(entry)
            sparse_parts[user, listed + slot] = 0 if entry == VACANT else sums[item_of(entry)]
        for candidate in reached:
            sums[np.uint32(candidate)] = UNTOUCHED


def shortlist(plus: Addition, listed: ListItems, blocked: Matrix, ranking: Ranking, rivals: int) -> Lists:
    """Give each row's candidates, in no order, with what `plus` adds to each.

    They are the `listed` items, that many rivals, and the best of the further columns.
    """
    items = np.pad(listed, ((0, 0), (0, rivals + plus.others)))
    found = Lists(items, np.empty(items.shape, np.float32))
    bias = np.pad(ranking.bias, (0, len(plus.boost) - len(ranking.bias)), constant_values=np.nan)
    adjustments = np.stack([plus.boost, replace(ranking, bias=bias).eligible_bias], axis=1, dtype=np.float32)
    arguments = (rows_of(plus.left), rows_of(plus.right), rows_of(blocked), adjustments, ranking.eligible)
    sizes = (len(ranking.bias), listed.shape[1], rivals)
    over_ranges(partial(_shortlist, *arguments, sizes, *found), len(items), per_core=4)
    others, scores = items[:, -plus.others :], found.scores[:, -plus.others :]
    scores[:] = discounted(scores.copy(), np.lexsort((others, -scores)).argsort(axis=1) + 1)
    found.scores[:] *= plus.boost[items]
    return found


@kernel
def _packed(items: Array, scores: Array) -> Array:
    entries = np.empty(items.shape, np.int64)
    for user in range(len(items)):
        for slot in range(items.shape[1]):
            entries[user, slot] = pack(scores[user, slot], items[user, slot]) if items[user, slot] >= 0 else VACANT
    return entries


@kernel
def _take_best(
    ascending: Array,
    first: int,
    blocked: Rows,
    eligible: Array,
    categories: Array,
    cap: int,
    taken: Array,
    lists: Lists,
) -> None:
    """`taken` has a count of 0 for each category, and a last one that stands for no category."""
    blocked_starts, blocked_items, _ = blocked
    for user in range(first, first + len(ascending)):
        items, scores, count = lists.items[user], lists.scores[user], 0
        for entry in ascending[user - first, ::-1]:
            if entry == VACANT or count == len(items):
                break
            item = item_of(entry)
            if not eligible[item] or position(blocked_items, blocked_starts[user], blocked_starts[user + 1], item) >= 0:
                continue
            if cap and categories[item] >= 0:
                if taken[categories[item]] == cap:
                    continue
                taken[categories[item]] += 1
            items[count], scores[count], count = item, score_of(entry), count + 1
        for item in items[: count if cap else 0]:
            taken[categories[item]] = 0
        items[count:], scores[count:] = -1, -np.inf


def best_of(candidates: Lists, blocked: Matrix, ranking: Ranking) -> Lists:
    """Rank candidates whose scores are complete, under the ranking's rules."""
    shape = (len(candidates.items), ranking.k)
    lists = Lists(np.empty(shape, np.int32), np.empty(shape, np.float32))
    rules = (rows_of(blocked), ranking.eligible, ranking.categories, ranking.category_cap)

    def choose(start: int, stop: int) -> None:
        entries = _packed(candidates.items[start:stop], candidates.scores[start:stop])
        entries.sort(axis=1)
        _take_best(entries, start, *rules, np.zeros(ranking.categories.max(initial=0) + 2, np.int32), lists)

    over_ranges(choose, len(lists.items), per_core=1 + len(lists.items) // 5000)
    return lists
