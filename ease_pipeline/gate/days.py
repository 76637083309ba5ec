"""This module reads a few figures off each day's rows, knowing only the days before it.

Each user counts once, so that one large order, or one person who enters their whole collection, moves little.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.matrices import from_entries, keep_entries
from ease_pipeline.compute.panels.product import times_transpose
from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.data.events import Events
from ease_pipeline.gate.check import EXAMPLES

HALF_LIFE = 7  # This is in days that have rows. It says which items count as being in demand.
PEAK_HALF_LIFE = 30
JUDGED_USERS = 200
PUSHED_ITEMS = 20
MOST_VOTES = 10  # In a push, a user counts for up to this many items.
SURPRISE = 3  # An item may have this many times its expected share before the rest counts as pushed.
SIZES = 128  # Amounts are told apart by their power of two.
LARGEST_VARIANCE = 0.25  # of a value that lies between 0 and 1
TIE_BREAKER = 1e-9
# These are the deviations of one user's part in a reading. They are assumed, and not measured.
PUSH_DEVIATION = 0.5
SHIFT_DEVIATION = 0.8


class Reading(NamedTuple):
    """This is one figure of one day.

    Attributes:
        mean: The figure.
        users: The number of independent observations behind it.
        deviation: The standard deviation of one of those.
        items: The items that are most to blame, as positions in `Past.items`.
    """

    mean: float
    users: float
    deviation: float
    items: Positions = np.empty(0, int)

    @classmethod
    def over_users(cls, users: Array, values: Array) -> Self:
        """Average the values of each user, and then the users."""
        counts = np.bincount(users)
        means = np.bincount(users, values)[counts > 0] / counts[counts > 0]
        if not len(means):
            return cls(mean=0.0, users=0, deviation=0.0)
        # A handful of users may agree by chance, so one more is imagined who differs widely.
        deviation = np.sqrt((means.var() * len(means) + LARGEST_VARIANCE) / len(means))
        return cls(mean=float(means.sum() / len(means)), users=len(means), deviation=float(deviation))


NOTHING = Reading(mean=0, users=0, deviation=0)


def _best(values: Array, count: int) -> Positions:
    """Give the positions of the largest positive values, the largest first."""
    positive = np.flatnonzero(values > 0)
    return positive[np.argsort(-values[positive], kind="stable")[:count]]


def _first_days(members: Array, days: Array) -> Array:
    """Give the earliest day of each member, where each row has a member and a day."""
    first = np.full(members.max(initial=-1) + 1, np.iinfo(days.dtype).max, days.dtype)
    np.minimum.at(first, members, days)
    return first


def _group_sizes(keys: Array) -> Array:
    """Say for each key how often it occurs."""
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(sizes[groups])


def _size_classes(sizes: Array) -> Array:
    """Class each size by its power of two. Class 0 is for NaN, and class 1 for sizes of 0 or less."""
    powers = np.clip(np.frexp(sizes)[1] + SIZES // 2, 2, SIZES - 1)
    return np.where(sizes > 0, powers, ~np.isnan(sizes))


class Past:
    """This is a small model of all the days before one, which moves forward as the days are read in order.

    It is fitted from the rows each night, so it needs no artifact and serves a first run and every kind of model.

    Args:
        events: The rows of all days, which must have times.
        days: The day of each row, counted from 1970.
        start: The first day that will be read.
    """

    def __init__(self, events: Events, days: Array, start: int) -> None:
        self._events = events
        self._days = days
        self._user_keys, self._users = np.unique(events.user_keys[events.user], return_inverse=True)
        self.items, self._items = np.unique(events.item, return_inverse=True)
        self._amounts = np.ones(len(days)) if events.amount is None else events.amount
        self._users_since = _first_days(self._users, days)
        self._items_since = _first_days(self._items, days)
        counted = self._amounts > 0
        width = len(self.items)
        pairs, pair_of = np.unique((self._users * width + self._items)[counted], return_inverse=True)
        users, items = np.divmod(pairs, width)
        # Heavy users and common items say less about who is like whom.
        weights = np.bincount(users)[users] ** -0.5 * np.bincount(items)[items] ** -0.25
        self._pairs = from_entries(users, items, weights, (len(self._user_keys), width))
        self._pair_keys = pairs
        self._pairs_since = _first_days(pair_of, days[counted])
        self._demand = np.bincount(self._items, days < start, width) * TIE_BREAKER  # Older rows only break ties.
        self._peaks = np.zeros(width)  # the largest share that each item has had lately
        self._sizes: dict[str, Array] = {}  # for each kind of size, its cumulative counts on the days before

    def _usual_items(self, users: Array, items: Array, is_known: Array) -> Reading:
        """Place each known item among all known ones by recent demand. Items drawn blindly would average 0."""
        ranked = np.sort(self._demand[is_known])
        demand = self._demand[items]
        places = np.mean([np.searchsorted(ranked, demand, side) for side in ("left", "right")], axis=0)
        leads = places / max(len(ranked), 1) - 0.5
        unusual = _best(np.bincount(items, leads < 0), EXAMPLES)
        return Reading.over_users(users, leads)._replace(items=unusual)

    def _personal_fit(self, day: int, users: Array, items: Array) -> Reading:
        """See how much higher each item ranks for its own user than for the day's other users, by their neighbours."""
        judged = np.unique(users)[:JUDGED_USERS]
        if len(judged) < 2:
            return NOTHING
        is_judged = users <= judged[-1]
        taken, items = np.unique(items[is_judged], return_inverse=True)
        users = np.searchsorted(judged, users[is_judged])
        known = keep_entries(self._pairs, self._pairs_since < day)
        # Each user is their own nearest neighbour, so what they buy again fits them too.
        likeness = times_transpose(known, known[judged].toarray())
        scores = known[:, taken].T @ np.square(likeness, out=likeness)
        places = scores.argsort(axis=0, kind="stable").argsort(axis=0) / len(taken)
        own = places[items, users]
        for_others = (places.sum(axis=1)[items] - own) / (len(judged) - 1)
        return Reading.over_users(users, own - for_others)

    def _shares(self, users: Array, items: Array) -> Array:
        """Give each item's share of the votes that those pairs cast."""
        votes = np.minimum(MOST_VOTES / np.bincount(users)[users], 1)
        return np.bincount(items, votes / max(votes.sum(), 1), len(self.items))

    def _push(self, day: int, users: Array, items: Array, expected: Array) -> Reading:
        """Add up what a few items have beyond their expected share, and beyond the most that they have had lately."""
        count = len(np.unique(users))
        shares = self._shares(users, items)
        allowed = np.maximum(SURPRISE * expected, self._peaks)
        excess = shares - allowed - SURPRISE / max(count, 1)
        # A launch or a headline may take any share of its first two days.
        pushed = _best(excess * (self._items_since < day - 1), PUSHED_ITEMS)
        # One item in every large basket is a small share of the votes, so half of the share of its users counts too.
        reach = np.bincount(items, minlength=len(shares))[pushed] / count * (1 - allowed[pushed] / shares[pushed])
        push = float(max(excess[pushed].sum(), reach.max(initial=0) / 2))
        return Reading(mean=push, users=count, deviation=PUSH_DEVIATION, items=pushed[:EXAMPLES])

    def _taken_again(self, day: int, users: Array, items: Array) -> Reading:
        """See how much of the day its users had taken before. Old rows that come back with new times are all so."""
        since = self._pairs_since[np.searchsorted(self._pair_keys, users * len(self.items) + items)]
        return Reading.over_users(users, since < day)

    def _shifts(self, rows: Positions) -> Iterator[tuple[str, Reading]]:
        """Give the largest gap between the cumulative shares of the day's sizes, and those of the days before."""
        events = self._events
        assert events.seconds is not None
        keys = self._user_keys[self._users[rows]].view(np.int64)
        moments = events.seconds[rows].view(np.int64)
        # A row without a basket is in one with its user's other rows of the same moment.
        baskets = moments if events.basket is None else np.where(events.basket[rows], events.basket[rows], moments)
        # A user's key is a hash, so XOR with it gives a key for the combination.
        kinds = {
            "baskets": _group_sizes(keys ^ baskets),
            "repeats": _group_sizes(keys ^ moments ^ self._items[rows]),
            "amounts": self._amounts[rows],
        }
        rows_of_user = _group_sizes(keys)
        for name, sizes in kinds.items():
            today = np.bincount(_size_classes(sizes), 1 / rows_of_user, SIZES).cumsum()
            before = self._sizes.get(name, today)
            self._sizes[name] = before * 0.5 ** (1 / HALF_LIFE) + today
            gaps = today / today[-1] - before / before[-1]
            # Baskets may well grow, as before a holiday. They shrink when their lines are lost or split.
            largest = gaps.max() if name == "baskets" else np.abs(gaps).max()
            yield name, Reading(mean=float(largest), users=today[-1], deviation=SHIFT_DEVIATION)

    def read(self, day: int) -> dict[str, Reading]:
        """Take the day's readings, and then learn from it."""
        rows = np.flatnonzero(self._days == day)
        width = len(self.items)
        counted = rows[self._amounts[rows] > 0]
        users, items = np.divmod(np.unique(self._users[counted] * width + self._items[counted]), width)
        weights = 1 / _group_sizes(users)  # Each user's pairs add up to 1.
        count = weights.sum()
        is_known = self._items_since < day
        of_known = is_known[items]
        is_back = self._users_since[users] < day
        expected = self._demand / max(self._demand.sum(), 1)
        of_regulars = np.maximum(self._shares(users[is_back], items[is_back]), expected)
        readings = dict(self._shifts(rows)) if len(rows) else {}
        readings |= {
            "users": Reading(mean=count, users=count, deviation=0),
            "known users": Reading(mean=weights[is_back].sum(), users=count, deviation=0),
            "known items": Reading(mean=weights[of_known].sum(), users=count, deviation=0),
            "spread": self._usual_items(users[of_known], items[of_known], is_known),
            "fit": self._personal_fit(day, users[is_back & of_known], items[is_back & of_known]),
            "again": self._taken_again(day, users, items),
            "push": self._push(day, users, items, expected),
            "newcomers": self._push(day, users[~is_back], items[~is_back], of_regulars),
        }
        shares = self._shares(users, items) * count / (count + SURPRISE)
        self._peaks = np.maximum(self._peaks * 0.5 ** (1 / PEAK_HALF_LIFE), shares)
        self._demand = self._demand * 0.5 ** (1 / HALF_LIFE) + np.bincount(items, weights, width)
        return readings
