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
LARGEST_HEAD = 20_000  # A sparse fit solves at most this many of the most popular items exactly.
LOCAL_NEIGHBORS = 128  # It solves each other item among this many neighbours.
LONG_TAIL = 50_000  # Beyond this many local inversions, each takes half the neighbours and a quarter of the time.
WIDEST_ROW = 1000  # A sparse W keeps at most this many weights from one item.
NARROWEST_ROW = 16  # If memory allows fewer weights than this from each item, there is no sparse plan.
AMPLE_WEIGHTS = 200_000_000  # A sparse W keeps at most this many weights in all.
WEIGHT_COPIES = 3  # A sparse fit needs room for this many copies of its weights.

# These are rough rates on one core, for the expected time and to compare plans.
SCATTERED_ADDS_PER_SECOND = 5e8
LANE_SUMS_PER_SECOND = 5e7
OPERATIONS_PER_SECOND = 8e10
ADDS_PER_LOCAL_PAIR = 30  # A local inversion costs about this many scattered additions for each pair of neighbours.
SPARSE_PASSES = 3  # A sparse fit costs about this many passes over all pairs of items that share a user.
# A plan can replace another if it takes at most this many times as long, and this many seconds of one core more.
MOST_SLOWDOWN = 2
SPARE_CORE_SECONDS = 120
# This machine's speed is that of the quickest of this many products of two square matrices with this side.
TIMED_PRODUCTS = 6
TIMED_SIDE = 768

# These are sizes in bytes.
FLOAT32 = 4
FLOAT64 = 8
SPARSE_ENTRY = 8  # An entry of a sparse matrix is a column and a value.
PANEL_ENTRY = 5  # An entry of a panel is a float32, and a byte for its bound.
SPARSE_ITEM = 64  # A sparse fit holds this much for each item, beside its weights.


@dataclass(frozen=True)
class Plan:
    """A plan is one way to fit EASE, with what it is expected to cost.

    Attributes:
        method: The solver.
        memory: The bytes that it needs.
        seconds: The time that it takes on this machine's cores, apart from the dense matrix products.
        limit: The bytes that it may use.
        sparse_shape: The sizes of a sparse fit, or None for an exact one.
        operations: The floating-point operations of the dense products. One in float64 counts twice.
        fallback: The next plan that fits the limit, for data on which this one is not accurate.
    """

    method: Method
    memory: int
    seconds: float
    limit: int
    sparse_shape: SparseShape | None = None
    operations: float = 0
    fallback: "Plan | None" = None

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
        return is_as_exact and self.core_seconds <= MOST_SLOWDOWN * other.core_seconds + SPARE_CORE_SECONDS

    def __str__(self) -> str:
        how = {"dense": "exact, items × items", "dual": "exact, users × users"}.get(self.method)
        shape = self.sparse_shape
        if shape:
            how = f"sparse, exact among the top {shape.head:,} items, up to {shape.width} weights an item"
        seconds = self.seconds + self.operations / _operations_per_second()
        expected = f"{max(seconds, 1):,.0f} s and {format_bytes(self.memory)}"
        covered = ", lists included" if self.method == "dual" else ""  # Its W is worked out with the lists.
        if self.fallback and self.method == "sparse":
            how = f"{how}, since an exact fit would take longer than model.time_limit"
        return f"{how}; expect about {expected}{covered} (limit {format_bytes(self.limit)})"


@cache
def _operations_per_second() -> float:
    """Measure how fast this machine multiplies dense matrices. Only the expected time in the log depends on it."""
    square = np.ones((TIMED_SIDE, TIMED_SIDE), np.float32, order="F")
    product = np.zeros_like(square)
    with blas.blas_threads():
        seconds = timeit.repeat(lambda: blas.add_product(product, 1.0, square, square), number=1, repeat=TIMED_PRODUCTS)
    return 2 * TIMED_SIDE**3 / min(seconds)


def _working_bytes(matrix: Matrix) -> int:
    """Give the memory that Rᵀ takes, with a batch of panels and their bounds."""
    items = matrix.shape[1]
    panel_columns = min(PANEL_WIDTH * panels_at_once(), items)
    return int(SPARSE_ENTRY * matrix.nnz + PANEL_ENTRY * panel_columns * items)


def dense_bytes(matrix: Matrix) -> int:
    """Give the memory that a dense fit to those rows needs, in float32."""
    return int(FLOAT32 * matrix.shape[1] ** 2) + _working_bytes(matrix)


def _dual_plan(matrix: Matrix, limit: int) -> Plan:
    users, items = matrix.shape
    # The inverse takes users³ operations, and each user's history times it twice that. In float64, all count double.
    products = 2 * 3 * users**3
    # An item's weights take about twice as long to work out and sort as a user's list.
    passes = (users + 2 * items) / LANES * (matrix.nnz + 2 * items) / (LANE_SUMS_PER_SECOND * cores())
    for_each_core = FLOAT32 * LANES * items + FLOAT64 * (LANES + 2 * ROWS_AT_ONCE) * users
    memory = FLOAT64 * users**2 + 2 * SPARSE_ENTRY * matrix.nnz + cores() * for_each_core
    return Plan(method="dual", memory=memory, seconds=passes, limit=limit, operations=products)


def _sparse_fixed_bytes(matrix: Matrix) -> int:
    """Give the memory that a sparse fit needs however few weights it keeps."""
    return int(2 * SPARSE_ENTRY * matrix.nnz + SPARSE_ITEM * matrix.shape[1])


