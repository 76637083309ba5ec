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

ITEMS_IN_BLOCK = 20_000  # A worker solves about this many of the tail's items at once.
FEWEST_BLOCKS = 8  # Even a short tail is divided, so that several workers share it.


@dataclass(frozen=True)
class SparseShape:
    """These are the sizes of a sparse fit.

    Attributes:
        head: The number of the most popular items that are solved exactly, among themselves.
        neighbors: The number of neighbours among which each other item is solved.
        width: The most weights that are kept from each item.
    """

    head: int
    neighbors: int
    width: int


@dataclass(frozen=True, eq=False)
class SparseEase(SparseWeights):
    """This is a fresh fit, with what the checks need. It is stored, and loaded back, as its weights alone.

    Attributes:
        inverse_diagonal: For each item, its entry on the diagonal of the inverse that it was solved by.
        residual: The worst among the systems that were solved. It says nothing of the weights that were left out.
        without_hidden: A second model without the hidden entries, if the fit was given any.
    """

    inverse_diagonal: ItemTotals
    residual: float
    without_hidden: SparseWeights | None = None

    def diagnose(self, matrix: Matrix, regularization: float) -> Diagnosis:
        found = super().diagnose(matrix, regularization)
        # A true inverse has a positive diagonal, so any other value shows that a solution broke down.
        residual = self.residual if (self.inverse_diagonal > 0).all() else np.inf
        return replace(found, residual=residual, is_approximate=True)


@dataclass(frozen=True)
class _Problem:
    """This is one attempt at a sparse fit, in the precision `dtype`. `head` lists the head's items in order."""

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
        gram = upper_gram(in_head, self.regularization, self.dtype)
        mirror(gram)
        head = Head(position=self.head_position, by_user=rows_of(in_head), gram=gram)
        shared = Neighborhoods.of(self.matrix, self.regularization, head, self.shape.neighbors)
        tail = np.flatnonzero(wanted & (head.position < 0)).astype(np.int32)
        blocks = np.array_split(tail, max(FEWEST_BLOCKS, len(tail) // ITEMS_IN_BLOCK))
        return workers(solve_block, shared, blocks)


class _WithoutHidden:
    """This makes a second fit without the gate's hidden items, for little more work.

    An item that shares no row with a hidden entry has the same products with every other, so it is not solved again.
    """

    def __init__(self, whole: _Problem, hidden: Hidden) -> None:
        self._whole = whole
        self._entries = resized(hidden.entries, whole.matrix.shape[0])
        self._is_touched = column_sums(whole.matrix[row_sizes(self._entries) > 0]) > 0
        self._strongest = Strongest(hidden.history_items, whole.head, whole.shape.width)

    def _rest(self) -> _Problem:
        return replace(self._whole, matrix=without(self._whole.matrix, self._entries))

    def update_head(self, exact: DenseEase) -> bool:
        """Get the second head by updating the first in place. Return whether that was worth it, and accurate."""
        rest = self._rest()
        head_matrix = rest.head_matrix()
        columns = np.arange(len(self._whole.head))
        change = Change.between(self._whole.head_matrix(), columns, head_matrix, columns)
        # The update may use the head's own memory, and half of what a copy of the weights will take later.
        float_bytes = np.dtype(np.float32).itemsize
        room = float_bytes * (len(columns) ** 2 + rest.matrix.shape[1] * rest.shape.width)
        if rest.dtype != np.float32 or not update_is_cheaper(change, room):
            return False
        try:
            updated = update_in_place(exact, change)
            checked(updated, head_matrix, rest.regularization)
        except PrecisionError:
            return False
        self._strongest.add_head(updated)
        return True

    def solve_head(self) -> None:
        exact, _ = self._rest().solve_head()
        self._strongest.add_head(exact)

    def add_local(self, solved: Solved) -> None:
        self._strongest.add_local(solved, ~self._is_touched)

    def finish(self) -> SparseWeights:
        for solved in self._rest().solve_tail(self._is_touched, this_machine):
            self._strongest.add_local(solved, self._is_touched)
        return SparseWeights(self._strongest.weights())


def _fit(problem: _Problem, workers: Workers, hidden: Hidden | None) -> SparseEase:
    everything = np.ones(problem.matrix.shape[1], bool)
    strongest = Strongest(everything, problem.head, problem.shape.width)
    second = _WithoutHidden(problem, hidden) if hidden else None
    exact, residual = problem.solve_head()
    strongest.add_head(exact)
    is_updated = second is not None and second.update_head(exact)
    del exact  # The next inversion needs its memory.
    if second and not is_updated:
        second.solve_head()
    with closing(problem.solve_tail(everything, workers)) as results:
        for solved in results:
            strongest.add_local(solved, everything)
            residual = max(residual, solved.residual)
            if second:
                second.add_local(solved)
    without_hidden = second.finish() if second else None
    return SparseEase(
        weights=strongest.weights(),
        inverse_diagonal=strongest.diagonal,
        residual=residual,
        without_hidden=without_hidden,
    )


def fit_sparse(
    matrix: Matrix,
    regularization: float,
    shape: SparseShape,
    workers: Workers = this_machine,
    hidden: Hidden | None = None,
) -> SparseEase:
    """Fit a sparse W, with the head in float32, or in float64 if that was not accurate.

    Args:
        matrix: The rows to fit to.
        regularization: λ.
        shape: The sizes of the head, of the neighbourhoods and of W's rows.
        workers: These solve the blocks of the tail.
        hidden: If this is set, the result also has a model without those entries.
    """
    by_popularity = np.argsort(-column_sums(matrix), kind="stable").astype(np.int32)

    def attempt(dtype: npt.DTypeLike, head_size: int) -> SparseEase:
        head = np.sort(by_popularity[:head_size])
        problem = _Problem(matrix=matrix, regularization=regularization, shape=shape, dtype=dtype, head=head)
        return _fit(problem, workers, hidden)

    with suppress(PrecisionError):
        return attempt(np.float32, shape.head)
    # Each number now takes twice the bytes, so only a smaller head fits the same memory.
    return attempt(np.float64, max(1, int(shape.head / math.sqrt(2))))
