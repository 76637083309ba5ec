"""This module finds the coefficients at which a smooth loss is least."""

from collections.abc import Callable

import numpy as np

from ease_pipeline.compute.linalg.blas import blas_threads
from ease_pipeline.core.arrays import Array

MOST_STEPS = 60


def minimize(
    loss: Callable[[Array], tuple[float, Array]],
    start: Array,
    *,
    within: tuple[float, float] | None = None,
    **options: float,
) -> Array:
    """Run L-BFGS, and return the coefficients at which it ends.

    Args:
        loss: A function of the coefficients that returns its value and its slopes.
        start: The coefficients to start from.
        within: The least and the largest value of any coefficient, or None for no limits.
        **options: Further options of SciPy's L-BFGS-B, such as `ftol`.
    """
    from scipy import optimize  # It is slow to import, and most nights do not tune.

    bounds = [within] * len(start) if within else None
    with blas_threads(1):  # The sums must not depend on the number of cores.
        found = optimize.minimize(
            loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": MOST_STEPS, **options}
        )
    return np.asarray(found.x)
