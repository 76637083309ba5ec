"""This module chooses how far best sellers are held back in what is bought together.

In a gift shop that costs next to nothing. In a grocery they really are in many baskets, so it has a price.
"""

import logging
from dataclasses import replace

import numpy as np

from ease_pipeline.compute.matrices import entries_at, entry_rows, row_sizes
from ease_pipeline.compute.overlap import in_two_threads
from ease_pipeline.core.arrays import Array
from ease_pipeline.data.pairs import BasketPairs
from ease_pipeline.evaluation.metrics import CUTOFF, ndcg_of_hits
from ease_pipeline.evaluation.splits import Fold
from ease_pipeline.scoring.similar import bought_with
from ease_pipeline.tuning.options import TOGETHER_POWER
from ease_pipeline.tuning.variety import MOST_LOSS

log = logging.getLogger(__name__)

POWERS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
FEWEST_VISITS = 300  # With fewer, a loss of MOST_LOSS cannot be told from chance.
ENOUGH_VISITS = 2000


def _ndcg_totals(fold: Fold, min_shared_users: int) -> Array:
    """Add up the NDCG of a fold's visits under each power. Each item of a visit in turn foresees the rest of it."""
    past = fold.past
    visits = fold.visits
    pairs = BasketPairs.of(past.baskets, past.matrix, past.timeline)
    rules = replace(fold.rules, k=CUTOFF)
    visit = entry_rows(visits)
    sizes = row_sizes(visits)[visit]
    totals = []
    for power in POWERS:
        lists, _ = bought_with(pairs, 0, len(past.items), rules, min_shared_users, power)
        listed = lists.items[visits.indices]
        is_hit = entries_at(visits, visit.repeat(CUTOFF), listed.ravel()).reshape(listed.shape) >= 0
        totals.append((ndcg_of_hits(is_hit, sizes - 1) / sizes).sum())
    return np.array(totals)


def choose_together_power(folds: list[Fold], min_shared_users: int, in_force: float | None) -> float:
    """Choose the largest power that loses little accuracy.

    Args:
        folds: Their held-out visits are judged.
        min_shared_users: How many users must have had a pair in one basket.
        in_force: The power that the live lists have, or None.
    """
    # A neighbourhood's best sellers are not the shop's.
    folds = [fold for fold in folds if fold.visits.nnz and not fold.is_local]
    visits = np.cumsum([0, *(fold.visits.shape[0] for fold in folds)])
    if visits[-1] < FEWEST_VISITS:
        return TOGETHER_POWER
    enough = folds[: np.searchsorted(visits, ENOUGH_VISITS)]
    totals = np.sum(in_two_threads(lambda fold: _ndcg_totals(fold, min_shared_users), enough), axis=0)
    if not totals.any():
        return TOGETHER_POWER
    losses = dict(zip(POWERS, 1 - totals / totals.max(), strict=True))
    log.debug("Bought together loses: %s", {power: round(float(loss), 4) for power, loss in losses.items()})
    # The power in force may lose twice as much, so that lists do not change from week to week.
    return max(power for power, loss in losses.items() if loss <= MOST_LOSS * (2 if power == in_force else 1))
