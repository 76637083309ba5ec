"""This module finds what follows what: the items that users go on to in their next few visits."""

from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, from_lists, row_sizes, rows_of, transposed
from ease_pipeline.compute.prefetch import LINE_WIDTH, ROWS_AHEAD, prefetch
from ease_pipeline.compute.topk.heap import pack, replace_entry, score_of
from ease_pipeline.compute.topk.lists import lists_from, new_heaps
from ease_pipeline.core.arrays import Array
from ease_pipeline.data.sequences import Baskets

VISITS_AHEAD = 5
FADING = 0.6  # Each further visit counts this much of the one before.
FOLLOWERS = 50  # Each item keeps this many.
SMALLEST_SCORE = np.float32(1e-30)  # Any score above 0 reaches this.


@kernel
def _followers(
    by_item: Rows, later: tuple[Array, ...], factors: Array, weights: Array, heaps: Array, start: int, stop: int
) -> None:
    """Fill the heaps of the items from `start` to `stop` with their followers.

    Args:
        by_item: Items × baskets.
        later: Three arrays. The first has two numbers for each basket: where the entries of its user's next baskets
            start, and where they stop. The others give each entry's item, and the last byte of its basket's number.
        factors: What each item's scores are multiplied by.
        weights: What a basket counts for, by the number of visits that it lies ahead.
    """
    item_starts, item_baskets, _ = by_item
    spans, items, marks = later
    sums = np.zeros(len(heaps), np.float32)
    touched = np.empty(len(heaps) + 1, np.int32)
    last = len(item_baskets) - 1
    # Indexes are cast to unsigned types, which spares numba its check for negative ones.
    for item in range(start, stop):
        count = 0
        heap = heaps[item]
        for at in range(item_starts[item], item_starts[item + 1]):
            prefetch(spans, 2 * item_baskets[min(at + 2 * ROWS_AHEAD, last)])
            ahead = spans[2 * item_baskets[min(at + ROWS_AHEAD, last)]]
            prefetch(items, ahead)
            prefetch(items, ahead + LINE_WIDTH)
            prefetch(marks, ahead)
            basket = item_baskets[at]
            for entry in range(np.uint64(spans[2 * basket]), np.uint64(spans[2 * basket + 1])):
                other = np.uint32(items[entry])
                # The item is always written down, and kept only if it is new. That avoids a branch.
                touched[np.uint64(count)] = other
                count += sums[other] == 0
                sums[other] += weights[np.uint8(marks[entry] - basket)]
        sums[item] = 0  # An item does not follow itself.
        bar = SMALLEST_SCORE
        for target in touched[:count]:
            other = np.uint32(target)
            score = sums[other] * factors[other] * factors[item]
            sums[other] = 0
            if score >= bar and pack(score, target) > heap[0]:
                replace_entry(heap, 0, pack(score, target))
                bar = max(bar, score_of(heap[0]))


def followers(baskets: Baskets, matrix: Matrix) -> Matrix:
    """Make a matrix of items × items that holds how often j came soon after i.

    Each count is divided by the root of the product of the two items' visits.

    Args:
        baskets: The users' visits, in order.
        matrix: R, whose entries the baskets name.
    """
    items = baskets.items(matrix)
    numbers = np.arange(len(baskets.users))
    by_item = transposed(items)
    # A basket's next few lie in one span of entries, and the last byte of a number is enough to tell them apart.
    ends = np.minimum(numbers + 1 + VISITS_AHEAD, np.cumsum(np.bincount(baskets.users))[baskets.users])
    spans = np.column_stack([items.indptr[1:], items.indptr[ends]]).ravel()
    later = (spans, items.indices, np.repeat(numbers.astype(np.uint8), row_sizes(items)))
    factors = 1 / np.sqrt(row_sizes(by_item).clip(1), dtype=np.float32)
    weights = (FADING ** np.arange(-1, VISITS_AHEAD)).astype(np.float32)
    heaps = new_heaps(matrix.shape[1], FOLLOWERS)
    over_ranges(partial(_followers, rows_of(by_item), later, factors, weights, heaps), len(heaps))
    return from_lists(*lists_from(heaps), len(heaps))
