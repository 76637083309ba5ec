"""The evidence for a pair of items is the users who had both, and the baskets that held both."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from ease_pipeline.compute.kernels import kernel, kernel_part, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, keep_rows, row_sizes, rows_of, transposed, with_values
from ease_pipeline.compute.prefetch import LINE_WIDTH, ROWS_AHEAD, prefetch
from ease_pipeline.compute.topk.heap import VACANT, item_of, offer, score_of
from ease_pipeline.compute.topk.lists import Lists, Ranking, lists_from, new_heaps
from ease_pipeline.core.arrays import Array, ItemValues, ListItems, Mask, Positions
from ease_pipeline.data.sequences import Baskets
from ease_pipeline.data.timeline import Timeline

LARGEST_BASKET = 1000  # A larger one is a stock order or an import, and would cost the square of its size.
HALF_LIFE = 0.5  # A basket's weight halves in this share of the data's pace.
OLDEST_BASKET = 0.02  # No basket weighs less than this.
SIZE_POWER = (
    0.5  # A large basket says less about each of its pairs, so its weight is divided by its size to this power.
)
FEW_BASKETS = 10  # The shares of an item with this many baskets count half, since they may be chance.
# Commonness is measured against the mean of this many of the commonest items. Tuning sees at least so many, so a power
# means the same there as in the whole catalogue.
USUAL_ITEMS = 2000
LINES_AHEAD = 4  # So many cache lines of a coming row are prefetched.
# An item's tally holds the weight and the number of the shared baskets, the number of their users, and the last user.
FIGURES = 4
WEIGHT, BASKETS, USERS, LAST_USER = range(FIGURES)


@kernel_part
def _count_by_users(by_user: Rows, own: Array, wanted: Array, counts: Array, shared: Array) -> None:
    """Count shared users by going through the rows of the item's own users."""
    starts, items, _ = by_user
    for other in wanted:
        counts[other] = 0  # The -1 that pads a short list lands on a spare place at the end.
    for at, user in enumerate(own):
        ahead = starts[own[min(at + ROWS_AHEAD, len(own) - 1)]]
        for line in range(LINES_AHEAD):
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
        if other >= 0:
            for user in members[starts[other] : starts[other + 1]]:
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
    starts, members, _ = by_item
    users = len(by_user[0]) - 1
    is_member = np.zeros(users, np.bool_)
    counts = np.zeros(len(starts), np.int32)
    for row in range(start, stop):
        own = members[starts[first + row] : starts[first + row + 1]]
        steps_by_users = len(own) * (LINE_WIDTH + 2 * len(members) // users)
        # By chance alone, enough shared users turn up within this many of another item's users.
        steps_until_enough = least * users // max(len(own), 1)
        steps_by_items = 0
        for other in items[row]:
            if other >= 0:
                steps_by_items += min(starts[other + 1] - starts[other], steps_until_enough)
        if steps_by_users <= steps_by_items:
            _count_by_users(by_user, own, items[row], counts, shared[row])
        else:
            _count_by_items(by_item, own, items[row], least, is_member, shared[row])


def have_shared_users(matrix: Matrix, users_by_item: Matrix, first: int, items: ListItems, least: int) -> Mask:
    """Say whether each entry of some items' lists has enough users in common with the item whose list it is.

    Args:
        matrix: Users × items.
        users_by_item: Its transpose.
        first: The item that the first list belongs to. The lists of the next items follow.
        items: The lists.
        least: How many users are enough. 1 asks for nothing, since a weight can come by way of other items.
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
    """Fill each item's heap with the items that share its baskets, and write how many they share to `counts`."""
    item_starts, item_baskets, weights = by_item
    starts, items, _ = baskets
    eligible, scale, _, families, cap = rules
    # Each item has one row, so that its figures share a cache line. Its weight is a float, and is read through `sums`.
    tallies = np.zeros((len(scale), FIGURES), np.int32)
    sums = tallies.view(np.float32)
    touched = np.empty(len(scale) + 1, np.int32)
    last = len(item_baskets) - 1
    for row in range(start, stop):
        heap = heaps[row]
        count = 0
        total = np.float32(0)
        for entry in range(item_starts[first + row], item_starts[first + row + 1]):
            far = item_baskets[min(entry + 2 * ROWS_AHEAD, last)]
            near = item_baskets[min(entry + ROWS_AHEAD, last)]
            prefetch(starts, far)
            prefetch(users, far)
            prefetch(items, starts[near])
            basket = item_baskets[entry]
            weight = weights[entry]
            total += weight
            user = users[basket] + 1  # In a tally, 0 stands for no user yet.
            for at in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
                other = np.uint32(items[at])
                # The item is always written down, and kept only if it is new. That avoids a branch.
                touched[np.uint64(count)] = other
                count += tallies[other, BASKETS] == 0
                tallies[other, BASKETS] += 1
                # A user's baskets stand together, so a user is new if they differ from the last.
                tallies[other, USERS] += tallies[other, LAST_USER] != user
                sums[other, WEIGHT] += weight
                tallies[other, LAST_USER] = user
        for other in touched[:count]:
            if tallies[other, USERS] >= least and other != first + row and eligible[other]:
                score = sums[other, WEIGHT] / total * scale[other]
                if score >= score_of(heap[0]):
                    offer(heap, other, score, families, cap)
        for slot, held in enumerate(heap):
            counts[row, slot] = 0 if held == VACANT else tallies[item_of(held), BASKETS]
        for other in touched[:count]:
            for figure in range(FIGURES):
                tallies[other, figure] = 0


@kernel
def _count_baskets(
    by_item: Rows, baskets: Rows, first: int, others: Array, shared: Array, start: int, stop: int
) -> None:
    """Count the baskets that each item shares with its others. An item beyond the matrix is in none."""
    starts, members, _ = by_item
    known = len(starts) - 1
    counts = np.zeros(known + 1, np.int32)
    for row in range(start, min(stop, known - first)):
        if others[row, 0] >= 0:
            wanted = np.minimum(others[row], known)
            own = members[starts[first + row] : starts[first + row + 1]]
            _count_by_users(baskets, own, wanted, counts, shared[row])


@dataclass(frozen=True, eq=False)
class BasketPairs:
    """This holds the baskets in the form that finds what is bought together.

    Attributes:
        items: Baskets × items. The row of too large a basket is empty.
        by_item: Items × baskets, with the weight of each basket.
        users: Each basket's row of R.
        trust: For each item, the factor on the shares of its baskets. It is small if there are few.
    """

    items: Matrix
    by_item: Matrix
    users: Positions
    trust: ItemValues

    @classmethod
    def of(cls, baskets: Baskets, matrix: Matrix, timeline: Timeline | None, *, is_plain: bool = False) -> Self:
        """With `is_plain`, only the age of a basket counts, and every item is trusted fully."""
        items = baskets.items(matrix)
        items = keep_rows(items, row_sizes(items) <= LARGEST_BASKET)
        half_life = HALF_LIFE * timeline.pace if timeline else 1
        fading = np.exp2(-baskets.ages(timeline) / np.float32(half_life))
        by_item = transposed(items)
        by_age = OLDEST_BASKET + (1 - OLDEST_BASKET) * fading
        weights = by_age if is_plain else by_age / row_sizes(items).clip(1) ** SIZE_POWER
        counts = row_sizes(by_item)
        trust = np.ones(len(counts)) if is_plain else counts / (counts + FEW_BASKETS)
        return cls(
            items=items,
            by_item=with_values(by_item, weights.astype(np.float32)[by_item.indices]),
            users=baskets.users,
            trust=trust.astype(np.float32),
        )

    @cached_property
    def commonness(self) -> ItemValues:
        """Give 1 for an item that is in no basket, 2 for one that is in as many as is usual, and so on."""
        totals = self.by_item.sum(axis=1, dtype=np.float64)
        usual = np.sort(totals)[-USUAL_ITEMS:].mean()
        return np.asarray(1 + totals / (usual or 1), np.float32)

    def shared_baskets(self, start: int, others: ListItems) -> Array:
        """Count the baskets that each entry of some lists shares with its list's item. The first is `start`."""
        counts = np.zeros(others.shape, np.int32)
        arguments = (rows_of(self.by_item), rows_of(self.items), start, np.ascontiguousarray(others), counts)
        over_ranges(partial(_count_baskets, *arguments), len(others), per_core=4)
        return counts

    def rank(self, start: int, stop: int, least_users: int, ranking: Ranking) -> tuple[Lists, Array]:
        """Rank the other items by the share of each item's baskets that held them. Recent and small ones count more.

        Args:
            start: The first item to make a list for.
            stop: The item after the last.
            least_users: How many users must have had a pair in one basket.
            ranking: The length of the lists, and what they may hold.

        Returns:
            The lists, and for each entry the number of baskets that held both items.
        """
        heaps = new_heaps(stop - start, ranking.k)
        counts = np.empty((stop - start, ranking.k), np.int32)
        arguments = (rows_of(self.by_item), rows_of(self.items), self.users, start, least_users, ranking.for_kernels())
        over_ranges(partial(_rank_pairs, *arguments, heaps, counts), len(heaps), per_core=4)
        # The counts stand in the order of the heaps, and the lists will have the best first.
        counts = np.take_along_axis(counts, heaps.argsort(axis=1)[:, ::-1], axis=1)
        lists = lists_from(heaps)
        np.multiply(lists.scores, self.trust[start:stop, None], out=lists.scores, where=lists.items >= 0)
        return lists, counts
