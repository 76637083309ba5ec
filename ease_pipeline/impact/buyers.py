"""This module lets guests stand beside users, so that an experiment which splits visitors can add up their rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.streams.kept import NO_VISITOR
from ease_pipeline.impact.takings import NO_ID, Takings


class Buyers:
    """These are the source's users, and after them each visitor who has a row without a user.

    Attributes:
        takings: The same rows, in which each buyer is a user. The ids of those users mean nothing.
    """

    def __init__(self, takings: Takings) -> None:
        self._users = takings.users
        rows = np.flatnonzero(takings.guest != NO_VISITOR)
        keys, guests = np.unique(takings.guest[rows], return_inverse=True)
        self._guests = Ids.of(BIGINT, pa.array(keys))
        buyer = takings.user.copy()
        buyer[rows] = len(self._users) + guests
        numbers = Ids.of(BIGINT, pa.array(np.arange(len(self._users) + len(keys))))
        self.takings = replace(takings, users=numbers, user=buyer)

    def of_users(self, ids: list[str]) -> Positions:
        """Give each user's position among the buyers, or NO_ID."""
        return self._users.positions(Ids.of(self._users.type_name, ids))

    def of_guests(self, keys: Array) -> Positions:
        """Give each visitor's position among the buyers, or NO_ID."""
        guests = self._guests.positions(Ids.of(BIGINT, pa.array(keys, pa.int64())))
        return np.where(guests == NO_ID, NO_ID, len(self._users) + guests)
