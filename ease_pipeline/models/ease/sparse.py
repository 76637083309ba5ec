"""Approximate EASE for catalogues whose dense W does not fit.

The most popular items, the head, get one exact inversion among themselves. Every other item gets a small one
among its nearest items, after Steck's "Markov Random Fields for Collaborative Filtering" (2019). P is symmetric,
so that also gives the weights from this item back into the head. Each item then keeps its strongest weights.
"""

import math
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import numpy.typing as npt

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.linalg.gram import mirror, upper_gram
from ease_pipeline.compute.matrices import Matrix, column_sums, from_rows, move_columns
from ease_pipeline.compute.topk.heap import VACANT, item_of, pack, replace_entry, score_of
from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.core.arrays import Array, ItemTotals
from ease_pipeline.core.errors import PrecisionError
from ease_pipeline.models.ease.checked_fit import fit_checked
from ease_pipeline.models.ease.local_solve import Neighborhoods, solve_block
from ease_pipeline.models.model import Diagnosis
from ease_pipeline.models.sparse_weights import SparseWeights

ITEMS_IN_BLOCK = 20_000


@dataclass(frozen=True)
class SparseShape:
    head: int  # items in the exact block
    neighbors: int  # in each local inversion
    width: int  # weights kept from each item


@dataclass(frozen=True, eq=False)
class SparseEase(SparseWeights):
    """A fresh fit, with what the checks need. It is stored, and loaded back, as its weights alone."""

    inverse_diagonal: ItemTotals
    residual: float  # the worst among the systems solved; it says nothing of the weights left out

    def diagnose(self, matrix: Matrix, regularization: float) -> Diagnosis:
        found = super().diagnose(matrix, regularization)
        return replace(found, inverse_diagonal=self.inverse_diagonal, residual=self.residual, is_approximate=True)


@kernel
def _keep(heap: Array, target: int, weight: float) -> None:
    """Order by size. The sign rides in the lowest bit of the item."""
    entry = pack(abs(weight), 2 * target + (weight < 0))
    if weight != 0 and entry > heap[0]:
        replace_entry(heap, 0, entry)


@kernel
def _keep_head(by_column: Array, head: Array, diagonal: Array, heaps: Array, start: int, stop: int) -> None:
    for row in range(start, stop):
        heap = heaps[head[row]]
        for column in range(len(head)):  # W_ij = W_ji · P_ii / P_jj, which reads along a row of Wᵀ
            _keep(heap, head[column], by_column[row, column] * diagonal[row] / diagonal[column])


@kernel
def _keep_local(items: Array, neighbors: Array, inverse: Array, diagonal: Array, in_head: Array, heaps: Array) -> None:
    for row, item in enumerate(items):
        for slot, other in enumerate(neighbors[row]):
            if other >= 0:
                _keep(heaps[other], item, -inverse[row, slot] / diagonal[item])
                if in_head[other]:
                    _keep(heaps[item], other, -inverse[row, slot] / diagonal[other])


@kernel
def _collect(heaps: Array) -> tuple[Array, Array, Array]:
    starts = np.zeros(len(heaps) + 1, np.int64)
    for row in range(len(heaps)):
        starts[row + 1] = starts[row] + np.count_nonzero(heaps[row] != VACANT)
    targets, weights = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    at = 0
    for entry in heaps.reshape(-1):
        if entry != VACANT:
            targets[at], weights[at] = item_of(entry) >> 1, score_of(entry) * (1 - 2 * (item_of(entry) & 1))
            at += 1
    return starts, targets, weights


def fit_sparse(
    matrix: Matrix, regularization: float, shape: SparseShape, workers: Workers = this_machine
) -> SparseEase:
    try:
        return _fit(matrix, regularization, shape, np.float32, workers)
    except PrecisionError:
        in_same_memory = replace(shape, head=max(1, int(shape.head / math.sqrt(2))))
    return _fit(matrix, regularization, in_same_memory, np.float64, workers)


def _fit(
    matrix: Matrix, regularization: float, shape: SparseShape, dtype: npt.DTypeLike, workers: Workers
) -> SparseEase:
    items = matrix.shape[1]
    head = np.sort(np.argsort(-column_sums(matrix), kind="stable")[: shape.head]).astype(np.int32)
    head_position = np.full(items, -1, np.int32)
    head_position[head] = np.arange(len(head))
    head_matrix = move_columns(matrix, head_position, len(head))
    heaps, diagonal = np.full((items, shape.width), VACANT, np.int64), np.empty(items)

    exact, residual = fit_checked(head_matrix, regularization, dtype)
    diagonal[head] = exact.inverse_diagonal
    over_ranges(partial(_keep_head, exact.by_column, head, exact.inverse_diagonal, heaps), len(head))
    del exact

    head_gram = upper_gram(head_matrix, regularization, dtype)
    mirror(head_gram)
    shared = Neighborhoods.of(matrix, regularization, head_position, head_gram, shape.neighbors)
    tail = np.flatnonzero(head_position < 0).astype(np.int32)
    blocks = np.array_split(tail, max(8, len(tail) // ITEMS_IN_BLOCK))
    with closing(workers(solve_block, shared, blocks)) as results:
        for solved in results:
            diagonal[solved.items], residual = solved.diagonal, max(residual, solved.residual)
            _keep_local(solved.items, solved.neighbors, solved.inverse, diagonal, head_position >= 0, heaps)
    del shared, head_gram

    weights = from_rows(*_collect(heaps), items)
    weights.sort_indices()
    return SparseEase(weights, diagonal, residual)
