"""This module brings last night's inverse up to date for the rows that changed.

Adding rows X gives P − PXᵀ(I + XPXᵀ)⁻¹XP, and removing them P + PXᵀ(I − XPXᵀ)⁻¹XP.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ease_pipeline.compute.hashing import row_hashes, scrambled
from ease_pipeline.compute.kernels import in_threads, kernel
from ease_pipeline.compute.linalg import blas, cholesky
from ease_pipeline.compute.matrices import Matrix, from_rows, move_columns, row_sizes, scaled_columns, stacked
from ease_pipeline.compute.panels.product import times_transpose
from ease_pipeline.core.arrays import Array, ItemTotals, ItemValues, Positions
from ease_pipeline.core.errors import PrecisionError
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.exact import SMALLEST_PIVOT

# A stored Wᵀ comes in parts, which threads read side by side. Each yields pieces of rows, with the first one's number.
Parts = Iterable[Iterable[tuple[int, Array]]]

FLOAT32_BYTES = 4
CORE_ENTRY_BYTES = 24  # While I ± XPXᵀ is made and inverted, each of its entries takes this much in all copies.


@dataclass(frozen=True)
class Change:
    """A change leads from one R to another.

    Columns are numbered over the items of both, in an order that keeps each one's.

    Attributes:
        added: The rows that only the new R has.
        removed: The rows that only the old R has.
        old_columns: For each column of the old R, its number among the items of both.
        new_columns: For each column of the new R, its number among the items of both.
        rescaling: For each column, the factor that brings the old P to the new scale. It is None if R is not scaled.
    """

    added: Matrix
    removed: Matrix
    old_columns: Positions
    new_columns: Positions
    rescaling: Array | None = None

    @classmethod
    def between(cls, old: Matrix, old_columns: Positions, new: Matrix, new_columns: Positions) -> Self:
        """Find the rows that differ. They are matched by content, since RᵀR does not depend on whose they are."""
        size = int(max(old_columns.max(), new_columns.max())) + 1
        keys = scrambled(np.arange(size))
        old_rows = _numbered(row_hashes(old, keys[old_columns]))
        new_rows = _numbered(row_hashes(new, keys[new_columns]))
        added = new[~np.isin(new_rows, old_rows, assume_unique=True) & (row_sizes(new) > 0)]
        removed = old[~np.isin(old_rows, new_rows, assume_unique=True) & (row_sizes(old) > 0)]
        return cls(
            added=move_columns(added, new_columns, size),
            removed=move_columns(removed, old_columns, size),
            old_columns=old_columns,
            new_columns=new_columns,
        )

    def normalized(self, old_factors: ItemValues, new_factors: ItemValues, regularization: float) -> Self:
        """Give the change between the two matrices as they are once their columns are scaled.

        In the new scale, the old inverse has another ridge where a factor has moved. A row with one entry mends that.

        Args:
            old_factors: The factor on each column of the old R.
            new_factors: The factor on each column of the new R.
            regularization: λ, which must be the same for both.
        """
        factors = np.ones(self.size, np.float32)
        factors[self.old_columns] = old_factors
        factors[self.new_columns] = new_factors  # Only an item that is gone keeps its old factor.
        rescaling = np.ones(self.size)
        rescaling[self.old_columns] = old_factors.astype(float) / factors[self.old_columns]
        lacking = regularization * (1 - rescaling**-2)

        def with_ridges(rows: Matrix, ridges: Array) -> Matrix:
            items = np.flatnonzero(ridges > 0)
            further = from_rows(np.arange(len(items) + 1), items, np.sqrt(ridges[items], dtype=np.float32), self.size)
            return stacked([scaled_columns(rows, factors), further])

        added = with_ridges(self.added, lacking)
        removed = with_ridges(self.removed, -lacking)
        return replace(self, added=added, removed=removed, rescaling=rescaling)

    @property
    def size(self) -> int:
        return int(self.added.shape[1])

    @property
    def rows(self) -> int:
        return int(self.added.shape[0] + self.removed.shape[0])


def _numbered(hashes: Array) -> Array:
    """Tell equal rows apart by their number among their equals."""
    order = np.argsort(hashes)
    ordered = hashes[order]
    numbered = np.empty_like(hashes)
    earlier_equals = np.arange(len(hashes)) - np.searchsorted(ordered, ordered)
    numbered[order] = ordered + earlier_equals.astype(np.uint64)
    return numbered


@kernel
def _restore_rows(weights: Array, diagonal: Array, targets: Array, columns: Array, inverse: Array) -> None:
    """Turn some rows of Wᵀ into the rows `targets` of P. `columns` says where each old column now stands."""
    aligned = columns[-1] == len(columns) - 1  # The columns ascend, so in that case none has moved.
    for at in range(len(weights)):
        row = inverse[targets[at]]
        source = weights[at]
        factor = np.float32(-diagonal[at])
        if aligned:  # This does the same as the other branch, but the compiler can vectorise it.
            for column in range(len(source)):
                row[column] = factor * source[column]
        else:
            for column in range(len(source)):
                row[np.uint64(columns[column])] = factor * source[column]
        row[targets[at]] = diagonal[at]


@kernel
def _compact(inverse: Array, kept: Array) -> Array:
    """Drop the items that are gone from the upper triangle, within the same memory."""
    flat = inverse.reshape(-1)
    size = len(kept)
    for row in range(size):
        source = inverse[kept[row]]
        target = flat[row * size : (row + 1) * size]
        for column in range(row, size):
            target[column] = source[np.uint64(kept[column])]
    return flat[: size * size].reshape(size, size)


def _restore(weights: Parts, diagonal: ItemTotals, change: Change, regularization: float) -> Array:
    """Recover P from the stored W and diag(P), with room for the new items."""
    inverse = np.zeros((change.size, change.size), np.float32)

    def restore(part: Iterable[tuple[int, Array]]) -> None:
        for start, piece in part:
            rows = slice(start, start + len(piece))
            _restore_rows(piece, diagonal[rows], change.old_columns[rows], change.old_columns, inverse)

    in_threads(restore, weights)
    if change.rescaling is not None:
        moved = np.flatnonzero(change.rescaling != 1)
        inverse[moved] *= change.rescaling[moved, None].astype(np.float32)
        inverse[:, moved] *= change.rescaling[moved].astype(np.float32)
    newcomers = np.setdiff1d(np.arange(change.size), change.old_columns)
    inverse[newcomers, newcomers] = 1 / regularization
    return inverse


def _apply(inverse: Array, rows: Matrix, projected: Array, sign: float) -> None:
    """Update the inverse P in place, for adding the rows X (sign 1) or for removing them (sign −1).

    `projected` must hold XP. It is left holding the V for which P has changed by −sign · VᵀV.
    """
    core = np.asfortranarray(np.eye(len(projected)) + sign * times_transpose(rows, projected))
    cholesky.invert_factor(core)
    if core.diagonal().max() ** 2 > 1 / SMALLEST_PIVOT:
        raise PrecisionError("A changed user weighs too much for an update to stay accurate.")
    cholesky.multiply_by_triangle(projected.T, 1.0, core.astype(np.float32), "R", "T")
    cholesky.add_square(inverse.T, -sign, projected.T)


def _updated(inverse: Array, change: Change) -> DenseEase:
    projected = times_transpose(stacked([change.added, change.removed]), inverse)
    added, removed = np.split(projected, [change.added.shape[0]])
    with blas.blas_threads():
        # Adding first keeps the matrix far from singular in between.
        if len(added):
            _apply(inverse, change.added, added, 1.0)
        if len(added) and len(removed):
            # The removed rows were multiplied by P as it was before the addition, so they are brought up to date.
            blas.add_product(removed.T, -1.0, added.T, times_transpose(change.removed, added).T)
        if len(removed):
            _apply(inverse, change.removed, removed, -1.0)
    if len(change.new_columns) < change.size:
        inverse = _compact(inverse, change.new_columns)
    return DenseEase.from_inverse(inverse)


def update_inverse(weights: Parts, diagonal: ItemTotals, change: Change, regularization: float) -> DenseEase:
    """Update a stored model.

    Args:
        weights: The old Wᵀ in numbered pieces of rows, so that two copies are never in memory.
        diagonal: The diagonal of the old P.
        change: What leads from the old rows to the new ones.
        regularization: λ, which must be the same for both.

    Raises:
        PrecisionError: The update would not be accurate.
    """
    return _updated(_restore(weights, diagonal, change, regularization), change)


def update_in_place(model: DenseEase, change: Change) -> DenseEase:
    """Update a model for a change that keeps the items. `model` is of no use afterwards."""
    inverse = model.by_column
    inverse *= -model.inverse_diagonal.astype(np.float32)[:, None]
    np.fill_diagonal(inverse, model.inverse_diagonal)
    return _updated(inverse, change)


def update_is_cheaper(change: Change, limit: int) -> bool:
    """Say whether an update is worth it, and fits into `limit` bytes.

    For n items and m changed rows it costs n²m + 2nm² + m³ operations, against n³ for a new fit. It must save half of
    those, as it loses digits.
    """
    size = change.size
    rows = change.rows
    operations = size**2 * rows + 2 * size * rows**2 + rows**3
    memory = FLOAT32_BYTES * size * (size + rows) + CORE_ENTRY_BYTES * rows**2
    return operations <= len(change.new_columns) ** 3 / 2 and memory <= limit
