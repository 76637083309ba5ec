"""This module samples the source's rows by their hashes, so that the same rows can be looked for in a later source."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel

from ease_pipeline.compute.hashing import mix, scrambled
from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.core.arrays import Array, EventPositions, Keys, Mask
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.events import Events
from ease_pipeline.gate.profiles.packed import Packed

UNDATED = np.iinfo(np.int32).min
SAMPLED_ROWS = 3000
# The rows that share a user, an item and a day. `user` is a hash too, so that an erasure can find them.
SAMPLED = np.dtype([("key", "<u4"), ("user", "<u4"), ("day", "<i4"), ("rows", "<u4"), ("amount", "<f4")])
ITEMS_REMEMBERED = 2000
ITEM_PAST = np.dtype([("key", "<u4"), ("rows", "<u4"), ("last_day", "<i4")])


class RowSample(BaseModel):
    ceiling: int
    first_day: int
    entries: Annotated[Array, Packed(SAMPLED)]  # by key


@kernel
def _days_and_keys(
    user: Array,
    item: Array,
    seconds: Array,
    user_keys: Array,
    item_keys: Array,
    days: Array,
    keys: Array,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        days[row] = np.floor(seconds[row] / DAY) if len(seconds) and not np.isnan(seconds[row]) else UNDATED
        keys[row] = mix(mix(user_keys[user[row]] * np.uint64(3) + item_keys[item[row]]) + np.uint64(days[row]))


@dataclass(frozen=True, eq=False)
class SourceRows:
    """These are tonight's rows, each with its day since 1970 and a hash of its user, item and day."""

    events: Events
    days: EventPositions
    keys: Keys
    user_keys: Keys  # indexed by `events.user`

    @classmethod
    def of(cls, events: Events) -> Self:
        days, keys = np.empty(len(events), np.int32), np.empty(len(events), np.uint64)
        user_keys = np.append(events.users.keys, scrambled(events.guests.keys)[::-1])
        seconds = np.empty(0) if events.seconds is None else events.seconds
        arguments = (events.user, events.item, seconds, user_keys, events.items.keys, days, keys)
        over_ranges(partial(_days_and_keys, *arguments), len(events), per_core=1)
        return cls(events, days, keys, user_keys)

    @cached_property
    def by_day(self) -> tuple[Array, Array]:
        """Return the days that have rows, in order, and how many each has."""
        dated = self.days[self.days != UNDATED]
        first = dated.min() if len(dated) else 0
        counts = np.bincount(dated - first)
        return np.flatnonzero(counts) + first, counts[counts > 0]

    def under(self, ceiling: int, first_day: int) -> Array:
        """Return a record for each hash up to the ceiling, from `first_day` on."""
        chosen = np.flatnonzero(self.keys <= np.uint64(ceiling))
        chosen = chosen[self.days[chosen] >= first_day]
        keys, first, group = np.unique(self.keys[chosen].astype(np.uint32), return_index=True, return_inverse=True)
        amounts = np.ones(len(chosen)) if self.events.amount is None else np.nan_to_num(self.events.amount[chosen])
        entries = np.empty(len(keys), SAMPLED)
        entries["key"], entries["day"] = keys, self.days[chosen[first]]
        entries["user"] = self.user_keys[self.events.user[chosen[first]]].astype(np.uint32)
        entries["rows"], entries["amount"] = np.bincount(group), np.bincount(group, amounts)
        return entries

    def sample(self, first_day: int = UNDATED) -> RowSample:
        rows = max(int(np.count_nonzero(self.days >= first_day)), SAMPLED_ROWS)
        ceiling = (2**64 - 1) * SAMPLED_ROWS // rows
        return RowSample(ceiling=ceiling, first_day=first_day, entries=self.under(ceiling, first_day))

    def rows_by_item(self, chosen: Mask) -> Array:
        return np.bincount(self.events.item[chosen], minlength=len(self.events.items))

    def item_pasts(self, day: int) -> Array:
        """Count the rows that each of the commonest items has before that day."""
        before = (self.days != UNDATED) & (self.days < day)
        rows, last_days = self.rows_by_item(before), np.full(len(self.events.items), UNDATED, np.int32)
        np.maximum.at(last_days, self.events.item[before], self.days[before])
        items = np.argsort(-rows, kind="stable")[: min(ITEMS_REMEMBERED, np.count_nonzero(rows))]
        pasts = np.empty(len(items), ITEM_PAST)
        pasts["key"] = self.events.items.keys[items].astype(np.uint32)
        pasts["rows"], pasts["last_day"] = rows[items], last_days[items]
        return pasts
