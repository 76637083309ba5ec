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

NEW_ITEMS_OFFERED = 5  # One user is offered at most this many, while there are enough others.


@dataclass(frozen=True, eq=False)
class ListRules:
    k: int
    blocked: Matrix  # the items that each user must not get
    eligible: ItemMask
    caps: Caps | None = None
    boost: ItemValues | None = None
    banned: Matrix | None = None  # those of the blocked items that a user must not be shown at all

    @classmethod
    def unseen(cls, data: Dataset, k: int, exclude_seen: bool = True) -> Self:
        """Make rules that only keep users from what they have seen, or without `exclude_seen` from what they have
        declined.
        """
        blocked = data.seen if exclude_seen else empty(*data.seen.shape) if data.declined is None else data.declined
        return cls(k, blocked, np.ones(len(data.offered), bool))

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

    def ranked(self, rank: Callable[[Positions | slice, Ranking], Lists], ranking: Ranking) -> Lists:
        return self.caps.ranked(rank, ranking) if self.caps else rank(slice(None), ranking)
