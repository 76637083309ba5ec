"""The source's rows in memory, by column."""

from dataclasses import dataclass, replace
from typing import Self

from ease_pipeline.core.arrays import Array, EventPositions, EventValues, Mask
from ease_pipeline.data.ids import Ids


@dataclass(frozen=True, eq=False)
class Events:
    users: Ids
    guests: Ids  # orders or sessions that have no user
    items: Ids
    user: EventPositions  # a position in `users`, or −1 − a position in `guests`
    item: EventPositions
    seconds: EventValues | None  # since 1970; NaN where unknown
    amount: EventValues | None  # NaN for a row that only counts as seen; None if every row counts 1

    def __len__(self) -> int:
        return len(self.user)

    def subset(self, keep: Mask) -> Self:
        return replace(
            self,
            user=self.user[keep],
            item=self.item[keep],
            seconds=None if self.seconds is None else self.seconds[keep],
            amount=None if self.amount is None else self.amount[keep],
        )


@dataclass(frozen=True, eq=False)
class EventCounts:
    """For each partition, in order, its rows and those of each weighted event. With times, a partition is a day."""

    partitions: Array
    rows: Array
    by_event: dict[str, Array]
    is_whole: bool
