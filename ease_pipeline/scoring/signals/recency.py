"""A user's older items count less."""

from typing import ClassVar, Self

import numpy as np

from ease_pipeline.compute.matrices import row_minimums, row_sizes, with_values
from ease_pipeline.core.arrays import EntryValues, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.features import HALF_LIFE_SHARES, OLDEST_WEIGHT
from ease_pipeline.scoring.signal import Scores, Signal, Values, days_of


class Recency(Signal):
    name = "recency"
    off: ClassVar[Values] = {"recency_half_life": None}
    needs_time = True
    needs_history = True

    @classmethod
    def fit(cls, scorer: Scores) -> Self | None:
        if not scorer.choices.recency_half_life or scorer.choices.mix:
            return None
        return cls()

    @classmethod
    def mild(cls, data: Dataset) -> Values:
        return {"recency_half_life": days_of(data, max(HALF_LIFE_SHARES))}

    @classmethod
    def candidates(cls, data: Dataset) -> list[Values]:
        return [{"recency_half_life": days_of(data, share)} for share in HALF_LIFE_SHARES]

    def history_weights(self, scorer: Scores, users: Positions) -> EntryValues | None:
        """Age counts back from each user's own latest item, so someone who was away keeps their taste."""
        data = scorer.data
        half_life = scorer.choices.recency_half_life
        if data.ages is None or half_life is None:
            return None
        ages = with_values(data.matrix, data.ages)[users]
        sizes = row_sizes(ages)
        latest = np.repeat(row_minimums(ages, ages.data), sizes[sizes > 0])
        return np.asarray(OLDEST_WEIGHT + (1 - OLDEST_WEIGHT) * np.exp2((latest - ages.data) / np.float32(half_life)))
