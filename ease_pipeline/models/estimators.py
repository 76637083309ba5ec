"""The textbook models, for use from Python."""

import math
from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, Generic, Self, TypeVar

import numpy as np

from ease_pipeline.errors import ModelInputError, TooLargeError
from ease_pipeline.models.baselines import NEIGHBORS, SHRINKAGE, ItemCounts, UserNeighbors, fit_item_knn
from ease_pipeline.models.dense import DenseEase
from ease_pipeline.models.exact import fit_exact
from ease_pipeline.models.machine import format_bytes, free_bytes
from ease_pipeline.models.matrices import Array, Matrix, as_matrix
from ease_pipeline.models.planner import dense_bytes
from ease_pipeline.models.ranking import ENTRIES_IN_BLOCK, Model, Ranking
from ease_pipeline.models.sparse_weights import SparseWeights

Fitted = TypeVar("Fitted", bound=Model)


def _count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ModelInputError(f"{name} must be a whole number, 1 or more; got {value!r}.")
    return int(value)


def _amount(name: str, value: Any, may_be_zero: bool) -> float:
    number = float(value) if isinstance(value, Real) else math.nan
    if not math.isfinite(number) or number < 0 or (number == 0 and not may_be_zero):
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
        """Train on a users × items matrix: any SciPy sparse matrix or array, or a dense array."""
        matrix = as_matrix(R)
        if 0 in matrix.shape:
            raise ModelInputError(f"R needs at least one user and one item; got shape {matrix.shape}.")
        self._model = None
        self._model = self._fit(matrix)
        return self

    def recommend(self, R: Any, k: int = 10) -> tuple[Array, Array]:
        """The best k items that each row of R has not seen, and their scores: two (users, k) arrays.

        Item -1 and score -inf pad a short list. Of equal scores, the lower column comes first.
        """
        model, history = self._fitted, as_matrix(R)
        if history.shape[1] != model.item_count:
            raise ModelInputError(
                f"R has {history.shape[1]} columns, but the model was fitted on {model.item_count}. "
                "Pass the same items, in the same order."
            )
        ranking, users = Ranking.plain(model.item_count, _count("k", k)), history.shape[0]
        step = max(1, ENTRIES_IN_BLOCK // k)
        if users <= step:
            items, scores = model.rank(history, history, ranking)
            return items, scores
        items, scores = np.empty((users, k), np.int32), np.empty((users, k), np.float32)
        for start in range(0, users, step):
            block = history[start : start + step]
            items[start : start + step], scores[start : start + step] = model.rank(block, block, ranking)
        return items, scores


class EASE(_Recommender[DenseEase]):
    """Minimise ‖R − RW‖² + regularization · ‖W‖² with diag(W) = 0, exactly. Scores are RW."""

    def __init__(self, regularization: float = 500.0) -> None:
        self.regularization = _amount("regularization", regularization, may_be_zero=False)

    def _fit(self, matrix: Matrix) -> DenseEase:
        needed, free = dense_bytes(matrix), free_bytes()
        if needed > free:
            raise TooLargeError(
                f"W for {matrix.shape[1]:,} items needs {format_bytes(needed)}, and {format_bytes(free)} are free. "
                "Drop rare items, or use `ease run`, which has a sparse solver."
            )
        return fit_exact(matrix, self.regularization, free)[0]

    @property
    def weights(self) -> Array:
        """W, items by items, float32, in R's column order."""
        return self._fitted.by_column.T


class _Neighbors(_Recommender[Fitted]):
    def __init__(self, neighbors: int = NEIGHBORS, shrinkage: float = SHRINKAGE) -> None:
        self.neighbors = _count("neighbors", neighbors)
        self.shrinkage = _amount("shrinkage", shrinkage, may_be_zero=True)


class ItemKNN(_Neighbors[SparseWeights]):
    """Each item of a user's history votes for its nearest items, by a·b / (‖a‖‖b‖ + shrinkage)."""

    def _fit(self, matrix: Matrix) -> SparseWeights:
        return fit_item_knn(matrix, self.neighbors, self.shrinkage)


class UserKNN(_Neighbors[UserNeighbors]):
    """A user's nearest users, by a·b / (‖a‖‖b‖ + shrinkage), vote for their own items."""

    def _fit(self, matrix: Matrix) -> UserNeighbors:
        return UserNeighbors(matrix.copy(), self.neighbors, self.shrinkage)


class Popularity(_Recommender[ItemCounts]):
    """The items with the most users."""

    def _fit(self, matrix: Matrix) -> ItemCounts:
        return ItemCounts.fit(matrix)
