"""The scorer takes business rules as arrays over one dataset's users and items."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, empty
from ease_pipeline.compute.topk.lists import Lists, Ranking
from ease_pipeline.core.arrays import ItemMask, ItemValues, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.caps import Caps

NEW_ITEMS_OFFERED = 5  # One user is offered at most this many items without rows, while there are enough others.


@dataclass(frozen=True, eq=False)
class ListRules:
    """These rules say what a list may hold.

    Items are numbered as in `Dataset.offered`: first the known items, which have rows, and then the new ones.

    Attributes:
        k: The length of a list.
        blocked: A matrix of users × items, with an entry for each item that the user must not get.
        eligible: For each item, known or new, whether anybody may get it.
        caps: The limits on categories and families, or None if there are none.
        boost: A factor on the score of each item, known or new. None means 1 for all.
        banned: Those of the blocked items that a user must not be shown at all, not even as a reason.
        reminders: The most entries of a list that its user has viewed or saved, and not had. None sets no limit.
    """

    k: int
    blocked: Matrix
    eligible: ItemMask
    caps: Caps | None = None
    boost: ItemValues | None = None
    banned: Matrix | None = None
    reminders: int | None = None

    @classmethod
    def unseen(cls, data: Dataset, k: int, exclude_seen: bool = True) -> Self:
        """Make rules that only keep users from what they have seen.

        Args:
            k: The length of a list.
            exclude_seen: If False, users are kept only from what they have returned or disliked.
        """
        if exclude_seen:
            blocked = data.seen
        elif data.declined is not None:
            blocked = data.declined
        else:
            blocked = empty(*data.seen.shape)
        return cls(k=k, blocked=blocked, eligible=np.ones(len(data.offered), bool))

    def places_for_new_items(self, known: int) -> int:
        """Say how many new items a list may hold, where the first `known` items have rows.

        If most of what is on offer is new, as where each thing is sold once, they get the places that would stay empty.
        """
        with_rows = int(self.eligible[:known].sum())
        is_mostly_new = self.eligible[known:].sum() > with_rows
        return max(NEW_ITEMS_OFFERED, self.k - with_rows) if is_mostly_new else NEW_ITEMS_OFFERED

    def boosted(self, values: ItemValues) -> ItemValues:
        """Multiply each item's value by its boost. `values` may stop before the new items."""
        return values if self.boost is None else values * self.boost[: len(values)]

    def all_boosts(self) -> ItemValues:
        """Give the boost of every item, known or new. It is 1 for an item that has none."""
        return self.boosted(np.ones(len(self.eligible), np.float32))

    def ranked(self, rank: Callable[[Positions | slice, Ranking], Lists], ranking: Ranking) -> Lists:
        """Rank all rows, under the caps if there are any.

        Args:
            rank: A function that ranks the given rows. Under caps it may be asked again for some of them.
            ranking: The length of the lists, the eligible items, and their scale and bias.
        """
        if self.caps:
            return self.caps.ranked(rank, ranking)
        return rank(slice(None), ranking)
