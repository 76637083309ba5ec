"""Scoring with a dense W, a panel of columns at a time: a panel stays in cache while all users pass over it."""

from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np
import numpy.typing as npt

from ease_pipeline.models.kernels import in_threads, kernel, over_ranges
from ease_pipeline.models.machine import cores
from ease_pipeline.models.matrices import Array, Matrix, Rows, rows_of
from ease_pipeline.models.panel_bounds import LONGEST_HISTORY, bounds_help, raised, round_up
from ease_pipeline.models.panel_sum import PANEL_WIDTH, lowest_bit, sum_panel_rows
from ease_pipeline.models.ranking import Ranking, new_heaps
from ease_pipeline.models.shortlist import offer, position, score_of

CACHE_LINE = 64
TRANSPOSE_TILE = 64
MOST_CONTENDING = 0.4  # of the users, in the last batch: with more, bounds cost more than they save


def new_panel(rows: int, dtype: npt.DTypeLike = np.float32, width: int = PANEL_WIDTH) -> Array:
    """Aligned, so that no vector load straddles two cache lines."""
    size = rows * width * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    offset = -raw.ctypes.data % CACHE_LINE
    return raw[offset : offset + size].view(dtype).reshape(rows, width)


@kernel
def _gather_panel(source: Array, rows: Array, scale: Array, panel: Array) -> None:
    """Set panel[:, lane] = scale[lane] · source[rows[lane]]."""
    for top in range(0, len(panel), TRANSPOSE_TILE):
        tile = panel[top : top + TRANSPOSE_TILE]
        for lane in range(len(rows)):
            piece, factor = source[rows[lane], top : top + TRANSPOSE_TILE], scale[lane]
            for at in range(len(piece)):
                tile[at, lane] = factor * piece[at]


@kernel
def _rank_panel(
    panel: Array,
    bounds: tuple[Array, Array, Array],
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
    """Returns how many users the bounds did not, or would not, spare."""
    starts, indices, values = history
    levels, steps, raised_bias = bounds
    blocked_starts, blocked_items, _ = blocked
    sums = np.empty(PANEL_WIDTH, np.float32)
    contending = 0
    for user in range(start, stop):
        first, last, bar = starts[user], starts[user + 1], bars[user]
        is_bounded = last - first <= longest_bounded
        if is_bounded and not sum_panel_rows(levels, steps, indices, values, first, last, raised_bias, bar, sums):
            continue
        contenders = sum_panel_rows(panel, None, indices, values, first, last, bias, bar, sums)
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


@kernel
def _multiply_panel(panel: Array, left: Rows, product: Array, start: int, stop: int) -> None:
    """product = left · panel, for as many columns as `product` has."""
    starts, indices, values = left
    zeros, sums = np.zeros(PANEL_WIDTH, np.float32), np.empty(PANEL_WIDTH, np.float32)
    for row in range(start, stop):
        sum_panel_rows(panel, None, indices, values, starts[row], starts[row + 1], zeros, np.float32(0.0), sums)
        for lane in range(product.shape[1]):
            product[row, lane] = sums[lane]


def panel_groups(items: Array) -> list[Array]:
    return [items[start : start + PANEL_WIDTH] for start in range(0, len(items), PANEL_WIDTH)]


def times_transpose(left: Matrix, dense: Array) -> Array:
    """left · denseᵀ"""
    product = np.empty((left.shape[0], len(dense)), np.float32)
    groups = panel_groups(np.arange(len(dense), dtype=np.int32))

    def multiply(first: int, last: int) -> None:
        panel = new_panel(left.shape[1])
        for group in groups[first:last]:
            _gather_panel(dense, group, np.ones(len(group), np.float32), panel)
            _multiply_panel(panel, rows_of(left), product[:, group[0] : group[-1] + 1], 0, len(product))

    over_ranges(multiply, len(groups), per_core=2)
    return product


def panels_at_once() -> int:
    """Threads meet twice for each batch, and waking one can take as long as ranking a panel does."""
    return max(cores(), 8)


class _Panel:
    def __init__(self, rows: int, with_bounds: bool) -> None:
        self.weights, self.with_bounds = new_panel(rows), with_bounds
        self.levels, self.steps = new_panel(rows * with_bounds, np.int8), np.empty(rows * with_bounds, np.float32)

    def fill(self, by_column: Array, items: Array, ranking: Ranking) -> Self:
        _gather_panel(by_column, items, ranking.scale[items], self.weights)
        if self.with_bounds:
            round_up(self.weights, self.levels, self.steps)
        self.items, self.bias = items, np.full(PANEL_WIDTH, np.nan, np.float32)  # NaN keeps unused lanes under any bar
        self.bias[: len(items)] = ranking.bias[items]
        self.bounds = (self.levels, self.steps, raised(self.bias))
        return self


def _batches(by_column: Array, items: Array, ranking: Ranking, with_bounds: bool) -> Iterator[list[_Panel]]:
    groups = panel_groups(items)
    panels = [_Panel(len(by_column), with_bounds) for _ in groups[: panels_at_once()]]
    for start in range(0, len(groups), panels_at_once()):
        jobs = zip(panels, groups[start:], strict=False)
        yield in_threads(lambda job: job[0].fill(by_column, job[1], ranking), jobs)


def best_by_panels(by_column: Array, order: Array, history: Matrix, blocked: Matrix, ranking: Ranking) -> Array:
    """Each user's heap. `order` lists the items to take, likely winners first: they raise each user's bar early."""
    users = history.shape[0]
    heaps, bars = new_heaps(users, ranking.k), np.full(users, -np.inf, np.float32)
    state = (rows_of(history), rows_of(blocked), ranking.categories, ranking.category_cap, heaps, bars)

    def rank(batch: list[_Panel], longest: int, start: int, stop: int) -> int:
        rest = (longest, *state, start, stop)
        return sum(_rank_panel(panel.weights, panel.bounds, panel.items, panel.bias, *rest) for panel in batch)

    with_bounds, contending = bounds_help(history), 1.0
    for batch in _batches(by_column, order[ranking.eligible[order]], ranking, with_bounds):
        longest = LONGEST_HISTORY if with_bounds and contending < MOST_CONTENDING else -1
        counts = over_ranges(partial(rank, batch, longest), users, per_core=1 + users // 20_000)
        contending = sum(counts) / max(users * len(batch), 1)
    return heaps
