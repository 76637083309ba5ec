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

# These are the columns of the table of adjustments.
BOOST = 0
BIAS = 1
ROWS_IN_PIECE = 5000  # A core sorts the candidates of at most this many rows at once.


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
    blocked_starts, blocked_items, _ = blocked
    known, listed, rivals = sizes
    width = len(adjustments)
    sums = np.full(width, UNTOUCHED)
    touched = np.empty(width + 1, np.int32)
    scores = np.empty(width, np.float32)
    other_scores = np.empty(width, np.float32)
    heaps = np.empty(items.shape[1] - listed, np.int64)  # The rivals' heap comes first, and then that of the new items.
    no_categories = touched[:0]
    no_cap = 0
    bits = sums.view(np.uint32)
    for user in range(start, stop):
        heaps[:] = VACANT
        count = accumulate_row(left, user, right, sums, touched)
        reached = touched[:count]
        for slot, item in enumerate(items[user, :listed]):
            sparse_parts[user, slot] = sums[item] if item >= 0 else 0
            if item >= 0 and bits[item] != UNTOUCHED_BITS:
                sums[item] = np.nan  # An item that is listed already must not come again as a rival.
        for at in range(len(reached)):
            column = np.uint32(reached[at])
            scores[at] = sums[column] * adjustments[column, BOOST] + adjustments[column, BIAS]
            other_scores[at] = sums[column] if column >= known and eligible[column] else np.float32(np.nan)
        forbidden = blocked_items[blocked_starts[user] : blocked_starts[user + 1]]
        offer_best(heaps[:rivals], scores[: len(reached)], reached, forbidden, no_categories, no_cap)
        offer_best(heaps[rivals:], other_scores[: len(reached)], reached, forbidden, no_categories, no_cap)
        for slot, entry in enumerate(heaps):
            items[user, listed + slot] = -1 if entry == VACANT else item_of(entry)
            sparse_parts[user, listed + slot] = 0 if entry == VACANT else sums[item_of(entry)]
        for candidate in reached:
            sums[np.uint32(candidate)] = UNTOUCHED


def shortlist(plus: Addition, listed: ListItems, blocked: Matrix, ranking: Ranking, rivals: int) -> Lists:
    """Give each row's candidates, with what `plus` adds to each.

    Args:
        plus: The sparse part of the score.
        listed: Each row's best items by the dense part.
        blocked: The items that each row must not get.
        ranking: This gives the bias of the known items, and says which of all items are eligible.
        rivals: How many more known items to take, by the sparse part and the bias.

    Returns:
        In each row the `listed` items, then the rivals, and then the `plus.others` best of the further columns. The
        last two groups are in no order, and -1 stands for a missing item.
    """
    known = len(ranking.bias)
    items = np.pad(listed, ((0, 0), (0, rivals + plus.others)))
    found = Lists(items, np.empty(items.shape, np.float32))
    bias = np.pad(ranking.bias, (0, len(plus.boost) - known), constant_values=np.nan)
    adjustments = np.stack([plus.boost, replace(ranking, bias=bias).eligible_bias], axis=1, dtype=np.float32)
    matrices = (rows_of(plus.left), rows_of(plus.right), rows_of(blocked))
    sizes = (known, listed.shape[1], rivals)
    fill = partial(_shortlist, *matrices, adjustments, ranking.eligible, sizes, found.items, found.scores)
    over_ranges(fill, len(items), per_core=4)

    others = items[:, -plus.others :]
    scores = found.scores[:, -plus.others :]
    ranks = np.lexsort((others, -scores)).argsort(axis=1) + 1
    scores[:] = discounted(scores.copy(), ranks)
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
    """Write the lists of the users from `first` on, given their candidates as sorted heap entries.

    `taken` has a count of 0 for each category, and a last one that stands for no category.
    """
    blocked_starts, blocked_items, _ = blocked
    for user in range(first, first + len(ascending)):
        items = lists.items[user]
        scores = lists.scores[user]
        count = 0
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
            items[count] = item
            scores[count] = score_of(entry)
            count += 1
        if cap:
            for item in items[:count]:
                taken[categories[item]] = 0
        items[count:] = -1
        scores[count:] = -np.inf


def best_of(candidates: Lists, blocked: Matrix, ranking: Ranking) -> Lists:
    """Rank candidates whose scores are complete, under the ranking's rules."""
    shape = (len(candidates.items), ranking.k)
    lists = Lists(np.empty(shape, np.int32), np.empty(shape, np.float32))
    rules = (rows_of(blocked), ranking.eligible, ranking.categories, ranking.category_cap)

    def choose(start: int, stop: int) -> None:
        entries = _packed(candidates.items[start:stop], candidates.scores[start:stop])
        entries.sort(axis=1)
        taken = np.zeros(ranking.categories.max(initial=0) + 2, np.int32)
        _take_best(entries, start, *rules, taken, lists)

    over_ranges(choose, len(lists.items), per_core=1 + len(lists.items) // ROWS_IN_PIECE)
    return lists
