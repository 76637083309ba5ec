"""Trending items are added to everybody's scores."""

from typing import ClassVar, Self

import numpy as np

from ease_pipeline.core.arrays import ItemTotals, ItemValues, ListScores
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.features import HALF_LIFE_SHARES
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.signal import Scores, Signal, Values, days_of, typical

TYPICAL_USERS = 500  # A typical best score is taken from this many users.
MILD_BLEND = 0.1
BLENDS = (0.0, 0.1, 0.3, 1.0, 3.0)  # Tuning tries these with the half-life that is in force.
STRONG_BLENDS = (1.0, 5.0)  # Tuning tries these with every half-life.
TRENDING_ONLY = 100.0  # With this blend, the history hardly counts any more.


def blend_bias(recent: ItemTotals, best_scores: ListScores, blend: float) -> ItemValues:
    """Scale recent users to users' best scores, so that `blend` means the same for any model and any scale of R."""
    return np.asarray(blend * typical(best_scores) * recent / recent.max(), np.float32)


class Blend(Signal):
    name = "blend"
    part_name = "popularity"
    off: ClassVar[Values] = {"blend": 0.0}

    @classmethod
    def fit(cls, scorer: Scores) -> Self | None:
        """The best scores are those of unseen items under no other rule, so that new rules leave the scale alone."""
        if not scorer.choices.blend or scorer.choices.mix:
            return None
        best = scorer.lists(scorer.data.sample(TYPICAL_USERS), ListRules.unseen(scorer.data, 1)).scores
        return cls(bias=blend_bias(scorer.recent_users, best, scorer.choices.blend))

    @classmethod
    def mild(cls, data: Dataset) -> Values:
        return {"blend": MILD_BLEND}

    @classmethod
    def candidates(cls, data: Dataset) -> list[Values]:
        candidates = [Values(blend=blend) for blend in BLENDS]
        for blend in STRONG_BLENDS:
            for share in HALF_LIFE_SHARES:
                candidates.append(Values(blend=blend, trend_half_life=days_of(data, share)))
        return candidates
