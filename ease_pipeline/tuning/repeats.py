"""This module learns which of their own items users come back for."""

import numpy as np

from ease_pipeline.compute.matrices import entry_rows, resized, stacked, values_at
from ease_pipeline.core.arrays import Array
from ease_pipeline.evaluation.splits import Fold
from ease_pipeline.scoring.again import Again, softmax
from ease_pipeline.scoring.choices import Coefficients
from ease_pipeline.tuning.minimizing import minimize

RIDGE = 3.0  # This penalty is set against the summed log-likelihood, on standardised features.
FEWEST_RETURNING, ENOUGH_RETURNING = 100, 3000


def learn_again(folds: list[Fold]) -> Coefficients | None:
    """Find the coefficients under which the repeats that did happen are likeliest. Each user counts once."""
    folds = [fold for fold in folds if len(fold.returning) and fold.past.timeline]
    if sum(len(fold.returning) for fold in folds) < FEWEST_RETURNING:
        return None
    folds = folds[: 1 + np.searchsorted(np.cumsum([len(fold.returning) for fold in folds]), ENOUGH_RETURNING)]
    features = [Again(fold.past, None).features(fold.returning) for fold in folds]
    table = np.hstack([list(of_fold.values()) for of_fold in features]).T.astype(float)
    spreads = table.std(axis=0) + 0.05
    table = (table - table.mean(axis=0)) / spreads
    histories = [fold.past.matrix[fold.returning] for fold in folds]
    own = stacked([resized(history, columns=max(history.shape[1] for history in histories)) for history in histories])
    hits = np.concatenate(
        [
            values_at(fold.repeats, entry_rows(history), history.indices) > 0
            for fold, history in zip(folds, histories, strict=True)
        ]
    )
    wanted = hits / np.bincount(entry_rows(own), hits)[entry_rows(own)]

    def loss(coefficients: Array) -> tuple[float, Array]:
        chances = softmax(own, table @ coefficients)
        value = RIDGE / 2 * coefficients @ coefficients - wanted[hits] @ np.log(chances[hits])
        return float(value), (chances - wanted) @ table + RIDGE * coefficients

    learned = minimize(loss, np.zeros(len(spreads)), ftol=1e-6) / spreads
    return {name: float(f"{value:.4g}") for name, value in zip(features[0], learned, strict=True)}
