"""This module gathers each item's strongest weights from a sparse fit's inversions, which come in any order."""

from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import kernel, kernel_part, over_ranges
from ease_pipeline.compute.matrices import Matrix, from_rows
from ease_pipeline.compute.prefetch import prefetch
from ease_pipeline.compute.topk.heap import LOW_HALF, VACANT, item_of, pack, replace_entry, score_of
from ease_pipeline.core.arrays import Array, ItemMask, ItemTotals, Positions
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.local_solve import Solved

# For each item: its heap or -1, that heap's vacant slots, and its weakest entry. They share a cache line.
HEAP, VACANCIES, WEAKEST = range(3)


@kernel_part
def _keep(state: Array, heaps: Array, source: int, target: int, weight: float) -> None:
    """Offer a weight to its source's heap, which goes by size. The sign is kept in the lowest bit of the item."""
    entry = pack(abs(weight), 2 * target + (weight < 0))
    if weight != 0 and entry > state[source, WEAKEST]:
        slot = state[source, VACANCIES] = max(state[source, VACANCIES] - 1, 0)  # from the leaves up, which is cheap
        replace_entry(heaps[state[source, HEAP]], slot, entry)
        if slot == 0:
            state[source, WEAKEST] = heaps[state[source, HEAP], 0]


@kernel
def _keep_head(
    state: Array, heaps: Array, by_column: Array, head: Array, diagonal: Array, start: int, stop: int
) -> None:
    for row in range(start, stop):
        for column in range(len(head) if state[head[row], HEAP] >= 0 else 0):
            # W_ij = W_ji · P_ii / P_jj, which reads along a row of Wᵀ
            _keep(state, heaps, head[row], head[column], by_column[row, column] * diagonal[row] / diagonal[column])


@kernel
def _keep_local(state: Array, heaps: Array, solved: Solved, wanted: Array, diagonal: Array, in_head: Array) -> None:
    for row, item in enumerate(solved.items):
        for other in solved.neighbors[min(row + 2, len(solved.items) - 1)]:
            prefetch(state, other * state.shape[1])
        for other in solved.neighbors[min(row + 1, len(solved.items) - 1)]:
            if state[other, HEAP] >= 0:
                prefetch(heaps, state[other, HEAP] * heaps.shape[1] + max(state[other, VACANCIES] - 1, 0))
        for slot, other in enumerate(solved.neighbors[row]):
            if other >= 0 and wanted[item]:
                _keep(state, heaps, other, item, -solved.inverse[row, slot] / solved.diagonal[row])
                if in_head[other]:
                    _keep(state, heaps, item, other, -solved.inverse[row, slot] / diagonal[other])


@kernel
def _by_target(heaps: Array) -> Array:
    """Swap the halves of each entry, so that sorting orders them by target, with the vacant ones last."""
    swapped = np.full(heaps.shape, np.iinfo(np.int64).max)
    for row in range(len(heaps)):
        for slot, entry in enumerate(heaps[row]):
            if entry != VACANT:
                weight = np.float32(score_of(entry) * (1 - 2 * (item_of(entry) & 1)))
                swapped[row, slot] = item_of(entry) >> 1 << 32 | weight.view(np.uint32)
    return swapped


class Strongest:
    def __init__(self, sources: ItemMask, head: Positions, width: int) -> None:
        """Make a heap for each item of `sources`. The rows of other items are not kept."""
        self.diagonal: ItemTotals = np.empty(len(sources))  # of P
        self._sources, self._head, self._in_head = sources, head, np.isin(np.arange(len(sources)), head)
        self._heaps = np.full((np.count_nonzero(sources), width), VACANT, np.int64)
        self._state = np.empty((len(sources), 4), np.int64)
        self._state[:, HEAP], self._state[:, VACANCIES] = np.where(sources, np.cumsum(sources) - 1, -1), width
        self._state[:, WEAKEST] = np.where(sources, VACANT, np.iinfo(np.int64).max)

    def add_head(self, exact: DenseEase) -> None:
        """Add the head's weights. This must come first, since the others need its diagonal."""
        self.diagonal[self._head] = exact.inverse_diagonal
        arguments = (self._state, self._heaps, exact.by_column, self._head, exact.inverse_diagonal)
        over_ranges(partial(_keep_head, *arguments), len(self._head))

    def add_local(self, solved: Solved, wanted: ItemMask) -> None:
        self.diagonal[solved.items] = solved.diagonal
        _keep_local(self._state, self._heaps, solved, wanted, self.diagonal, self._in_head)

    def weights(self) -> Matrix:
        sizes = (self._heaps.shape[1] - self._state[:, VACANCIES]) * self._sources
        starts = np.append(0, np.cumsum(sizes[self._sources]))
        targets, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)

        def collect(first: int, last: int) -> None:
            entries = _by_target(self._heaps[first:last])
            entries.sort(axis=1)
            kept, span = entries[entries != np.iinfo(np.int64).max], slice(starts[first], starts[last])
            targets[span], values.view(np.uint32)[span] = kept >> 32, kept & LOW_HALF

        over_ranges(collect, len(self._heaps), per_core=1 + self._heaps.size // 200_000)
        return from_rows(np.append(0, np.cumsum(sizes)), targets, values, len(sizes))
