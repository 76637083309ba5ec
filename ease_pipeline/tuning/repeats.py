"""This module learns which of their own items users come back for."""

import numpy as np

from ease_pipeline.compute.matrices import entry_rows, resized, stacked, values_at
from ease_pipeline.core.arrays import Array
from ease_pipeline.evaluation.splits import Fold
from ease_pipeline.scoring.again import Again, softmax
from ease_pipeline.scoring.choices import Coefficients
from ease_pipeline.tuning.minimizing import minimize

RIDGE = 3.0  # This penalty is set against the summed log-likelihood, on standardised features.
FEWEST_RETURNING = 100  # Nothing is learned from fewer users who came back for an item.
ENOUGH_RETURNING = 3000  # No further fold is read once there are this many.
SPREAD_MARGIN = 0.05  # This is added to each feature's spread, so that one that hardly varies is not magnified.
TOLERANCE = 1e-6  # The search ends once a step takes less than this share off the loss.
STORED_DIGITS = 4  # A learned coefficient is rounded to this many significant digits.


def learn_again(folds: list[Fold]) -> Coefficients | None:
    """Find the coefficients under which the repeats that did happen are likeliest. Each user counts once.

    Return None if too few users came back for an item, or if the rows have no times.
    """
    folds = [fold for fold in folds if len(fold.returning) and fold.past.timeline]
    counts = [len(fold.returning) for fold in folds]
    if sum(counts) < FEWEST_RETURNING:
        return None
    enough_folds = 1 + np.searchsorted(np.cumsum(counts), ENOUGH_RETURNING)
    folds = folds[:enough_folds]

    # The table has a row for each entry of the returning users' histories, and a column for each feature.
    features = [Again(fold.past, coefficients=None).features(fold.returning) for fold in folds]
    table = np.hstack([list(of_fold.values()) for of_fold in features]).T.astype(float)
    spreads = table.std(axis=0) + SPREAD_MARGIN
    table = (table - table.mean(axis=0)) / spreads

    histories = [fold.past.matrix[fold.returning] for fold in folds]
    widest = max(history.shape[1] for history in histories)
    own = stacked([resized(history, columns=widest) for history in histories])
    hits_by_fold = []
    for fold, history in zip(folds, histories, strict=True):
        hits_by_fold.append(values_at(fold.repeats, entry_rows(history), history.indices) > 0)
    hits = np.concatenate(hits_by_fold)
    hits_by_user = np.bincount(entry_rows(own), hits)
    wanted = hits / hits_by_user[entry_rows(own)]  # A user's repeats should share all of the chance equally.

    def loss(coefficients: Array) -> tuple[float, Array]:
        chances = softmax(own, table @ coefficients)
        penalty = RIDGE / 2 * coefficients @ coefficients
        log_likelihood = wanted[hits] @ np.log(chances[hits])
        slopes = (chances - wanted) @ table + RIDGE * coefficients
        return float(penalty - log_likelihood), slopes

    learned = minimize(loss, np.zeros(len(spreads)), ftol=TOLERANCE) / spreads
    return {name: float(f"{value:.{STORED_DIGITS}g}") for name, value in zip(features[0], learned, strict=True)}
