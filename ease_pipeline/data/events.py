"""Events are the source's rows in memory, held by column."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.core.arrays import Array, EventPositions, EventValues, Keys, Mask, Positions
from ease_pipeline.data.ids import Ids


def _merged(positions: EventPositions, ids: Ids, groups: Positions) -> EventPositions:
    order = ids.order
    order = order[np.bincount(positions[positions >= 0], minlength=len(ids))[order] > 0]
    present, first = np.unique(groups[order], return_index=True)
    chosen = np.zeros(len(ids) + 1, positions.dtype)
    chosen[present] = order[first]
    return np.where(positions >= 0, chosen[np.append(groups, 0)[np.maximum(positions, 0)]], positions)


@dataclass(frozen=True, eq=False)
class Cleaning:
    """This says which ids do not mean what the others do. The gate judges the rows as they are, and R is spared."""

    non_products: Ids | None = None
    crowd: Ids | None = None  # a user who stands for many people
    selves: Ids | None = None  # the items that are users too


@dataclass(frozen=True, eq=False)
class Events:
    users: Ids
    guests: Ids  # orders or sessions that have no user
    items: Ids
    user: EventPositions  # a position in `users`, or −1 − a position in `guests`
    item: EventPositions
    seconds: EventValues | None  # since 1970; NaN where unknown
    amount: EventValues | None  # NaN for a row that only counts as seen; None if every row counts 1
    basket: Array | None = None  # a hash of each row's basket, or 0
    share: float = 1.0  # of the source's users and guests, if these are a sample
    cleaning: Cleaning = Cleaning()
    revenue: EventValues | None = None  # It is read only for what the showings earned.
    written_amount: EventValues | None = None  # as the source has it, if `amount` differs because of refunds

    def __len__(self) -> int:
        return len(self.user)

    @property
    def user_keys(self) -> Keys:
        """Give the hashes that `user` indexes.

        A guest's position is negative, so guests stand at the end, in reverse.
        """
        return np.append(self.users.keys, self.guests.keys[::-1])

    def merged(self, user_groups: Positions | None, item_groups: Positions | None) -> Self:
        """Replace the ids of each group by one of them: the first in order of those that have rows."""
        user = self.user if user_groups is None else _merged(self.user, self.users, user_groups)
        return replace(
            self, user=user, item=self.item if item_groups is None else _merged(self.item, self.items, item_groups)
        )

    def with_refunds(self, is_refund: Mask) -> Self:
        """Let a refund count against its item as a return does, whatever its amount says."""
        if not is_refund.any():
            return self
        written = np.ones(len(self)) if self.amount is None else self.amount
        if (written[is_refund] <= 0).all():
            return self
        return replace(self, amount=np.where(is_refund, np.fmin(written, 0), written), written_amount=written)

    def subset(self, keep: Mask | EventPositions) -> Self:
        columns = {name: column for name, column in vars(self).items() if isinstance(column, np.ndarray)}
        rows = np.flatnonzero(keep) if keep.dtype == bool else keep.astype(np.intp)
        taken: list[Any] = in_threads(lambda column: column[rows], columns.values())
        return replace(self, **dict(zip(columns, taken, strict=True)))

    def sample(self, rows: int) -> Self:
        """Keep about that many rows, of whole users.

        The ids decide, so next week's sample has nearly the same users.
        """
        if len(self) <= rows:
            return self
        share = rows / len(self)
        return replace(self.subset((self.user_keys / 2.0**64 < share)[self.user]), share=self.share * share)

    def by_user(self) -> Self:
        """Put each user's rows together, so that datasets are built without a hop through memory for every row."""
        return self.subset(group(self.user + np.int32(len(self.guests)), len(self.users) + len(self.guests))[1])


@dataclass(frozen=True, eq=False)
class EventCounts:
    """This counts the rows of each partition in order, and those of each weighted event.

    With times, a partition is a day.
    """

    partitions: Array
    rows: Array
    by_event: dict[str, Array]
