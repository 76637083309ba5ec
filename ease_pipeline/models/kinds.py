"""The kinds of model stand in one table here, so that no other code asks which kind it has."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ease_pipeline.compute.machine import free_bytes, how_to_get_memory
from ease_pipeline.compute.matrices import Matrix, scaled_columns
from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.core.arrays import ItemMask, NamedArrays
from ease_pipeline.models.ease import planner
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.dual import DualEase
from ease_pipeline.models.ease.normalized import Normalization, Normalized
from ease_pipeline.models.ease.planner import Plan, Solver
from ease_pipeline.models.ease.sparse import SparseEase
from ease_pipeline.models.model import Hidden, Model
from ease_pipeline.models.neighbors import NEIGHBORS, SHRINKAGE, UserNeighbors, fit_item_knn
from ease_pipeline.models.popularity import ItemCounts
from ease_pipeline.models.sparse_weights import SparseWeights


@dataclass(frozen=True)
class FitOptions:
    """These are all that a fit may depend on, apart from R. Each kind reads the fields that it knows."""

    regularization: float
    neighbors: int = NEIGHBORS
    shrinkage: float = SHRINKAGE
    solver: Solver = "auto"
    memory_limit: int | None = None  # in bytes
    workers: Workers = this_machine
    plan: Plan | None = None  # to follow, in place of a new one
    history_items: ItemMask | None = None  # if set, no other item will be in a history, so a fit may skip their rows
    hidden: Hidden | None = None
    ridge_growth: float = 0.0
    popularity_power: float = 0.0
    time_limit: float = math.inf  # in seconds

    def normalization(self, matrix: Matrix) -> Normalization | None:
        if not self.ridge_growth:
            return None
        return Normalization.of(matrix, self.regularization, self.ridge_growth, self.popularity_power)

    @property
    def usable_bytes(self) -> int:
        """Give the memory limit, or what is free if that is less. A higher limit would only postpone the failure."""
        return free_bytes() if self.memory_limit is None else min(self.memory_limit, free_bytes())


@dataclass(frozen=True)
class Fit:
    model: Model
    solver: str | None = None
    precision: str | None = None
    without_hidden: Model | None = None  # where that comes more cheaply with the fit than after it


@dataclass(frozen=True)
class Kind:
    fit: Callable[[Matrix, FitOptions], Fit]
    layouts: tuple[type[Model], ...]  # the classes that its stored models open as
    plan: Callable[[Matrix, FitOptions], Plan | None] = lambda matrix, options: None  # refuses what would not fit
    uses_regularization: bool = False
    uses_history: bool = True
    is_baseline: bool = True  # kept as it is known: no weighted rows, and no learned mix


def _plan_ease(matrix: Matrix, options: FitOptions) -> Plan:
    limit = options.usable_bytes
    how_to_raise = "Raise model.memory_limit" if limit == options.memory_limit else how_to_get_memory()
    return options.plan or planner.plan(matrix, limit, options.solver, how_to_raise, options.time_limit)


def _fit_ease(matrix: Matrix, options: FitOptions) -> Fit:
    plan, normalization = _plan_ease(matrix, options), options.normalization(matrix)
    rows = scaled_columns(matrix, normalization.column_factors) if normalization else matrix
    model, precision = planner.fit(rows, options.regularization, plan, options.workers, options.hidden)
    second = model.without_hidden if isinstance(model, SparseEase) else None
    whole, second_whole = Normalized.around(model, normalization), second and Normalized.around(second, normalization)
    return Fit(whole, model.layout, precision, second_whole)


def _fit_item_knn(matrix: Matrix, options: FitOptions) -> Fit:
    return Fit(fit_item_knn(matrix, options.neighbors, options.shrinkage, options.history_items))


def _fit_user_knn(matrix: Matrix, options: FitOptions) -> Fit:
    return Fit(UserNeighbors(matrix, options.neighbors, options.shrinkage))


def _fit_popularity(matrix: Matrix, options: FitOptions) -> Fit:
    return Fit(ItemCounts.fit(matrix))


KINDS = {
    "ease": Kind(
        _fit_ease, (DenseEase, DualEase, SparseWeights), _plan_ease, uses_regularization=True, is_baseline=False
    ),
    "item-knn": Kind(_fit_item_knn, (SparseWeights,)),
    "user-knn": Kind(_fit_user_knn, (UserNeighbors,)),
    "popularity": Kind(_fit_popularity, (ItemCounts,), uses_history=False),
}


LAYOUTS = {model.layout: model for kind in KINDS.values() for model in kind.layouts}


def open_model(layout: str, arrays: NamedArrays) -> Model:
    solved = LAYOUTS[layout].from_arrays(arrays)
    if "column_factors" not in arrays:
        return solved
    return Normalized(solved, Normalization(*(arrays[name] for name in Normalization._fields)))
