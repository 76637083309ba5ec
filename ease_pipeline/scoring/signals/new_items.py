"""An item that has no rows yet is offered to users who had things with its words."""

from typing import ClassVar, Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, from_lists, from_rows, with_values
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.compute.topk.product_ranking import discounted
from ease_pipeline.compute.topk.sparse_product import heaviest_entries
from ease_pipeline.core.arrays import EntryValues, Positions
from ease_pipeline.data.catalog import word_neighbors
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.signal import Scores, Signal, Values

NEW_ITEMS_OFFERED = 5  # One user is offered at most this many.
SAMPLED_USERS = 500
TOP = 10
MOST_REACHED = 0.1  # At most about this share of the users get a new item in their top ten.


class NewItems(Signal):
    name = "new_items"
    off: ClassVar[Values] = {"new_items": False}
    needs_history = True

    @classmethod
    def fit(cls, scorer: Scores) -> Self | None:
        """Link items to new ones with like words.

        No row says what a new item is worth, so it is measured against users' tenth best scores.
        """
        data = scorer.data
        if not (scorer.choices.new_items and data.new_items):
            return None
        cosines = word_neighbors(*data.word_vectors)
        likeness = with_values(cosines, cosines.data**2)  # Squared, a shared word or two count for little.
        users = data.sample(SAMPLED_USERS)
        history, scores = scorer.history(users), scorer.lists(users, ListRules.unseen(data, TOP)).scores
        bars = np.where(scores > 0, scores, np.inf).min(axis=1)
        matches, twins = ((matrix.max(axis=1).toarray() / bars) for matrix in (history @ likeness, history))
        # A twin of a typical user's heaviest item just reaches their top ten, unless too many users would get one.
        gain = 1 / (max(np.median(twins), np.quantile(matches, 1 - MOST_REACHED)) or 1)
        link = from_rows(
            likeness.indptr, likeness.indices + len(data.items), likeness.data * np.float32(gain), len(data.offered)
        )
        return cls(links={"new": link})

    def link_weights(self, scorer: Scores, users: Positions, history: Matrix) -> list[EntryValues]:
        return [history.data]

    def request_links(self) -> dict[str, Matrix]:
        """SQL cannot choose among a user's new items, so each of the user's own items leads only to its best few."""
        [(name, link)] = self.links.items()
        best, scores = heaviest_entries(link, Ranking.plain(link.shape[1], NEW_ITEMS_OFFERED))
        ranks = np.arange(1, best.shape[1] + 1, dtype=np.float32)
        return {name: from_lists(best, discounted(scores, ranks), link.shape[1])}
