"""Kernels accept one sparse layout: float32 CSR with sorted, distinct columns. These helpers build it and keep it."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from ease_pipeline.compute.kernels import in_threads, kernel, kernel_part
from ease_pipeline.core.arrays import Array, ItemTotals, ListItems, Mask, NamedArrays, Positions
from ease_pipeline.core.errors import ModelInputError

Matrix: TypeAlias = sparse.csr_array  # It holds float32, and is users × items unless its name says otherwise.
Rows: TypeAlias = tuple[Array, Array, Array]  # Kernels take a Matrix as its row starts, its columns and its values.

PART_NAMES = ("indptr", "indices", "values", "shape")
VALUES_AT_ONCE = 1_000_000
REAL_KINDS = "biuf"  # These are NumPy's letters for booleans, signed and unsigned integers, and floats.


def rows_of(matrix: Matrix) -> Rows:
    return matrix.indptr, matrix.indices, matrix.data


def from_rows(indptr: Array, indices: Array, values: Array, columns: int) -> Matrix:
    """Wrap the arrays of a CSR matrix, without copying the values.

    Args:
        indptr: Where each row's entries start, with one more value for the end.
        indices: Each entry's column. Within a row they must be sorted and distinct.
        values: Each entry's value.
        columns: The width of the matrix.
    """
    index_type = np.int32 if len(indices) < 2**31 else np.int64
    parts = (values, indices.astype(index_type, copy=False), indptr.astype(index_type, copy=False))
    return Matrix(parts, shape=(len(indptr) - 1, columns))


def from_entries(rows: Positions, columns: Positions, values: Array | None, shape: tuple[int, int]) -> Matrix:
    """Build a matrix from entries in any order. Repeated ones are summed, and without values each counts 1."""
    data = np.ones(len(rows), np.float32) if values is None else values.astype(np.float32, copy=False)
    return Matrix((data, (rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False))), shape=shape)


def empty(rows: int, columns: int) -> Matrix:
    return Matrix((rows, columns), dtype=np.float32)


def identity_rows(start: int, stop: int, columns: int) -> Matrix:
    """Make the rows from `start` up to but not including `stop` of an identity matrix with that many columns."""
    return from_rows(np.arange(stop - start + 1), np.arange(start, stop), np.ones(stop - start, np.float32), columns)


def with_values(matrix: Matrix, values: Array) -> Matrix:
    """Give a matrix with the same entries, and one of those values at each. It shares the arrays."""
    return from_rows(matrix.indptr, matrix.indices, values, matrix.shape[1])


def as_ones(matrix: Matrix) -> Matrix:
    """Put 1 at every stored entry, stored zeros too."""
    return with_values(matrix, np.ones(matrix.nnz, np.float32))


def scaled_columns(matrix: Matrix, factors: Array) -> Matrix:
    return with_values(matrix, matrix.data * factors[matrix.indices])


def keep_entries(matrix: Matrix, keep: Mask) -> Matrix:
    """Drop the other entries. `keep` has one value for each stored entry."""
    dropped_before = np.searchsorted(np.flatnonzero(~keep), matrix.indptr)
    return from_rows(matrix.indptr - dropped_before, matrix.indices[keep], matrix.data[keep], matrix.shape[1])


def move_columns(matrix: Matrix, new_position: Positions, columns: int) -> Matrix:
    """Renumber the columns.

    Args:
        matrix: The matrix, which is left as it is.
        new_position: For each of its columns, the new number, or -1 to drop it.
        columns: The width of the result.
    """
    moved = new_position.astype(np.int32)[matrix.indices]
    result = keep_entries(from_rows(matrix.indptr, moved, matrix.data, columns), moved >= 0)
    result.sort_indices()
    return result


def row_sizes(matrix: Matrix) -> Array:
    """Count the stored entries in each row."""
    return np.asarray(np.diff(matrix.indptr))


def entry_rows(matrix: Matrix) -> Positions:
    """Give the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), row_sizes(matrix))


@kernel
def _add_by_column(columns: Array, values: Array, power: int, sums: Array) -> None:
    for entry, column in enumerate(columns):
        value = np.float64(values[entry]) if power else 1.0
        sums[np.uint32(column)] += value * value if power == 2 else value


def _column_powers(matrix: Matrix, values: Array, power: int) -> ItemTotals:
    """Sum that power of the values by column. NumPy's bincount would first copy both arrays into 64 bits."""
    values = np.ascontiguousarray(values, np.result_type(values, np.float32))
    sums = np.zeros(matrix.shape[1])
    _add_by_column(matrix.indices, values, power, sums)
    return sums


def column_sums(matrix: Matrix, values: Array | None = None) -> ItemTotals:
    """Sum one value for each stored entry by column, in float64. Without values, count the entries."""
    if values is None:
        return _column_powers(matrix, np.empty(0, np.float32), power=0)
    return _column_powers(matrix, values, power=1)


def column_squares(matrix: Matrix) -> ItemTotals:
    """Give diag(RᵀR), in float64."""
    return _column_powers(matrix, matrix.data, power=2)


def row_minimums(matrix: Matrix, values: Array) -> Array:
    """Given one value for each stored entry, find the least in each row that is not empty."""
    return np.minimum.reduceat(values, matrix.indptr[:-1][row_sizes(matrix) > 0])


def transposed(matrix: Matrix) -> Matrix:
    return matrix.T.tocsr()


