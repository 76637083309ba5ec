"""This module makes what a version knows of signs of interest: each user's row, and the values of each kind."""

from dataclasses import dataclass

import numpy as np

from ease_pipeline.compute.matrices import empty, entry_rows, row_sizes, values_at
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.compute.topk.sparse_product import heaviest_entries
from ease_pipeline.core.arrays import Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.interests import Interests
from ease_pipeline.publishing.tables import Column, Columns, ItemNumbers
from ease_pipeline.scoring.live import LiveScorer, in_range

MOST_VIEWED = 2000  # A user's row names at most this many items, the newest.


@dataclass(frozen=True)
class InterestRows:
    live: LiveScorer
    interests: Interests
    numbers: ItemNumbers

    def scoring(self) -> dict[str, object]:
        """Make the columns of version_scoring by which a request scores a visitor's events."""
        row: dict[str, object] = {"signs_clock": self.interests.clock}
        signal = self.live.scorer.interest
        if signal is None:
            return row
        counts = signal.weights > 0
        pairs = np.array([kind.together.people.sum(dtype=float) for kind in self.interests.kinds.values()])
        return row | {
            "sign_pairs": int(pairs[counts].sum()),
            "reminder_cap": self.live.rules.reminders,
            "kinds": np.array(list(self.interests.kinds))[counts].tolist(),
            "kind_weights": signal.weights[counts].tolist(),
            "kind_scores": signal.own_scores[counts].tolist(),
            "kind_half_lives": (signal.half_lives[counts].astype(float) * DAY).tolist(),
        }

    def _viewed(self, users: Positions) -> Column:
        newest_first = Ranking.plain(self.interests.width, MOST_VIEWED)
        # The lists are padded to the longest, so a few users go at a time.
        pieces = []
        for some in np.array_split(users, 1 + len(users) // MOST_VIEWED):
            items = heaviest_entries(self.interests.freshness(some), newest_first).items
            pieces.append(self.numbers.array(items, items >= 0))
        return Column.joined(pieces)

    def interest_lists(self, users: Positions) -> Columns:
        """Make the rows of those users, who must all have an interest."""
        signal = self.live.scorer.interest
        if signal is None:
            weights = own_scores = empty(len(users), self.interests.width)
        else:
            weights, own_scores = signal.strongest(self.interests, users)
        rows = entry_rows(own_scores)
        strongest_first = np.lexsort((-own_scores.data, rows))
        items = own_scores.indices[strongest_first]
        sizes = row_sizes(own_scores)
        boosted = own_scores.data[strongest_first] * self.live.boost[items]
        return {
            "user_id": Column("user", users),
            "viewed": self._viewed(users),
            "strongest": Column.of_sizes("integer", self.numbers.numbers[items], sizes),
            "weights": Column.of_sizes("real", in_range(values_at(weights, rows, items)), sizes),
            "scores": Column.of_sizes("real", in_range(boosted), sizes),
        }
