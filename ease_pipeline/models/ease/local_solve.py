"""This module solves one column of EASE exactly among an item's nearest items.

Those items and the item itself are the members of its system. The head is the catalogue's most popular items, and the
tail is all others. P is the inverse of RᵀR + λI among the members.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.kernels import kernel, over_ranges, summing_kernel
from ease_pipeline.compute.matrices import Matrix, Rows, column_squares, rows_of, transposed
from ease_pipeline.compute.prefetch import ROWS_AHEAD, prefetch, prefetch_row
from ease_pipeline.compute.topk.heap import VACANT, item_of, pack, replace_entry
from ease_pipeline.compute.topk.sparse_product import UNTOUCHED, accumulate_row
from ease_pipeline.core.arrays import Array

NO_SLOT = 0xFFFF  # This marks an item of the head that is no member.
SPARE_BITS = 3  # The hash table has this many more bits than its entries need, so that few share a bucket.
# Multiplying by this share of 2⁶⁴ spreads any run of numbers over the top bits.
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Head(NamedTuple):
    """Popular items have long columns, so their products with each other are worked out once.

    Attributes:
        position: For each item, its place in the head, or -1.
        by_user: R with the head's columns alone.
        gram: RᵀR + λI among the head's items.
    """

    position: Array
    by_user: Rows
    gram: Array


class Neighborhoods(NamedTuple):
    """This holds all that a worker needs to solve any block of items.

    Attributes:
        by_user: R.
        by_item: Rᵀ.
        lengths: For each item, the square root of its entry on the diagonal of RᵀR + λI.
        head: The most popular items.
        regularization: λ.
        size: The most neighbours that one item is solved among.
    """

    by_user: Rows
    by_item: Rows
    lengths: Array
    head: Head
    regularization: float
    size: int

    @classmethod
    def of(cls, matrix: Matrix, regularization: float, head: Head, size: int) -> Self:
        lengths = np.sqrt(column_squares(matrix) + regularization)
        return cls(
            by_user=rows_of(matrix),
            by_item=rows_of(transposed(matrix)),
            lengths=lengths,
            head=head,
            regularization=float(regularization),
            size=size,
        )


class Solved(NamedTuple):
    """These are the solutions for a block of items. Each array has one row or value for each item.

    Attributes:
        items: The items that were solved.
        neighbors: Each item's neighbours, padded with -1.
        inverse: P between the item and each of its neighbours.
        diagonal: P between the item and itself.
        residual: The worst residual among the block's systems.
    """

    items: Array
    neighbors: Array
    inverse: Array
    diagonal: Array
    residual: float


@kernel
def _choose(item: int, reached: Array, sums: Array, lengths: Array, size: int) -> Array:
    """List the items that alone would explain most of this one, and then the item itself."""
    heap = np.full(size, VACANT, np.int64)
    for other in reached:
        entry = pack(abs(sums[other]) / lengths[other], other)
        sums[other] = UNTOUCHED
        if other != item and entry > heap[0]:
            replace_entry(heap, 0, entry)
    members = np.empty(size + 1, np.int32)
    count = 0
    for slot in range(size):
        if heap[slot] != VACANT:
            members[count] = item_of(heap[slot])
            count += 1
    members[count] = item
    return members[: count + 1]


@kernel
def _tail_entries(members: Array, by_item: Rows, in_head: Array) -> tuple[Array, Array, Array]:
    """Gather the user, the value and the member of each entry in the columns that are not the head's."""
    starts, item_users, item_values = by_item
    count = 0
    for slot, item in enumerate(members):
        if in_head[slot] < 0:
            prefetch_row(by_item, item)
            count += starts[item + 1] - starts[item]
    users = np.empty(count, np.uint32)
    values = np.empty(count)
    slots = np.empty(count, np.uint32)
    filled = 0
    for slot, item in enumerate(members):
        # A member of the head gets an empty range, since the compiler does not vectorise this loop inside a branch.
        end = starts[item + 1] if in_head[slot] < 0 else 0
        for entry in range(starts[item], end):
            users[filled] = item_users[entry]
            values[filled] = item_values[entry]
            slots[filled] = slot
            filled += 1
    return users, values, slots


@kernel
def _add_tail_pairs(users: Array, values: Array, slots: Array, gram: Array) -> None:
    """Add the tail's products to the lower triangle.

    A small hash table brings each user's entries together, so no row of R is fetched.
    """
    bits = int(np.log2(len(users) + 1)) + SPARE_BITS
    # Each bucket is a chain: `latest` has its newest entry, and `before` leads from each entry to the one before it.
    latest = np.full(1 << bits, -1, np.int32)
    before = np.empty(len(users), np.int32)
    for entry in range(len(users)):
        bucket = (np.uint64(users[entry]) * GOLDEN_RATIO) >> np.uint64(64 - bits)
        before[entry] = latest[bucket]
        latest[bucket] = entry
        other = entry
        while other >= 0:
            if users[other] == users[entry]:
                gram[slots[entry], slots[other]] += values[entry] * values[other]
            other = before[other]


