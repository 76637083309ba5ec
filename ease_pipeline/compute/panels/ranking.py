"""This module finds every user's best items under a dense W, a batch of panels at a time.

A user's bar is the weakest score in their heap, which a new item must beat.
"""

from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import in_threads, kernel, over_ranges
from ease_pipeline.compute.machine import cores
from ease_pipeline.compute.matrices import Matrix, Rows, position, rows_of
from ease_pipeline.compute.panels.bounds import (
    LONGEST_HISTORY,
    WORDS,
    bounds_help,
    may_reach,
    raised,
    round_up,
    share_out,
)
from ease_pipeline.compute.panels.product import aligned_zeros, gather_panel, panel_groups
from ease_pipeline.compute.panels.row_sum import PANEL_WIDTH, sum_panel_line, sum_panel_rows
from ease_pipeline.compute.prefetch import LINE_WIDTH
from ease_pipeline.compute.topk.heap import offer, score_of
from ease_pipeline.compute.topk.lists import Ranking, new_heaps
from ease_pipeline.compute.vectors import lowest_bit
from ease_pipeline.core.arrays import Array

EVERY_LANE = np.uint64(2**PANEL_WIDTH - 1)
MOST_CONTENDING = 0.6  # If the bounds fail to spare more than this share of the users, they cost more than they save.


def panels_at_once() -> int:
    """Choose the size of a batch.

    Threads meet a few times for each, and waking one can take as long as ranking a panel does.
    """
    return max(cores(), 8)


@kernel
def _rank_panel(
    panel: Array,
    bounds: tuple[Array, Array, Array, Array],
    items: Array,
    bias: Array,
    longest_bounded: int,
    history: Rows,
    blocked: Rows,
    categories: Array,
    cap: int,
    heaps: Array,
    bars: Array,
    start: int,
    stop: int,
) -> int:
    """Offer a panel's items to a range of users, and return how many of them the bounds did not,
    or would not, spare.
    """
    starts, indices, values = history
    levels, raised_bias, shares, units = bounds
    blocked_starts, blocked_items, _ = blocked
    sums = np.empty(PANEL_WIDTH, np.float32)
    contending = 0
    for user in range(start, stop):
        first, last, bar = starts[user], starts[user + 1], bars[user]
        is_bounded, hopeful = last - first <= longest_bounded, EVERY_LANE
        if is_bounded:
            hopeful = may_reach(levels, indices, shares, first, last, units[user], raised_bias, bar)
            if not hopeful:
                continue
        lane = lowest_bit(hopeful) & -LINE_WIDTH
        # Mostly one item has a chance, and a quarter of each row is then enough to fetch.
        if not hopeful >> np.uint64(lane) >> np.uint64(LINE_WIDTH):
            contenders = sum_panel_line(panel, lane, indices, values, first, last, bias, bar, sums)
        else:
            contenders = sum_panel_rows(panel, 0, indices, values, first, last, bias, bar, sums)
        contending += is_bounded or contenders != 0
        if contenders:
            heap = heaps[user]
            while contenders:
                lane = lowest_bit(contenders)
                contenders &= contenders - np.uint64(1)
                if position(blocked_items, blocked_starts[user], blocked_starts[user + 1], items[lane]) < 0:
                    offer(heap, items[lane], sums[lane], categories, cap)
            bars[user] = score_of(heap[0])
    return contending


def best_by_panels(by_column: Array, order: Array, history: Matrix, blocked: Matrix, ranking: Ranking) -> Array:
    """Fill each user's heap.

    `order` lists the items to take, with likely winners first, since they raise each user's bar early.
    """
    (users, items), groups = history.shape, panel_groups(order[ranking.eligible[order]])
    heaps, bars = new_heaps(users, ranking.k), np.full(users, -np.inf, np.float32)
    state = (rows_of(history), rows_of(blocked), ranking.categories, ranking.category_cap, heaps, bars)
    count = min(panels_at_once(), len(groups))
    panels, biases = aligned_zeros((count, items, PANEL_WIDTH)), np.empty((count, PANEL_WIDTH), np.float32)
    levels, steps = aligned_zeros((count, items, WORDS), np.int16), np.empty(items, np.float32)
    shares, units = np.empty(history.nnz, np.int16), np.empty(users, np.float32)

    def fill(batch: list[Array], slot: int) -> None:
        gather_panel(by_column, batch[slot], ranking.scale[batch[slot]].astype(np.float32), panels[slot])
        biases[slot] = np.nan  # NaN keeps unused columns under any bar.
        biases[slot, : len(batch[slot])] = ranking.bias[batch[slot]]

    def rank(batch: list[Array], is_bounded: bool, start: int, stop: int) -> int:
        if is_bounded:
            share_out(rows_of(history), steps, shares, units, start, stop)
        rest = (LONGEST_HISTORY if is_bounded else -1, *state, start, stop)
        return sum(
            _rank_panel(panels[slot], (levels[slot], raised(biases[slot]), shares, units), group, biases[slot], *rest)
            for slot, group in enumerate(batch)
        )

    may_bound, contending = bounds_help(history), 1.0
    for first in range(0, len(groups), panels_at_once()):
        batch = groups[first : first + count]
        in_threads(partial(fill, batch), range(len(batch)))
        if is_bounded := may_bound and contending < MOST_CONTENDING:
            over_ranges(partial(round_up, panels[: len(batch)], levels, steps), items, per_core=1)
        counts = over_ranges(partial(rank, batch, is_bounded), users, per_core=1 + users // 40_000)
        contending = sum(counts) / max(users * len(batch), 1)
    return heaps
