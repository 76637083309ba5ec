"""An item that would be in many people's top tens counts a little less, so that more of the catalogue is shown."""

from typing import ClassVar, Self

import numpy as np

from ease_pipeline.core.arrays import ItemTotals
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.signal import Scores, Signal, Values

SAMPLED_USERS = 1500  # An item's reach is counted in the lists of this many users.
TOP = 10
RARE = 0.002  # Items that reach a smaller share of the users are treated nearly alike.


class Variety(Signal):
    name = "variety"
    off: ClassVar[Values] = {"variety": 0.0}
    needs_history = True
    scales_all = True

    @classmethod
    def fit(cls, scorer: Scores) -> Self | None:
        """The top tens are those of unseen items under no other rule, so that new rules leave the factors alone."""
        if not scorer.choices.variety:
            return None
        return cls.at(cls.reach(scorer), scorer.choices.variety)

    @staticmethod
    def reach(scorer: Scores) -> ItemTotals:
        """Give the share of top tens that hold each item. One of them is not counted, since it may be chance."""
        items = scorer.lists(scorer.data.sample(SAMPLED_USERS), ListRules.unseen(scorer.data, TOP)).items
        counts = np.bincount(items[items >= 0], minlength=len(scorer.data.items))
        return np.maximum(counts - 1, 0) / len(items)

    @classmethod
    def at(cls, reach: ItemTotals, power: float) -> Self:
        """Make the signal for that power, from each known item's share of top tens."""
        return cls(scale=np.asarray((1 + reach / RARE) ** -power, np.float32))
