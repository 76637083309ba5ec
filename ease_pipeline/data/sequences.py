"""What R throws away: the order of each user's rows, their repeats and their baskets."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self

import numpy as np
import numpy.typing as npt

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import Matrix, entries_of, entry_rows, from_rows, row_sizes
from ease_pipeline.compute.topk.heap import position
from ease_pipeline.core.arrays import Array, EntryValues, EventPositions, Mask, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.events import Events
from ease_pipeline.data.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Habits:
    """A visit is one of a user's baskets. All but the last have one value for each entry of R."""

    count: EntryValues  # the visits that had the item
    since: EntryValues  # the user's visits after the last of those
    first_ages: EntryValues  # of the first of those, in days before the clock
    visits: Annotated[npt.NDArray[np.float32], "(users,)"]

    def of_rows(self, matrix: Matrix, rows: Positions) -> Self:
        entries = entries_of(matrix, rows)
        return type(self)(self.count[entries], self.since[entries], self.first_ages[entries], self.visits[rows])


@kernel
def _find_entries(
    rows: Array, columns: Array, starts: Array, indices: Array, entries: Array, start: int, stop: int
) -> None:
    for at in range(start, stop):
        entries[at] = position(indices, starts[rows[at]], starts[rows[at] + 1], columns[at])


@kernel
def _order_visits(
    starts: Array, order: Array, entries: Array, seconds: Array, baskets: Array, is_first: Array, start: int, stop: int
) -> None:
    """Sorts each user's stretch of `order`, and gives every row of a basket the time of its first."""
    for user in range(start, stop):
        own = order[starts[user] : starts[user + 1]]
        own[:] = own[np.argsort(entries[own], kind="mergesort")]
        if len(baskets):
            own[:] = own[np.argsort(baskets[own], kind="mergesort")]
            first = 0
            for at in range(1, len(own) + 1):
                if at == len(own) or baskets[own[at]] != baskets[own[first]] or not baskets[own[first]]:
                    seconds[own[first:at]], first = seconds[own[first:at]].min(), at
        own[:] = own[np.argsort(seconds[own], kind="mergesort")]
        for at in range(len(own)):
            is_other = len(baskets) > 0 and baskets[own[at]] != baskets[own[at - 1]]
            is_first[starts[user] + at] = at == 0 or is_other or seconds[own[at]] != seconds[own[at - 1]]


@dataclass(frozen=True, eq=False)
class Baskets:
    """In the order of their users, and then of their times. An unknown time is -inf, so it is first."""

    starts: Positions  # of each basket's entries
    entries: Positions  # of R
    users: Positions
    seconds: Annotated[npt.NDArray[np.float64], "(baskets,)"]

    @classmethod
    def of(cls, events: Events, rows: EventPositions, columns: EventPositions, matrix: Matrix) -> Self:
        """`rows` and `columns` place each event in `matrix`, or are -1. Without a basket, one time is one basket."""
        kept = np.flatnonzero((rows >= 0) & (columns >= 0) & (True if events.amount is None else events.amount > 0))
        entries = np.empty(len(kept), np.int64)
        over_ranges(
            partial(_find_entries, rows[kept], columns[kept], matrix.indptr, matrix.indices, entries), len(kept)
        )
        # A pair can have rows that count and yet no entry, as when an order was returned.
        kept, entries = kept[entries >= 0], entries[entries >= 0]
        seconds = np.full(len(kept), np.nan) if events.seconds is None else events.seconds[kept]
        seconds[np.isnan(seconds)] = -np.inf
        baskets = np.empty(0, np.int64) if events.basket is None else events.basket[kept]
        (starts, order), is_first = group(rows[kept], matrix.shape[0]), np.empty(len(kept), bool)
        over_ranges(partial(_order_visits, starts, order, entries, seconds, baskets, is_first), matrix.shape[0])
        entries, firsts = entries[order], order[is_first]
        is_distinct = is_first | (entries != np.roll(entries, 1))
        entries, edges = entries[is_distinct], np.flatnonzero(np.append(is_first[is_distinct], True))
        index = matrix.indptr.dtype if len(entries) < 2**31 else np.int64
        return cls(edges.astype(index), entries.astype(index), rows[kept[firsts]], seconds[firsts])

    @classmethod
    def of_single_items(cls, matrix: Matrix, seconds: EntryValues) -> Self:
        """Where the rows are not at hand: each entry of R, at its time, is a basket."""
        order = np.lexsort((seconds, entry_rows(matrix)))
        return cls(np.arange(matrix.nnz + 1), order, entry_rows(matrix), seconds[order].astype(float))

    def items(self, matrix: Matrix) -> Matrix:
        """Baskets × items, 0 or 1."""
        ones = np.ones(len(self.entries), np.float32)
        return from_rows(self.starts, matrix.indices[self.entries], ones, matrix.shape[1])

    def ages(self, timeline: Timeline | None) -> Array:
        """In days before the clock."""
        if timeline is None:
            return np.zeros(len(self.users), np.float32)
        return np.asarray(np.clip(timeline.clock - self.seconds, 0, timeline.span) / DAY, np.float32)

    def of_users(self, matrix: Matrix, keep: Mask) -> Self:
        """As they fit `matrix[keep]`."""
        is_kept, sizes = keep[self.users], np.diff(self.starts)
        moved = np.cumsum(np.repeat(keep, row_sizes(matrix)), dtype=self.entries.dtype) - 1
        return type(self)(
            np.append(0, np.cumsum(sizes[is_kept])),
            moved[self.entries[np.repeat(is_kept, sizes)]],
            (np.cumsum(keep, dtype=np.int32) - 1)[self.users[is_kept]],
            self.seconds[is_kept],
        )

    def habits(self, matrix: Matrix, timeline: Timeline | None) -> Habits:
        basket = np.repeat(np.arange(len(self.users), dtype=np.int32), np.diff(self.starts))
        visits = np.bincount(self.users, minlength=matrix.shape[0])
        first, last = np.full(matrix.nnz, len(self.users) - 1, np.int32), np.zeros(matrix.nnz, np.int32)
        np.minimum.at(first, self.entries, basket)
        np.maximum.at(last, self.entries, basket)
        since = np.repeat(np.cumsum(visits) - 1, row_sizes(matrix)) - last
        ages = self.ages(timeline)[first]
        count = np.bincount(self.entries, minlength=matrix.nnz)
        return Habits(*(each.astype(np.float32) for each in (count, since, ages, visits)))
