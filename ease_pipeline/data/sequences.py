"""This module recovers what R throws away: the order of each user's rows, their repeats and their baskets."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

import numpy as np
import numpy.typing as npt

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.hashing import mix
from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, entries_at, entries_of, from_rows, longest_row, row_sizes
from ease_pipeline.compute.topk.heap import LOW_HALF
from ease_pipeline.core.arrays import Array, EntryValues, Mask, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.aggregation import EVENTS_IN_PIECE
from ease_pipeline.data.events import Events
from ease_pipeline.data.timeline import Timeline

HASH_BITS = 31  # So many of a hash's bits choose its slot. Times the size of a table, they still fit int64.


@dataclass(frozen=True, eq=False)
class Habits:
    """Habits count visits, where a visit is one of a user's baskets.

    Attributes:
        count: For each entry of R, the visits that had the item.
        since: For each entry, the user's visits after the last of those.
        first_ages: For each entry, the age of the first of those, in days before the clock.
        visits: For each row of R, all its visits.
    """

    count: EntryValues
    since: EntryValues
    first_ages: EntryValues
    visits: Annotated[npt.NDArray[np.float32], "(users,)"]

    def of_rows(self, matrix: Matrix, rows: Positions) -> Self:
        """Keep some users' habits, to fit `matrix[rows]`."""
        entries = entries_of(matrix, rows)
        return type(self)(
            count=self.count[entries],
            since=self.since[entries],
            first_ages=self.first_ages[entries],
            visits=self.visits[rows],
        )


@kernel
def _number_visits(starts: Array, entries: Array, seconds: Array, baskets: Array) -> tuple[Array, ...]:
    """Return each row's visit, and each visit's user, time and name. Its time is that of its first row.

    A visit's name is the hash of its basket. Rows without a basket have the name 0, and are grouped by their time.
    """
    visit_of = np.full(len(entries), -1, np.int64)
    users = np.empty(len(entries), np.int32)
    times = np.empty(len(entries))
    names = np.empty(len(entries), np.int64)
    count = 0
    time_bits = seconds.view(np.int64)
    # This hash table of visits is never cleared. A slot counts as free if its visit is older than the user's first.
    table = np.full(2 * longest_row(starts) + 1, -1, np.int64)
    for user in range(len(starts) - 1):
        first = count
        size = 2 * (starts[user + 1] - starts[user]) + 1
        for at in range(starts[user], starts[user + 1]):
            if entries[at] < 0:
                continue
            name = baskets[at] if len(baskets) else 0
            hashed = np.int64(mix(np.uint64(name if name else time_bits[at])) >> np.uint64(64 - HASH_BITS))
            slot = (hashed * size) >> HASH_BITS  # This scales the hash to the table without a division.
            visit = table[slot]
            while visit >= first and (names[visit] != name or (not name and times[visit] != seconds[at])):
                slot = (slot + 1) % size
                visit = table[slot]
            if visit < first:
                visit = count
                count += 1
                table[slot] = visit
                users[visit] = user
                times[visit] = seconds[at]
                names[visit] = name
            visit_of[at] = visit
            times[visit] = min(times[visit], seconds[at])
    return visit_of, users[:count], times[:count], names[:count]


def _in_time_order(visit_of: Array, users: Array, times: Array, names: Array) -> tuple[Array, Array, Array]:
    """Number each user's visits by their times, and those of one time by their names."""
    is_early = (users[1:] == users[:-1]) & (times[1:] <= times[:-1])
    # Only the visits of users who have one out of order need sorting.
    unsorted = np.flatnonzero(np.isin(users, users[1:][is_early]))
    order = np.arange(len(users))
    order[unsorted] = unsorted[np.lexsort((names[unsorted], times[unsorted], users[unsorted]))]
    numbers = np.full(len(users) + 1, -1)
    numbers[order] = np.arange(len(users))
    return numbers[visit_of], users.copy(), times[order]


@kernel
def _count_visits(
    baskets: tuple[Array, Array, Array], ages: Array, habits: tuple[Array, ...], start: int, stop: int
) -> None:
    user_starts, starts, entries = baskets
    count, since, first_ages = habits
    for user in range(start, stop):
        for basket in range(user_starts[user], user_starts[user + 1]):
            for entry in entries[starts[basket] : starts[basket + 1]]:
                first_ages[entry] = first_ages[entry] if count[entry] else ages[basket]
                count[entry] += 1
                since[entry] = user_starts[user + 1] - 1 - basket


