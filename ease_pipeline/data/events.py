"""Events are the source's rows in memory, held by column."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.core.arrays import Array, EventPositions, EventValues, Keys, Mask, Positions
from ease_pipeline.data.ids import Ids

KEY_RANGE = 2.0**64  # The hashes of ids are spread evenly from 0 up to this.


def _merged(positions: EventPositions, ids: Ids, groups: Positions) -> EventPositions:
    """Replace each position by that of its group's first id with rows. A guest's negative position stays."""
    order = ids.order
    order = order[np.bincount(positions[positions >= 0], minlength=len(ids))[order] > 0]
    present, first = np.unique(groups[order], return_index=True)
    chosen = np.zeros(len(ids) + 1, positions.dtype)
    chosen[present] = order[first]
    return np.where(positions >= 0, chosen[np.append(groups, 0)[np.maximum(positions, 0)]], positions)


@dataclass(frozen=True, eq=False)
class Joins:
    """This says whose the source's rows are that have a visitor and no user.

    Attributes:
        visitors: The keys of the visitors whose rows go to a user.
        users: That user, for each of them.
        placeholders: The keys of the visitors that are not one person.
    """

    visitors: Array
    users: Ids
    placeholders: Array


@dataclass(frozen=True, eq=False)
class Cleaning:
    """This names the ids that do not mean what the others do.

    They are dealt with when R is built, so the gate still judges the rows as the source has them.

    Attributes:
        non_products: Items such as postage, whose rows are left out.
        crowd: A user who stands for many people. Each of its baskets goes to a guest.
        selves: The items that are users too, and must not be recommended to themselves.
        joins: The visitors whose rows go to a user, and those that are no person.
    """

    non_products: Ids | None = None
    crowd: Ids | None = None
    selves: Ids | None = None
    joins: Joins | None = None


@dataclass(frozen=True, eq=False)
class Events:
    """Each array has one value for each of the source's rows.

    Attributes:
        users: The ids of the users. Like those of guests and items, they may include some that have no row.
        guests: The ids of the orders or sessions that have no user.
        items: The ids of the items.
        user: A position in `users`, or −1 − a position in `guests`.
        item: A position in `items`.
        seconds: The time since 1970, with NaN where it is unknown. None without a time column.
        amount: What the row adds, with NaN where it only counts as seen. None if every row counts 1.
        basket: A hash of the row's basket, with 0 where it has none. None without a basket column.
        share: The share of the source's users and guests that these rows cover. It is below 1 in a sample.
        cleaning: The ids to deal with before R is built.
        revenue: What the row earned. None unless it was asked for, as it is to credit the showings.
        written_amount: The amount as the source has it. None unless refunds have changed `amount`.
        visitor: The key of the row's visitor, with 0 where it has none. None without a column of visitors.
    """

    users: Ids
    guests: Ids
    items: Ids
    user: EventPositions
    item: EventPositions
    seconds: EventValues | None
    amount: EventValues | None
    basket: Array | None = None
    share: float = 1.0
    cleaning: Cleaning = Cleaning()
    revenue: EventValues | None = None
    written_amount: EventValues | None = None
    visitor: Array | None = None

    def __len__(self) -> int:
        return len(self.user)

    @property
    def user_keys(self) -> Keys:
        """Give the hashes that `user` indexes.

        A guest's position is negative, so guests stand at the end, in reverse.
        """
        return np.append(self.users.keys, self.guests.keys[::-1])

    def merged(self, user_groups: Positions | None, item_groups: Positions | None) -> Self:
        """Replace the ids of each group by one of them: the first in order of those that have rows.

        Args:
            user_groups: For each of `users`, the position of the first id that equals it. None merges no users.
            item_groups: The same for `items`.
        """
        user = self.user if user_groups is None else _merged(self.user, self.users, user_groups)
        item = self.item if item_groups is None else _merged(self.item, self.items, item_groups)
        return replace(self, user=user, item=item)

    def with_refunds(self, is_refund: Mask) -> Self:
        """Let a refund count against its item as a return does, whatever its amount says."""
        if not is_refund.any():
            return self
        written = np.ones(len(self)) if self.amount is None else self.amount
        if (written[is_refund] <= 0).all():
            return self
        return replace(self, amount=np.where(is_refund, np.fmin(written, 0), written), written_amount=written)

    def subset(self, keep: Mask | EventPositions) -> Self:
        """Keep the rows that a mask marks, or those at the given positions, in that order. The ids stay."""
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
        is_sampled = self.user_keys / KEY_RANGE < share
        return replace(self.subset(is_sampled[self.user]), share=self.share * share)

    def by_user(self) -> Self:
        """Put each user's rows together, so that datasets are built without a hop through memory for every row."""
        # Adding the number of guests makes their negative positions count from 0.
        _, order = group(self.user + np.int32(len(self.guests)), len(self.users) + len(self.guests))
        return self.subset(order)


@dataclass(frozen=True, eq=False)
class EventCounts:
    """This counts the source's rows by partition.

    Attributes:
        partitions: Their numbers, sorted. With times, a partition is a day since 1970.
        rows: The usable rows of each partition.
        by_event: The same for each event that has a weight, under its name.
    """

    partitions: Array
    rows: Array
    by_event: dict[str, Array]
