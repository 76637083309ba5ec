"""Last night's inverse, brought up to date for the rows that changed.

Adding rows X gives P − PXᵀ(I + XPXᵀ)⁻¹XP, and removing them P + PXᵀ(I − XPXᵀ)⁻¹XP.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.errors import PrecisionError
from ease_pipeline.models import blas, cholesky
from ease_pipeline.models.dense import DenseEase, gather_panel
from ease_pipeline.models.hashing import row_hashes, scrambled
from ease_pipeline.models.kernels import kernel, over_ranges
from ease_pipeline.models.matrices import Array, Matrix, move_columns, row_sizes, rows_of
from ease_pipeline.models.panel_sum import PANEL_WIDTH
from ease_pipeline.models.panels import multiply_panel, new_panel, panel_groups

SMALLEST_PIVOT = 1e-3


@dataclass(frozen=True)
class Change:
    """From one R to another. Columns are numbered over the items of both, in an order that keeps each one's."""

    added: Matrix
    removed: Matrix
    old_columns: Array
    new_columns: Array

    @classmethod
    def between(cls, old: Matrix, old_columns: Array, new: Matrix, new_columns: Array) -> Self:
        """Rows are matched by content: RᵀR does not depend on whose they are."""
        size = int(max(old_columns.max(), new_columns.max())) + 1
        keys = scrambled(np.arange(size))
        old_rows = _numbered(row_hashes(old, keys[old_columns]))
        new_rows = _numbered(row_hashes(new, keys[new_columns]))
        added = new[~np.isin(new_rows, old_rows) & (row_sizes(new) > 0)]
        removed = old[~np.isin(old_rows, new_rows) & (row_sizes(old) > 0)]
        return cls(
            move_columns(added, new_columns, size), move_columns(removed, old_columns, size), old_columns, new_columns
        )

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
    numbered[order] = ordered + (np.arange(len(hashes)) - np.searchsorted(ordered, ordered)).astype(np.uint64)
    return numbered


@kernel
def _restore_rows(weights: Array, diagonal: Array, targets: Array, columns: Array, inverse: Array) -> None:
    aligned = columns[-1] == len(columns) - 1
    for at in range(len(weights)):
        row, source, factor = inverse[targets[at]], weights[at], np.float32(-diagonal[at])
        if aligned:  # the same as below, but the compiler can vectorise it
            for column in range(len(source)):
                row[column] = factor * source[column]
        else:
            for column in range(len(source)):
                row[np.uint64(columns[column])] = factor * source[column]
        row[targets[at]] = diagonal[at]


@kernel
def _compact(inverse: Array, kept: Array) -> Array:
    flat, size = inverse.reshape(-1), len(kept)
    for row in range(size):
        source, target = inverse[kept[row]], flat[row * size : (row + 1) * size]
        for column in range(row, size):
            target[column] = source[np.uint64(kept[column])]
    return flat[: size * size].reshape(size, size)


def _restore(weights: Iterable[Array], diagonal: Array, change: Change, regularization: float) -> Array:
    inverse = np.zeros((change.size, change.size), np.float32)
    np.fill_diagonal(inverse, 1 / regularization)  # an item with no rows yet
    done = 0
    for piece in weights:
        rows = slice(done, done + len(piece))
        _restore_piece(piece, diagonal[rows], change.old_columns[rows], change.old_columns, inverse)
        done += len(piece)
    return inverse


def _restore_piece(piece: Array, diagonal: Array, targets: Array, columns: Array, inverse: Array) -> None:
    over_ranges(lambda a, b: _restore_rows(piece[a:b], diagonal[a:b], targets[a:b], columns, inverse), len(piece), 1)


def _times_inverse(matrices: list[Matrix], inverse: Array) -> list[Array]:
    products = [np.empty(matrix.shape, np.float32) for matrix in matrices]
    groups, ones = panel_groups(np.arange(len(inverse), dtype=np.int32)), np.ones(PANEL_WIDTH, np.float32)

    def multiply(first: int, last: int) -> None:
        panel = new_panel(len(inverse))
        for items in groups[first:last]:
            gather_panel(inverse, items, ones, panel)
            for matrix, product in zip(matrices, products, strict=True):
                multiply_panel(panel, rows_of(matrix), product[:, items[0] : items[-1] + 1], 0, len(product))

    over_ranges(multiply, len(groups), per_core=2)
    return products


def _times_transpose(rows: Matrix, dense: Array) -> Array:
    """rows · denseᵀ, column-major."""
    product = np.empty((len(dense), rows.shape[0]), np.float32)
    groups, ones = panel_groups(np.arange(len(dense), dtype=np.int32)), np.ones(PANEL_WIDTH, np.float32)
    panel = new_panel(dense.shape[1])
    for group in groups:
        gather_panel(dense, group, ones, panel)
        multiply_panel(panel, rows_of(rows), product[group[0] : group[-1] + 1].T, 0, rows.shape[0])
    return product.T


def _apply(inverse: Array, rows: Matrix, projected: Array, sign: float) -> None:
    """Add (sign 1) or remove (−1) rows X, given XP. That is left holding V, where P changed by ∓VᵀV."""
    core = np.asfortranarray(np.eye(len(projected)) + sign * _times_transpose(rows, projected))
    cholesky.invert_factor(core)
    if core.diagonal().max() ** 2 > 1 / SMALLEST_PIVOT:
        raise PrecisionError("A changed user weighs too much for an update to stay accurate.")
    cholesky.multiply_by_triangle(projected.T, 1.0, core.astype(np.float32), "R", "T")
    cholesky.add_square(inverse.T, -sign, projected.T)


def update(weights: Iterable[Array], diagonal: Array, change: Change, regularization: float) -> DenseEase:
    """`weights` gives the old Wᵀ in pieces of rows, so that two copies are never in memory."""
    inverse = _restore(weights, diagonal, change, regularization)
    added, removed = _times_inverse([change.added, change.removed], inverse)
    with blas.blas_threads():
        # Adding first keeps the matrix far from singular in between.
        if len(added):
            _apply(inverse, change.added, added, 1.0)
        if len(added) and len(removed):
            blas.add_product(removed.T, -1.0, added.T, _times_transpose(change.removed, added), "NT")
        if len(removed):
            _apply(inverse, change.removed, removed, -1.0)
    if len(change.new_columns) < change.size:
        inverse = _compact(inverse, change.new_columns)
    return DenseEase.from_inverse(inverse)
