"""This module finds the coefficients at which a smooth loss is least."""

from collections.abc import Callable

import numpy as np

from ease_pipeline.compute.linalg.blas import blas_threads
from ease_pipeline.core.arrays import Array

MOST_STEPS = 60


def minimize(loss: Callable[[Array], tuple[float, Array]], start: Array, **options: float) -> Array:
    """Run L-BFGS. `loss` returns its value and its slopes."""
    from scipy import optimize  # It is slow to import, and most nights do not tune.

    with blas_threads(1):  # The sums must not depend on the number of cores.
        found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": MOST_STEPS, **options})
    return np.asarray(found.x)
