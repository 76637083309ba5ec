"""This module fits the gains of today's terms to replayed moments."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.core.arrays import Array, Mask, Positions, UserValues
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.tuning.minimizing import minimize
from ease_pipeline.tuning.today_moments import Moments

FIRST_GAIN = 10.0
# On a usual day this moves next to nothing, and yet an item that half of all people take leads.
SMALLEST_GAIN = 2.0
LARGEST_GAIN = 2000.0  # The night's score must still count once the terms have faded.
# A gain is drawn toward 1, so that a term which was not judged stays weak.
# This is in NDCG, summed over moments, for a factor of e.
PULL = 0.05
SOFTNESS = 0.1  # A candidate whose score is within about this share of the target's counts as partly ahead of it.
CUTOFF_SOFTNESS = 2.5  # The gain of a hit ends gradually, over about so many ranks.
TINY = np.float32(1e-6)


def _logistic(values: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(values / 2))


@dataclass(frozen=True, eq=False)
class Trial:
    """These are some moments, at one fast and one slow half-life. The terms are those of TERMS."""

    night: Array
    terms: Array
    target: Positions

    @classmethod
    def of(cls, moments: Moments, fast: int, slow: int) -> Self:
        """Take the terms at the half-lives that have those places."""
        trend, fast_pairs, slow_pairs = moments.terms
        has_history = moments.has_history[:, None]
        terms = np.stack([trend[fast] * ~has_history, trend[fast] * has_history, fast_pairs[fast], slow_pairs[slow]])
        return cls(night=moments.night, terms=terms, target=moments.target)

    def subset(self, keep: Mask) -> Self:
        return type(self)(night=self.night[keep], terms=self.terms[:, keep], target=self.target[keep])

    def _scores(self, gains: Array) -> Array:
        return np.asarray(self.night + np.tensordot(gains.astype(np.float32), self.terms, axes=1))

    def ndcg(self, gains: Array) -> UserValues:
        """Give each moment's NDCG. A tie counts against the target."""
        scores = self._scores(gains)
        own = scores[np.arange(len(scores)), self.target]
        ranks = np.count_nonzero(scores >= own[:, None], axis=1)
        return np.where((self.target >= 0) & (ranks <= CUTOFF), 1 / np.log2(ranks + 1), 0)

    def loss(self, logs: Array) -> tuple[float, Array]:
        """Give a smooth stand-in for the NDCG that is missed, and its slopes by the logarithms of the gains.

        Every moment's target must be among its candidates.
        """
        gains = np.exp(logs)
        rows = np.arange(len(self.target))
        scores = self._scores(gains) + TINY
        heights = np.log(scores)
        ahead = _logistic((heights - heights[rows, self.target][:, None]) / np.float32(SOFTNESS))
        ahead[rows, self.target] = 0
        ranks = 1 + ahead.sum(axis=1, dtype=float)
        is_listed = _logistic((CUTOFF + 0.5 - ranks) / CUTOFF_SOFTNESS)
        ndcg = is_listed / np.log2(ranks + 1)

        by_rank = ndcg / ((ranks + 1) * np.log(ranks + 1)) + ndcg * (1 - is_listed) / CUTOFF_SOFTNESS
        by_height = (by_rank / SOFTNESS).astype(np.float32)[:, None] * ahead * (1 - ahead)
        by_height[rows, self.target] = -by_height.sum(axis=1)
        by_gain = np.tensordot(self.terms, by_height / scores, axes=2)
        return PULL * logs @ logs - ndcg.sum(), by_gain * gains + 2 * PULL * logs

    def fitted(self) -> tuple[float, Array]:
        """Return the least loss, and the gains that have it."""
        reachable = self.subset(self.target >= 0)
        start = np.full(len(self.terms), np.log(FIRST_GAIN))
        logs = minimize(reachable.loss, start, within=(np.log(SMALLEST_GAIN), np.log(LARGEST_GAIN)), ftol=1e-4)
        loss, _ = reachable.loss(logs)
        return loss, np.exp(logs)
