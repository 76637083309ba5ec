"""The evidence for a pair of items: the users who had both, and the baskets that held both."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, keep_rows, row_sizes, rows_of, transposed, with_values
from ease_pipeline.compute.prefetch import ROWS_AHEAD, prefetch
from ease_pipeline.compute.topk.heap import VACANT, item_of, offer, score_of
from ease_pipeline.compute.topk.lists import Lists, Ranking, lists_from, new_heaps
from ease_pipeline.core.arrays import Array, ListItems, Mask, Positions
from ease_pipeline.data.sequences import Baskets
from ease_pipeline.data.timeline import Timeline

LARGEST_BASKET = 1000  # a larger one is a stock order or an import, and would cost the square of that
HALF_LIFE = 0.5  # of the data's pace
OLDEST_BASKET = 0.02  # its weight
WEIGHT, BASKETS, USERS, LAST_USER = range(4)


@kernel
def _have_shared(
    by_item: Rows, users: int, first: int, items: Array, least: int, found: Array, start: int, stop: int
) -> None:
    starts, members, _ = by_item
    is_member = np.zeros(users, np.bool_)
    for row in range(start, stop):
        own = members[starts[first + row] : starts[first + row + 1]]
        is_member[own] = True
        for slot, other in enumerate(items[row]):
            shared = 0
            for user in members[starts[other] : starts[other + 1]] if other >= 0 else members[:0]:
                shared += is_member[np.uint32(user)]
                if shared == least:
                    break
            found[row, slot] = shared == least
        is_member[own] = False


def have_shared_users(users_by_item: Matrix, first: int, items: ListItems, least: int) -> Mask:
    """For the lists of the items from `first` on, whether each entry has that many users in common with its item.

    A least of 1 asks for nothing, since a weight can come by way of other items.
    """
    found = np.asarray(items >= 0)
    if least > 1:
        arguments = (rows_of(users_by_item), users_by_item.shape[1], first, np.ascontiguousarray(items), least, found)
        over_ranges(partial(_have_shared, *arguments), len(items))
    return found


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
    """Leaves each heap sorted, and the baskets of its entries in `counts`."""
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
        heap.sort()
        for slot, each in enumerate(heap[::-1]):
            counts[row, slot] = 0 if each == VACANT else tallies[item_of(each), BASKETS]
        for other in touched[:count]:
            tallies[other] = 0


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
        """For a range of items, the others by the share of its baskets that held them, and the number of those baskets.

        In the share, recent baskets count more.
        """
        heaps, counts = new_heaps(stop - start, ranking.k), np.empty((stop - start, ranking.k), np.int32)
        arguments = (rows_of(self.by_item), rows_of(self.items), self.users, start, least_users, ranking.for_kernels())
        over_ranges(partial(_rank_pairs, *arguments, heaps, counts), len(heaps), per_core=4)
        return lists_from(heaps), counts
