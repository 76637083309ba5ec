"""The planner chooses how to solve EASE from the shape of R and the limits, before anything is allocated."""

import logging
import math
import timeit
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from ease_pipeline.compute.linalg import blas
from ease_pipeline.compute.machine import cores
from ease_pipeline.compute.matrices import Matrix, row_sizes
from ease_pipeline.compute.panels.ranking import panels_at_once
from ease_pipeline.compute.panels.row_sum import PANEL_WIDTH
from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.core.errors import PrecisionError, TooLargeError
from ease_pipeline.core.sizes import format_bytes
from ease_pipeline.models.ease.checked_fit import fit_dual, fit_exact
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.dual import ROWS_AT_ONCE, DualEase
from ease_pipeline.models.ease.dual_kernels import LANES
from ease_pipeline.models.ease.sparse import SparseEase, SparseShape, fit_sparse
from ease_pipeline.models.model import Hidden

log = logging.getLogger(__name__)

Solver = Literal["auto", "exact", "sparse"]
Method = Literal["dense", "dual", "sparse"]

DUAL_ADVANTAGE = 4  # From this many items for each user, the users × users form is quicker all told.
LARGEST_HEAD = 20_000
LOCAL_NEIGHBORS = 128
LONG_TAIL = 50_000  # Beyond this many local inversions, each takes half the neighbours and a quarter of the time.
WIDEST_ROW = 1000
NARROWEST_ROW = 16
AMPLE_WEIGHTS = 200_000_000
# On one core: rough figures, for the expected time and to compare plans.
SCATTERED_ADDS_PER_SECOND = 5e8
LANE_SUMS_PER_SECOND = 5e7
OPERATIONS_PER_SECOND = 8e10
SPARE_CORE_SECONDS = 120


@dataclass(frozen=True)
class Plan:
    method: Method
    memory: int
    seconds: float  # apart from the matrix products
    limit: int
    sparse_shape: SparseShape | None = None
    operations: float = 0  # of those products, in float32
    fallback: "Plan | None" = None  # the next that fits, for data on which this one is not accurate

    @property
    def can_update(self) -> bool:
        return self.method == "dense"

    @property
    def core_seconds(self) -> float:
        """Estimate the work at fixed rates, so that a busy machine makes the same choice as a quiet one."""
        return self.seconds * cores() + self.operations / OPERATIONS_PER_SECOND

    def can_replace(self, other: "Plan") -> bool:
        """Say whether this plan is as exact as the other, and not much slower."""
        is_as_exact = self.method != "sparse" or other.method == "sparse"
        return is_as_exact and self.core_seconds <= 2 * other.core_seconds + SPARE_CORE_SECONDS

    def __str__(self) -> str:
        how = {"dense": "exact, items × items", "dual": "exact, users × users"}.get(self.method)
        if shape := self.sparse_shape:
            how = f"sparse, exact among the top {shape.head:,} items, up to {shape.width} weights an item"
        seconds = self.seconds + self.operations / _operations_per_second()
        expected = f"{max(seconds, 1):,.0f} s and {format_bytes(self.memory)}"
        covered = ", lists included" if self.method == "dual" else ""  # Its W is worked out with the lists.
        if self.fallback and self.method == "sparse":
            how = f"{how}, since an exact fit would take longer than model.time_limit"
        return f"{how}; expect about {expected}{covered} (limit {format_bytes(self.limit)})"


@cache
def _operations_per_second() -> float:
    side, product = np.ones((768, 768), np.float32, order="F"), np.zeros((768, 768), np.float32, order="F")
    with blas.blas_threads():
        seconds = timeit.repeat(lambda: blas.add_product(product, 1.0, side, side), number=1, repeat=6)
    return 2 * 768**3 / min(seconds)


def _working_bytes(matrix: Matrix) -> int:
    """Give the memory that Rᵀ takes, with a batch of panels and their bounds."""
    items = matrix.shape[1]
    return int(8 * matrix.nnz + 5 * min(PANEL_WIDTH * panels_at_once(), items) * items)


def dense_bytes(matrix: Matrix) -> int:
    return int(4 * matrix.shape[1] ** 2) + _working_bytes(matrix)


