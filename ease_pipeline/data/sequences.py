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


@dataclass(frozen=True, eq=False)
class Habits:
    """Habits count visits, where a visit is one of a user's baskets.

    All fields but the last have one value for each entry of R.
    """

    count: EntryValues  # the visits that had the item
    since: EntryValues  # the user's visits after the last of those
    first_ages: EntryValues  # of the first of those, in days before the clock
    visits: Annotated[npt.NDArray[np.float32], "(users,)"]

    def of_rows(self, matrix: Matrix, rows: Positions) -> Self:
        entries = entries_of(matrix, rows)
        return type(self)(self.count[entries], self.since[entries], self.first_ages[entries], self.visits[rows])


@kernel
def _number_visits(starts: Array, entries: Array, seconds: Array, baskets: Array) -> tuple[Array, ...]:
    """Return each row's visit, and each visit's user, time and name. Its time is that of its first row."""
    visit_of, users = np.full(len(entries), -1, np.int64), np.empty(len(entries), np.int32)
    times, names, count = np.empty(len(entries)), np.empty(len(entries), np.int64), 0
    table, moments = np.full(2 * longest_row(starts) + 1, -1, np.int64), seconds.view(np.int64)
    for user in range(len(starts) - 1):
        first, size = count, 2 * (starts[user + 1] - starts[user]) + 1
        for at in range(starts[user], starts[user + 1]):
            if entries[at] < 0:
                continue
            name = baskets[at] if len(baskets) else 0
            slot = np.int64(mix(np.uint64(name if name else moments[at])) >> np.uint64(33)) * size >> 31
            visit = table[slot]
            while visit >= first and (names[visit] != name or (not name and times[visit] != seconds[at])):
                slot = (slot + 1) % size
                visit = table[slot]
            if visit < first:
                table[slot] = visit = count
                users[count], times[count], names[count], count = user, seconds[at], name, count + 1
            visit_of[at], times[visit] = visit, min(times[visit], seconds[at])
    return visit_of, users[:count], times[:count], names[:count]


def _in_time_order(visit_of: Array, users: Array, times: Array, names: Array) -> tuple[Array, Array, Array]:
    """Number each user's visits by their times, and those of one time by their names."""
    is_early = (users[1:] == users[:-1]) & (times[1:] <= times[:-1])
    theirs, order = np.flatnonzero(np.isin(users, users[1:][is_early])), np.arange(len(users))
    order[theirs] = theirs[np.lexsort((names[theirs], times[theirs], users[theirs]))]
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
                count[entry], since[entry] = count[entry] + 1, user_starts[user + 1] - 1 - basket


@dataclass(frozen=True, eq=False)
class Baskets:
    """Baskets stand in the order of their users, and then of their times.

    An unknown time is -inf, so it comes first.
    """

    starts: Positions  # of each basket's entries
    entries: Positions  # of R
    users: Positions
    seconds: Annotated[npt.NDArray[np.float64], "(baskets,)"]

    @classmethod
    def of(cls, events: Events, rows: Positions, columns: Positions, matrix: Matrix) -> Self:
        """Group the events into baskets. Where the source names no basket, one user's rows of one time make one.

        `rows` and `columns` place the events' users and items in `matrix`, or are -1.
        """
        starts, order = group((rows + np.int32(1))[events.user], matrix.shape[0] + 1)
        index = matrix.indptr.dtype if len(events) < 2**31 else np.int64

        def of_users(first: int, last: int) -> tuple[Array, ...]:
            own_starts, own = (
                starts[first + 1 : last + 2] - starts[first + 1],
                order[starts[first + 1] : starts[last + 1]],
            )
            own = own.astype(np.intp)
            # A pair can have rows that count and yet no entry, as when an order was returned.
            entries = entries_at(
                matrix, np.repeat(np.arange(first, last), np.diff(own_starts)), columns[events.item[own]]
            )
            if events.amount is not None:
                entries[~(events.amount[own] > 0)] = -1
            seconds = np.full(len(own), -np.inf) if events.seconds is None else np.fmax(events.seconds[own], -np.inf)
            names = np.empty(0, np.int64) if events.basket is None else events.basket[own]
            visits, users, times = _in_time_order(*_number_visits(own_starts, entries, seconds, names))
            keys = np.sort((visits << 32 | entries - matrix.indptr[first])[visits >= 0])
            keys = keys[np.diff(keys, prepend=-1) > 0]
            sizes = np.bincount(keys >> 32).astype(index)
            return sizes, ((keys & LOW_HALF) + matrix.indptr[first]).astype(index), users + np.int32(first), times

        pieces = over_ranges(of_users, matrix.shape[0], per_core=1 + len(events) // EVENTS_IN_PIECE)
        sizes, entries, users, seconds = map(np.concatenate, zip(*pieces, strict=True))
        return cls(np.append(0, np.cumsum(sizes)).astype(index), entries, users, seconds)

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
        is_kept, sizes = keep[self.users], np.diff(self.starts)
        moved = np.cumsum(np.repeat(keep, row_sizes(matrix)), dtype=self.entries.dtype) - 1
        return type(self)(
            np.append(0, np.cumsum(sizes[is_kept])),
            moved[self.entries[np.repeat(is_kept, sizes)]],
            (np.cumsum(keep, dtype=np.int32) - 1)[self.users[is_kept]],
            self.seconds[is_kept],
        )

    def habits(self, matrix: Matrix, timeline: Timeline | None) -> Habits:
        user_starts = np.searchsorted(self.users, np.arange(matrix.shape[0] + 1, dtype=self.users.dtype))
        count, since, first_ages = found = tuple(np.zeros(matrix.nnz, np.float32) for _ in range(3))
        baskets = (user_starts, self.starts, self.entries)
        over_ranges(partial(_count_visits, baskets, self.ages(timeline), found), matrix.shape[0], per_core=2)
        return Habits(count, since, first_ages, np.diff(user_starts).astype(np.float32))
