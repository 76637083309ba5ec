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
SMALLEST = np.float32(1e-30)


@kernel
def _followers(
    by_item: Rows, later: tuple[Array, ...], factors: Array, weights: Array, heaps: Array, start: int, stop: int
) -> None:
    item_starts, item_baskets, _ = by_item
    spans, items, marks = later
    sums, touched = np.zeros(len(heaps), np.float32), np.empty(len(heaps) + 1, np.int32)
    for item in range(start, stop):
        count, heap = 0, heaps[item]
        for at in range(item_starts[item], item_starts[item + 1]):
            prefetch(spans, 2 * item_baskets[min(at + 2 * ROWS_AHEAD, len(item_baskets) - 1)])
            ahead = spans[2 * item_baskets[min(at + ROWS_AHEAD, len(item_baskets) - 1)]]
            prefetch(items, ahead)
            prefetch(items, ahead + LINE_WIDTH)
            prefetch(marks, ahead)
            basket = item_baskets[at]
            for entry in range(np.uint64(spans[2 * basket]), np.uint64(spans[2 * basket + 1])):
                other = np.uint32(items[entry])
                touched[np.uint64(count)] = other
                count += sums[other] == 0
                sums[other] += weights[np.uint8(marks[entry] - basket)]
        sums[item], bar = 0, SMALLEST
        for target in touched[:count]:
            other = np.uint32(target)
            score, sums[other] = sums[other] * factors[other] * factors[item], 0
            if score >= bar and pack(score, target) > heap[0]:
                replace_entry(heap, 0, pack(score, target))
                bar = max(bar, score_of(heap[0]))


def followers(baskets: Baskets, matrix: Matrix) -> Matrix:
    """Make a matrix of items × items that holds how often j came soon after i, over the root of the product of their
    visits.
    """
    items, numbers = baskets.items(matrix), np.arange(len(baskets.users))
    by_item, heaps = transposed(items), new_heaps(matrix.shape[1], FOLLOWERS)
    # A basket's next few lie in one span of entries, and the last byte of a number is enough to tell them apart.
    ends = np.minimum(numbers + 1 + VISITS_AHEAD, np.cumsum(np.bincount(baskets.users))[baskets.users])
    spans = np.column_stack([items.indptr[1:], items.indptr[ends]]).ravel()
    later = (spans, items.indices, np.repeat(numbers.astype(np.uint8), row_sizes(items)))
    factors = 1 / np.sqrt(row_sizes(by_item).clip(1), dtype=np.float32)
    weights = (FADING ** np.arange(-1, VISITS_AHEAD)).astype(np.float32)
    over_ranges(partial(_followers, rows_of(by_item), later, factors, weights, heaps), len(heaps))
    return from_lists(*lists_from(heaps), len(heaps))