@dataclass(frozen=True, eq=False)
class Baskets:
    """Baskets stand in the order of their users, and then of their times.

    Attributes:
        starts: Where each basket begins in `entries`, and then where the last ends.
        entries: The entries of R that the baskets hold.
        users: Each basket's row of R.
        seconds: Each basket's time since 1970. An unknown time is -inf, so it comes first.
    """

    starts: Positions
    entries: Positions
    users: Positions
    seconds: Annotated[npt.NDArray[np.float64], "(baskets,)"]

    @classmethod
    def of(cls, events: Events, rows: Positions, columns: Positions, matrix: Matrix) -> Self:
        """Group the events into baskets. Where the source names no basket, one user's rows of one time make one.

        Args:
            events: The cleaned rows of the source.
            rows: The row of `matrix` for each value of `events.user`, or -1.
            columns: The column of `matrix` for each of `events.items`, or -1.
            matrix: R.
        """
        # Group 0 takes the events of users who have no row, so the events of row r are group r + 1.
        starts, order = group((rows + np.int32(1))[events.user], matrix.shape[0] + 1)
        row_starts = starts[1:]
        index = matrix.indptr.dtype if len(events) <= np.iinfo(np.int32).max else np.int64

        def of_users(first: int, last: int) -> tuple[Array, ...]:
            own_starts = row_starts[first : last + 1] - row_starts[first]
            own = order[row_starts[first] : row_starts[last]].astype(np.intp)
            # A pair can have rows that count and yet no entry, as when an order was returned.
            entries = entries_at(
                matrix, np.repeat(np.arange(first, last), np.diff(own_starts)), columns[events.item[own]]
            )
            if events.amount is not None:
                entries[~(events.amount[own] > 0)] = -1
            # fmax turns the NaN of an unknown time into -inf.
            seconds = np.full(len(own), -np.inf) if events.seconds is None else np.fmax(events.seconds[own], -np.inf)
            names = np.empty(0, np.int64) if events.basket is None else events.basket[own]
            visits, users, times = _in_time_order(*_number_visits(own_starts, entries, seconds, names))
            # With the visit in the high half and the entry in the low half, one sort orders by both.
            first_entry = matrix.indptr[first]
            keys = np.sort(((visits << 32) | (entries - first_entry))[visits >= 0])
            keys = keys[np.diff(keys, prepend=-1) > 0]  # A basket holds each item once.
            sizes = np.bincount(keys >> 32).astype(index)
            held = ((keys & LOW_HALF) + first_entry).astype(index)
            return sizes, held, users + np.int32(first), times

        pieces = over_ranges(of_users, matrix.shape[0], per_core=1 + len(events) // EVENTS_IN_PIECE)
        sizes, entries, users, seconds = map(np.concatenate, zip(*pieces, strict=True))
        return cls(starts=np.append(0, np.cumsum(sizes)).astype(index), entries=entries, users=users, seconds=seconds)

    def items(self, matrix: Matrix) -> Matrix:
        """Make a 0/1 matrix of baskets × items."""
        ones = np.ones(len(self.entries), np.float32)
        return from_rows(self.starts, matrix.indices[self.entries], ones, matrix.shape[1])

    def ages(self, timeline: Timeline | None) -> Array:
        """Give each basket's age, in days before the clock."""
        if timeline is None:
            return np.zeros(len(self.users), np.float32)
        return np.asarray(np.clip(timeline.clock - self.seconds, 0, timeline.span) / DAY, np.float32)

    def of_users(self, matrix: Matrix, keep: Mask) -> Self:
        """Keep some users' baskets, renumbered to fit `matrix[keep]`."""
        is_kept = keep[self.users]
        sizes = np.diff(self.starts)
        moved = np.cumsum(np.repeat(keep, row_sizes(matrix)), dtype=self.entries.dtype) - 1
        return type(self)(
            starts=np.append(0, np.cumsum(sizes[is_kept])),
            entries=moved[self.entries[np.repeat(is_kept, sizes)]],
            users=(np.cumsum(keep, dtype=np.int32) - 1)[self.users[is_kept]],
            seconds=self.seconds[is_kept],
        )

    def habits(self, matrix: Matrix, timeline: Timeline | None) -> Habits:
        user_starts = np.searchsorted(self.users, np.arange(matrix.shape[0] + 1, dtype=self.users.dtype))
        habits = Habits(
            count=np.zeros(matrix.nnz, np.float32),
            since=np.zeros(matrix.nnz, np.float32),
            first_ages=np.zeros(matrix.nnz, np.float32),
            visits=np.diff(user_starts).astype(np.float32),
        )
        baskets = (user_starts, self.starts, self.entries)
        to_fill = (habits.count, habits.since, habits.first_ages)
        over_ranges(partial(_count_visits, baskets, self.ages(timeline), to_fill), matrix.shape[0], per_core=2)
        return habits