def as_matrix(given: Any) -> Matrix:
    """Bring a caller's matrix to our layout, and leave theirs as it is."""
    if not sparse.issparse(given):
        given = np.asarray(given)
    if given.ndim != 2 or given.dtype.kind not in REAL_KINDS:
        raise ModelInputError(
            f"R must be a two-dimensional matrix of real numbers, users by items; got shape {given.shape} "
            f"and type {given.dtype}. For one user, pass R[[user]]."
        )
    with np.errstate(over="ignore"):
        matrix = Matrix(given.astype(np.float32, copy=False))
    if not matrix.has_canonical_format or not matrix.data.all():
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise ModelInputError("R holds NaN, infinity or a value beyond float32. Remove or rescale those entries.")
    return from_rows(*rows_of(matrix), matrix.shape[1])


def named_parts(name: str, matrix: Matrix) -> dict[str, Array]:
    """Take a matrix apart into plain arrays, for storing."""
    parts = (*rows_of(matrix), np.array(matrix.shape, np.int64))
    return {f"{name}_{part}": array for part, array in zip(PART_NAMES, parts, strict=True)}


def from_named_parts(name: str, arrays: NamedArrays) -> Matrix:
    indptr, indices, values, shape = (arrays[f"{name}_{part}"] for part in PART_NAMES)
    return from_rows(indptr, indices, values, int(shape[1]))


def from_lists(columns: Array, values: Array, width: int) -> Matrix:
    """Build a matrix from rows that are given as equally long lists, padded with column -1."""
    present = columns >= 0
    matrix = from_rows(np.append(0, np.cumsum(present.sum(axis=1))), columns[present], values[present], width)
    matrix.sort_indices()
    return matrix


def stacked(blocks: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(blocks, format="csr")


def keep_rows(matrix: Matrix, keep: Mask) -> Matrix:
    """Empty the other rows."""
    if keep.all():
        return matrix
    kept = matrix[keep]
    return from_rows(np.append(0, np.cumsum(row_sizes(matrix) * keep)), kept.indices, kept.data, matrix.shape[1])


def without(matrix: Matrix, other: Matrix) -> Matrix:
    """Keep the entries of `matrix` at places where `other` stores none."""
    rest = matrix - matrix.multiply(as_ones(other))
    rest.eliminate_zeros()
    return rest


def count_not_finite(*arrays: Array) -> int:
    """Count NaN and infinite values.

    It goes in pieces, since a mask of a whole dense W would take a quarter of its memory again.
    """

    def count(piece: Array) -> int:
        return piece.size - int(np.count_nonzero(np.isfinite(piece)))

    pieces = []
    for array in arrays:
        pieces += np.array_split(array, 1 + array.size // VALUES_AT_ONCE)
    return sum(in_threads(count, pieces))


def is_stored(items: ListItems, matrix: Matrix) -> Mask:
    """Say for each entry of the lists whether that row of `matrix` stores it."""
    stored = resized(matrix, max(len(items), matrix.shape[0]))
    rows = np.repeat(np.arange(len(items)), items.shape[1])
    return entries_at(stored, rows, items.ravel()).reshape(items.shape) >= 0


def resized(matrix: Matrix, rows: int | None = None, columns: int | None = None) -> Matrix:
    """Add empty rows or columns at the end, up to those numbers. None leaves that side as it is."""
    added_rows = (rows or matrix.shape[0]) - matrix.shape[0]
    starts = np.pad(matrix.indptr, (0, added_rows), mode="edge")
    return from_rows(starts, matrix.indices, matrix.data, columns or matrix.shape[1])


@kernel_part
def longest_row(starts: Array) -> int:
    """Give the size of the longest row. It is a plain loop, because `np.diff` takes seconds to compile in a kernel."""
    longest = 0
    for row in range(len(starts) - 1):
        longest = max(longest, starts[row + 1] - starts[row])
    return longest


@kernel_part
def position(indices: Array, start: int, stop: int, wanted: int) -> int:
    """Find `wanted` in the sorted indices[start:stop], or return -1."""
    size = stop - start
    if size == 0:
        return -1
    while size > 1:
        half = size >> 1
        # Multiplying by the comparison spares a branch, and an unsigned index spares numba's check for a negative one.
        start += half * (indices[np.uint64(start + half)] <= wanted)
        size -= half
    return start if indices[np.uint64(start)] == wanted else -1


@kernel
def _find_entries(indices: Array, starts: Array, stops: Array, columns: Array) -> None:
    """Replace each start by the place of its column."""
    for at, column in enumerate(columns):
        starts[at] = position(indices, starts[at], stops[at], column)


def entries_at(matrix: Matrix, rows: Positions, columns: Positions) -> Positions:
    """Find, for each row and column given, the place among the matrix's entries, or -1 if it stores none there."""
    assert matrix.has_sorted_indices
    entries = matrix.indptr[:-1][rows]
    _find_entries(matrix.indices, entries, matrix.indptr[1:][rows], np.ascontiguousarray(columns, np.int32))
    return np.asarray(entries)


def values_at(matrix: Matrix, rows: Positions, columns: Positions) -> Array:
    """Look up one entry for each row and column given. A column that the matrix does not have holds 0."""
    entries = entries_at(matrix, rows, columns)
    values = np.zeros(len(rows), matrix.dtype)
    values[entries >= 0] = matrix.data[entries[entries >= 0]]
    return values


def entries_of(matrix: Matrix, rows: Positions) -> Positions:
    """Give the places of those rows' entries among all of the matrix's."""
    sizes = matrix.indptr[rows + 1] - matrix.indptr[rows]
    starts_in_result = np.cumsum(sizes) - sizes
    shifts = matrix.indptr[rows] - starts_in_result
    return np.asarray(np.repeat(shifts, sizes) + np.arange(sizes.sum()))


def some_rows(matrix: Matrix, rows: Positions | slice) -> Matrix:
    """Take some rows. Taking all of them makes no copy."""
    return matrix if isinstance(rows, slice) and rows == slice(None) else matrix[rows]
