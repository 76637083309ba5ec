"""The exact fits here check their own accuracy. A dense one is float32 where that is enough, and else float64."""

import logging

import numpy as np
import numpy.typing as npt

from ease_pipeline.compute.matrices import Matrix
from ease_pipeline.core.errors import PrecisionError
from ease_pipeline.core.sizes import format_bytes
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.dual import DualEase
from ease_pipeline.models.ease.exact import ExactEase
from ease_pipeline.models.ease.optimality import RESIDUAL_LIMIT, column_residuals

log = logging.getLogger(__name__)

# This is well under the gate's limit, so that rounding is dealt with here and never costs a night.
ACCEPTED_RESIDUAL = RESIDUAL_LIMIT / 5
REMEDIES = 'Raise the regularization, or tame large values (source.transform = "log").'


def checked(model: ExactEase, matrix: Matrix, regularization: float, limit: float = ACCEPTED_RESIDUAL) -> float:
    """Return the largest optimality residual, or raise if it is above the limit."""
    residual = float(column_residuals(model, matrix, regularization, exact_too=False).max())
    if residual > limit:
        raise PrecisionError(f"The optimality residual is {residual:.1e}, above {limit:.0e}.")
    return residual


def fit_checked(matrix: Matrix, regularization: float, dtype: npt.DTypeLike) -> tuple[DenseEase, float]:
    """Return a dense model and its residual.

    In float64 nothing better can be had, so any residual is left for the gate.
    """
    if dtype == np.float32:
        model = DenseEase.fit(matrix, regularization)
        return model, checked(model, matrix, regularization)
    try:
        model = DenseEase.fit(matrix, regularization, dtype)
    except PrecisionError:
        raise PrecisionError(
            f"RᵀR + λI cannot be inverted even in float64: λ = {regularization:g} is too small beside values "
            f"of up to {np.abs(matrix.data).max():g}.\n{REMEDIES}"
        ) from None
    return model, checked(model, matrix, regularization, limit=np.inf)


def fit_dual(matrix: Matrix, regularization: float) -> DualEase:
    """Fit the users × users form, or raise PrecisionError if it is not accurate on this data."""
    try:
        model = DualEase.fit(matrix, regularization)
        checked(model, matrix, regularization)
    except PrecisionError as error:
        raise PrecisionError(
            f"{error} The users × users form loses its digits when users share values as large as "
            f"{np.abs(matrix.data).max():g} beside λ = {regularization:g}.\n{REMEDIES}"
        ) from None
    return model


def fit_exact(matrix: Matrix, regularization: float, memory_limit: int) -> tuple[DenseEase, str]:
    """Fit a dense W in float32, or in float64 if that was not accurate.

    Args:
        matrix: The rows to fit to.
        regularization: λ.
        memory_limit: The bytes that the inverse may take in float64.

    Returns:
        The model, and the name of the precision that it took.
    """
    try:
        model, _ = fit_checked(matrix, regularization, np.float32)
        return model, "float32"
    except PrecisionError as error:
        cause = str(error)  # Leaving this block frees the float32 buffer.
    needed = np.dtype(np.float64).itemsize * matrix.shape[1] ** 2
    if needed > memory_limit:
        raise PrecisionError(
            f"{cause} This data needs float64, which takes {format_bytes(needed)}, and the limit is "
            f"{format_bytes(memory_limit)}.\n{REMEDIES}"
        )
    log.info("%s Fitting again in float64.", cause)
    model, _ = fit_checked(matrix, regularization, np.float64)
    return model, "float64"
