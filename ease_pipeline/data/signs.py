"""Signs of interest are the rows of the further kinds of event, such as views and carts, held by column."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ease_pipeline.compute.hashing import scrambled
from ease_pipeline.core.arrays import Array, EventPositions, EventValues, Mask
from ease_pipeline.data.events import KEY_RANGE
from ease_pipeline.data.ids import Ids


@dataclass(frozen=True, eq=False)
class Signs:
    """Each array has one value for each event. Visitors have joined their users, and crawlers are left out.

    The order of the rows means nothing, and nor does that of the ids.

    Attributes:
        kinds: The names of the kinds, sorted. A kind may have no rows.
        users: The ids of the users, each once, and spelled as the source spells them if it has them.
        items: The same for the items. Both may include ids that have no row.
        person: A position in `users`, or −1 − a number that stands for a visitor who has no user.
        item: A position in `items`.
        kind: A position in `kinds`, in one byte.
        seconds: The time since 1970. It is always known, and never after `clock`.
        clock: The newest time that can be trusted, in the source or in any kind. Ages count back from it.
        visitor_share: The share of the visitors whose rows are here. All users' rows are.
    """

    kinds: list[str]
    users: Ids
    items: Ids
    person: EventPositions
    item: EventPositions
    kind: Array
    seconds: EventValues
    clock: float
    visitor_share: float = 1.0

    def __len__(self) -> int:
        return len(self.person)

    def subset(self, keep: Mask) -> Self:
        """Keep the rows that a mask marks. The ids stay."""
        rows = np.flatnonzero(keep)
        return replace(
            self, person=self.person[rows], item=self.item[rows], kind=self.kind[rows], seconds=self.seconds[rows]
        )

    def before(self, cutoff: float) -> Self:
        """Give the signs as they were at a time, in seconds since 1970."""
        return replace(self.subset(self.seconds < cutoff), clock=cutoff)

    def of_sample(self, share: float) -> Self:
        """Keep the users that `Events.sample` keeps for that share, and no larger a share of the visitors."""
        if share == 1:
            return self
        is_sampled_user = np.append(self.users.keys / KEY_RANGE < share, False)
        visitor_keys = scrambled(self.person.astype(np.uint64))
        is_sampled_visitor = visitor_keys / KEY_RANGE < share / self.visitor_share
        keep = np.where(self.person >= 0, is_sampled_user[np.maximum(self.person, 0)], is_sampled_visitor)
        return replace(self.subset(keep), visitor_share=min(self.visitor_share / share, 1.0))

    def without_items(self, items: Ids) -> Self:
        return self.subset((items.positions(self.items) < 0)[self.item])

    def of_kinds(self, names: Collection[str]) -> Self:
        return self.subset(np.isin(self.kinds, list(names))[self.kind])

    def has_people(self, count: int) -> Mask:
        """Mark the items for which at least so many people have an event."""
        items = self.item
        if count > 1:
            pairs = np.unique(items.astype(np.int64) << 32 | self.person.astype(np.uint32))
            items = (pairs >> 32).astype(np.int32)
        return np.asarray(np.bincount(items, minlength=len(self.items)) >= count)
