"""This module chooses the most varied lists that are as accurate as the best, or as accurate as the settings ask."""

import logging
from typing import Literal

import numpy as np

from ease_pipeline.compute.overlap import in_two_threads
from ease_pipeline.core.arrays import UserValues
from ease_pipeline.evaluation.metrics import standard_error
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.signals.variety import Variety
from ease_pipeline.tuning.trials import Judged, Trials

log = logging.getLogger(__name__)

POWERS = (0.0, 0.05, 0.1, 0.15)
FURTHER_POWERS = (0.2, 0.3, 0.45, 0.7)  # These are tried too if the settings allow a loss of accuracy.
MOST_LOSS = 0.02  # With few users, much would pass for noise. So "auto" never gives up more than this share.


def choose_variety(
    trials: list[Trials], choices: Choices, may_lose: float | Literal["auto"], in_force: float | None
) -> float:
    """Choose the power of the variety signal.

    Args:
        trials: The folds to judge on.
        choices: All other choices, with variety off.
        may_lose: The share of NDCG that may be given up, or "auto" for no more than could be chance.
        in_force: The power that the live lists have, or None.
    """
    powers = POWERS if may_lose == "auto" else POWERS + FURTHER_POWERS

    def judged(trial: Trials) -> list[Judged]:
        scorer = trial.scorer(choices)
        reach = Variety.reach(scorer)
        return [Judged.of(trial.fold, scorer.with_signal(Variety.at(reach, power))) for power in powers]

    by_fold = in_two_threads(judged, trials)
    results: dict[float, UserValues] = {}
    shown: dict[float, int] = {}
    for at, power in enumerate(powers):
        joined = Judged.joined([of_fold[at] for of_fold in by_fold])
        results[power] = joined.ndcg
        shown[power] = joined.shown
    log.debug("Variety: %s", {power: (round(float(results[power].mean()), 4), shown[power]) for power in powers})
    best = max(results.values(), key=np.mean)

    # Lists that already show most of the catalogue have little to gain, so they give up less.
    unseen = 1 - shown[0.0] / sum(len(trial.fold.past.items) for trial in trials)
    unmeasurable = min(standard_error(best), MOST_LOSS * best.mean()) * unseen
    allowed = unmeasurable if may_lose == "auto" else max(may_lose * best.mean(), unmeasurable)
    accurate = []
    for power in powers:
        loss = best.mean() - results[power].mean()
        # The power in force has the benefit of the doubt, so that lists do not change from week to week.
        limit = allowed + unmeasurable if power == in_force else allowed
        if loss <= limit:
            accurate.append(power)
    return max(accurate, key=lambda power: shown[power])
