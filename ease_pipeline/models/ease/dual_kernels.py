"""These are the loops of the users × users form, in which K = (RRᵀ + λI)⁻¹ and S = RᵀKR.

A pass over R scores a few histories at once, one in each SIMD lane. The loops sum in float64, because for a heavy item
large terms cancel before the division by a tiny 1 − S_jj.
"""

import numpy as np

from ease_pipeline.compute.kernels import kernel, kernel_part, summing_kernel
from ease_pipeline.compute.matrices import Rows, position
from ease_pipeline.compute.panels.row_sum import ROW_BYTES, sum_panel_rows
from ease_pipeline.compute.topk.heap import offer, score_of
from ease_pipeline.core.arrays import Array

LANES = ROW_BYTES // 8  # A panel's row holds this many float64 values.
COPY_TILE = 128  # Scores are transposed for this many items at a time, which stay in the cache.
NEARLY_EXPLAINED = 1e-4  # If 1 − S_jj is below this, taking an item's own term off again would leave only rounding.


@summing_kernel
def _over_users(by_item: Rows, item: int, vector: Array) -> float:
    """Multiply an item's column of R by a vector that has a value for each user."""
    starts, users, values = by_item
    total = 0.0
    for entry in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
        total += values[entry] * vector[np.uint32(users[entry])]
    return total


@kernel
def explained(user_inverse: Array, by_item: Rows, start: int, stop: int) -> Array:
    """Compute diag(S) for a range of items."""
    starts, users, values = by_item
    diagonal = np.zeros(stop - start)
    for item in range(start, stop):
        for entry in range(starts[item], starts[item + 1]):
            diagonal[item - start] += values[entry] * _over_users(by_item, item, user_inverse[users[entry]])
    return diagonal


@kernel
def overlaps(history: Rows, by_item: Rows, user_count: int) -> Array:
    """Compute history · Rᵀ as a dense matrix."""
    starts, items, amounts = history
    item_starts, users, values = by_item
    product = np.zeros((len(starts) - 1, user_count))
    for row in range(len(product)):
        for entry in range(starts[row], starts[row + 1]):
            for at in range(item_starts[items[entry]], item_starts[items[entry] + 1]):
                product[row, users[at]] += np.float64(amounts[entry]) * values[at]
    return product


@kernel_part
def _from_others(user_inverse: Array, by_item: Rows, history: Rows, row: int, item: int) -> float:
    """Compute Σ history_i · S_ij over the row's items i other than j, term by term."""
    item_starts, users, values = by_item
    starts, sources, amounts = history
    total = 0.0
    for at in range(item_starts[item], item_starts[item + 1]):
        for entry in range(starts[row], starts[row + 1]):
            if sources[entry] != item:
                total += _over_users(by_item, sources[entry], user_inverse[users[at]]) * values[at] * amounts[entry]
    return total


@summing_kernel
def score_lanes(
    panel: Array, history: Rows, user_inverse: Array, by_item: Rows, unexplained: Array, scores: Array
) -> None:
    """Set scores = (history · W)ᵀ, given panel = (history · RᵀK)ᵀ."""
    item_starts, users, values = by_item
    zeros = np.zeros(LANES)
    sums = np.empty(LANES)
    for item in range(len(scores)):
        sum_panel_rows(panel, 0, users, values, item_starts[item], item_starts[item + 1], zeros, 0.0, sums)
        factor = 1 / unexplained[item]
        for lane in range(len(sums)):
            scores[item, lane] = sums[lane] * factor
    starts, items, amounts = history
    for lane in range(len(starts) - 1):
        through_users = panel[:, lane].copy()
        for entry in range(starts[lane], starts[lane + 1]):  # An item adds nothing to its own score.
            item = items[entry]
            if unexplained[item] < NEARLY_EXPLAINED:
                others = _from_others(user_inverse, by_item, history, lane, item)
            else:
                others = _over_users(by_item, item, through_users) - amounts[entry] * (1 - unexplained[item])
            scores[item, lane] = others / unexplained[item]


@kernel
def copy_lanes(scores: Array, rows: Array) -> None:
    """Transpose scores from the shape (items, lanes) into `rows`, which may have fewer rows than there are lanes."""
    for start in range(0, len(scores), COPY_TILE):
        for lane in range(len(rows)):
            for item in range(start, min(start + COPY_TILE, len(scores))):
                rows[lane, item] = scores[item, lane]


@kernel
def offer_lanes(
    heaps: Array,
    blocked: Rows,
    eligible: Array,
    scale: Array,
    bias: Array,
    categories: Array,
    cap: int,
    first: int,
    scores: Array,
) -> None:
    """Offer each lane's scores to its heap, where lane 0 is row `first`.

    Items come in ascending order, so one that only ties with the weakest has lost.
    """
    starts, blocked_items, _ = blocked
    # A lane that has no user gets a bar that nothing can beat.
    bars = np.full(scores.shape[1], np.inf, np.float32)
    bars[: len(heaps) - first] = -np.inf
    for item in range(len(scores)):
        factor = scale[item]
        offset = bias[item]
        contends = False
        for lane in range(len(bars)):
            contends |= scores[item, lane] * factor + offset > bars[lane]
        if contends and eligible[item]:
            for lane in range(len(bars)):
                score = scores[item, lane] * factor + offset
                row = first + lane
                if score > bars[lane] and position(blocked_items, starts[row], starts[row + 1], item) < 0:
                    offer(heaps[row], item, score, categories, cap)
                    bars[lane] = score_of(heaps[row, 0])


@kernel
def largest_parts(solved: Array, items: Array, by_item: Rows, history: Rows, users: Array, places: Array) -> Array:
    """Find, for each pair of users[n] and items[places[n]], the history item with the largest part above 0, or -1.

    `solved` has a row for each of `items`, whose product with another item's users is the weight from that item.
    """
    starts, sources, amounts = history
    reasons = np.full(len(users), -1, np.int32)
    for pair in range(len(users)):
        target = items[places[pair]]
        vector = solved[places[pair]]
        largest = 0.0
        for entry in range(starts[users[pair]], starts[users[pair] + 1]):
            source = sources[entry]
            part = 0.0 if source == target else amounts[entry] * _over_users(by_item, source, vector)
            if part > largest:
                largest = part
                reasons[pair] = source
    return reasons
