"""An item that has no rows yet is offered to users who had things with its words."""

from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, from_rows, with_values
from ease_pipeline.core.arrays import EntryValues, Positions
from ease_pipeline.data.catalog import word_neighbors
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.signal import Signal, Values

if TYPE_CHECKING:
    from ease_pipeline.scoring.scorer import Scorer

SAMPLED_USERS = 500
TOP = 10
MOST_REACHED = 0.1  # the share of users in whose top ten a new item may stand


class NewItems(Signal):
    name = "new_items"
    off: ClassVar[Values] = {"new_items": False}
    needs_history = True

    @classmethod
    def fit(cls, scorer: "Scorer") -> Self | None:
        """No row says what such an item is worth, so it is measured against users' tenth best scores."""
        data = scorer.data
        if not (scorer.choices.new_items and data.new_items):
            return None
        cosines = word_neighbors(*data.word_vectors)
        likeness = with_values(cosines, cosines.data**2)  # so that a shared word or two count for little
        users = data.sample(SAMPLED_USERS)
        history, scores = scorer.history(users), scorer.lists(users, ListRules.unseen(data, TOP)).scores
        bars = np.where(scores > 0, scores, np.inf).min(axis=1)
        matches, twins = ((each.max(axis=1).toarray() / bars) for each in (history @ likeness, history))
        # A twin of a typical user's heaviest item just reaches their top ten, unless too many users would get one.
        gain = 1 / (max(np.median(twins), np.quantile(matches, 1 - MOST_REACHED)) or 1)
        link = from_rows(
            likeness.indptr, likeness.indices + len(data.items), likeness.data * np.float32(gain), len(data.offered)
        )
        return cls(links={"new": link})

    def link_weights(self, scorer: "Scorer", users: Positions, history: Matrix) -> list[EntryValues]:
        return [history.data]
