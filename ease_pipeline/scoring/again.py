"""This module predicts what a user will want again.

Each of their own items gets a chance, and a user's chances add up to 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ease_pipeline.compute.matrices import Matrix, entry_rows, row_minimums, row_sizes, with_values
from ease_pipeline.core.arrays import EntryValues, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.choices import Coefficients
from ease_pipeline.scoring.features import Features, Histories, at_rows, item_features, recent_shares, weighted_sum

RECENT_SHARE = 0.06  # This half-life is a share of the data's pace.
RECENT, LASTING = f"recent_users_{RECENT_SHARE}", "recent_users_0.25"
UNTUNED = {"value": 0.5, "times_had": 1.0, "visits_since": -0.3, RECENT: 0.35}  # These serve until tuning sees repeats.
PRODUCTS = {
    "user_visits": ("times_had", "visits_since", "time_since", RECENT, LASTING),
    "times_had": ("times_had", "visits_since", RECENT, "item_repeats"),
}


@dataclass(frozen=True, eq=False)
class Again:
    data: Dataset
    coefficients: Coefficients | None

    @cached_property
    def _pace(self) -> float:
        return self.data.timeline.pace if self.data.timeline else 1.0

    @cached_property
    def _item_features(self) -> Features:
        return item_features(self.data, self._pace)

    def features(self, users: Positions) -> Features:
        """Describe each entry of those users' rows. A name such as "a * b" stands for a product of two features."""
        histories = Histories.of(self.data, users, self._pace)
        features = {"value": np.log(histories.matrix.data)} | histories.pair_features()
        features |= at_rows(self._item_features, histories.matrix.indices)
        factors = features | {"user_visits": histories.spread(histories.user_features["user_visits"])}
        return features | {
            f"{first} * {second}": factors[first] * factors[second]
            for first, seconds in PRODUCTS.items()
            for second in seconds
        }

    def _untuned_features(self, users: Positions, own: Matrix) -> Features:
        habits = self.data.habits.of_rows(self.data.matrix, users)
        recent = recent_shares(self.data, RECENT_SHARE * self._pace)[own.indices]
        columns = (own.data, np.maximum(habits.count, 1), habits.since + 1, recent)
        return {name: np.log(column, dtype=np.float32) for name, column in zip(UNTUNED, columns, strict=True)}

    def chances(self, users: Positions) -> Matrix:
        own = self.data.matrix[users]
        if self.coefficients and self.data.timeline:
            logs = weighted_sum(self.features(users), self.coefficients)
        else:
            logs = weighted_sum(self._untuned_features(users, own), UNTUNED)
        return with_values(own, softmax(own, logs))


def softmax(matrix: Matrix, logs: EntryValues) -> EntryValues:
    """Turn logarithms into chances that add up to 1 within each row. No entry comes out as 0."""
    sizes, rows = row_sizes(matrix), entry_rows(matrix)
    odds = np.exp(np.maximum(logs + np.repeat(row_minimums(matrix, -logs), sizes[sizes > 0]), -30))
    return np.asarray(odds / np.bincount(rows, odds)[rows], logs.dtype)
