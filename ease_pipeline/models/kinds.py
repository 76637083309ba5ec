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
    """These are all that a fit may depend on, apart from R. Each kind reads the fields that it knows.

    Attributes:
        regularization: λ, the ridge of EASE.
        neighbors: How many neighbours vote, in the two kinds that have any.
        shrinkage: What those kinds add to the denominator of a cosine.
        solver: Whether EASE must be exact, must be sparse, or may be either.
        memory_limit: The bytes that a fit may take. None means whatever is free.
        workers: These solve the blocks of a sparse fit.
        plan: A plan to follow. With None, a new one is made.
        history_items: If this is set, no other item will be in a history, so a fit may skip their rows of W.
        hidden: If this is set, a fit also gives a model without those entries, where that is cheap.
        ridge_growth: How much an item's ridge grows with its size. 0 leaves W unnormalised.
        popularity_power: The power by which a normalised W holds popular items back.
        time_limit: The seconds beyond which an exact fit gives way to a quicker, sparse one.
    """

    regularization: float
    neighbors: int = NEIGHBORS
    shrinkage: float = SHRINKAGE
    solver: Solver = "auto"
    memory_limit: int | None = None
    workers: Workers = this_machine
    plan: Plan | None = None
    history_items: ItemMask | None = None
    hidden: Hidden | None = None
    ridge_growth: float = 0.0
    popularity_power: float = 0.0
    time_limit: float = math.inf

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
    """This is a fitted model, with how it was fitted.

    Attributes:
        model: The model.
        solver: The layout that EASE was solved in: "dense", "dual" or "sparse". It is None for other kinds.
        precision: That of the inversion: "float32", "float64" or "mixed". It is None for other kinds.
        without_hidden: The model without the hidden entries, if it came more cheaply with the fit than after it.
    """

    model: Model
    solver: str | None = None
    precision: str | None = None
    without_hidden: Model | None = None


@dataclass(frozen=True)
class Kind:
    """A kind of model says how it is fitted and stored, and what tuning may do with it.

    Attributes:
        fit: The function that fits it to the rows of R.
        layouts: The classes that its stored models open as.
        plan: The function that plans a fit, and refuses one that would not fit in memory. It gives None for a kind
            that needs no plan.
        uses_regularization: Whether λ changes it.
        uses_history: Whether its scores depend on the user's history.
        is_baseline: Whether it is kept as the textbooks have it, with no weighted rows and no learned mix.
    """

    fit: Callable[[Matrix, FitOptions], Fit]
    layouts: tuple[type[Model], ...]
    plan: Callable[[Matrix, FitOptions], Plan | None] = lambda matrix, options: None
    uses_regularization: bool = False
    uses_history: bool = True
    is_baseline: bool = True


def _plan_ease(matrix: Matrix, options: FitOptions) -> Plan:
    if options.plan:
        return options.plan
    limit = options.usable_bytes
    how_to_raise = "Raise model.memory_limit" if limit == options.memory_limit else how_to_get_memory()
    return planner.plan(matrix, limit, options.solver, how_to_raise, options.time_limit)


def _fit_ease(matrix: Matrix, options: FitOptions) -> Fit:
    plan = _plan_ease(matrix, options)
    normalization = options.normalization(matrix)
    rows = scaled_columns(matrix, normalization.column_factors) if normalization else matrix
    model, precision = planner.fit(rows, options.regularization, plan, options.workers, options.hidden)
    without_hidden = None
    if isinstance(model, SparseEase) and model.without_hidden:
        without_hidden = Normalized.around(model.without_hidden, normalization)
    return Fit(
        model=Normalized.around(model, normalization),
        solver=model.layout,
        precision=precision,
        without_hidden=without_hidden,
    )


def _fit_item_knn(matrix: Matrix, options: FitOptions) -> Fit:
    return Fit(fit_item_knn(matrix, options.neighbors, options.shrinkage, options.history_items))


def _fit_user_knn(matrix: Matrix, options: FitOptions) -> Fit:
    return Fit(UserNeighbors(matrix, options.neighbors, options.shrinkage))


def _fit_popularity(matrix: Matrix, options: FitOptions) -> Fit:
    return Fit(ItemCounts.fit(matrix))


KINDS = {
    "ease": Kind(
        fit=_fit_ease,
        layouts=(DenseEase, DualEase, SparseWeights),
        plan=_plan_ease,
        uses_regularization=True,
        is_baseline=False,
    ),
    "item-knn": Kind(fit=_fit_item_knn, layouts=(SparseWeights,)),
    "user-knn": Kind(fit=_fit_user_knn, layouts=(UserNeighbors,)),
    "popularity": Kind(fit=_fit_popularity, layouts=(ItemCounts,), uses_history=False),
}


LAYOUTS = {model.layout: model for kind in KINDS.values() for model in kind.layouts}


def open_model(layout: str, arrays: NamedArrays) -> Model:
    """Open a stored model, from the name of its layout and the arrays that its `to_arrays` gave."""
    solved = LAYOUTS[layout].from_arrays(arrays)
    if "column_factors" not in arrays:
        return solved
    normalization = Normalization(column_factors=arrays["column_factors"], sizes=arrays["sizes"], power=arrays["power"])
    return Normalized(solved, normalization)
