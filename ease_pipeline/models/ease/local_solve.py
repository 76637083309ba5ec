"""One column of EASE, solved exactly among an item's nearest items."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges, summing_kernel
from ease_pipeline.compute.matrices import Matrix, Rows, column_squares, rows_of, transposed
from ease_pipeline.compute.prefetch import prefetch_row
from ease_pipeline.compute.topk.heap import VACANT, item_of, pack, replace_entry
from ease_pipeline.compute.topk.sparse_product import UNTOUCHED, accumulate_row
from ease_pipeline.core.arrays import Array


@dataclass(frozen=True)
class Neighborhoods:
    """All that a worker needs to solve any block of items."""

    by_user: Rows
    by_item: Rows
    lengths: Array  # sqrt(diag(RᵀR) + λ)
    head_position: Array
    head_gram: Array  # popular items have long columns, so their products are worked out once
    regularization: float
    size: int

    @classmethod
    def of(cls, matrix: Matrix, regularization: float, head_position: Array, head_gram: Array, size: int) -> Self:
        lengths = np.sqrt(column_squares(matrix) + regularization)
        by_item = rows_of(transposed(matrix))
        return cls(rows_of(matrix), by_item, lengths, head_position, head_gram, float(regularization), size)


class Solved(NamedTuple):
    items: Array
    neighbors: Array  # padded with -1
    inverse: Array  # P between the item and each neighbour
    diagonal: Array
    residual: float


@kernel
def _choose(item: int, reached: Array, sums: Array, lengths: Array, size: int) -> Array:
    """The items that alone would explain most of this one, and then the item itself."""
    heap = np.full(size, VACANT, np.int64)
    for other in reached:
        entry = pack(abs(sums[other]) / lengths[other], other)
        sums[other] = UNTOUCHED
        if other != item and entry > heap[0]:
            replace_entry(heap, 0, entry)
    members, count = np.empty(size + 1, np.int32), 0
    for slot in range(size):
        if heap[slot] != VACANT:
            members[count] = item_of(heap[slot])
            count += 1
    members[count] = item
    return members[: count + 1]


@kernel
def _local_gram(
    members: Array, by_user: Rows, by_item: Rows, head_position: Array, head_gram: Array, ridge: float, slots: Array
) -> Array:
    user_starts, user_items, user_values = by_user
    item_starts, item_users, item_values = by_item
    size = len(members)
    gram, in_head = np.zeros((size, size + 1)), np.empty(size, np.int64)
    for slot in range(size):
        slots[members[slot]], in_head[slot] = slot + 1, head_position[members[slot]]
    for row in range(size):
        if row + 1 < size and in_head[row + 1] < 0:
            for entry in range(item_starts[members[row + 1]], item_starts[members[row + 1] + 1]):
                prefetch_row(by_user, item_users[entry])
        if in_head[row] < 0:
            sums = gram[row]
            for entry in range(item_starts[members[row]], item_starts[members[row] + 1]):
                value, user = np.float64(item_values[entry]), item_users[entry]
                for at in range(user_starts[user], user_starts[user + 1]):
                    slot = slots[np.uint32(user_items[np.uint64(at)])]
                    if slot:
                        sums[slot] += value * user_values[at]
            sums[row + 1] += ridge
    for row in range(size):
        slots[members[row]] = 0
        for column in range(size if in_head[row] >= 0 else 0):
            known = in_head[column] >= 0
            gram[row, column + 1] = head_gram[in_head[row], in_head[column]] if known else gram[column, row + 1]
    return np.ascontiguousarray(gram[:, 1:])


@summing_kernel
def _dot(left: Array, right: Array, count: int) -> float:
    total = 0.0
    for at in range(count):
        total += left[at] * right[at]
    return total


@summing_kernel
def _last_inverse_column(gram: Array) -> Array:
    """By Cholesky, in float64. These systems are too small and too many for LAPACK's threads."""
    size = len(gram)
    lower = np.empty((size, size))
    for column in range(size):
        lower[column, column] = np.sqrt(gram[column, column] - _dot(lower[column], lower[column], column))
        factor = 1 / lower[column, column]
        for row in range(column + 1, size):
            total = 0.0
            for at in range(column):
                total += lower[row, at] * lower[column, at]
            lower[row, column] = (gram[row, column] - total) * factor
    solution = np.zeros(size)
    solution[-1] = 1 / lower[-1, -1]
    for row in range(size - 1, -1, -1):
        solution[row] /= lower[row, row]
        for column in range(row):
            solution[column] -= lower[row, column] * solution[row]
    return solution


@kernel
def _residual(gram: Array, solution: Array) -> float:
    """As in `optimality`, over the members alone."""
    squares = 0.0
    for row in range(len(gram)):
        squares += (_dot(gram[row], solution, len(gram)) - (row == len(gram) - 1)) ** 2 / gram[row, row]
    residual = np.sqrt(squares / solution[-1])
    return residual if np.isfinite(residual) else np.inf


@kernel
def _solve_items(
    by_user: Rows,
    by_item: Rows,
    lengths: Array,
    head_position: Array,
    head_gram: Array,
    ridge: float,
    items: Array,
    results: tuple[Array, Array, Array],
    start: int,
    stop: int,
) -> float:
    neighbors, inverse, diagonal = results
    sums, touched = np.full(len(lengths), UNTOUCHED), np.empty(len(lengths) + 1, np.int32)
    slots, worst = np.zeros(len(lengths), np.uint16), 0.0
    for row in range(start, stop):
        reached = touched[: accumulate_row(by_item, items[row], by_user, sums, touched)]
        members = _choose(items[row], reached, sums, lengths, neighbors.shape[1])
        gram = _local_gram(members, by_user, by_item, head_position, head_gram, ridge, slots)
        solution = _last_inverse_column(gram)
        for slot in range(len(members) - 1):
            neighbors[row, slot], inverse[row, slot] = members[slot], solution[slot]
        diagonal[row] = solution[-1]
        worst = max(worst, _residual(gram, solution))
    return worst


def solve_block(shared: Neighborhoods, items: Array) -> Solved:
    shape = (len(items), shared.size)
    results = (np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.empty(len(items)))
    data = (shared.by_user, shared.by_item, shared.lengths, shared.head_position, shared.head_gram)
    residuals = over_ranges(partial(_solve_items, *data, shared.regularization, items, results), len(items), 4)
    return Solved(items, *results, max(residuals, default=0.0))
