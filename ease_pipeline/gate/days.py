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

HALF_LIFE = 7  # This is in days that have rows. It says which items count as being in demand.
PEAK_HALF_LIFE = 30
JUDGED_USERS = 200
PUSHED_ITEMS = 20
MOST_VOTES = 10  # In a push, a user counts for up to this many items.
SURPRISE = 3  # An item may have this many times its expected share before the rest counts as pushed.
SIZES = 128  # Amounts are told apart by their power of two.


class Reading(NamedTuple):
    mean: float
    users: float  # the number of independent observations behind the mean
    deviation: float  # of one of those
    items: Positions = np.empty(0, int)  # those that are most to blame

    @classmethod
    def over_users(cls, users: Array, values: Array) -> Self:
        """Average the values of each user, and then the users."""
        counts = np.bincount(users)
        means = np.bincount(users, values)[counts > 0] / counts[counts > 0]
        # A handful of users may agree by chance, so one more is imagined who differs widely.
        deviation = np.sqrt((means.var() * len(means) + 0.25) / len(means)) if len(means) else 0.0
        return cls(float(means.sum() / max(len(means), 1)), len(means), float(deviation))


NOTHING = Reading(0, 0, 0)


def _best(values: Array, count: int) -> Positions:
    positive = np.flatnonzero(values > 0)
    return positive[np.argsort(-values[positive], kind="stable")[:count]]


def _first_days(members: Array, days: Array) -> Array:
    first = np.full(members.max(initial=-1) + 1, np.iinfo(days.dtype).max, days.dtype)
    np.minimum.at(first, members, days)
    return first


def _group_sizes(keys: Array) -> Array:
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(sizes[groups])


