"""These classes offer the textbook models for use from Python."""

import math
from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, Generic, Self, TypeVar

import numpy as np

from ease_pipeline.compute.machine import free_bytes
from ease_pipeline.compute.matrices import Matrix, as_matrix
from ease_pipeline.compute.topk.lists import ENTRIES_IN_BLOCK, Ranking
from ease_pipeline.core.arrays import ListItems, ListScores, Weights
from ease_pipeline.core.errors import ModelInputError, TooLargeError
from ease_pipeline.core.sizes import format_bytes
from ease_pipeline.models.ease.checked_fit import fit_exact
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.planner import dense_bytes
from ease_pipeline.models.model import Model
from ease_pipeline.models.neighbors import NEIGHBORS, SHRINKAGE, UserNeighbors, fit_item_knn
from ease_pipeline.models.popularity import ItemCounts
from ease_pipeline.models.sparse_weights import SparseWeights

Fitted = TypeVar("Fitted", bound=Model)


def _count(name: str, value: Any) -> int:
    """Check an argument that must be a whole number, 1 or more."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ModelInputError(f"{name} must be a whole number, 1 or more; got {value!r}.")
    return int(value)


def _amount(name: str, value: Any, *, may_be_zero: bool) -> float:
    """Check an argument that must be a finite number, and not negative."""
    number = float(value) if isinstance(value, Real) else math.nan
    is_large_enough = number >= 0 if may_be_zero else number > 0
    if not math.isfinite(number) or not is_large_enough:
        bound = "0 or more" if may_be_zero else "above 0"
        raise ModelInputError(f"{name} must be a finite number, {bound}; got {value!r}.")
    return number


class _Recommender(ABC, Generic[Fitted]):
    _model: Fitted | None = None

    @abstractmethod
    def _fit(self, matrix: Matrix) -> Fitted: ...

    @property
    def _fitted(self) -> Fitted:
        if self._model is None:
            raise ModelInputError(f"This {type(self).__name__} has not been fitted. Call fit(R) first.")
        return self._model

    def fit(self, R: Any) -> Self:
        """Train the model, in place of any earlier fit.

        Args:
            R: A users × items matrix of real numbers: any SciPy sparse matrix or array, or a dense array.
                Zero means that the user has not had the item. It is left as it is.

        Returns:
            This model, so that calls can be chained.

        Raises:
            ValueError: R is empty, is not two-dimensional, or holds NaN or infinity.
            MemoryError: The model would not fit in memory. Nothing was allocated.
        """
        matrix = as_matrix(R)
        if 0 in matrix.shape:
            raise ModelInputError(f"R needs at least one user and one item; got shape {matrix.shape}.")
        self._model = None  # An earlier model is freed first, so that two are never in memory.
        self._model = self._fit(matrix)
        return self

    def recommend(self, R: Any, k: int = 10) -> tuple[ListItems, ListScores]:
        """Find the best items that each user has not seen.

        Args:
            R: The histories to recommend for: one row for each user, with the columns that `fit` was given.
                The users need not be those that the model was trained on.
            k: The length of each list.

        Returns:
            The items, as an int32 array of column numbers, and their scores, as a float32 array. Both have the
            shape (users, k), best first. Item -1 and score -inf pad a short list. Of equal scores, the lower
            column comes first.

        Raises:
            ValueError: The model has not been fitted, R has other columns, or k is below 1.
        """
        model = self._fitted
        history = as_matrix(R)
        if history.shape[1] != model.item_count:
            raise ModelInputError(
                f"R has {history.shape[1]} columns, but the model was fitted on {model.item_count}. "
                "Pass the same items, in the same order."
            )
        ranking = Ranking.plain(model.item_count, _count("k", k))
        users = history.shape[0]
        # A history serves twice: it is what the scores come from, and what the lists must leave out.
        step = max(1, ENTRIES_IN_BLOCK // k)
        if users <= step:
            items, scores = model.rank(history, history, ranking)
            return items, scores
        items = np.empty((users, k), np.int32)
        scores = np.empty((users, k), np.float32)
        for start in range(0, users, step):
            rows = slice(start, start + step)
            block = history[rows]
            items[rows], scores[rows] = model.rank(block, block, ranking)
        return items, scores


class EASE(_Recommender[DenseEase]):
    """Minimise ‖R − RW‖² + regularization · ‖W‖² with diag(W) = 0, exactly. Scores are RW.

    W is dense, so it takes 4 bytes for each pair of items, and the time to fit grows with the cube of the items.

    Args:
        regularization: λ, above 0. Larger values suit more users, and favour popular items.

    Raises:
        ValueError: The regularization is not a finite number above 0.

    Example:
        >>> R = [[1, 1, 0], [1, 1, 1], [1, 0, 0]]
        >>> model = EASE(regularization=1).fit(R)
        >>> model.weights.shape
        (3, 3)
        >>> items, scores = model.recommend(R, k=2)
        >>> items.tolist()
        [[2, -1], [-1, -1], [1, 2]]
    """

    def __init__(self, regularization: float = 500.0) -> None:
        self.regularization = _amount("regularization", regularization, may_be_zero=False)

    def _fit(self, matrix: Matrix) -> DenseEase:
        needed = dense_bytes(matrix)
        free = free_bytes()
        if needed > free:
            raise TooLargeError(
                f"W for {matrix.shape[1]:,} items needs {format_bytes(needed)}, and {format_bytes(free)} are free. "
                "Drop rare items, or use `ease run`, which has a sparse solver."
            )
        model, _ = fit_exact(matrix, self.regularization, memory_limit=free)
        return model

    @property
    def weights(self) -> Weights:
        """W, as a float32 array of shape (items, items). Entry (i, j) is what having item i adds to item j's score."""
        return self._fitted.by_column.T


