"""Finding the coefficients at which a smooth loss is least."""

from collections.abc import Callable

import numpy as np

from ease_pipeline.compute.linalg.blas import blas_threads
from ease_pipeline.core.arrays import Array

MOST_STEPS = 60


def minimize(loss: Callable[[Array], tuple[float, Array]], size: int, **options: float) -> Array:
    """From zeros. `loss` returns its slopes too."""
    from scipy import optimize  # slow to import, and most nights do not tune

    with blas_threads(1):  # so that the sums do not depend on the number of cores
        found = optimize.minimize(
            loss, np.zeros(size), jac=True, method="L-BFGS-B", options={"maxiter": MOST_STEPS, **options}
        )
    return np.asarray(found.x)
