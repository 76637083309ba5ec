"""What the mix knows of an item, a user and a pair. Every table starts with a column of ones, and the rest are logs.

Stored coefficients follow the order of these columns. Times are measured against the data's pace, and recent users
against all items', so that a busy week does not change what a coefficient means.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, column_sums, entries_of, row_minimums, row_sizes
from ease_pipeline.core.arrays import Array, EntryValues, ItemTotals, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.sequences import Habits
from ease_pipeline.scoring.choices import Coefficients

HALF_LIFE_SHARES = (0.004, 0.015, 0.06, 0.25)  # of the pace
MOMENT = 0.002  # of the pace: any shorter time counts as this
FEW_USERS = 0.2
OLDEST_WEIGHT = 0.05  # old history fades, but never to nothing
FAST, SLOW = 0.015, 0.25
MOST_HALVINGS = 60  # of a weight, by time or with each visit. Numbers that underflow are slow.
LAST_VISITS = 5  # that links start from
WEIGHTINGS = ("formula", "all", "fast", "slow", "last")


def _table(*columns: Array) -> Array:
    return np.column_stack(
        [np.ones(len(columns[0]), np.float32), *(np.log(each, dtype=np.float32) for each in columns)]
    )


def recent_shares(data: Dataset, half_life: float | None) -> ItemTotals:
    recent = data.recent_users(half_life)
    return np.asarray((recent + FEW_USERS) / (np.linalg.norm(recent) + FEW_USERS))


def item_features(data: Dataset, pace: float) -> Array:
    assert data.ages is not None
    matrix, users = data.matrix, np.maximum(data.item_users, 1)
    oldest, newest = np.zeros(len(users), np.float32), np.full(len(users), data.ages.max(), np.float32)
    np.maximum.at(oldest, matrix.indices, data.habits.first_ages)
    np.minimum.at(newest, matrix.indices, data.ages)
    repeats = (column_sums(matrix, np.minimum(data.habits.count, 5)) + 5) / (users + 5)
    recent = [recent_shares(data, share * pace) for share in HALF_LIFE_SHARES]
    return _table(users / data.share, *recent, oldest / pace + MOMENT, newest / pace + MOMENT, repeats)


@dataclass(frozen=True, eq=False)
class Histories:
    """Some users' rows of R. Whatever has one value for each entry follows the order of `matrix`."""

    matrix: Matrix
    ages: EntryValues
    habits: Habits
    pace: float

    @classmethod
    def of(cls, data: Dataset, users: Positions, pace: float) -> Self:
        assert data.ages is not None
        ages = data.ages[entries_of(data.matrix, users)]
        return cls(data.matrix[users], ages, data.habits.of_rows(data.matrix, users), pace)

    def spread(self, by_user: Array) -> Array:
        return np.repeat(by_user, row_sizes(self.matrix), axis=0)

    @cached_property
    def _away(self) -> Array:
        away = np.zeros(self.matrix.shape[0], np.float32)
        away[row_sizes(self.matrix) > 0] = row_minimums(self.matrix, self.ages)
        return away

    @cached_property
    def user_features(self) -> Array:
        return _table(row_sizes(self.matrix) + 1, self.habits.visits + 1, self._away / self.pace + MOMENT)

    def pair_features(self) -> Array:
        count, time = self.habits.count, self.ages / self.pace + MOMENT
        usual_gap = (self.habits.first_ages - self.ages).clip(0) / self.pace / np.maximum(count - 1, 1) + MOMENT
        overdue = np.where(count > 1, time / usual_gap, 1)
        return _table(
            count, np.minimum(count, 2), self.habits.since + 1, time, time + 0.1, overdue, overdue + 1 / overdue
        )

    def weights(self, name: str, recency_half_life: float | None) -> EntryValues:
        """One of the weightings of the history, or that from which a link starts."""
        since = self.habits.since

        def fading(half_life: float) -> Array:
            return np.asarray(
                np.exp2(np.maximum((self.spread(self._away) - self.ages) / np.float32(half_life), -MOST_HALVINGS))
            )

        if name == "formula" and recency_half_life:
            return OLDEST_WEIGHT + (1 - OLDEST_WEIGHT) * fading(recency_half_life)
        if name in ("formula", "all"):
            return np.ones(len(since), np.float32)
        if name in ("fast", "slow"):
            return fading((FAST if name == "fast" else SLOW) * self.pace)
        return np.asarray(np.exp2(-np.minimum(since, MOST_HALVINGS)) * (name == "last" or since < LAST_VISITS))


def exponential(features: Array, coefficients: Coefficients) -> Array:
    """Bounded, so that a stray feature cannot overflow a score. A row adds up alike wherever it stands."""
    total = sum(column * np.float32(each) for column, each in zip(features.T, coefficients, strict=True))
    return np.asarray(np.exp(np.clip(total, -25, 25)), np.float32)
