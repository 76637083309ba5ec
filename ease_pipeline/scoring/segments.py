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
JUDGED_ITEMS = 300
LARGEST_SPREAD = 2.0
FEWEST_USERS = 3


@dataclass(frozen=True, eq=False)
class SegmentTastes:
    data: Dataset
    half_life: float | None
    min_shared_users: int

    @cached_property
    def _weights(self) -> EntryValues:
        if self.data.ages is None or self.half_life is None:
            return np.ones(self.data.matrix.nnz)
        return np.asarray(np.exp2(np.maximum(-self.data.ages.astype(float) / (SLOWER * self.half_life), -100)))

    @cached_property
    def _totals(self) -> tuple[ItemTotals, ItemTotals]:
        """Return everybody's counts, and the variance that one unit of each count has by chance."""
        totals = column_sums(self.data.matrix, self._weights).clip(1e-30)
        return totals, column_sums(self.data.matrix, self._weights**2).clip(1e-60) / totals

    @cached_property
    def _judged(self) -> Positions:
        return np.argsort(-self.data.recent_users(self.half_life), kind="stable")[:JUDGED_ITEMS]

    def _spread(self, counts: ItemTotals, share: float) -> float:
        """Estimate the variance of the segment's true factors, less one standard error."""
        totals, noise = (values[self._judged] for values in self._totals)
        expected = share * totals
        excess = (counts[self._judged] - expected) ** 2 / expected - noise * (1 - share)
        error = min(excess.var() * len(excess), (noise**2 * (2 + noise / expected)).sum()) ** 0.5
        return float(min((excess.sum() - error) / expected.sum(), LARGEST_SPREAD))

    def scores(self, users: Positions) -> ItemTotals | None:
        """Score every item for the segment that those users make up, or return None if it is like everybody."""
        fewest, (totals, noise) = max(self.min_shared_users, FEWEST_USERS), self._totals
        if len(users) < fewest or not len(entries := entries_of(self.data.matrix, users)):
            return None
        items = self.data.matrix.indices[entries]
        counts = np.bincount(items, self._weights[entries], len(totals)).astype(float)
        # What fewer people have had counts as nothing, so that the list cannot give one of them away.
        is_shared, share = np.bincount(items, minlength=len(totals)) >= fewest, counts.sum() / totals.sum()
        if not is_shared.any() or (spread := self._spread(counts, share)) <= 0:
            return None
        factors = (counts * is_shared + noise / spread) / (share * totals + noise / spread)
        return np.asarray(self.data.recent_users(self.half_life) * factors)
