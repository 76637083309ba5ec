"""Items that are on the rise count more, and those that are fading count less."""

from typing import ClassVar, Self

import numpy as np

from ease_pipeline.core.arrays import ItemTotals, ItemValues
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.features import HALF_LIFE_SHARES
from ease_pipeline.scoring.signal import Scores, Signal, Values, days_of

SMOOTHING = 25.0  # An item with fewer users than this is taken to trend much as the average one does.
STRENGTHS = (0.5, 1.0, 1.5)  # Tuning tries these powers with every half-life.
MILD_STRENGTH = 0.5
MILD_HALF_LIFE_SHARE = 0.06  # This is a share of the data's pace.


def trend_factors(recent: ItemTotals, total: ItemTotals, strength: float) -> ItemValues:
    """Divide each item's recent share of its own users by the average item's, and raise that to a power."""
    average = recent.sum() / total.sum()
    return np.asarray(((recent / average + SMOOTHING) / (total + SMOOTHING)) ** strength, np.float32)


class Trend(Signal):
    name = "trend"
    off: ClassVar[Values] = {"trend": 0.0}
    needs_time = True

    @classmethod
    def fit(cls, scorer: Scores) -> Self | None:
        if not scorer.choices.trend:
            return None
        return cls(scale=trend_factors(scorer.recent_users, scorer.data.item_users, scorer.choices.trend))

    @classmethod
    def mild(cls, data: Dataset) -> Values:
        return {"trend": MILD_STRENGTH, "trend_half_life": days_of(data, MILD_HALF_LIFE_SHARE)}

    @classmethod
    def candidates(cls, data: Dataset) -> list[Values]:
        return [
            {"trend": power, "trend_half_life": days_of(data, share)}
            for power in STRENGTHS
            for share in HALF_LIFE_SHARES
        ]
