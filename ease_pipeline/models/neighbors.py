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
    """Make a W whose row i holds item i's nearest items.

    Args:
        matrix: R.
        neighbors: The most entries in one row of W.
        shrinkage: What is added to the denominator of each cosine.
        only: A mask of the items whose rows are needed. The others stay empty. None means all.
    """
    by_item = transposed(matrix)
    lengths = column_lengths(matrix)
    if only is not None:
        by_item = keep_rows(by_item, only)
    blocks = []
    for start in range(0, len(lengths), ITEMS_AT_ONCE):
        found = nearest(by_item[start : start + ITEMS_AT_ONCE], matrix, lengths, neighbors + 1, shrinkage)
        own = np.arange(start, start + len(found.items))[:, None]
        _drop_one(found, found.items == own, neighbors)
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
    starts, items, _ = queries
    known_starts, known_items, _ = known
    same = np.zeros(neighbors.shape, np.bool_)
    for row in range(len(neighbors)):
        first = starts[row]
        count = starts[row + 1] - first
        for slot, other in enumerate(neighbors[row]):
            if other >= 0 and known_starts[other + 1] - known_starts[other] == count:
                same[row, slot] = True
                for at in range(count):
                    same[row, slot] &= items[first + at] == known_items[known_starts[other] + at]
    return same


@kernel
def _user_parts(history: Rows, user: int, similar: Rows, known: Rows, items: Array) -> Array:
    """Split a user's scores among their items.

    A similarity is a sum over shared items, so a neighbour's vote divides in those shares.
    """
    starts, indices, values = history
    known_starts, known_items, known_values = known
    similar_starts, similar_users, similarities = similar
    own = slice(starts[user], starts[user + 1])
    own_items = indices[own]
    own_values = values[own]
    parts = np.zeros((len(items), len(own_items)))
    shares = np.empty(len(own_items))
    for entry in range(similar_starts[user], similar_starts[user + 1]):
        neighbor = similar_users[entry]
        first = known_starts[neighbor]
        last = known_starts[neighbor + 1]
        for shared in range(len(own_items)):
            at = position(known_items, first, last, own_items[shared])
            shares[shared] = own_values[shared] * known_values[at] if at >= 0 else 0.0
        weight = similarities[entry] / shares.sum()
        for slot in range(len(items)):
            at = position(known_items, first, last, items[slot])
            if at >= 0:
                for shared in range(len(own_items)):
                    parts[slot, shared] += shares[shared] * weight * known_values[at]
    return parts


@kernel
def _user_reasons(history: Rows, similar: Rows, known: Rows, items: Array, why: Array, start: int, stop: int) -> None:
    starts, indices, _ = history
    for user in range(start, stop):
        parts = _user_parts(history, user, similar, known, items[user])
        for slot in range(len(parts)):
            if parts[slot].any():
                why[user, slot] = indices[starts[user] + parts[slot].argmax()]


@dataclass(frozen=True, eq=False)
class UserNeighbors(Model):
    """A score is the sum of the nearest users' values, each times their similarity.

    Attributes:
        known: The rows of R, among which neighbours are sought.
        neighbors: How many of them vote.
        shrinkage: What is added to the denominator of each cosine.
    """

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
        """Make a matrix of histories × known users, with the similarity of each history's neighbours."""
        by_item, lengths = self._index
        found = nearest(history, by_item, lengths, self.neighbors + 1, self.shrinkage)
        is_self = _same_items(rows_of(history), rows_of(self.known), found.items)
        _drop_one(found, is_self, self.neighbors)
        return from_lists(*found, self.known.shape[0])

    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        return rank_product(self._similar_users(history), self.known, blocked, ranking)

    def scores(self, history: Matrix) -> ScoreTable:
        return np.asarray((self._similar_users(history) @ self.known).toarray())

    def parts(self, history: Matrix, item: int) -> EntryValues:
        similar = rows_of(self._similar_users(history))
        parts = _user_parts(rows_of(history), 0, similar, rows_of(self.known), np.array([item], np.int32))
        return np.asarray(parts[0])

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
        neighbors, shrinkage = arrays["options"]
        return cls(known=from_named_parts("known", arrays), neighbors=int(neighbors), shrinkage=float(shrinkage))
