"""These baselines filter collaboratively, by the cosine neighbours of items or of users."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import (
    Matrix,
    Rows,
    from_lists,
    from_named_parts,
    keep_rows,
    named_parts,
    position,
    rows_of,
    stacked,
    transposed,
)
from ease_pipeline.compute.topk.lists import Lists, Ranking
from ease_pipeline.compute.topk.product_ranking import rank_product
from ease_pipeline.compute.topk.sparse_product import column_lengths, nearest, row_lengths
from ease_pipeline.core.arrays import Array, EntryValues, ItemMask, ListItems, NamedArrays, ScoreTable
from ease_pipeline.models.model import Model
from ease_pipeline.models.sparse_weights import SparseWeights

NEIGHBORS = 100
SHRINKAGE = 10.0
ITEMS_AT_ONCE = 50_000


def fit_item_knn(
    matrix: Matrix, neighbors: int = NEIGHBORS, shrinkage: float = SHRINKAGE, only: ItemMask | None = None
) -> SparseWeights:
    """Row i of W holds item i's nearest items. With the mask `only`, the other rows are left empty."""
    by_item, lengths, blocks = transposed(matrix), column_lengths(matrix), []
    if only is not None:
        by_item = keep_rows(by_item, only)
    for start in range(0, len(lengths), ITEMS_AT_ONCE):
        found = nearest(by_item[start : start + ITEMS_AT_ONCE], matrix, lengths, neighbors + 1, shrinkage)
        _drop_one(found, found.items == np.arange(start, start + len(found.items))[:, None], neighbors)
        blocks.append(from_lists(*found, len(lengths)))
    return SparseWeights(stacked(blocks))


def _drop_one(found: Lists, is_self: Array, neighbors: int) -> None:
    """Drop the query itself from its neighbours, or else the last one. One too many was asked for to that end."""
    has_self = is_self.any(axis=1)
    found.items[np.flatnonzero(has_self), is_self[has_self].argmax(axis=1)] = -1
    found.items[~has_self, neighbors:] = -1


@kernel
def _same_items(queries: Rows, known: Rows, neighbors: Array) -> Array:
    """Mark the neighbours who have exactly the query's items."""
    same = np.zeros(neighbors.shape, np.bool_)
    for row in range(len(neighbors)):
        first, count = queries[0][row], queries[0][row + 1] - queries[0][row]
        for slot, other in enumerate(neighbors[row]):
            same[row, slot] = other >= 0 and known[0][other + 1] - known[0][other] == count
            for at in range(count if same[row, slot] else 0):
                same[row, slot] &= queries[1][first + at] == known[1][known[0][other] + at]
    return same


@kernel
def _user_parts(history: Rows, user: int, similar: Rows, known: Rows, items: Array) -> Array:
    """Split a user's scores among their items.

    A similarity is a sum over shared items, so a neighbour's vote divides in those shares.
    """
    starts, indices, values = history
    known_starts, known_items, known_values = known
    own = slice(starts[user], starts[user + 1])
    own_items, own_values = indices[own], values[own]
    parts, shares = np.zeros((len(items), len(own_items))), np.empty(len(own_items))
    for entry in range(similar[0][user], similar[0][user + 1]):
        first, last = known_starts[similar[1][entry]], known_starts[similar[1][entry] + 1]
        for shared in range(len(own_items)):
            at = position(known_items, first, last, own_items[shared])
            shares[shared] = own_values[shared] * known_values[at] if at >= 0 else 0.0
        weight = similar[2][entry] / shares.sum()
        for slot in range(len(items)):
            at = position(known_items, first, last, items[slot])
            for shared in range(len(own_items) if at >= 0 else 0):
                parts[slot, shared] += shares[shared] * weight * known_values[at]
    return parts


@kernel
def _user_reasons(history: Rows, similar: Rows, known: Rows, items: Array, why: Array, start: int, stop: int) -> None:
    for user in range(start, stop):
        parts = _user_parts(history, user, similar, known, items[user])
        for slot in range(len(parts)):
            if parts[slot].any():
                why[user, slot] = history[1][history[0][user] + parts[slot].argmax()]


@dataclass(frozen=True, eq=False)
class UserNeighbors(Model):
    """A score is the sum of the nearest users' values, each times their similarity."""

    layout = "user-knn"
    holds_rows = True

    known: Matrix
    neighbors: int = NEIGHBORS
    shrinkage: float = SHRINKAGE

    @property
    def item_count(self) -> int:
        return int(self.known.shape[1])

    @cached_property
    def _index(self) -> tuple[Matrix, Array]:
        return transposed(self.known), row_lengths(self.known)

    def _similar_users(self, history: Matrix) -> Matrix:
        found = nearest(history, *self._index, self.neighbors + 1, self.shrinkage)
        _drop_one(found, _same_items(rows_of(history), rows_of(self.known), found.items), self.neighbors)
        return from_lists(*found, self.known.shape[0])

    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        return rank_product(self._similar_users(history), self.known, blocked, ranking)

    def scores(self, history: Matrix) -> ScoreTable:
        return np.asarray((self._similar_users(history) @ self.known).toarray())

    def parts(self, history: Matrix, item: int) -> EntryValues:
        similar = rows_of(self._similar_users(history))
        return np.asarray(_user_parts(rows_of(history), 0, similar, rows_of(self.known), np.array([item], np.int32))[0])

    def reasons(self, history: Matrix, items: ListItems) -> ListItems:
        reasons = np.full(items.shape, -1, np.int32)
        matrices = rows_of(history), rows_of(self._similar_users(history)), rows_of(self.known)
        over_ranges(partial(_user_reasons, *matrices, np.ascontiguousarray(items), reasons), len(items))
        return reasons

    def with_rows(self, matrix: Matrix) -> Model:
        return self if matrix.shape == self.known.shape else replace(self, known=matrix)

    def between_items(self, matrix: Matrix) -> Model:
        return fit_item_knn(matrix, self.neighbors, self.shrinkage)

    def to_arrays(self) -> dict[str, Array]:
        return named_parts("known", self.known) | {"options": np.array([self.neighbors, self.shrinkage])}

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        return cls(from_named_parts("known", arrays), int(arrays["options"][0]), float(arrays["options"][1]))
