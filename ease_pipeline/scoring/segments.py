"""A segment's popular list is everybody's, with each item raised or lowered by what the segment's own users have had.

Counts are shrunk toward what everybody's would predict. How far is estimated from the segment itself (empirical
Bayes, with a gamma prior), so a segment that differs only by chance gets no list of its own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ease_pipeline.compute.matrices import column_sums, entries_of
from ease_pipeline.core.arrays import EntryValues, ItemTotals, Positions
from ease_pipeline.data.dataset import Dataset

SLOWER = 32  # Tastes outlast trends, and a segment has few rows, so its counts fade this many times as slowly.
JUDGED_ITEMS = 300  # How far a segment differs from everybody is judged on this many of the most popular items.
LARGEST_SPREAD = 2.0  # The variance of a segment's factors is never taken to be larger than this.
FEWEST_USERS = 3  # Whatever the settings say, an item counts for a segment only if this many of its users had it.
MOST_HALVINGS = 100  # A weight halves no more often than this, so that it does not underflow.
# An item without users gets these totals of its weights and of their squares, so that they can be divided by.
SMALLEST_TOTAL = 1e-30
SMALLEST_SQUARES = 1e-60


@dataclass(frozen=True, eq=False)
class SegmentTastes:
    """This finds how the taste of a segment differs from everybody's.

    Attributes:
        data: Everybody's histories.
        half_life: The half-life of everybody's recent users, in days. With None, nothing fades.
        min_shared_users: An item counts for a segment only if this many of its users have had it.
    """

    data: Dataset
    half_life: float | None
    min_shared_users: int

    @cached_property
    def _weights(self) -> EntryValues:
        if self.data.ages is None or self.half_life is None:
            return np.ones(self.data.matrix.nnz)
        return np.asarray(
            np.exp2(np.maximum(-self.data.ages.astype(float) / (SLOWER * self.half_life), -MOST_HALVINGS))
        )

    @cached_property
    def _totals(self) -> tuple[ItemTotals, ItemTotals]:
        """Return everybody's counts, and the variance that one unit of each count has by chance."""
        totals = column_sums(self.data.matrix, self._weights).clip(SMALLEST_TOTAL)
        squares = column_sums(self.data.matrix, self._weights**2).clip(SMALLEST_SQUARES)
        return totals, squares / totals

    @cached_property
    def _judged(self) -> Positions:
        return np.argsort(-self.data.recent_users(self.half_life), kind="stable")[:JUDGED_ITEMS]

    def _spread(self, counts: ItemTotals, share: float) -> float:
        """Estimate the variance of the segment's true factors, less one standard error.

        `counts` are the segment's, and `share` is their sum as a share of everybody's.
        """
        all_totals, all_noise = self._totals
        expected = share * all_totals[self._judged]
        noise = all_noise[self._judged]
        # This is how much further each count lies from the expected one than chance alone would put it.
        excess = (counts[self._judged] - expected) ** 2 / expected - noise * (1 - share)
        observed_variance = excess.var() * len(excess)
        variance_by_chance = (noise**2 * (2 + noise / expected)).sum()
        error = min(observed_variance, variance_by_chance) ** 0.5
        return float(min((excess.sum() - error) / expected.sum(), LARGEST_SPREAD))

    def scores(self, users: Positions) -> ItemTotals | None:
        """Score every item for the segment that those users make up, or return None if it is like everybody."""
        fewest = max(self.min_shared_users, FEWEST_USERS)
        if len(users) < fewest:
            return None
        entries = entries_of(self.data.matrix, users)
        if not len(entries):
            return None
        totals, noise = self._totals
        items = self.data.matrix.indices[entries]
        # What fewer people have had counts as nothing, so that the list cannot give one of them away.
        is_shared = np.bincount(items, minlength=len(totals)) >= fewest
        if not is_shared.any():
            return None

        counts = np.bincount(items, self._weights[entries], len(totals)).astype(float)
        share = counts.sum() / totals.sum()
        spread = self._spread(counts, share)
        if spread <= 0:
            return None
        prior_counts = noise / spread
        factors = (np.where(is_shared, counts, 0) + prior_counts) / (share * totals + prior_counts)
        return np.asarray(self.data.recent_users(self.half_life) * factors)
