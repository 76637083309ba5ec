"""This module puts the source's last rows and the signs of interest together, as a reader of events would have them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.compute.hashing import scrambled
from ease_pipeline.core.arrays import Array, EventValues
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.activity import MOST_EVENTS, REACH, Activity
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.signs import Signs
from ease_pipeline.data.visitor_keys import is_among

FEWEST_STRANGERS = 0.5  # However rare strangers have been, this many for each known person are not held unusual.


@dataclass(frozen=True, eq=False)
class Past:
    """These are all events that have a time and count for their item, in no order.

    Attributes:
        items: The ids of the items.
        person: Each event's person. A user has the key that their row of R has.
        item: Its position in `items`.
        seconds: Its time since 1970.
        goal_rows: So many of the first events are the source's.
    """

    items: Ids
    person: Array
    item: Array
    seconds: EventValues
    goal_rows: int

    @classmethod
    def of(cls, events: Events, signs: Signs | None) -> Self:
        """Join the source's rows, which must have times, to the signs."""
        assert events.seconds is not None
        counts = np.isfinite(events.seconds)
        if events.amount is not None:
            counts &= events.amount > 0
        keys = np.append(events.users.keys, scrambled(events.guests.keys)[::-1])
        person = keys[events.user[counts]]
        item = events.item[counts]
        seconds = events.seconds[counts]
        items = events.items
        if signs:
            items = items.including(signs.items)
            of_users = np.append(signs.users.keys, np.uint64(0))[np.maximum(signs.person, 0)]
            person = np.append(person, np.where(signs.person >= 0, of_users, scrambled(signs.person.astype(np.uint64))))
            item = np.append(item, items.positions(signs.items)[signs.item])
            seconds = np.append(seconds, signs.seconds)
        return cls(
            items=items,
            person=person.view(np.int64),
            item=item.astype(np.int32),
            seconds=seconds,
            goal_rows=int(counts.sum()),
        )

    def activity(self, night_clock: float) -> Activity:
        """Give the activity as it stood a day after a night whose newest row had that time."""
        end = night_clock + DAY
        rows = np.flatnonzero((self.seconds <= end) & (self.seconds >= end - REACH))
        if len(rows) > MOST_EVENTS:
            rows = rows[self.seconds[rows] >= np.partition(self.seconds[rows], -MOST_EVENTS)[-MOST_EVENTS]]
        person = self.person[rows]
        is_known = self.seconds[rows] > night_clock
        if is_known.any():
            earlier = self.person[(self.seconds <= night_clock) & is_among(self.person, person[is_known])]
            is_known &= is_among(person, earlier)
        activity = Activity(
            items=self.items,
            person=person,
            item=self.item[rows],
            seconds=self.seconds[rows],
            is_known=is_known,
            is_goal=rows < self.goal_rows,
        )
        return activity.in_order()


def usual_strangers(days: dict[float, Activity]) -> float:
    """Give the median day's strangers for each known person, given each day's activity under its night's clock."""
    ratios = []
    for night_clock, activity in days.items():
        is_known = activity.is_known[activity.seconds > night_clock]
        ratios.append((np.count_nonzero(~is_known) + 1) / (np.count_nonzero(is_known) + 1))
    return max(float(np.median(ratios)), FEWEST_STRANGERS)
