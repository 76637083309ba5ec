"""This module measures how far W is from the optimum, recomputed from R in float64.

With A = RᵀR + λI, the optimum has A(I − W) = diag(1 / P_jj). Column j of the difference is weighed by 1 / sqrt(A_ii)
down its rows and by sqrt(P_jj) as a whole, which makes its length free of the scale of R.
"""

from functools import partial
from typing import Protocol

import numpy as np

from ease_pipeline.compute.kernels import over_ranges, summing_kernel
from ease_pipeline.compute.matrices import Matrix, Rows, column_squares, rows_of
from ease_pipeline.core.arrays import Array, ItemTotals

RESIDUAL_LIMIT = 1e-4  # The gate refuses a W that has a larger residual.
PROBES = 8  # This many random vectors estimate the residuals, and at most this many columns are checked exactly.
# W is kept in float32, so a column that others explain almost fully cannot get closer than a share of its own length.
ROUNDING_ALLOWANCE = 0.002


class Solution(Protocol):
    """This is what the check needs of an exact model, whichever way it holds W."""

    @property
    def inverse_diagonal(self) -> ItemTotals: ...

    def columns(self, items: Array) -> Array: ...

    def weigh(self, vectors: Array) -> Array: ...


@summing_kernel
def _gram_times(rows: Rows, vectors: Array, start: int, stop: int) -> Array:
    """Compute RᵀR · vectors over a range of R's rows. There must be exactly PROBES vectors."""
    starts, indices, values = rows
    product = np.zeros_like(vectors)
    through_user = np.empty(PROBES)
    for user in range(start, stop):
        through_user[:] = 0.0
        for entry in range(starts[user], starts[user + 1]):
            for probe in range(PROBES):
                through_user[probe] += values[entry] * vectors[indices[entry], probe]
        for entry in range(starts[user], starts[user + 1]):
            for probe in range(PROBES):
                product[indices[entry], probe] += values[entry] * through_user[probe]
    return product


def _normal_times(matrix: Matrix, regularization: float, vectors: Array) -> Array:
    """Compute A · vectors, for up to PROBES of them."""
    padded = np.zeros((len(vectors), PROBES))
    padded[:, : vectors.shape[1]] = vectors
    pieces = over_ranges(partial(_gram_times, rows_of(matrix), padded), matrix.shape[0], per_core=1)
    return np.asarray(sum(pieces, regularization * padded)[:, : vectors.shape[1]])


def column_residuals(model: Solution, matrix: Matrix, regularization: float, *, exact_too: bool = True) -> ItemTotals:
    """Estimate every column's residual by random probes. One that is not a number comes out as infinity.

    Args:
        model: The solution to check.
        matrix: The rows that it was fitted to.
        regularization: The λ that it was fitted with.
        exact_too: Whether the heaviest columns, and those that seem worst, get their exact residuals.
    """
    lengths = np.sqrt(column_squares(matrix) + regularization)
    probes = np.random.default_rng(0).standard_normal((len(lengths), PROBES)) / lengths[:, None]
    probed = _normal_times(matrix, regularization, probes)
    diagonal = model.inverse_diagonal
    with np.errstate(all="ignore"):
        errors = probed - model.weigh(probed) - probes / diagonal[:, None]
        sizes = 1 / np.sqrt(diagonal) + ROUNDING_ALLOWANCE * lengths
        residuals = np.sqrt(np.mean(errors**2, axis=1)) / sizes
        if exact_too:
            heaviest = np.argsort(lengths)[-PROBES // 2 :]
            worst = np.argsort(residuals)[-PROBES // 2 :]
            suspects = np.union1d(heaviest, worst)
            places = np.arange(len(suspects))
            # These are the suspects' columns of I − W.
            complement = -model.columns(suspects.astype(np.int32)).T.astype(np.float64)
            complement[suspects, places] += 1
            errors = _normal_times(matrix, regularization, complement)
            errors[suspects, places] -= 1 / diagonal[suspects]
            residuals[suspects] = np.linalg.norm(errors / lengths[:, None], axis=0) / sizes[suspects]
    return np.where(np.isfinite(residuals), residuals, np.inf)
