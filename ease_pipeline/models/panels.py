"""Scoring with a dense W, a panel of columns at a time: a panel stays in cache while all users pass over it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import numpy.typing as npt

from ease_pipeline.models.kernels import in_threads, kernel, over_ranges
from ease_pipeline.models.machine import cores
from ease_pipeline.models.matrices import Array, Matrix, Rows, rows_of
from ease_pipeline.models.panel_sum import PANEL_WIDTH, ROW_BYTES, lowest_bit, sum_panel_rows
from ease_pipeline.models.ranking import Lists, Ranking, lists_from, new_heaps
from ease_pipeline.models.shortlist import offer, position, score_of

CACHE_LINE = 64
TRANSPOSE_TILE = 64


def new_panel(rows: int, dtype: npt.DTypeLike = np.float32) -> Array:
    """Aligned, so that no vector load straddles two cache lines."""
    raw = np.zeros(rows * ROW_BYTES + CACHE_LINE, np.uint8)
    offset = -raw.ctypes.data % CACHE_LINE
    return raw[offset : offset + rows * ROW_BYTES].reshape(rows, ROW_BYTES).view(dtype)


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
    items: Array,
    bias: Array,
    history: Rows,
    blocked: Rows,
    categories: Array,
    cap: int,
    heaps: Array,
    bars: Array,
    start: int,
    stop: int,
) -> None:
    starts, indices, values = history
    blocked_starts, blocked_items, _ = blocked
    sums = np.empty(PANEL_WIDTH, np.float32)
    for user in range(start, stop):
        contenders = sum_panel_rows(panel, indices, values, starts[user], starts[user + 1], bias, bars[user], sums)
        if contenders:
            heap = heaps[user]
            while contenders:
                lane = lowest_bit(contenders)
                contenders &= contenders - np.uint64(1)
                if position(blocked_items, blocked_starts[user], blocked_starts[user + 1], items[lane]) < 0:
                    offer(heap, items[lane], sums[lane], categories, cap)
            bars[user] = score_of(heap[0])


@kernel
def _multiply_panel(panel: Array, left: Rows, product: Array, start: int, stop: int) -> None:
    """product = left · panel, for as many columns as `product` has."""
    starts, indices, values = left
    zeros, sums = np.zeros(PANEL_WIDTH, np.float32), np.empty(PANEL_WIDTH, np.float32)
    for row in range(start, stop):
        sum_panel_rows(panel, indices, values, starts[row], starts[row + 1], zeros, np.float32(0.0), sums)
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


def _panels(by_column: Array, items: Array, scale: Array) -> Iterator[tuple[Array, Array]]:
    buffers = [new_panel(len(by_column)) for _ in range(cores())]
    groups = panel_groups(items)
    for start in range(0, len(groups), len(buffers)):
        batch = list(zip(groups[start : start + len(buffers)], buffers, strict=False))
        in_threads(lambda job: _gather_panel(by_column, job[0], scale[job[0]], job[1]), batch)
        yield from batch


def rank_by_panels(by_column: Array, order: Array, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
    """`order` lists the items to take, likely winners first: they raise each user's bar early."""
    users = history.shape[0]
    heaps, bars = new_heaps(users, ranking.k), np.full(users, -np.inf, np.float32)
    state = (rows_of(history), rows_of(blocked), ranking.categories, ranking.category_cap, heaps, bars)
    for items, panel in _panels(by_column, order[ranking.eligible[order]], ranking.scale):
        bias = np.full(PANEL_WIDTH, np.nan, np.float32)  # NaN keeps unused lanes under any bar
        bias[: len(items)] = ranking.bias[items]
        over_ranges(partial(_rank_panel, panel, items, bias, *state), users, per_core=1 + users // 20_000)
    return lists_from(heaps)
