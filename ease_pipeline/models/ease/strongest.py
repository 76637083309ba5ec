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

# Each item has a row of state, with these columns. A fourth is unused, so that rows divide a cache line evenly.
HEAP = 0  # This is the number of the item's heap, or -1 if it has none.
VACANCIES = 1  # This is how many slots of that heap are still vacant.
WEAKEST = 2  # This is the entry that a new one must beat.
STATE_WIDTH = 4

LARGEST_ENTRY = np.iinfo(np.int64).max  # No entry beats this one, and it sorts last.
ENTRIES_IN_PIECE = 200_000  # A core sorts about this many entries at once, at most.


@kernel_part
def _keep(state: Array, heaps: Array, source: int, target: int, weight: float) -> None:
    """Offer a weight to its source's heap, which goes by size. The sign is kept in the lowest bit of the item."""
    entry = pack(abs(weight), 2 * target + (weight < 0))
    if weight != 0 and entry > state[source, WEAKEST]:
        # Vacant slots are filled from the leaves up, which is cheap. After that, the top is replaced.
        slot = max(state[source, VACANCIES] - 1, 0)
        state[source, VACANCIES] = slot
        replace_entry(heaps[state[source, HEAP]], slot, entry)
        if slot == 0:
            state[source, WEAKEST] = heaps[state[source, HEAP], 0]


@kernel
def _keep_head(
    state: Array, heaps: Array, by_column: Array, head: Array, diagonal: Array, start: int, stop: int
) -> None:
    for row in range(start, stop):
        if state[head[row], HEAP] < 0:
            continue
        for column in range(len(head)):
            # As W_ij = W_ji · P_ii / P_jj, a row of W can be read along a row of Wᵀ.
            weight = by_column[row, column] * diagonal[row] / diagonal[column]
            _keep(state, heaps, head[row], head[column], weight)


@kernel
def _keep_local(state: Array, heaps: Array, solved: Solved, wanted: Array, diagonal: Array, in_head: Array) -> None:
    """Offer the weights into each wanted item of a block, and those from it back into the head."""
    for row, item in enumerate(solved.items):
        # The neighbours' state is asked for two items ahead, and the heaps that it points to one item ahead.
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
    swapped = np.full(heaps.shape, LARGEST_ENTRY)
    for row in range(len(heaps)):
        for slot, entry in enumerate(heaps[row]):
            if entry != VACANT:
                target = item_of(entry) >> 1
                is_negative = item_of(entry) & 1
                weight = np.float32(score_of(entry) * (1 - 2 * is_negative))
                swapped[row, slot] = (target << 32) | weight.view(np.uint32)
    return swapped


class Strongest:
    """This keeps a heap of the largest weights from each item, whatever their sign.

    Args:
        sources: A mask of the items whose rows of W are kept.
        head: The items that are solved exactly, in the order of their own inverse.
        width: The most weights that are kept from one item.

    Attributes:
        diagonal: For each item that has been added, its entry on the diagonal of its inverse.
    """

    def __init__(self, sources: ItemMask, head: Positions, width: int) -> None:
        self.diagonal: ItemTotals = np.empty(len(sources))
        self._sources = sources
        self._head = head
        self._in_head = np.isin(np.arange(len(sources)), head)
        self._heaps = np.full((np.count_nonzero(sources), width), VACANT, np.int64)
        self._state = np.empty((len(sources), STATE_WIDTH), np.int64)
        self._state[:, HEAP] = np.where(sources, np.cumsum(sources) - 1, -1)
        self._state[:, VACANCIES] = width
        self._state[:, WEAKEST] = np.where(sources, VACANT, LARGEST_ENTRY)

    def add_head(self, exact: DenseEase) -> None:
        """Add the head's weights. This must come first, since the others need its diagonal."""
        self.diagonal[self._head] = exact.inverse_diagonal
        arguments = (self._state, self._heaps, exact.by_column, self._head, exact.inverse_diagonal)
        over_ranges(partial(_keep_head, *arguments), len(self._head))

    def add_local(self, solved: Solved, wanted: ItemMask) -> None:
        """Add the weights of those items of a solved block that the mask `wanted` marks."""
        self.diagonal[solved.items] = solved.diagonal
        _keep_local(self._state, self._heaps, solved, wanted, self.diagonal, self._in_head)

    def weights(self) -> Matrix:
        """Give all that was kept as a sparse W."""
        sizes = (self._heaps.shape[1] - self._state[:, VACANCIES]) * self._sources
        starts = np.append(0, np.cumsum(sizes[self._sources]))
        targets = np.empty(starts[-1], np.int32)
        values = np.empty(starts[-1], np.float32)

        def collect(first: int, last: int) -> None:
            entries = _by_target(self._heaps[first:last])
            entries.sort(axis=1)
            kept = entries[entries != LARGEST_ENTRY]
            span = slice(starts[first], starts[last])
            targets[span] = kept >> 32
            values.view(np.uint32)[span] = kept & LOW_HALF

        over_ranges(collect, len(self._heaps), per_core=1 + self._heaps.size // ENTRIES_IN_PIECE)
        return from_rows(np.append(0, np.cumsum(sizes)), targets, values, len(sizes))
