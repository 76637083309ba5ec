"""Scoring with a dense W, a panel of columns at a time: a panel stays in cache while all users pass over it."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ease_pipeline.models.kernels import in_threads, kernel, over_ranges
from ease_pipeline.models.machine import cores
from ease_pipeline.models.matrices import Array, Matrix, Rows, rows_of
from ease_pipeline.models.panel_sum import PANEL_WIDTH, lowest_bit, sum_panel_rows
from ease_pipeline.models.ranking import Lists, Model, Ranking, lists_from, new_heaps
from ease_pipeline.models.shortlist import offer, position, score_of

CACHE_LINE = 64


def new_panel(rows: int) -> Array:
    """Aligned, so that no vector load straddles two cache lines."""
    raw = np.zeros(rows * PANEL_WIDTH + CACHE_LINE, np.float32)
    offset = -raw.ctypes.data % CACHE_LINE // raw.itemsize
    return raw[offset : offset + rows * PANEL_WIDTH].reshape(rows, PANEL_WIDTH)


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
def multiply_panel(panel: Array, left: Rows, product: Array, start: int, stop: int) -> None:
    """product = left · panel, for as many columns as `product` has."""
    starts, indices, values = left
    zeros, sums = np.zeros(PANEL_WIDTH, np.float32), np.empty(PANEL_WIDTH, np.float32)
    for row in range(start, stop):
        sum_panel_rows(panel, indices, values, starts[row], starts[row + 1], zeros, np.float32(0.0), sums)
        for lane in range(product.shape[1]):
            product[row, lane] = sums[lane]


@kernel
def _largest_parts(columns: Array, history: Rows, users: Array, lanes: Array) -> Array:
    starts, indices, values = history
    reasons = np.full(len(users), -1, np.int32)
    for pair in range(len(users)):
        column, largest = columns[lanes[pair]], -np.inf
        for entry in range(starts[users[pair]], starts[users[pair] + 1]):
            part = values[np.uint64(entry)] * column[np.uint32(indices[np.uint64(entry)])]
            if part > largest:
                largest, reasons[pair] = part, indices[np.uint64(entry)]
    return reasons


def panel_groups(items: Array) -> list[Array]:
    return [items[start : start + PANEL_WIDTH] for start in range(0, len(items), PANEL_WIDTH)]


def multiply_by_panels(left: Matrix, columns: int, fill_panel: Callable[[Array, Array, Array], None]) -> Array:
    """left · a dense matrix, whose columns come as in `PanelModel.fill_panel`."""
    product = np.empty((left.shape[0], columns), np.float32)
    groups = panel_groups(np.arange(columns, dtype=np.int32))

    def multiply(first: int, last: int) -> None:
        panel = new_panel(left.shape[1])
        for group in groups[first:last]:
            fill_panel(group, np.ones(len(group), np.float32), panel)
            multiply_panel(panel, rows_of(left), product[:, group[0] : group[-1] + 1], 0, len(product))

    over_ranges(multiply, len(groups), per_core=2)
    return product


class PanelModel(Model):
    """Exact EASE, in any form that can produce columns of W on demand."""

    inverse_diagonal: Array  # diag(P), float64. With it, P = (I − W) · diag(P).

    @abstractmethod
    def fill_panel(self, items: Array, scale: Array, panel: Array) -> None:
        """Set panel[:, lane] = scale[lane] · W[:, items[lane]]."""

    @abstractmethod
    def columns(self, items: Array) -> Array:
        """W[:, items]ᵀ, for at most a panel's width of items."""

    def _panels(self, items: Array, scale: Array) -> Iterator[tuple[Array, Array]]:
        buffers = [new_panel(self.item_count) for _ in range(cores())]
        groups = panel_groups(items)
        for start in range(0, len(groups), len(buffers)):
            batch = list(zip(groups[start : start + len(buffers)], buffers, strict=False))
            in_threads(lambda job: self.fill_panel(job[0], scale[job[0]], job[1]), batch)
            yield from batch

    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        users = history.shape[0]
        heaps, bars = new_heaps(users, ranking.k), np.full(users, -np.inf, np.float32)
        # Popular items, which have the smallest P_jj, go first: they raise each user's bar early.
        order = np.argsort(self.inverse_diagonal, kind="stable").astype(np.int32)
        state = (rows_of(history), rows_of(blocked), ranking.categories, ranking.category_cap, heaps, bars)
        for items, panel in self._panels(order[ranking.eligible[order]], ranking.scale):
            bias = np.full(PANEL_WIDTH, np.nan, np.float32)  # NaN keeps unused lanes under any bar
            bias[: len(items)] = ranking.bias[items]
            over_ranges(partial(_rank_panel, panel, items, bias, *state), users, per_core=1 + users // 20_000)
        return lists_from(heaps)

    def scores(self, history: Matrix) -> Array:
        return multiply_by_panels(history, self.item_count, self.fill_panel)

    def parts(self, history: Matrix, item: int) -> Array:
        return np.asarray(history.data * self.columns(np.array([item], np.int32))[0, history.indices])

    def reasons(self, history: Matrix, items: Array) -> Array:
        # Taken by recommended item, so that each column of W is fetched once.
        slots = np.argsort(items, axis=None, kind="stable")
        wanted = items.ravel()[slots]
        reasons = np.full(items.size, -1, np.int32)

        def explain(group: Array) -> None:
            first, last = np.searchsorted(wanted, np.array([group[0], group[-1] + 1], wanted.dtype))
            users, lanes = slots[first:last] // items.shape[1], np.searchsorted(group, wanted[first:last])
            reasons[slots[first:last]] = _largest_parts(self.columns(group), rows_of(history), users, lanes)

        in_threads(explain, panel_groups(np.unique(wanted[wanted >= 0])))
        return reasons.reshape(items.shape)
