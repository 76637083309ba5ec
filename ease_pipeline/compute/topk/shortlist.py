"""Ranking by a dense part plus a sparse one: the best by each are shortlisted, and then ranked by their sum."""

from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, position, rows_of
from ease_pipeline.compute.topk.heap import VACANT, item_of, pack, replace_entry, score_of
from ease_pipeline.compute.topk.lists import Lists, Ranking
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
    heaps, is_out = np.empty(items.shape[1] - listed, np.int64), ~eligible
    known, others = heaps[:rivals], heaps[rivals:]
    for user in range(start, stop):
        heaps[:] = VACANT
        forbidden = blocked_items[blocked_starts[user] : blocked_starts[user + 1]]
        reached = touched[: accumulate_row(left, user, right, sums, touched)]
        for item in items[user, :listed]:
            is_out[item] |= item >= 0
        for item in forbidden:
            is_out[item] = True
        for item in reached:
            at = np.uint32(item)
            if item >= len(bias):
                if pack(sums[at], item) > others[0]:
                    replace_entry(others, 0, pack(sums[at], item))
                continue
            entry = pack(sums[at] * boost[at] + bias[at], item)
            if entry > known[0] and not is_out[at]:
                replace_entry(known, 0, entry)
        for slot in range(len(heaps)):
            items[user, listed + slot] = -1 if heaps[slot] == VACANT else item_of(heaps[slot])
        for slot, item in enumerate(items[user]):
            sparse_parts[user, slot], is_out[item] = sums[item] if item >= 0 else 0, not eligible[item]
        for item in forbidden:
            is_out[item] = not eligible[item]
        for item in reached:
            sums[np.uint32(item)] = UNTOUCHED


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
def _packed(items: Array, scores: Array) -> Array:
    entries = np.empty(items.shape, np.int64)
    for user in range(len(items)):
        for slot in range(items.shape[1]):
            entries[user, slot] = pack(scores[user, slot], items[user, slot]) if items[user, slot] >= 0 else VACANT
    return entries


@kernel
def _take_best(
    ascending: Array, first: int, blocked: Rows, eligible: Array, categories: Array, cap: int, lists: Lists
) -> None:
    blocked_starts, blocked_items, _ = blocked
    taken = np.zeros(categories.max() + 2 if cap else 0, np.int32)  # the last stands for no category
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
    shape = (len(candidates.items), ranking.k)
    lists = Lists(np.empty(shape, np.int32), np.empty(shape, np.float32))
    rules = (rows_of(blocked), ranking.eligible, ranking.categories, ranking.category_cap)

    def choose(start: int, stop: int) -> None:
        entries = _packed(candidates.items[start:stop], candidates.scores[start:stop])
        entries.sort(axis=1)
        _take_best(entries, start, *rules, lists)

    over_ranges(choose, len(lists.items), per_core=1 + len(lists.items) // 5000)
    return lists
