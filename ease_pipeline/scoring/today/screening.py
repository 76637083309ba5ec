"""The latest events have passed no gate. This module picks those that count, so that a few actors can do little harm.

Anybody can make up a visitor, but not a past. So the rules lean on the people who were known before.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.kernels import kernel
from ease_pipeline.core.arrays import Array, EventPositions, EventValues, Mask
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.score_constants import VISIT_PAUSE
from ease_pipeline.data.activity import Activity
from ease_pipeline.data.visitor_keys import numbered

MOST_ITEMS = 100  # Somebody who meets more items than this within a day is taken for a crawler.
RETURN_SECONDS = 6 * 3600.0  # Before the night, somebody is known once their first event is this old.
# An item's strangers of one day are a rush if they outnumber the sum of three allowances. The first is fixed, the
# second is a multiple of what is usual for its known people, and the third of what it was allowed the day before.
FEWEST_IN_RUSH = 50
TIMES_USUAL = 10
DAILY_GROWTH = 2


@kernel
def _follow_people(
    starts: Array, order: Array, items: Array, seconds: Array, item_count: int
) -> tuple[Array, Array, Array, Array]:
    """Go through each person's events in order.

    Mark each person's first event of an item, those that begin a visit, those of people who have come back, and the
    crawlers.
    """
    is_first = np.zeros(len(items), np.bool_)
    is_arrival = np.zeros(len(items), np.bool_)
    has_returned = np.zeros(len(items), np.bool_)
    is_crawler = np.zeros(len(starts) - 1, np.bool_)
    last_person = np.full(item_count, -1, np.int32)
    last_times = np.empty(MOST_ITEMS)  # This is a ring of the times of the person's latest first events.
    for person in range(len(starts) - 1):
        previous = -np.inf
        first_seen = seconds[order[starts[person]]]
        met = 0
        for event in order[starts[person] : starts[person + 1]]:
            is_arrival[event] = seconds[event] - previous >= VISIT_PAUSE
            previous = seconds[event]
            if last_person[items[event]] == person:
                continue
            last_person[items[event]] = person
            is_first[event] = True
            has_returned[event] = seconds[event] - first_seen >= RETURN_SECONDS
            if met >= MOST_ITEMS and seconds[event] - last_times[met % MOST_ITEMS] < DAY:
                is_crawler[person] = True
            last_times[met % MOST_ITEMS] = seconds[event]
            met += 1
    return is_first, is_arrival, has_returned, is_crawler


def _median_ratio(strangers: Array, known: Array) -> float:
    """Give the strangers for each known person, at the item of the median known person."""
    items = np.flatnonzero(known)
    if not len(items):
        return np.inf
    return float(np.median(np.repeat(strangers[items] / known[items], known[items])))


def _rushes(items: EventPositions, seconds: EventValues, is_known: Mask, night_clock: float, usual: float) -> Mask:
    """Mark the strangers' events whose item has far more of them on that day than anything explains.

    Days are counted from the night's clock.
    """
    in_rush = np.zeros(len(items), bool)
    if not len(items):
        return in_rush
    first_day = np.ceil((seconds[0] - night_clock) / DAY) - 1
    last_day = np.ceil((seconds[-1] - night_clock) / DAY)
    edges = np.searchsorted(seconds, night_clock + DAY * np.arange(first_day, last_day + 1), side="right")
    earlier = np.zeros(items.max() + 1)
    for start, stop in pairwise(np.unique(edges)):
        day = slice(start, stop)
        known = np.bincount(items[day][is_known[day]], minlength=len(earlier))
        strangers = np.bincount(items[day], minlength=len(earlier)) - known
        ratio = usual
        if seconds[start] <= night_clock and strangers.max() > FEWEST_IN_RUSH:
            # Early in the activity few people have come back yet, so more strangers are usual.
            is_too_early = seconds[start] < seconds[0] + DAY
            ratio = np.inf if is_too_early else max(usual, _median_ratio(strangers, known))
        allowed = FEWEST_IN_RUSH + TIMES_USUAL * ratio * (known + 1) + DAILY_GROWTH * earlier
        is_rushed = strangers > allowed
        if is_rushed.any():
            in_rush[day] = is_rushed[items[day]] & ~is_known[day]
        earlier = np.minimum(strangers, allowed)
    return in_rush


@dataclass(frozen=True, eq=False)
class Counted:
    """These are the events that count, oldest first. Each person has at most one for an item.

    Attributes:
        event: Each one's place in the activity.
        person: A number for its person.
        item: Its position in the activity's items.
        seconds: Its time since 1970.
        is_trusted: Whether a night has judged it, or its person was known to that night.
        is_goal: Whether it is a row of the goal.
        is_arrival: Whether it began a visit.
        people: The people's numbers are below this.
        width: The number of the activity's items.
    """

    event: EventPositions
    person: EventPositions
    item: EventPositions
    seconds: EventValues
    is_trusted: Mask
    is_goal: Mask
    is_arrival: Mask
    people: int
    width: int

    @classmethod
    def of(cls, activity: Activity, night_clock: float, strangers: float) -> Self:
        """Leave out repeats, crawlers, and everybody who has been in a rush.

        Args:
            activity: It must hold an event.
            night_clock: A night has judged the events up to this time, in seconds since 1970.
            strangers: How many strangers an item usually has for each known person.
        """
        person, distinct = numbered(activity.person)
        starts, order = group(person, len(distinct))
        width = len(activity.items)
        is_first, is_arrival, has_returned, is_left_out = _follow_people(
            starts, order, activity.item, activity.seconds, width
        )

        is_judged = activity.seconds <= night_clock
        is_known = np.where(is_judged, has_returned, activity.is_known)
        events = np.flatnonzero(is_first & ~is_left_out[person])
        in_rush = _rushes(activity.item[events], activity.seconds[events], is_known[events], night_clock, strangers)
        if in_rush.any():
            is_left_out[person[events[in_rush]]] = True
            events = events[~is_left_out[person[events]]]
        return cls(
            event=events,
            person=person[events],
            item=activity.item[events],
            seconds=activity.seconds[events],
            is_trusted=(is_judged | is_known)[events],
            is_goal=activity.is_goal[events],
            is_arrival=is_arrival[events],
            people=len(distinct),
            width=width,
        )

    def __len__(self) -> int:
        return len(self.event)
