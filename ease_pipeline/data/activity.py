"""The activity is everybody's latest events, of every kind that counts. Today's terms are worked out from it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ease_pipeline.core.arrays import Array, EventPositions, EventValues, Mask
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.ids import Ids

# The activity reaches back so many seconds from its newest event, and holds at most so many events.
REACH = 28 * DAY
MOST_EVENTS = 500_000


@dataclass(frozen=True, eq=False)
class Activity:
    """Each array has one value for each event, and the oldest comes first. No event counts against its item.

    Attributes:
        items: The ids of the items, in their comparable form. Some may have no event.
        person: A 64-bit key of the user, or else of the visitor or the guest.
        item: A position in `items`.
        seconds: The time since 1970.
        is_known: Whether the live version knows the person. It matters only for events after that version's rows.
        is_goal: Whether it is a row of the goal, and no sign of interest.
    """

    items: Ids
    person: Array
    item: EventPositions
    seconds: EventValues
    is_known: Mask
    is_goal: Mask

    def __len__(self) -> int:
        return len(self.seconds)

    def subset(self, keep: Mask | EventPositions | slice) -> Self:
        return replace(
            self,
            person=self.person[keep],
            item=self.item[keep],
            seconds=self.seconds[keep],
            is_known=self.is_known[keep],
            is_goal=self.is_goal[keep],
        )

    def in_order(self) -> Self:
        """Sort the events by time. The ids break ties, so that the order in which they were read does not matter."""
        return self.subset(np.lexsort((~self.is_goal, self.items.keys[self.item], self.person, self.seconds)))

    def including(self, more: "Activity") -> Self:
        """Add further events, which may come in any order."""
        if not len(more):
            return self
        items = self.items.including(more.items)
        if len(items) == len(self.items):
            items = self.items  # It has worked its keys out already.
        both = replace(
            self,
            items=items,
            person=np.append(self.person, more.person),
            item=np.append(self.item, items.positions(more.items)[more.item]),
            seconds=np.append(self.seconds, more.seconds),
            is_known=np.append(self.is_known, more.is_known),
            is_goal=np.append(self.is_goal, more.is_goal),
        )
        # Nearly all events are older than every new one, and stay where they are.
        moved = slice(int(np.searchsorted(self.seconds, more.seconds.min())), None)
        tail = both.subset(moved).in_order()
        both.person[moved] = tail.person
        both.item[moved] = tail.item
        both.seconds[moved] = tail.seconds
        both.is_known[moved] = tail.is_known
        both.is_goal[moved] = tail.is_goal
        return both

    def within_reach(self) -> Self:
        """Keep only the events that count."""
        if not len(self):
            return self
        oldest = int(np.searchsorted(self.seconds, self.seconds[-1] - REACH))
        return self.subset(slice(max(oldest, len(self) - MOST_EVENTS), None))
