"""Business rules as the scorer takes them: arrays over one dataset's users and items."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, empty
from ease_pipeline.core.arrays import ItemGroups, ItemMask
from ease_pipeline.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class ListRules:
    k: int
    blocked: Matrix  # the items that each user must not get
    eligible: ItemMask
    categories: ItemGroups = field(default_factory=lambda: np.empty(0, np.int32))
    category_cap: int = 0
    banned: Matrix | None = None  # those of the blocked items that a user must not be shown at all

    @classmethod
    def unseen(cls, data: Dataset, k: int, exclude_seen: bool = True) -> Self:
        """No rule but that users get nothing that they have seen; without `exclude_seen`, have declined."""
        blocked = data.seen if exclude_seen else empty(*data.seen.shape) if data.declined is None else data.declined
        return cls(k, blocked, np.ones(len(data.offered), bool))
