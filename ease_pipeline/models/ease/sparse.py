"""This module approximates EASE for catalogues whose dense W does not fit.

The most popular items, the head, get one exact inversion among themselves. Every other item gets a small one among its
nearest items, after Steck's "Markov Random Fields for Collaborative Filtering" (2019). P is symmetric, so that also
gives the weights from this item back into the head. Each item then keeps its strongest weights.
"""

import math
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt

from ease_pipeline.compute.linalg.gram import mirror, upper_gram
from ease_pipeline.compute.matrices import Matrix, column_sums, move_columns, resized, row_sizes, rows_of, without
from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.core.arrays import ItemMask, ItemTotals, Positions
from ease_pipeline.core.errors import PrecisionError
from ease_pipeline.models.ease.checked_fit import checked, fit_checked
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.local_solve import Head, Neighborhoods, Solved, solve_block
from ease_pipeline.models.ease.strongest import Strongest
from ease_pipeline.models.ease.update import Change, update_in_place, update_is_cheaper
from ease_pipeline.models.model import Diagnosis, Hidden
from ease_pipeline.models.sparse_weights import SparseWeights

ITEMS_IN_BLOCK = 20_000


@dataclass(frozen=True)
class SparseShape:
    head: int  # items in the exact block
    neighbors: int  # in each local inversion
    width: int  # weights kept from each item


@dataclass(frozen=True, eq=False)
class SparseEase(SparseWeights):
    """This is a fresh fit, with what the checks need. It is stored, and loaded back, as its weights alone."""

    inverse_diagonal: ItemTotals
    residual: float  # the worst among the systems solved; it says nothing of the weights left out
    without_hidden: SparseWeights | None = None

    def diagnose(self, matrix: Matrix, regularization: float) -> Diagnosis:
        found = super().diagnose(matrix, regularization)
        return replace(
            found, residual=self.residual if (self.inverse_diagonal > 0).all() else np.inf, is_approximate=True
        )


@dataclass(frozen=True)
class _Problem:
    matrix: Matrix
    regularization: float
    shape: SparseShape
    dtype: npt.DTypeLike
    head: Positions

    @property
    def head_position(self) -> Positions:
        position = np.full(self.matrix.shape[1], -1, np.int32)
        position[self.head] = np.arange(len(self.head))
        return position

    def head_matrix(self) -> Matrix:
        return move_columns(self.matrix, self.head_position, len(self.head))

    def solve_head(self) -> tuple[DenseEase, float]:
        return fit_checked(self.head_matrix(), self.regularization, self.dtype)

    def solve_tail(self, wanted: ItemMask, workers: Workers) -> Generator[Solved, None, None]:
        in_head = self.head_matrix()
        head = Head(self.head_position, rows_of(in_head), upper_gram(in_head, self.regularization, self.dtype))
        mirror(head.gram)
        shared = Neighborhoods.of(self.matrix, self.regularization, head, self.shape.neighbors)
        tail = np.flatnonzero(wanted & (head.position < 0)).astype(np.int32)
        return workers(solve_block, shared, np.array_split(tail, max(8, len(tail) // ITEMS_IN_BLOCK)))


class _WithoutHidden:
    """This makes a second fit without the gate's hidden items, for little more work.

    An item that shares no row with a hidden entry has the same products with every other, so it is not solved again.
    """

    def __init__(self, whole: _Problem, hidden: Hidden) -> None:
        self._whole, self._entries = whole, resized(hidden.entries, whole.matrix.shape[0])
        self._is_touched = column_sums(whole.matrix[row_sizes(self._entries) > 0]) > 0
        self._strongest = Strongest(hidden.history_items, whole.head, whole.shape.width)

    def _rest(self) -> _Problem:
        return replace(self._whole, matrix=without(self._whole.matrix, self._entries))

    def update_head(self, exact: DenseEase) -> bool:
        """Get the second head by updating the first in place. Return whether that was worth it, and accurate."""
        rest, columns = self._rest(), np.arange(len(self._whole.head))
        change = Change.between(self._whole.head_matrix(), columns, head_matrix := rest.head_matrix(), columns)
        room = 4 * len(columns) ** 2 + 4 * rest.matrix.shape[1] * rest.shape.width
        if rest.dtype == np.float32 and update_is_cheaper(change, room):
            with suppress(PrecisionError):
                checked(exact := update_in_place(exact, change), head_matrix, rest.regularization)
                self._strongest.add_head(exact)
                return True
        return False

    def solve_head(self) -> None:
        self._strongest.add_head(self._rest().solve_head()[0])

    def add_local(self, solved: Solved) -> None:
        self._strongest.add_local(solved, ~self._is_touched)

    def finish(self) -> SparseWeights:
        for solved in self._rest().solve_tail(self._is_touched, this_machine):
            self._strongest.add_local(solved, self._is_touched)
        return SparseWeights(self._strongest.weights())


def _fit(problem: _Problem, workers: Workers, hidden: Hidden | None) -> SparseEase:
    everything = np.ones(problem.matrix.shape[1], bool)
    strongest = Strongest(everything, problem.head, problem.shape.width)
    second = hidden and _WithoutHidden(problem, hidden)
    exact, residual = problem.solve_head()
    strongest.add_head(exact)
    is_updated = second and second.update_head(exact)
    del exact
    if second and not is_updated:
        second.solve_head()
    with closing(problem.solve_tail(everything, workers)) as results:
        for solved in results:
            strongest.add_local(solved, everything)
            residual = max(residual, solved.residual)
            if second:
                second.add_local(solved)
    without_hidden = second.finish() if second else None
    return SparseEase(strongest.weights(), strongest.diagonal, residual, without_hidden)


def fit_sparse(
    matrix: Matrix,
    regularization: float,
    shape: SparseShape,
    workers: Workers = this_machine,
    hidden: Hidden | None = None,
) -> SparseEase:
    by_popularity = np.argsort(-column_sums(matrix), kind="stable").astype(np.int32)

    def attempt(dtype: npt.DTypeLike, head: int) -> SparseEase:
        return _fit(_Problem(matrix, regularization, shape, dtype, np.sort(by_popularity[:head])), workers, hidden)

    with suppress(PrecisionError):
        return attempt(np.float32, shape.head)
    return attempt(np.float64, max(1, int(shape.head / math.sqrt(2))))  # in the same memory
