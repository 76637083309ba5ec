"""Learning which of their own items users come back for."""

import numpy as np

from ease_pipeline.compute.matrices import entry_rows, resized, stacked, values_at
from ease_pipeline.core.arrays import Array
from ease_pipeline.evaluation.splits import Fold
from ease_pipeline.scoring.again import Again, softmax
from ease_pipeline.scoring.choices import Coefficients
from ease_pipeline.tuning.minimizing import minimize

RIDGE = 3.0  # against the summed log-likelihood, on standardised features
FEWEST_RETURNING = 100


def learn_again(folds: list[Fold]) -> Coefficients | None:
    """Those under which the repeats that did happen are likeliest. Each user counts once."""
    folds = [fold for fold in folds if len(fold.returning) and fold.past.timeline]
    if sum(len(fold.returning) for fold in folds) < FEWEST_RETURNING:
        return None
    table = np.hstack([Again(fold.past, None).features(fold.returning) for fold in folds]).T.astype(float)
    spreads = table.std(axis=0) + 0.05
    table = (table - table.mean(axis=0)) / spreads
    histories = [fold.past.matrix[fold.returning] for fold in folds]
    own = stacked([resized(each, columns=max(each.shape[1] for each in histories)) for each in histories])
    hits = np.concatenate(
        [
            values_at(fold.repeats, entry_rows(each), each.indices) > 0
            for fold, each in zip(folds, histories, strict=True)
        ]
    )
    wanted = hits / np.bincount(entry_rows(own), hits)[entry_rows(own)]

    def loss(coefficients: Array) -> tuple[float, Array]:
        chances = softmax(own, table @ coefficients)
        value = RIDGE / 2 * coefficients @ coefficients - wanted[hits] @ np.log(chances[hits])
        return float(value), (chances - wanted) @ table + RIDGE * coefficients

    return tuple(float(f"{each:.4g}") for each in minimize(loss, len(spreads)) / spreads)
