"""This module finds the best entries of each row of a product of two sparse matrices, without building the product."""

from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import kernel, kernel_part, over_ranges
from ease_pipeline.compute.matrices import Matrix, Rows, column_squares, row_sizes, rows_of, with_values
from ease_pipeline.compute.prefetch import ROWS_AHEAD, prefetch_row
from ease_pipeline.compute.topk.heap import offer_best, pack, replace_entry
from ease_pipeline.compute.topk.lists import Lists, Ranking, lists_from, new_heaps
from ease_pipeline.core.arrays import Array

# Sums start at minus zero, which no addition gives back, so it marks a column that this row has not reached.
UNTOUCHED = np.float32(-0.0)
UNTOUCHED_BITS = 0x80000000
SMALLEST_SIMILARITY = 1e-30  # Anything less counts as no similarity at all.


@kernel_part
def accumulate_row(left: Rows, row: int, right: Rows, sums: Array, touched: Array) -> int:
    """Add one row of left · right into `sums`. List the columns that it reaches, and return how many.

    Args:
        left: The matrix whose row is multiplied.
        row: The number of that row.
        right: The matrix by which it is multiplied.
        sums: One value for each column, all UNTOUCHED. The caller sets those that were reached back afterwards.
        touched: Room for the list, with one place more than there are columns.
    """
    starts, indices, values = left
    right_starts, right_indices, right_values = right
    bits = sums.view(np.uint32)
    count = 0
    for entry in range(starts[row], starts[row + 1]):
        prefetch_row(right, indices[min(entry + ROWS_AHEAD, len(indices) - 1)])
        factor = values[entry]
        span = slice(right_starts[indices[entry]], right_starts[indices[entry] + 1])
        columns = right_indices[span]
        weights = right_values[span]
        for at in range(len(columns)):
            column = np.uint32(columns[at])
            # Every column is written down, but only a new one is counted. That spares a branch.
            touched[np.uint64(count)] = column
            count += bits[column] == UNTOUCHED_BITS
            sums[column] += factor * weights[at] + np.float32(0.0)  # Adding 0 turns -0 into 0.
    return count


@kernel
def _nearest_rows(
    queries: Rows,
    query_lengths: Array,
    by_feature: Rows,
    lengths: Array,
    shrinkage: np.float32,
    heaps: Array,
    start: int,
    stop: int,
) -> None:
    sums = np.full(len(lengths), UNTOUCHED)
    touched = np.empty(len(lengths) + 1, np.int32)
    scores = np.empty(len(lengths), np.float32)
    nothing = touched[:0]
    for row in range(start, stop):
        count = accumulate_row(queries, row, by_feature, sums, touched)
        reached = touched[:count]
        for at in range(len(reached)):
            other = np.uint32(reached[at])
            similarity = np.float32(sums[other] / (query_lengths[row] * lengths[other] + shrinkage))
            scores[at] = similarity if similarity >= SMALLEST_SIMILARITY else np.float32(np.nan)
            sums[other] = UNTOUCHED
        offer_best(heaps[row], scores[: len(reached)], reached, nothing, nothing, 0)


def column_lengths(matrix: Matrix) -> Array:
    return np.sqrt(column_squares(matrix)).astype(np.float32)


def row_lengths(matrix: Matrix) -> Array:
    squares = with_values(matrix, np.square(matrix.data, dtype=float))
    return np.asarray(np.sqrt(squares.sum(axis=1)), np.float32)


def nearest(queries: Matrix, by_feature: Matrix, lengths: Array, count: int, shrinkage: float) -> Lists:
    """List, for each query row, the columns of `by_feature` with the largest positive q·c / (‖q‖‖c‖ + shrinkage).

    Args:
        queries: A matrix of queries × features.
        by_feature: A matrix of features × candidates.
        lengths: The Euclidean length of each candidate.
        count: The length of the lists, unless there are fewer candidates.
        shrinkage: It lowers the similarity of short vectors.
    """
    heaps = new_heaps(queries.shape[0], min(count, len(lengths)))
    arguments = (rows_of(queries), row_lengths(queries), rows_of(by_feature), lengths, np.float32(shrinkage), heaps)
    over_ranges(partial(_nearest_rows, *arguments), len(heaps))
    return lists_from(heaps)


@kernel
def _heaviest(rows: Rows, eligible: Array, scale: Array, heaps: Array, start: int, stop: int) -> None:
    """Fill each row's heap, in which an entry's place in its row stands for its item."""
    starts, columns, values = rows
    for row in range(start, stop):
        heap = heaps[row]
        slot = heaps.shape[1]
        for at in range(starts[row], starts[row + 1]):
            entry = pack(abs(values[at]) * scale[columns[at]], at - starts[row])
            if eligible[columns[at]] and values[at] != 0 and entry > heap[0]:
                # Vacant slots are filled from the leaves up, which is cheap. After that, the top is replaced.
                slot = max(slot - 1, 0)
                replace_entry(heap, slot, entry)


@kernel
def _look_up(rows: Rows, places: Lists) -> None:
    """Replace each place in a row by the column and the value that stand there."""
    starts, columns, values = rows
    for row in range(len(places.items)):
        for slot, place in enumerate(places.items[row]):
            if place >= 0:
                places.items[row, slot] = columns[starts[row] + place]
                places.scores[row, slot] = values[starts[row] + place]


def heaviest_entries(matrix: Matrix, ranking: Ranking) -> Lists:
    """List each row's entries as they are, in the order of their size times the ranking's scale."""
    longest = int(row_sizes(matrix).max(initial=0))
    heaps = new_heaps(matrix.shape[0], max(min(ranking.k, longest), 1))
    over_ranges(partial(_heaviest, rows_of(matrix), ranking.eligible, ranking.scale, heaps), len(heaps), per_core=2)
    found = lists_from(heaps)
    _look_up(rows_of(matrix), found)
    return found