def _sparse_plan(matrix: Matrix, limit: int, pair_seconds: float) -> Plan | None:
    """Plan the widest sparse W that fits the limit, or return None if even the narrowest does not.

    `pair_seconds` is the time of one pass over all pairs of items that share a user.
    """
    items = matrix.shape[1]
    fixed = _sparse_fixed_bytes(matrix)
    room = limit - fixed
    # A fit holds its weights twice while it gathers them; before that, the head takes the second copy's place.
    # A third copy covers the rows that are fitted without the gate's hidden items.
    width = min(room // WEIGHT_COPIES, SPARSE_ENTRY * AMPLE_WEIGHTS) // (SPARSE_ENTRY * items)
    if width < min(NARROWEST_ROW, items):
        return None
    width = min(width, WIDEST_ROW, items)
    one_copy = SPARSE_ENTRY * items * width
    other_copies = (WEIGHT_COPIES - 1) * one_copy
    affordable_head = math.isqrt((room - other_copies) // FLOAT32)
    head = max(1, min(items, LARGEST_HEAD, affordable_head))

    tail = items - head
    neighbors = LOCAL_NEIGHBORS if tail <= LONG_TAIL else LOCAL_NEIGHBORS // 2
    local_seconds = tail * ADDS_PER_LOCAL_PAIR * neighbors**2 / (SCATTERED_ADDS_PER_SECOND * cores())
    return Plan(
        method="sparse",
        memory=fixed + other_copies + max(one_copy, FLOAT32 * head**2),
        seconds=SPARSE_PASSES * pair_seconds + local_seconds,
        limit=limit,
        sparse_shape=SparseShape(head=head, neighbors=neighbors, width=width),
        operations=head**3,
    )


def _best_first(exact: list[Plan], sparse: Plan | None, time_limit: float) -> list[Plan]:
    """Put the sparse plan after the exact ones, except those that take too long and longer than it."""
    if sparse is None:
        return exact
    most = max(time_limit * cores(), sparse.core_seconds)
    quick = [option for option in exact if option.core_seconds <= most]
    slow = [option for option in exact if option not in quick]
    return [*quick, sparse, *slow]


def plan(
    matrix: Matrix,
    limit: int,
    solver: Solver = "auto",
    how_to_raise: str = "Raise the limit",
    time_limit: float = math.inf,
) -> Plan:
    """Choose the best method that fits the memory limit, with the others that fit as its fallbacks.

    Args:
        matrix: The rows to fit to.
        limit: The bytes that the fit may use.
        solver: Whether the fit must be exact, must be sparse, or may be either.
        how_to_raise: The advice that the error gives for getting more memory, as the start of a sentence.
        time_limit: The seconds beyond which an exact fit gives way to a quicker, sparse one.

    Raises:
        TooLargeError: No method fits the limit.
    """
    users, items = matrix.shape
    pairs = float(np.square(row_sizes(matrix), dtype=float).sum())
    pair_seconds = pairs / (SCATTERED_ADDS_PER_SECOND * cores())
    # The dense form needs only one triangle of RᵀR, and so half of the pairs.
    dense = Plan(method="dense", memory=dense_bytes(matrix), seconds=pair_seconds / 2, limit=limit, operations=items**3)
    dual = _dual_plan(matrix, limit)
    if solver == "sparse":
        exact = []
    elif DUAL_ADVANTAGE * users <= items:
        exact = [dual, dense]
    else:
        exact = [dense, dual]
    sparse = None if solver == "exact" else _sparse_plan(matrix, limit, pair_seconds)

    # The chain of fallbacks is built from its end.
    chosen = None
    for option in reversed(_best_first(exact, sparse, time_limit)):
        if option.memory <= limit:
            chosen = replace(option, fallback=chosen)
    if chosen:
        return chosen

    if solver == "exact":
        needed = min(dense.memory, dual.memory)
        way_out = 'set model.solver = "auto" to allow the sparse solver'
    else:
        needed = _sparse_fixed_bytes(matrix) + WEIGHT_COPIES * SPARSE_ENTRY * NARROWEST_ROW * items
        way_out = "read fewer rows with source.window"
    other_ways = f", drop rare items with model.min_item_users, or {way_out}" if limit else ""
    raise TooLargeError(
        f"{items:,} items and {users:,} users need {format_bytes(needed)} to train, and the limit is "
        f"{format_bytes(limit)}.\n{how_to_raise}{other_ways}."
    )


def fit(
    matrix: Matrix, regularization: float, chosen: Plan, workers: Workers = this_machine, hidden: Hidden | None = None
) -> tuple[DenseEase | DualEase | SparseEase, str]:
    """Fit by this plan or a fallback, and return the model and the precision of its inversion.

    Args:
        matrix: The rows to fit to.
        regularization: λ.
        chosen: The plan. If its method is not accurate on this data, its fallback is tried.
        workers: These solve the blocks of a sparse fit.
        hidden: If this is set, a sparse fit also gives a model without those entries.
    """
    try:
        if chosen.sparse_shape:
            return fit_sparse(matrix, regularization, chosen.sparse_shape, workers, hidden), "mixed"
        if chosen.method == "dual":
            return fit_dual(matrix, regularization), "float64"
        return fit_exact(matrix, regularization, chosen.limit - _working_bytes(matrix))
    except PrecisionError as error:
        if not chosen.fallback:
            raise
        cause, _, _ = str(error).partition("\n")  # The further lines give advice, which the fallback makes needless.
        log.warning("%s Fitting again: %s.", cause, chosen.fallback)
    return fit(matrix, regularization, chosen.fallback, workers, hidden)
