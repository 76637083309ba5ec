"""Features are what the mix knows of an item, a user and a pair of them. Each has a name, and is a logarithm.

Times are measured against the data's pace, and recent users against those of all items, so that a busy week does not
change what a coefficient means.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from ease_pipeline.compute.matrices import Matrix, column_sums, entries_of, row_minimums, row_sizes
from ease_pipeline.core.arrays import Array, EntryValues, ItemTotals, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.sequences import Habits
from ease_pipeline.scoring.choices import Coefficients

HALF_LIFE_SHARES = (0.004, 0.015, 0.06, 0.25)  # These half-lives are shares of the data's pace.
MOMENT = 0.002  # Any time that is shorter than this share of the pace counts as this.
FEW_USERS = 0.2  # Every item gets this many recent users on top of its own.
MOST_REPEATS = 5  # One user counts at most this many times toward how often an item is had again.
SMOOTHING_USERS = 5  # Each item's repeats are smoothed by this many made-up users, who had it once.
LONG_TIME = 0.1  # The feature `long_since` hardly tells times apart that are shorter than this share of the pace.
LARGEST_EXPONENT = 25  # No factor of the mix leaves the range from e to the minus this to e to this.
OLDEST_WEIGHT = 0.05  # Old history fades, but never to nothing.
# The weightings "fast" and "slow" fade with these half-lives, which are shares of the data's pace.
FAST = 0.015
SLOW = 0.25
MOST_HALVINGS = 60  # A weight halves no more often than this, because numbers that underflow are slow.
LAST_VISITS = 5  # Links start from the items of this many last visits.
# The mix weighs a history in each of these ways, which `Histories.weights` defines.
WEIGHTINGS = ("formula", "all", "fast", "slow", "last")


Features: TypeAlias = dict[str, Array]  # Each name has a column, and all columns are equally long.


def _logs(**columns: Array) -> Features:
    return {name: np.log(column, dtype=np.float32) for name, column in columns.items()}


def with_constant(features: Features) -> Features:
    """Put a column of ones first, whose coefficient is the intercept."""
    any_column = next(iter(features.values()))
    return {"constant": np.ones(len(any_column), np.float32)} | features


def at_rows(features: Features, rows: Positions) -> Features:
    return {name: column[rows] for name, column in features.items()}


def as_table(features: Features) -> Array:
    return np.column_stack(list(features.values()))


def weighted_sum(features: Features, coefficients: Coefficients) -> Array:
    """Sum the features times their coefficients.

    It adds column by column, so that a row gives the same bits wherever it stands.
    """
    terms = (column * np.float32(coefficients[name]) for name, column in features.items() if name in coefficients)
    return np.asarray(sum(terms))


def exponential(features: Features, coefficients: Coefficients) -> Array:
    """Give the exponential of the weighted sum.

    The exponent is bounded, so that a stray feature cannot overflow a score.
    """
    exponents = np.clip(weighted_sum(features, coefficients), -LARGEST_EXPONENT, LARGEST_EXPONENT)
    return np.asarray(np.exp(exponents), np.float32)


def recent_shares(data: Dataset, half_life: float | None) -> ItemTotals:
    """Give each item's recent users, relative to those of all items. No item gets 0, so that it has a logarithm."""
    recent = data.recent_users(half_life)
    return np.asarray((recent + FEW_USERS) / (np.linalg.norm(recent) + FEW_USERS))


def item_features(data: Dataset, pace: float) -> Features:
    """Describe each known item. The data must have times, and `pace` is in days."""
    assert data.ages is not None
    matrix = data.matrix
    users = np.maximum(data.item_users, 1)
    oldest = np.zeros(len(users), np.float32)
    np.maximum.at(oldest, matrix.indices, data.habits.first_ages)
    newest = np.full(len(users), data.ages.max(), np.float32)
    np.minimum.at(newest, matrix.indices, data.ages)
    times_had = column_sums(matrix, np.minimum(data.habits.count, MOST_REPEATS))
    repeats = (times_had + SMOOTHING_USERS) / (users + SMOOTHING_USERS)
    recent = {f"recent_users_{share}": recent_shares(data, share * pace) for share in HALF_LIFE_SHARES}
    return _logs(
        item_users=users / data.share,
        **recent,
        item_age=oldest / pace + MOMENT,
        item_idle=newest / pace + MOMENT,
        item_repeats=repeats,
    )


