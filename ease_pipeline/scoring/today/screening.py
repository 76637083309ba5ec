"""The latest events have passed no gate. This module picks those that count, so that few people can do little harm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.kernels import kernel
from ease_pipeline.core.arrays import Array, EventPositions, EventValues, Mask
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.score_constants import VISIT_PAUSE
from ease_pipeline.data.activity import Activity
from ease_pipeline.data.visitor_keys import numbered
from ease_pipeline.scoring.today.strangers import Credence

MOST_ITEMS = 100  # Somebody who meets more items than this within a day is taken for a crawler.


@kernel
def _follow_people(
    starts: Array, order: Array, items: Array, seconds: Array, item_count: int
) -> tuple[Array, Array, Array, Array]:
    """Go through each person's events in order.

    Mark each person's first event of an item, those that begin a visit, and the crawlers. Also give the time of each
    person's first event.
    """
    is_first = np.zeros(len(items), np.bool_)
    is_arrival = np.zeros(len(items), np.bool_)
    first_seen = np.empty(len(starts) - 1)
    is_crawler = np.zeros(len(starts) - 1, np.bool_)
    last_person = np.full(item_count, -1, np.int32)
    last_times = np.empty(MOST_ITEMS)  # This is a ring of the times of the person's latest first events.
    for person in range(len(starts) - 1):
        previous = -np.inf
        first_seen[person] = seconds[order[starts[person]]]
        met = 0
        for event in order[starts[person] : starts[person + 1]]:
            is_arrival[event] = seconds[event] - previous >= VISIT_PAUSE
            previous = seconds[event]
            if last_person[items[event]] == person:
                continue
            last_person[items[event]] = person
            is_first[event] = True
            if met >= MOST_ITEMS and seconds[event] - last_times[met % MOST_ITEMS] < DAY:
                is_crawler[person] = True
            last_times[met % MOST_ITEMS] = seconds[event]
            met += 1
    return is_first, is_arrival, is_crawler, first_seen


def _days(seconds: Array, night_clock: float) -> Array:
    return np.asarray(np.ceil((seconds - night_clock) / DAY), np.int32)


@dataclass(frozen=True, eq=False)
class Counted:
    """These are the events that count, oldest first. Each person has at most one for an item.

    Attributes:
        event: Each one's place in the activity.
        person: A number for its person.
        item: Its position in the activity's items.
        seconds: Its time since 1970.
        day: Its day. Days end at the time of the night's newest row, which is the end of the day 0.
        is_known: Whether its person was known before that day.
        credence: How far it is believed.
        is_goal: Whether it is a row of the goal.
        is_arrival: Whether it began a visit.
        strangers: How many strangers there usually are for each known person.
        people: The people's numbers are below this.
        width: The number of the activity's items.
    """

    event: EventPositions
    person: EventPositions
    item: EventPositions
    seconds: EventValues
    day: Array
    is_known: Mask
    credence: Credence
    is_goal: Mask
    is_arrival: Mask
    strangers: float
    people: int
    width: int

    @classmethod
    def of(cls, activity: Activity, night_clock: float, strangers: float) -> Self:
        """Leave out repeats and crawlers, and weigh the strangers.

        Args:
            activity: It must hold an event.
            night_clock: A night has judged the events up to this time, in seconds since 1970.
            strangers: How many strangers an item usually has for each known person.
        """
        person, distinct = numbered(activity.person)
        starts, order = group(person, len(distinct))
        width = len(activity.items)
        is_first, is_arrival, is_crawler, first_seen = _follow_people(
            starts, order, activity.item, activity.seconds, width
        )
        events = np.flatnonzero(is_first & ~is_crawler[person])
        person = person[events]
        item = activity.item[events]
        seconds = activity.seconds[events]
        day = _days(seconds, night_clock)
        # The live version knows everybody from before the night, so those days go by the activity itself.
        is_known = np.where(day > 0, activity.is_known[events], _days(first_seen, night_clock)[person] < day)
        return cls(
            event=events,
            person=person,
            item=item,
            seconds=seconds,
            day=day,
            is_known=is_known,
            credence=Credence.of(item, seconds, day, is_known, strangers),
            is_goal=activity.is_goal[events],
            is_arrival=is_arrival[events],
            strangers=strangers,
            people=len(distinct),
            width=width,
        )

    @property
    def is_trusted(self) -> Mask:
        """Mark the events of known people, and those of strangers that a night has passed and that are in no doubt."""
        return np.asarray(self.is_known | ((self.day <= 0) & ~self.credence.is_doubted))

    def __len__(self) -> int:
        return len(self.event)
