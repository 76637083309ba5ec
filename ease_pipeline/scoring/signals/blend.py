"""Trending items are added to everybody's scores."""

from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from ease_pipeline.core.arrays import ItemTotals, ItemValues, ListScores
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.signal import Signal, Values, days_of
from ease_pipeline.scoring.signals.trend import TREND_SHARES

if TYPE_CHECKING:
    from ease_pipeline.scoring.scorer import Scorer

TYPICAL_USERS = 500
BLENDS = (0.0, 0.1, 0.3, 1.0, 3.0)
TRENDING_ONLY = 100.0


def blend_bias(recent: ItemTotals, best_scores: ListScores, blend: float) -> ItemValues:
    """Measured against users' best scores, so that `blend` means the same for any model and any scale of R."""
    useful = best_scores[best_scores > 0]
    typical = float(np.median(useful)) if len(useful) else 1.0
    return np.asarray(blend * typical * recent / recent.max(), np.float32)


class Blend(Signal):
    name = "blend"
    part_name = "popularity"
    off: ClassVar[Values] = {"blend": 0.0}

    @classmethod
    def fit(cls, scorer: "Scorer") -> Self | None:
        """The best scores are those of unseen items under no other rule, so that new rules leave the scale alone."""
        if not scorer.choices.blend:
            return None
        best = scorer.lists(scorer.data.sample(TYPICAL_USERS), ListRules.unseen(scorer.data, 1)).scores
        return cls(bias=blend_bias(scorer.recent_users, best, scorer.choices.blend))

    @classmethod
    def mild(cls, data: Dataset) -> Values:
        return {"blend": 0.1}

    @classmethod
    def candidates(cls, data: Dataset) -> list[Values]:
        trending: list[Values] = [
            {"blend": TRENDING_ONLY, "trend_half_life": days_of(data, share)} for share in TREND_SHARES
        ]
        return [Values(blend=blend) for blend in BLENDS] + trending