def _dual_plan(matrix: Matrix, limit: int) -> Plan:
    users, items = matrix.shape
    # In float64, at half the rate: the inverse, and each user's history times it.
    products = 2 * 3 * users**3
    # An item's weights take about twice as long to work out and sort as a user's list.
    passes = (users + 2 * items) / LANES * (matrix.nnz + 2 * items) / (LANE_SUMS_PER_SECOND * cores())
    for_each_core = 4 * LANES * items + 8 * (LANES + 2 * ROWS_AT_ONCE) * users
    return Plan("dual", 8 * users**2 + 16 * matrix.nnz + cores() * for_each_core, passes, limit, operations=products)


def _sparse_plan(matrix: Matrix, limit: int, pair_seconds: float) -> Plan | None:
    items = matrix.shape[1]
    fixed = 16 * matrix.nnz + 64 * items
    room = limit - fixed
    # A fit holds its weights twice while it gathers them; before that, the head takes the second copy's place.
    # A third copy covers the rows that are fitted without the gate's hidden items.
    width = min(room // 3, 8 * AMPLE_WEIGHTS) // (8 * items)
    if width < min(NARROWEST_ROW, items):
        return None
    width = min(width, WIDEST_ROW, items)
    head = max(1, min(items, LARGEST_HEAD, math.isqrt((room - 16 * items * width) // 4)))
    neighbors = LOCAL_NEIGHBORS if items - head <= LONG_TAIL else LOCAL_NEIGHBORS // 2
    local_seconds = (items - head) * 30 * neighbors**2 / (SCATTERED_ADDS_PER_SECOND * cores())
    seconds = 3 * pair_seconds + local_seconds
    memory = fixed + 16 * items * width + max(8 * items * width, 4 * head**2)
    return Plan("sparse", memory, seconds, limit, SparseShape(head, neighbors, width), head**3)


def _best_first(exact: list[Plan], sparse: Plan | None, time_limit: float) -> list[Plan]:
    """Put the sparse plan after the exact ones, except those that take too long and longer than it."""
    if sparse is None:
        return exact
    most = max(time_limit * cores(), sparse.core_seconds)
    quick = [option for option in exact if option.core_seconds <= most]
    return [*quick, sparse, *(option for option in exact if option not in quick)]


def plan(
    matrix: Matrix,
    limit: int,
    solver: Solver = "auto",
    how_to_raise: str = "Raise the limit",
    time_limit: float = math.inf,
) -> Plan:
    """Choose the best method that fits the memory limit, with the others that fit as its fallbacks."""
    users, items = matrix.shape
    pair_seconds = float(np.square(row_sizes(matrix), dtype=float).sum()) / (SCATTERED_ADDS_PER_SECOND * cores())
    dense = Plan("dense", dense_bytes(matrix), pair_seconds / 2, limit, operations=items**3)
    dual = _dual_plan(matrix, limit)
    exact = [dual, dense] if DUAL_ADVANTAGE * users <= items else [dense, dual]
    sparse, chosen = None if solver == "exact" else _sparse_plan(matrix, limit, pair_seconds), None
    for option in reversed(_best_first([] if solver == "sparse" else exact, sparse, time_limit)):
        if option.memory <= limit:
            chosen = replace(option, fallback=chosen)
    if chosen:
        return chosen
    if solver == "exact":
        needed, way_out = min(dense.memory, dual.memory), 'set model.solver = "auto" to allow the sparse solver'
    else:
        needed, way_out = 16 * matrix.nnz + (64 + 24 * NARROWEST_ROW) * items, "read fewer rows with source.window"
    other_ways = f", drop rare items with model.min_item_users, or {way_out}" if limit else ""
    raise TooLargeError(
        f"{items:,} items and {users:,} users need {format_bytes(needed)} to train, and the limit is "
        f"{format_bytes(limit)}.\n{how_to_raise}{other_ways}."
    )


def fit(
    matrix: Matrix, regularization: float, chosen: Plan, workers: Workers = this_machine, hidden: Hidden | None = None
) -> tuple[DenseEase | DualEase | SparseEase, str]:
    """Fit by this plan or a fallback, and return the model and the precision of its inversion."""
    try:
        if chosen.sparse_shape:
            return fit_sparse(matrix, regularization, chosen.sparse_shape, workers, hidden), "mixed"
        if chosen.method == "dual":
            return fit_dual(matrix, regularization), "float64"
        return fit_exact(matrix, regularization, chosen.limit - _working_bytes(matrix))
    except PrecisionError as error:
        if not chosen.fallback:
            raise
        log.warning("%s Fitting again: %s.", str(error).partition("\n")[0], chosen.fallback)
    return fit(matrix, regularization, chosen.fallback, workers, hidden)