@dataclass(frozen=True, eq=False)
class Histories:
    """These are some users' rows of R. Whatever has one value for each entry follows the order of `matrix`.

    Attributes:
        matrix: One row for each of the users.
        ages: For each entry, the days since the user last had the item.
        habits: How often and how lately the users had each item, counted in visits.
        pace: The days against which features measure time.
    """

    matrix: Matrix
    ages: EntryValues
    habits: Habits
    pace: float

    @classmethod
    def of(cls, data: Dataset, users: Positions, pace: float) -> Self:
        assert data.ages is not None
        ages = data.ages[entries_of(data.matrix, users)]
        return cls(matrix=data.matrix[users], ages=ages, habits=data.habits.of_rows(data.matrix, users), pace=pace)

    def spread(self, by_user: Array) -> Array:
        """Repeat each user's value for each of their entries."""
        return np.repeat(by_user, row_sizes(self.matrix), axis=0)

    @cached_property
    def _away(self) -> Array:
        """Give the days since each user's latest item."""
        away = np.zeros(self.matrix.shape[0], np.float32)
        away[row_sizes(self.matrix) > 0] = row_minimums(self.matrix, self.ages)
        return away

    @cached_property
    def user_features(self) -> Features:
        away = self._away / self.pace + MOMENT
        return _logs(user_items=row_sizes(self.matrix) + 1, user_visits=self.habits.visits + 1, user_away=away)

    def repeat_features(self) -> Features:
        """Give the features of each entry's pair, and those of its user."""
        return self.pair_features() | {name: self.spread(column) for name, column in self.user_features.items()}

    def pair_features(self) -> Features:
        """Describe each entry: how often and how lately the user had the item, and whether it is due again."""
        count = self.habits.count
        time = self.ages / self.pace + MOMENT
        usual_gap = (self.habits.first_ages - self.ages).clip(0) / self.pace / np.maximum(count - 1, 1) + MOMENT
        overdue = np.where(count > 1, time / usual_gap, 1)
        return _logs(
            times_had=count,
            had_twice=np.minimum(count, 2),
            visits_since=self.habits.since + 1,
            time_since=time,
            long_since=time + LONG_TIME,
            overdue=overdue,
            off_rhythm=overdue + 1 / overdue,
        )

    def _fading(self, half_life: float) -> EntryValues:
        """Give weights that halve with each half-life, in days, before the user's own latest item."""
        exponents = (self.spread(self._away) - self.ages) / np.float32(half_life)
        np.maximum(exponents, -MOST_HALVINGS, out=exponents)
        return np.asarray(np.exp2(exponents))

    def weights(self, name: str, recency_half_life: float | None) -> EntryValues:
        """Give each entry's weight.

        Args:
            name: One of the WEIGHTINGS, or the name of a link, for the weight with which the entry starts that link.
            recency_half_life: The days in which the weighting "formula" fades by half. With None it does not fade.
        """
        visits_since = self.habits.since
        if name == "formula" and recency_half_life:
            return OLDEST_WEIGHT + (1 - OLDEST_WEIGHT) * self._fading(recency_half_life)
        if name in ("formula", "all"):
            return np.ones(len(visits_since), np.float32)
        if name == "fast":
            return self._fading(FAST * self.pace)
        if name == "slow":
            return self._fading(SLOW * self.pace)
        halved_by_visit = np.asarray(np.exp2(-np.minimum(visits_since, MOST_HALVINGS)))
        if name != "last":
            halved_by_visit[visits_since >= LAST_VISITS] = 0
        return halved_by_visit
