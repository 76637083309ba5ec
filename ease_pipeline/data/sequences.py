"""What R throws away: the order of each user's rows, their repeats and their baskets."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import numpy.typing as npt

from ease_pipeline.compute.matrices import Matrix, as_ones, entry_rows, from_entries
from ease_pipeline.core.arrays import Array, EntryValues, EventPositions, EventValues, Mask, Positions
from ease_pipeline.data.events import Events


@dataclass(frozen=True, eq=False)
class Repeats:
    """One value for each entry of R. Times are in seconds since 1970, and -inf if unknown."""

    rows: Annotated[npt.NDArray[np.int64], "(entries,)"]
    baskets: Annotated[npt.NDArray[np.int64], "(entries,): the rows, with those of one basket counted once"]
    first: EntryValues
    last: EntryValues


@dataclass(frozen=True, eq=False)
class Baskets:
    """In the order of their users, and then of their times."""

    items: Matrix  # baskets × items, 0 or 1
    users: Positions
    seconds: Annotated[npt.NDArray[np.float64], "(baskets,)"]


@dataclass(frozen=True, eq=False)
class Sequences:
    """The rows that add to an entry of R, by user, then time, then item. An unknown time is -inf, so it is first."""

    users: EventPositions
    items: EventPositions
    seconds: EventValues

    @classmethod
    def of(cls, events: Events, rows: EventPositions, columns: EventPositions, matrix: Matrix) -> Self:
        """`rows` and `columns` place each event in `matrix`, or are -1."""
        counts = (rows >= 0) & (columns >= 0) & (True if events.amount is None else events.amount > 0)
        # A pair can have rows that count and yet no entry, as when an order was returned.
        counts[counts] = np.isin(_pairs(rows[counts], columns[counts]), _pairs(entry_rows(matrix), matrix.indices))
        seconds = np.full(len(events), np.nan) if events.seconds is None else events.seconds
        rows, columns, seconds = rows[counts], columns[counts], np.nan_to_num(seconds[counts], nan=-np.inf)
        order = np.lexsort((columns, seconds, rows))
        return cls(rows[order], columns[order], seconds[order])

    def of_user(self, user: int) -> Positions:
        return self.items[slice(*np.searchsorted(self.users, [user, user + 1]))]

    def repeats(self) -> Repeats:
        pairs = _pairs(self.users, self.items)
        order = np.argsort(pairs, kind="stable")
        pairs, seconds = pairs[order], self.seconds[order]
        starts = np.flatnonzero(_changes(pairs))
        sizes = np.diff(starts, append=len(pairs))
        baskets = np.add.reduceat(_changes(pairs) | _changes(seconds), starts, dtype=np.int64)
        return Repeats(sizes, baskets, seconds[starts], seconds[starts + sizes - 1])

    def baskets(self, item_count: int) -> Baskets:
        is_first = _changes(self.users) | _changes(self.seconds)
        items = from_entries(np.cumsum(is_first) - 1, self.items, None, (int(is_first.sum()), item_count))
        return Baskets(as_ones(items), self.users[is_first], self.seconds[is_first])


def _pairs(rows: Positions, columns: Positions) -> Array:
    """One number for each pair, in the order of R's entries."""
    return np.asarray(rows.astype(np.int64) << 32 | columns)


def _changes(values: Array) -> Mask:
    """Where a value differs from the one before it."""
    return np.append(np.ones(min(len(values), 1), bool), values[1:] != values[:-1])