class Past:
    """This is a small model of all the days before one, which moves forward as the days are read in order.

    It is fitted from the rows each night, so it needs no artifact and serves a first run and every kind of model.
    """

    def __init__(self, events: Events, days: Array, start: int) -> None:
        self._events, self._days = events, days
        self._user_keys, self._users = np.unique(events.user_keys[events.user], return_inverse=True)
        self.items, self._items = np.unique(events.item, return_inverse=True)
        self._amounts = np.ones(len(days)) if events.amount is None else events.amount
        self._users_since, self._items_since = _first_days(self._users, days), _first_days(self._items, days)
        counted, width = self._amounts > 0, len(self.items)
        pairs, pair_of = np.unique((self._users * width + self._items)[counted], return_inverse=True)
        users, items = np.divmod(pairs, width)
        # Heavy users and common items say less about who is like whom.
        weights = np.bincount(users)[users] ** -0.5 * np.bincount(items)[items] ** -0.25
        self._pairs = from_entries(users, items, weights, (len(self._user_keys), width))
        self._pair_keys = pairs
        self._pairs_since = _first_days(pair_of, days[counted])
        self._demand = np.bincount(self._items, days < start, width) * 1e-9  # Older rows only break ties.
        self._peaks, self._sizes = np.zeros(width), dict[str, Array]()

    def _usual_items(self, users: Array, items: Array, is_known: Array) -> Reading:
        """Place each known item among all known ones by recent demand. Items drawn blindly would average 0."""
        ranked, demand = np.sort(self._demand[is_known]), self._demand[items]
        places = np.mean([np.searchsorted(ranked, demand, side) for side in ("left", "right")], axis=0)
        leads = places / max(len(ranked), 1) - 0.5
        return Reading.over_users(users, leads)._replace(items=_best(np.bincount(items, leads < 0), 3))

    def _personal_fit(self, day: int, users: Array, items: Array) -> Reading:
        """See how much higher each item ranks for its own user than for the day's other users, by their neighbours."""
        if len(judged := np.unique(users)[:JUDGED_USERS]) < 2:
            return NOTHING
        taken, items = np.unique(items[users <= judged[-1]], return_inverse=True)
        users = np.searchsorted(judged, users[users <= judged[-1]])
        known = keep_entries(self._pairs, self._pairs_since < day)
        # Each user is their own nearest neighbour, so what they buy again fits them too.
        likeness = times_transpose(known, known[judged].toarray())
        scores = known[:, taken].T @ np.square(likeness, out=likeness)
        places = scores.argsort(axis=0, kind="stable").argsort(axis=0) / len(taken)
        own = places[items, users]
        return Reading.over_users(users, own - (places.sum(axis=1)[items] - own) / (len(judged) - 1))

    def _shares(self, users: Array, items: Array) -> Array:
        votes = np.minimum(MOST_VOTES / np.bincount(users)[users], 1)
        return np.bincount(items, votes / max(votes.sum(), 1), len(self.items))

    def _push(self, day: int, users: Array, items: Array, expected: Array) -> Reading:
        """Add up what a few items have beyond their expected share, and beyond the most that they have had lately."""
        count, shares = len(np.unique(users)), self._shares(users, items)
        allowed = np.maximum(SURPRISE * expected, self._peaks)
        excess = shares - allowed - SURPRISE / max(count, 1)
        # A launch or a headline may take any share of its first two days.
        pushed = _best(excess * (self._items_since < day - 1), PUSHED_ITEMS)
        # One item in every large basket is a small share of the votes, so half of the share of its users counts too.
        reach = np.bincount(items, minlength=len(shares))[pushed] / count * (1 - allowed[pushed] / shares[pushed])
        return Reading(float(max(excess[pushed].sum(), reach.max(initial=0) / 2)), count, 0.5, pushed[:3])

    def _taken_again(self, day: int, users: Array, items: Array) -> Reading:
        """See how much of the day its users had taken before. Old rows that come back with new times are all so."""
        since = self._pairs_since[np.searchsorted(self._pair_keys, users * len(self.items) + items)]
        return Reading.over_users(users, since < day)

    def _shifts(self, rows: Positions) -> Iterator[tuple[str, Reading]]:
        """Give the largest gap between the cumulative shares of the day's sizes, and those of the days before."""
        events, keys = self._events, self._user_keys[self._users[rows]].view(np.int64)
        assert events.seconds is not None
        moments, rows_of_user = events.seconds[rows].view(np.int64), _group_sizes(keys)
        baskets = moments if events.basket is None else np.where(events.basket[rows], events.basket[rows], moments)
        groups = {"baskets": _group_sizes(keys ^ baskets), "repeats": _group_sizes(keys ^ moments ^ self._items[rows])}
        for name, sizes in (groups | {"amounts": self._amounts[rows]}).items():
            powers = np.where(sizes > 0, np.clip(np.frexp(sizes)[1] + SIZES // 2, 2, SIZES - 1), ~np.isnan(sizes))
            today = np.bincount(powers, 1 / rows_of_user, SIZES).cumsum()
            before = self._sizes.get(name, today)
            self._sizes[name] = before * 0.5 ** (1 / HALF_LIFE) + today
            gaps = today / today[-1] - before / before[-1]
            # Baskets may well grow, as before a holiday. They shrink when their lines are lost or split.
            yield name, Reading(float((gaps if name == "baskets" else np.abs(gaps)).max()), today[-1], 0.8)

    def read(self, day: int) -> dict[str, Reading]:
        """Take the day's readings, and then learn from it."""
        rows, width = np.flatnonzero(self._days == day), len(self.items)
        counted = rows[self._amounts[rows] > 0]
        users, items = np.divmod(np.unique(self._users[counted] * width + self._items[counted]), width)
        weights, is_known, is_back = 1 / _group_sizes(users), self._items_since < day, self._users_since[users] < day
        count, of_known, expected = weights.sum(), is_known[items], self._demand / max(self._demand.sum(), 1)
        of_regulars = np.maximum(self._shares(users[is_back], items[is_back]), expected)
        readings = dict(self._shifts(rows) if len(rows) else ()) | {
            "users": Reading(count, count, 0),
            "known users": Reading(weights[is_back].sum(), count, 0),
            "known items": Reading(weights[of_known].sum(), count, 0),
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
