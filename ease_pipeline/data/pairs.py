"""The evidence for a pair of items is the users who had both, and the baskets that held both."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ease_pipeline.compute.kernels import kernel, kernel_part, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, keep_rows, row_sizes, rows_of, transposed, with_values
from ease_pipeline.compute.prefetch import LINE_WIDTH, ROWS_AHEAD, prefetch
from ease_pipeline.compute.topk.heap import VACANT, item_of, offer, score_of
from ease_pipeline.compute.topk.lists import Lists, Ranking, lists_from, new_heaps
from ease_pipeline.core.arrays import Array, ListItems, Mask, Positions
from ease_pipeline.data.sequences import Baskets
from ease_pipeline.data.timeline import Timeline

LARGEST_BASKET = 1000  # A larger one is a stock order or an import, and would cost the square of its size.
HALF_LIFE = 0.5  # A basket's weight halves in this share of the data's pace.
OLDEST_BASKET = 0.02  # No basket weighs less than this.
WEIGHT, BASKETS, USERS, LAST_USER = range(4)


@kernel_part
def _count_by_users(by_user: Rows, own: Array, wanted: Array, counts: Array, shared: Array) -> None:
    """Count shared users by going through the rows of the item's own users."""
    starts, items, _ = by_user
    for other in wanted:
        counts[other] = 0  # -1 lands on a spare place
    for at, user in enumerate(own):
        ahead = starts[own[min(at + ROWS_AHEAD, len(own) - 1)]]
        for line in range(4):
            prefetch(items, ahead + line * LINE_WIDTH)
        for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            counts[np.uint32(items[entry])] += 1
    for slot, other in enumerate(wanted):
        shared[slot] = counts[other]


@kernel_part
def _count_by_items(by_item: Rows, own: Array, wanted: Array, least: int, is_member: Array, shared: Array) -> None:
    """Count shared users by going through each other item's users, until enough are found.

    `is_member` is all false, before and after.
    """
    starts, members, _ = by_item
    for user in own:
        is_member[user] = True
    for slot, other in enumerate(wanted):
        count = 0
        for user in members[starts[other] : starts[other + 1]] if other >= 0 else members[:0]:
            count += is_member[np.uint32(user)]
            if count == least:
                break
        shared[slot] = count
    for user in own:
        is_member[user] = False


@kernel
def _count_shared(
    by_item: Rows, by_user: Rows, first: int, items: Array, least: int, shared: Array, start: int, stop: int
) -> None:
    """Count each item's shared users in the way that is expected to take fewer steps."""
    (starts, members, _), users = by_item, len(by_user[0]) - 1
    is_member, counts = np.zeros(users, np.bool_), np.zeros(len(starts), np.int32)
    for row in range(start, stop):
        own, steps = members[starts[first + row] : starts[first + row + 1]], 0
        for other in items[row]:
            steps += min(starts[other + 1] - starts[other], least * users // max(len(own), 1)) if other >= 0 else 0
        if len(own) * (LINE_WIDTH + 2 * len(members) // users) <= steps:
            _count_by_users(by_user, own, items[row], counts, shared[row])
        else:
            _count_by_items(by_item, own, items[row], least, is_member, shared[row])


def have_shared_users(matrix: Matrix, users_by_item: Matrix, first: int, items: ListItems, least: int) -> Mask:
    """Say, for the lists of the items from `first` on, whether each entry has that many users in common with its item.

    A least of 1 asks for nothing, since a weight can come by way of other items.
    """
    if least <= 1:
        return np.asarray(items >= 0)
    shared = np.zeros(items.shape, np.int32)
    arguments = (rows_of(users_by_item), rows_of(matrix), first, np.ascontiguousarray(items), least, shared)
    over_ranges(partial(_count_shared, *arguments), len(items), per_core=4)
    return shared >= least


@kernel
def _rank_pairs(
    by_item: Rows,
    baskets: Rows,
    users: Array,
    first: int,
    least: int,
    rules: tuple[Array, Array, Array, Array, int],
    heaps: Array,
    counts: Array,
    start: int,
    stop: int,
) -> None:
    """Fill each item's heap with the items that share its baskets, and leave the number of those
    baskets in `counts`.
    """
    (item_starts, item_baskets, weights), (starts, items, _) = by_item, baskets
    eligible, scale, _, families, cap = rules
    # One row for each item, so that its figures share a cache line.
    tallies, touched = np.zeros((len(scale), 4), np.int32), np.empty(len(scale) + 1, np.int32)
    sums = tallies.view(np.float32)
    for row in range(start, stop):
        heap, count, total = heaps[row], 0, np.float32(0)
        for entry in range(item_starts[first + row], item_starts[first + row + 1]):
            far, near = (
                item_baskets[min(entry + 2 * ROWS_AHEAD, len(item_baskets) - 1)],
                item_baskets[min(entry + ROWS_AHEAD, len(item_baskets) - 1)],
            )
            prefetch(starts, far)
            prefetch(users, far)
            prefetch(items, starts[near])
            basket, weight = item_baskets[entry], weights[entry]
            total, user = total + weight, users[basket] + 1
            for at in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
                other = np.uint32(items[at])
                touched[np.uint64(count)] = other
                count += tallies[other, BASKETS] == 0
                tallies[other, BASKETS] += 1
                tallies[other, USERS] += tallies[other, LAST_USER] != user  # a user's baskets stand together
                sums[other, WEIGHT], tallies[other, LAST_USER] = sums[other, WEIGHT] + weight, user
        for other in touched[:count]:
            if tallies[other, USERS] >= least and other != first + row and eligible[other]:
                score = sums[other, WEIGHT] / total * scale[other]
                if score >= score_of(heap[0]):
                    offer(heap, other, score, families, cap)
        for slot, held in enumerate(heap):
            counts[row, slot] = 0 if held == VACANT else tallies[item_of(held), BASKETS]
        for other in touched[:count]:
            for figure in range(4):
                tallies[other, figure] = 0


@dataclass(frozen=True, eq=False)
class BasketPairs:
    items: Matrix  # baskets × items
    by_item: Matrix  # items × baskets, with the weight of each basket
    users: Positions

    @classmethod
    def of(cls, baskets: Baskets, matrix: Matrix, timeline: Timeline | None) -> Self:
        items = baskets.items(matrix)
        items = keep_rows(items, row_sizes(items) <= LARGEST_BASKET)
        fading = np.exp2(-baskets.ages(timeline) / np.float32(HALF_LIFE * timeline.pace if timeline else 1))
        by_item = transposed(items)
        weights = (OLDEST_BASKET + (1 - OLDEST_BASKET) * fading).astype(np.float32)
        return cls(items, with_values(by_item, weights[by_item.indices]), baskets.users)

    def rank(self, start: int, stop: int, least_users: int, ranking: Ranking) -> tuple[Lists, Array]:
        """Rank the other items by the share of each item's baskets that held them, and give the number of those baskets
        too.

        In the share, recent baskets count more.
        """
        heaps, counts = new_heaps(stop - start, ranking.k), np.empty((stop - start, ranking.k), np.int32)
        arguments = (rows_of(self.by_item), rows_of(self.items), self.users, start, least_users, ranking.for_kernels())
        over_ranges(partial(_rank_pairs, *arguments, heaps, counts), len(heaps), per_core=4)
        counts = np.take_along_axis(counts, heaps.argsort(axis=1)[:, ::-1], axis=1)
        return lists_from(heaps), counts
