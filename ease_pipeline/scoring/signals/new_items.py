"""An item that has no rows yet is offered to users who had things with its words."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, from_lists, from_rows, keep_rows, with_values
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.compute.topk.product_ranking import discounted
from ease_pipeline.compute.topk.sparse_product import heaviest_entries
from ease_pipeline.core.arrays import EntryValues, ItemMask, Positions
from ease_pipeline.data.catalog import NEIGHBORS, word_neighbors
from ease_pipeline.scoring.rules import NEW_ITEMS_OFFERED, ListRules
from ease_pipeline.scoring.signal import Scores, Signal, Values

SAMPLED_USERS = 500  # The link's gain is set by the lists of this many users.
MOST_NEIGHBORS = 200  # A known item leads to at most this many new ones.
TOP = 10
MOST_REACHED = 0.1  # At most about this share of the users get a new item in their top ten.


@dataclass(frozen=True, eq=False)
class NewItems(Signal):
    name = "new_items"
    off: ClassVar[Values] = {"new_items": False}
    needs_history = True

    places: int = NEW_ITEMS_OFFERED  # The link was made for lists that hold this many new items.

    @classmethod
    def fit(cls, scorer: Scores) -> Self | None:
        if not (scorer.choices.new_items and scorer.data.new_items):
            return None
        return cls._linked(scorer, np.ones(len(scorer.data.new_items), bool), NEW_ITEMS_OFFERED)

    def under(self, scorer: Scores, rules: ListRules) -> Self:
        """An item that is not on offer must take no other's place among the nearest."""
        known = len(scorer.data.items)
        is_offered = rules.eligible[known:]
        places = rules.places_for_new_items(known)
        if is_offered.all() and places == self.places:
            return self
        return self._linked(scorer, is_offered, places)

    @classmethod
    def _linked(cls, scorer: Scores, is_offered: ItemMask, places: int) -> Self:
        """Link items to new ones with like words.

        No row says what a new item is worth, so it is measured against users' tenth best scores.
        """
        data = scorer.data
        known, new = data.word_vectors
        count = int(np.clip(places, NEIGHBORS, MOST_NEIGHBORS))
        cosines = word_neighbors(known, keep_rows(new, is_offered), count=count)
        likeness = with_values(cosines, cosines.data**2)  # Squared, a shared word or two count for little.
        users = data.sample(SAMPLED_USERS)
        history = scorer.history(users)
        scores = scorer.lists(users, ListRules.unseen(data, TOP)).scores
        bars = np.where(scores > 0, scores, np.inf).min(axis=1)
        # These are the scores of a user's best new item, and of a twin of their heaviest, as multiples of their bar.
        matches = (history @ likeness).max(axis=1).toarray() / bars
        twins = history.max(axis=1).toarray() / bars
        # A twin of a typical user's heaviest item just reaches their top ten, unless too many users would get one.
        reaching_the_bar = max(np.median(twins), np.quantile(matches, 1 - MOST_REACHED))
        gain = 1 / reaching_the_bar if reaching_the_bar else 1.0
        link = from_rows(
            indptr=likeness.indptr,
            indices=likeness.indices + len(data.items),  # New items are numbered after the known ones.
            values=likeness.data * np.float32(gain),
            columns=len(data.offered),
        )
        return cls(links={"new": link}, places=places)

    def link_weights(self, scorer: Scores, users: Positions, history: Matrix) -> list[EntryValues]:
        return [history.data]

    def request_links(self) -> dict[str, Matrix]:
        """SQL cannot choose among a user's new items, so each of the user's own items leads only to its best few."""
        [(name, link)] = self.links.items()
        best, scores = heaviest_entries(link, Ranking.plain(link.shape[1], min(self.places, MOST_NEIGHBORS)))
        ranks = np.arange(1, best.shape[1] + 1, dtype=np.float32)
        return {name: from_lists(best, discounted(scores, ranks), link.shape[1])}
