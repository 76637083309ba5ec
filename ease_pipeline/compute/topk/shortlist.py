"""Ranking by a dense part plus a sparse one: the best by each are shortlisted, and then ranked by their sum."""

from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, rows_of
from ease_pipeline.compute.topk.heap import VACANT, item_of, offer, pack, position, replace_entry
from ease_pipeline.compute.topk.lists import Lists, Ranking, lists_from, new_heaps
from ease_pipeline.compute.topk.sparse_product import UNTOUCHED, accumulate_row
from ease_pipeline.core.arrays import Array, ItemValues, ListItems


@kernel
def _shortlist(
    left: Rows,
    right: Rows,
    blocked: Rows,
    eligible: Array,
    bias: Array,
    boost: Array,
    listed: int,
    rivals: int,
    items: Array,
    sparse_parts: Array,
    start: int,
    stop: int,
) -> None:
    blocked_starts, blocked_items, _ = blocked
    sums, touched = np.full(len(eligible), UNTOUCHED), np.empty(len(eligible) + 1, np.int32)
    heaps, is_listed = np.empty(items.shape[1] - listed, np.int64), np.zeros(len(eligible), np.bool_)
    known, others = heaps[:rivals], heaps[rivals:]
    for user in range(start, stop):
        heaps[:] = VACANT
        first, last = blocked_starts[user], blocked_starts[user + 1]
        reached = touched[: accumulate_row(left, user, right, sums, touched)]
        for item in items[user, :listed]:
            is_listed[item] |= item >= 0
        for item in reached:
            if item >= len(bias):
                if pack(sums[item], item) > others[0]:
                    replace_entry(others, 0, pack(sums[item], item))
                continue
            entry = pack(sums[item] * boost[item] + bias[item], item)
            is_rival = entry > known[0] and eligible[item] and not is_listed[item]
            if is_rival and position(blocked_items, first, last, item) < 0:
                replace_entry(known, 0, entry)
        for slot in range(len(heaps)):
            items[user, listed + slot] = -1 if heaps[slot] == VACANT else item_of(heaps[slot])
        for slot, item in enumerate(items[user]):
            sparse_parts[user, slot], is_listed[item] = sums[item] if item >= 0 else 0, False
        for item in reached:
            sums[item] = UNTOUCHED


def shortlist(
    left: Matrix,
    right: Matrix,
    listed: ListItems,
    blocked: Matrix,
    ranking: Ranking,
    boost: ItemValues,
    rivals: int,
    others: int,
) -> Lists:
    """Each row holds, with their values in left · right and in no order: `listed`, that many rivals, and others.

    Others are the best of the columns that `ranking.bias` does not reach, whatever the rules say.
    `boost` only helps to choose the rivals.
    """
    items = np.pad(listed, ((0, 0), (0, rivals + others)))
    found = Lists(items, np.empty(items.shape, np.float32))
    arguments = (rows_of(left), rows_of(right), rows_of(blocked), ranking.eligible, ranking.bias, boost)
    over_ranges(partial(_shortlist, *arguments, listed.shape[1], rivals, *found), len(items))
    return found


@kernel
def _offer_all(
    items: Array,
    scores: Array,
    blocked: Rows,
    eligible: Array,
    categories: Array,
    cap: int,
    heaps: Array,
    start: int,
    stop: int,
) -> None:
    blocked_starts, blocked_items, _ = blocked
    for user in range(start, stop):
        first, last = blocked_starts[user], blocked_starts[user + 1]
        for slot, item in enumerate(items[user]):
            if item >= 0 and eligible[item] and position(blocked_items, first, last, item) < 0:
                offer(heaps[user], item, scores[user, slot], categories, cap)


def best_of(candidates: Lists, blocked: Matrix, ranking: Ranking) -> Lists:
    heaps = new_heaps(len(candidates.items), ranking.k)
    rules = (rows_of(blocked), ranking.eligible, ranking.categories, ranking.category_cap)
    over_ranges(partial(_offer_all, candidates.items, candidates.scores, *rules, heaps), len(heaps))
    return lists_from(heaps)
