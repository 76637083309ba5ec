"""This module keeps the stored rows that count for everybody, and makes the activity of them.

A login or a return changes what other rows mean, and may be read before or after them. So the rows are kept as they
are, and their meaning is worked out anew each time.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ease_pipeline.compute.hashing import pair_keys, scrambled
from ease_pipeline.core.arrays import Array, EventValues, Keys, Mask
from ease_pipeline.data.activity import Activity
from ease_pipeline.data.today.marks import unmatched
from ease_pipeline.data.visitor_keys import is_among, positions_in

GROWTH_OF_ITEMS = 2  # The items without an event are dropped once they may have made the list so many times as long.


def _pairs(events: Activity) -> Array:
    """Hash each event's person and item."""
    return pair_keys(events.person.view(np.uint64), events.items.keys[events.item]).view(np.int64)


def _keys(events: Activity) -> Keys:
    """Hash each event."""
    when = scrambled(events.seconds.view(np.uint64)) + events.is_goal
    return pair_keys(events.person.view(np.uint64) ^ when, events.items.keys[events.item])


def _joined(parts: list[Activity]) -> Activity:
    """Put events together, in no order."""
    items = parts[0].items
    for part in parts[1:]:
        items = items.including(part.items)
    return Activity(
        items=items,
        person=np.concatenate([part.person for part in parts]),
        item=np.concatenate([items.positions(part.items)[part.item] for part in parts]),
        seconds=np.concatenate([part.seconds for part in parts]),
        is_known=np.concatenate([part.is_known for part in parts]),
        is_goal=np.concatenate([part.is_goal for part in parts]),
    )


def _has_time_of(events: Activity, others: Activity) -> Array:
    """Mark the events that have the time of one of the others, up to the last of those."""
    times = np.unique(others.seconds)
    seconds = events.seconds[: np.searchsorted(events.seconds, times[-1], side="right")]
    return np.asarray(times[np.searchsorted(times, seconds)] == seconds)


def _without(events: Activity, gone: Activity) -> Activity:
    """Take one event out for each that has gone."""
    places = np.flatnonzero(_has_time_of(events, gone))
    leaving = places[~unmatched(_keys(events.subset(places)), _keys(gone))]
    if np.array_equal(leaving, np.arange(len(leaving))):  # Mostly the oldest go, and nothing need be copied.
        return events.subset(slice(len(leaving), None))
    stays = np.ones(len(events), bool)
    stays[leaving] = False
    return events.subset(stays)


def _with_used_items(events: Activity) -> Activity:
    used, item = np.unique(events.item, return_inverse=True)
    return replace(events, items=events.items.take(used), item=item.astype(np.int32))


def _without_returned(events: Activity, returns: Activity) -> Activity:
    """Leave out a person's events of an item that they have returned. Those since count if they have taken it again."""
    if not len(returns):
        return events
    returned = _pairs(returns)[::-1]  # So a search finds the latest.
    places = np.flatnonzero(is_among(events.person, returns.person))
    found = positions_in(_pairs(events.subset(places)), returned)
    places = places[found >= 0]
    found = found[found >= 0]
    is_later = events.seconds[places] > returns.seconds[::-1][found]
    is_taken_again = np.isin(found, found[is_later & events.is_goal[places]])
    stays = np.ones(len(events), bool)
    stays[places] = is_later & is_taken_again
    return events.subset(stays)


@dataclass(frozen=True, eq=False)
class Logins:
    """Each array has one value for each row since the night that has both a user and a visitor.

    Attributes:
        seconds: Its time since 1970.
        visitor: The visitor's key.
        person: The user's key, as in the activity.
        is_known: Whether the live version knows the user.
    """

    seconds: EventValues
    visitor: Array
    person: Array
    is_known: Mask

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    def _subset(self, keep: Array) -> Self:
        return type(self)(**{field.name: getattr(self, field.name)[keep] for field in fields(self)})

    @property
    def _keys(self) -> Keys:
        when = scrambled(self.seconds.view(np.uint64))
        return pair_keys(self.visitor.view(np.uint64) ^ when, self.person.view(np.uint64))

    def without(self, gone: Self) -> Self:
        return self._subset(unmatched(self._keys, gone._keys)) if len(gone.seconds) else self

    def applied_to(self, events: Activity) -> Activity:
        """Give each visitor's events to its user.

        A shared browser's go to the user with the smallest key. That keeps the browser from counting as a further
        person.
        """
        if not len(self.seconds):
            return events
        logins = self._subset(np.argsort(self.person))
        found = positions_in(events.person, logins.visitor)
        places = np.flatnonzero(found >= 0)
        person = events.person.copy()
        person[places] = logins.person[found[places]]
        is_known = events.is_known.copy()
        is_known[places] |= logins.is_known[found[places]]
        return replace(events, person=person, is_known=is_known)


@dataclass(frozen=True, eq=False)
class CountingRows:
    """These are some rows of today_events that count for everybody.

    Attributes:
        events: Those that speak for their item. A visitor whom a night has linked has its user's key already.
        returns: Those that speak against it, such as a refund or a dislike.
        logins: Those that link a visitor to a user.
    """

    events: Activity
    returns: Activity
    logins: Logins


class _Ledger:
    """This keeps some events in order while others come and go."""

    def __init__(self, events: Activity) -> None:
        self.events = events.in_order()
        self._items_in_use = len(events.items)

    def change(self, added: list[Activity], gone: list[Activity]) -> None:
        if any(map(len, added)):
            self.events = self.events.including(_joined(added))
        if any(map(len, gone)):
            self.events = _without(self.events, _joined(gone))
        if len(self.events.items) > GROWTH_OF_ITEMS * self._items_in_use:
            self.events = _with_used_items(self.events)
            self._items_in_use = len(self.events.items)


class Counting:
    """This keeps all rows that count for everybody, beginning with the `stored` ones."""

    def __init__(self, stored: CountingRows) -> None:
        self._events = _Ledger(stored.events)
        self._returns = _Ledger(stored.returns)
        self._logins = stored.logins

    def change(self, added: list[CountingRows], gone: list[CountingRows]) -> None:
        self._events.change([rows.events for rows in added], [rows.events for rows in gone])
        self._returns.change([rows.returns for rows in added], [rows.returns for rows in gone])
        self._logins = Logins.joined([self._logins, *(rows.logins for rows in added)])
        if gone:
            self._logins = self._logins.without(Logins.joined([rows.logins for rows in gone]))

    def activity(self, until: float) -> Activity:
        """Give the events up to that time, in seconds since 1970."""
        events = self._events.events
        count = int(np.searchsorted(events.seconds, until, side="right"))
        events = events.subset(slice(count)).within_reach()
        returns = self._logins.applied_to(self._returns.events)
        return _without_returned(self._logins.applied_to(events), returns)