@kernel
def _add_head_pairs(users: Array, values: Array, slots: Array, by_user: Rows, head_slots: Array, gram: Array) -> None:
    """Add the products with the head to the tail's rows of `gram`.

    `head_slots` has the column of each head item that is a member.
    """
    starts, items, weights = by_user
    for entry in range(len(users)):
        prefetch(starts, users[min(entry + 2 * ROWS_AHEAD, len(users) - 1)])
        prefetch_row(by_user, users[min(entry + ROWS_AHEAD, len(users) - 1)])
        sums = gram[slots[entry]]
        for at in range(np.uint64(starts[users[entry]]), np.uint64(starts[users[entry] + 1])):
            slot = head_slots[np.uint32(items[at])]
            if slot != NO_SLOT:
                sums[slot] += values[entry] * weights[at]


@kernel
def _local_gram(members: Array, shared: Neighborhoods, head_slots: Array) -> Array:
    """Compute RᵀR + λI among the members."""
    size = len(members)
    in_head = shared.head.position[members]
    gram = np.zeros((size, size))
    heads = np.flatnonzero(in_head >= 0)
    users, values, slots = _tail_entries(members, shared.by_item, in_head)
    _add_tail_pairs(users, values, slots, gram)
    if len(heads):
        head_slots[in_head[heads]] = heads
        _add_head_pairs(users, values, slots, shared.head.by_user, head_slots, gram)
        head_slots[in_head[heads]] = NO_SLOT
    for row in range(size):
        for column in range(row):
            # A product was added on one side of the diagonal or on the other, and both sides need it.
            total = gram[row, column] + gram[column, row]
            gram[row, column] = total
            gram[column, row] = total
        gram[row, row] += shared.regularization
    for one in heads:
        for other in heads:
            gram[one, other] = shared.head.gram[in_head[one], in_head[other]]
    return gram


@summing_kernel
def _dot(left: Array, right: Array, count: int) -> float:
    total = 0.0
    for at in range(count):
        total += left[at] * right[at]
    return total


@summing_kernel
def _last_inverse_column(gram: Array) -> Array:
    """Solve for the inverse's last column by Cholesky, in float64.

    These systems are too small and too many for LAPACK's threads.
    """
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
    """Measure how far the solution is from the inverse's last column, in a way that is free of the scale of R."""
    squares = 0.0
    for row in range(len(gram)):
        wanted = row == len(gram) - 1  # The product should be the last column of the identity.
        squares += (_dot(gram[row], solution, len(gram)) - wanted) ** 2 / gram[row, row]
    residual = np.sqrt(squares / solution[-1])
    return residual if np.isfinite(residual) else np.inf


@kernel
def _solve_items(
    shared: Neighborhoods, items: Array, results: tuple[Array, Array, Array], start: int, stop: int
) -> float:
    """Solve a range of the items into `results`, and return the worst residual."""
    neighbors, inverse, diagonal = results
    width = len(shared.lengths)
    sums = np.full(width, UNTOUCHED)
    touched = np.empty(width + 1, np.int32)
    head_slots = np.full(len(shared.head.gram), NO_SLOT, np.uint16)
    worst = 0.0
    for row in range(start, stop):
        count = accumulate_row(shared.by_item, items[row], shared.by_user, sums, touched)
        reached = touched[:count]
        members = _choose(items[row], reached, sums, shared.lengths, shared.size)
        gram = _local_gram(members, shared, head_slots)
        solution = _last_inverse_column(gram)
        for slot in range(len(members) - 1):
            neighbors[row, slot] = members[slot]
            inverse[row, slot] = solution[slot]
        diagonal[row] = solution[-1]
        worst = max(worst, _residual(gram, solution))
    return worst


def solve_block(shared: Neighborhoods, items: Array) -> Solved:
    """Solve each of those items among its own neighbours, on every core."""
    shape = (len(items), shared.size)
    neighbors = np.full(shape, -1, np.int32)
    inverse = np.zeros(shape, np.float32)
    diagonal = np.empty(len(items))
    solve = partial(_solve_items, shared, items, (neighbors, inverse, diagonal))
    residuals = over_ranges(solve, len(items), per_core=4)
    return Solved(
        items=items, neighbors=neighbors, inverse=inverse, diagonal=diagonal, residual=max(residuals, default=0.0)
    )
