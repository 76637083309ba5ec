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
# These name two features of an item: its recent users under a short half-life, and under a long one.
RECENT = f"recent_users_{RECENT_SHARE}"
LASTING = "recent_users_0.25"
LOWEST_LOG_ODDS = -30  # The logarithm of a chance lies at most this far below that of its row's likeliest entry.
# These coefficients serve until tuning has seen enough repeats.
UNTUNED = {"value": 0.5, "times_had": 1.0, "visits_since": -0.3, RECENT: 0.35}
# Each of these features is multiplied by those that it lists, and every product is a further feature.
PRODUCTS = {
    "user_visits": ("times_had", "visits_since", "time_since", RECENT, LASTING),
    "times_had": ("times_had", "visits_since", RECENT, "item_repeats"),
}


@dataclass(frozen=True, eq=False)
class Again:
    """This gives each item that a user has had its chance to be wanted again.

    Attributes:
        data: The users' histories.
        coefficients: The tuned weights of the features. With None, or without times, UNTUNED serves.
    """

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
        for first, seconds in PRODUCTS.items():
            for second in seconds:
                features[f"{first} * {second}"] = factors[first] * factors[second]
        return features

    def _untuned_features(self, users: Positions, own: Matrix) -> Features:
        habits = self.data.habits.of_rows(self.data.matrix, users)
        recent = recent_shares(self.data, RECENT_SHARE * self._pace)[own.indices]
        columns = {
            "value": own.data,
            "times_had": np.maximum(habits.count, 1),
            "visits_since": habits.since + 1,
            RECENT: recent,
        }
        return {name: np.log(column, dtype=np.float32) for name, column in columns.items()}

    def chances(self, users: Positions) -> Matrix:
        """Give those users' rows of R, with each entry's chance as its value."""
        own = self.data.matrix[users]
        if self.coefficients and self.data.timeline:
            logs = weighted_sum(self.features(users), self.coefficients)
        else:
            logs = weighted_sum(self._untuned_features(users, own), UNTUNED)
        return with_values(own, softmax(own, logs))


def softmax(matrix: Matrix, logs: EntryValues) -> EntryValues:
    """Turn logarithms into chances that add up to 1 within each row. No entry comes out as 0."""
    sizes = row_sizes(matrix)
    # Each row's largest logarithm is taken off, so that the exponential cannot overflow.
    largest = -row_minimums(matrix, -logs)
    odds = np.exp(np.maximum(logs - np.repeat(largest, sizes[sizes > 0]), LOWEST_LOG_ODDS))
    rows = entry_rows(matrix)
    return np.asarray(odds / np.bincount(rows, odds)[rows], logs.dtype)
