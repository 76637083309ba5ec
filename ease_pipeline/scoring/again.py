"""What a user will want again: each of their own items gets a chance, and a user's chances add up to 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ease_pipeline.compute.matrices import Matrix, entry_rows, row_minimums, row_sizes, with_values
from ease_pipeline.core.arrays import Array, EntryValues, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.choices import Coefficients
from ease_pipeline.scoring.features import Histories, item_features, recent_shares

# Before tuning has seen repeats: the powers of R's value, of the visits with the item, of the visits since, and of
# the item's recent users.
VALUE, COUNT, SINCE, RECENT = 0.5, 1.0, -0.3, 0.35
RECENT_SHARE = 0.06  # of the pace


@dataclass(frozen=True, eq=False)
class Again:
    data: Dataset
    coefficients: Coefficients | None

    @cached_property
    def _pace(self) -> float:
        return self.data.timeline.pace if self.data.timeline else 1.0

    @cached_property
    def _item_features(self) -> Array:
        return item_features(self.data, self._pace)

    def features(self, users: Positions) -> list[Array]:
        """Columns of logs, over the entries of those users' rows. Stored coefficients follow their order."""
        histories = Histories.of(self.data, users, self._pace)
        pair, item = histories.pair_features().T[1:], self._item_features.T[1:, histories.matrix.indices]
        count, since, time, recent, lasting, repeats = pair[0], pair[2], pair[3], item[3], item[4], item[7]
        visits = histories.spread(histories.user_features[:, 2])
        return [
            np.log(histories.matrix.data),
            *pair,
            *item,
            *(visits * each for each in (count, since, time, recent, lasting)),
            *(count * each for each in (count, since, recent, repeats)),
        ]

    def chances(self, users: Positions) -> Matrix:
        own = self.data.matrix[users]
        if self.coefficients and self.data.timeline:
            terms = zip(self.features(users), self.coefficients, strict=True)
        else:
            habits = self.data.habits.of_rows(self.data.matrix, users)
            recent = recent_shares(self.data, RECENT_SHARE * self._pace)[own.indices]
            columns = (own.data, np.maximum(habits.count, 1), habits.since + 1, recent)
            terms = zip(
                [np.log(each, dtype=np.float32) for each in columns], (VALUE, COUNT, SINCE, RECENT), strict=True
            )
        logs = np.asarray(sum(column * np.float32(each) for column, each in terms))
        return with_values(own, softmax(own, logs))


def softmax(matrix: Matrix, logs: EntryValues) -> EntryValues:
    """Within each row. No entry comes out as 0."""
    sizes, rows = row_sizes(matrix), entry_rows(matrix)
    odds = np.exp(np.maximum(logs + np.repeat(row_minimums(matrix, -logs), sizes[sizes > 0]), -30))
    return np.asarray(odds / np.bincount(rows, odds)[rows], logs.dtype)