class _Neighbors(_Recommender[Fitted]):
    def __init__(self, neighbors: int = NEIGHBORS, shrinkage: float = SHRINKAGE) -> None:
        self.neighbors = _count("neighbors", neighbors)
        self.shrinkage = _amount("shrinkage", shrinkage, may_be_zero=True)


class ItemKNN(_Neighbors[SparseWeights]):
    """Each item of a user's history votes for its nearest items, by a·b / (‖a‖‖b‖ + shrinkage).

    Here a and b are two columns of R. A vote is that similarity times the user's value for the voting item.

    Args:
        neighbors: How many items each item votes for, 1 or more.
        shrinkage: 0 or more. It lowers similarities that rest on few users, and with 0 they are plain cosines.

    Raises:
        ValueError: An argument is out of its range.

    Example:
        >>> model = ItemKNN(neighbors=50).fit([[1, 1, 0], [1, 1, 0], [0, 1, 1]])
        >>> items, scores = model.recommend([[0, 0, 1]], k=1)
        >>> items.tolist()
        [[1]]
    """

    def _fit(self, matrix: Matrix) -> SparseWeights:
        return fit_item_knn(matrix, self.neighbors, self.shrinkage)


class UserKNN(_Neighbors[UserNeighbors]):
    """A user's nearest users, by a·b / (‖a‖‖b‖ + shrinkage), vote for their own items.

    Here a is the history that `recommend` is given, and b is a row of the R that was fitted, of which the model keeps a
    copy. A vote is that similarity times the neighbour's value for the item. The nearest row with exactly the history's
    items is taken for the user's own, and does not vote.

    Args:
        neighbors: How many users vote, 1 or more.
        shrinkage: 0 or more. It lowers similarities that rest on few items, and with 0 they are plain cosines.

    Raises:
        ValueError: An argument is out of its range.

    Example:
        >>> model = UserKNN(neighbors=50).fit([[1, 1, 0], [1, 1, 0], [0, 1, 1]])
        >>> items, scores = model.recommend([[1, 0, 0]], k=1)
        >>> items.tolist()
        [[1]]
    """

    def _fit(self, matrix: Matrix) -> UserNeighbors:
        return UserNeighbors(matrix.copy(), self.neighbors, self.shrinkage)


class Popularity(_Recommender[ItemCounts]):
    """Everybody gets the items with the most users, less those that they have seen.

    An item's score is the number of users who have a value above 0 for it.

    Example:
        >>> model = Popularity().fit([[1, 1, 0], [0, 1, 0]])
        >>> items, scores = model.recommend([[0, 0, 0]], k=2)
        >>> items.tolist()
        [[1, 0]]
        >>> scores.tolist()
        [[2.0, 1.0]]
    """

    def _fit(self, matrix: Matrix) -> ItemCounts:
        return ItemCounts.fit(matrix)
