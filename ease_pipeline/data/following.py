"""What follows what: the items that users go on to in their next few visits."""

from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, from_lists, rows_of, transposed
from ease_pipeline.compute.topk.heap import pack, replace_entry
from ease_pipeline.compute.topk.lists import lists_from, new_heaps
from ease_pipeline.core.arrays import Array
from ease_pipeline.data.sequences import Baskets

VISITS_AHEAD = 5
FADING = 0.6  # for each further visit
FOLLOWERS = 50  # kept for each item


@kernel
def _followers(by_item: Rows, baskets: Rows, users: Array, heaps: Array, start: int, stop: int) -> None:
    item_starts, item_baskets, _ = by_item
    starts, items, _ = baskets
    sums, touched = np.zeros(len(heaps)), np.empty(len(heaps) + 1, np.int32)
    for item in range(start, stop):
        count = 0
        for basket in item_baskets[item_starts[item] : item_starts[item + 1]]:
            weight = 1.0
            for later in range(basket + 1, min(basket + 1 + VISITS_AHEAD, len(users))):
                if users[later] != users[basket]:
                    break
                for other in items[starts[later] : starts[later + 1]]:
                    touched[count] = other
                    count += sums[other] == 0
                    sums[other] += weight
                weight *= FADING
        for other in touched[:count]:
            sizes = (item_starts[item + 1] - item_starts[item]) * np.float64(
                item_starts[other + 1] - item_starts[other]
            )
            entry, sums[other] = pack(sums[other] / np.sqrt(sizes), other), 0
            if other != item and entry > heaps[item, 0]:
                replace_entry(heaps[item], 0, entry)


def followers(baskets: Baskets, matrix: Matrix) -> Matrix:
    """Items × items: how often j came soon after i, over the root of the product of their visits."""
    count, items = matrix.shape[1], baskets.items(matrix)
    heaps = new_heaps(count, FOLLOWERS)
    over_ranges(partial(_followers, rows_of(transposed(items)), rows_of(items), baskets.users, heaps), count)
    return from_lists(*lists_from(heaps), count)
