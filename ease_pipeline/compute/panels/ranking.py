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
FEWEST_PANELS_AT_ONCE = 8
USERS_IN_PIECE = 40_000  # A core takes at most this many users through a batch of panels at once.
NO_BOUNDS = -1  # No history is this short, so with it as the longest to be bounded, none is.


def panels_at_once() -> int:
    """Choose the size of a batch.

    Threads meet a few times for each, and waking one can take as long as ranking a panel does.
    """
    return max(cores(), FEWEST_PANELS_AT_ONCE)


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
    """Offer a panel's items to a range of users.

    Return how many of those users contend. A user whose history is bounded contends if the bounds could not rule the
    panel out, and any other user if an item did reach their bar.
    """
    starts, indices, values = history
    levels, raised_bias, shares, units = bounds
    blocked_starts, blocked_items, _ = blocked
    sums = np.empty(PANEL_WIDTH, np.float32)
    contending = 0
    for user in range(start, stop):
        first = starts[user]
        last = starts[user + 1]
        bar = bars[user]
        is_bounded = last - first <= longest_bounded
        hopeful = EVERY_LANE
        if is_bounded:
            hopeful = may_reach(levels, indices, shares, first, last, units[user], raised_bias, bar)
            if not hopeful:
                continue
        # Mostly one item has a chance, and the one cache line of each row that holds it is then enough to fetch.
        lane = lowest_bit(hopeful) & -LINE_WIDTH  # This rounds down to the start of that line.
        beyond_line = (hopeful >> np.uint64(lane)) >> np.uint64(LINE_WIDTH)
        if not beyond_line:
            contenders = sum_panel_line(panel, lane, indices, values, first, last, bias, bar, sums)
        else:
            contenders = sum_panel_rows(panel, 0, indices, values, first, last, bias, bar, sums)
        contending += is_bounded or contenders != 0
        if contenders:
            heap = heaps[user]
            while contenders:
                lane = lowest_bit(contenders)
                contenders &= contenders - np.uint64(1)  # This clears the lowest bit.
                if position(blocked_items, blocked_starts[user], blocked_starts[user + 1], items[lane]) < 0:
                    offer(heap, items[lane], sums[lane], categories, cap)
            bars[user] = score_of(heap[0])
    return contending


def best_by_panels(by_column: Array, order: Array, history: Matrix, blocked: Matrix, ranking: Ranking) -> Array:
    """Fill a heap for each user, and return the heaps.

    Args:
        by_column: Wᵀ, in the shape (items, items).
        order: All items, with likely winners first, since they raise each user's bar early.
        history: One row for each user.
        blocked: The items that each user must not get.
        ranking: What to rank by.
    """
    users, items = history.shape
    groups = panel_groups(order[ranking.eligible[order]])
    heaps = new_heaps(users, ranking.k)
    bars = np.full(users, -np.inf, np.float32)
    state = (rows_of(history), rows_of(blocked), ranking.categories, ranking.category_cap, heaps, bars)

    # Every batch of panels uses the same memory.
    count = min(panels_at_once(), len(groups))
    panels = aligned_zeros((count, items, PANEL_WIDTH))
    biases = np.empty((count, PANEL_WIDTH), np.float32)
    levels = aligned_zeros((count, items, WORDS), np.int16)
    steps = np.empty(items, np.float32)
    shares = np.empty(history.nnz, np.int16)
    units = np.empty(users, np.float32)

    def fill(batch: list[Array], slot: int) -> None:
        group = batch[slot]
        gather_panel(by_column, group, ranking.scale[group].astype(np.float32), panels[slot])
        biases[slot] = np.nan  # NaN keeps unused columns under any bar.
        biases[slot, : len(group)] = ranking.bias[group]

    def rank(batch: list[Array], start: int, stop: int, *, is_bounded: bool) -> int:
        if is_bounded:
            share_out(rows_of(history), steps, shares, units, start, stop)
        longest_bounded = LONGEST_HISTORY if is_bounded else NO_BOUNDS
        contending = 0
        for slot, group in enumerate(batch):
            bounds = (levels[slot], raised(biases[slot]), shares, units)
            contending += _rank_panel(panels[slot], bounds, group, biases[slot], longest_bounded, *state, start, stop)
        return contending

    may_bound = bounds_help(history)
    contending_share = 1.0  # All bars are still at the bottom, so no bound could spare anybody the first batch.
    for first in range(0, len(groups), panels_at_once()):
        batch = groups[first : first + count]
        in_threads(partial(fill, batch), range(len(batch)))
        is_bounded = may_bound and contending_share < MOST_CONTENDING
        if is_bounded:
            over_ranges(partial(round_up, panels[: len(batch)], levels, steps), items, per_core=1)
        counts = over_ranges(partial(rank, batch, is_bounded=is_bounded), users, per_core=1 + users // USERS_IN_PIECE)
        contending_share = sum(counts) / max(users * len(batch), 1)
    return heaps
