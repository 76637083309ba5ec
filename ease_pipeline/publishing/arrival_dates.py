"""The list `new` goes by when each item arrived. That is its first event, or when it was first found on offer.

The dates belong to no version. Whoever writes them must have taken the turn of RULING.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.postgres.database import Transaction

# At the first look, the items without any event count as new if they are at most this share of all.
MOST_UNSOLD = 0.1


def note_offered(transaction: Transaction, version: int | None = None) -> None:
    """Note the items that are on offer for the first time. Without a stock, only those of `version` count."""
    transaction.run("note_offered_items", version=version)
    transaction.run("note_stock_seen")


@dataclass(frozen=True, eq=False)
class FirstEvents:
    """These are the times of the items' earliest rows or signs of interest.

    Attributes:
        numbers: The lasting number of each item that has an event with a time.
        seconds: That time, since 1970.
    """

    numbers: Positions
    seconds: Array

    @classmethod
    def of(cls, data: Dataset, numbers: Positions) -> Self:
        """Find them. `numbers` has one for each of `data.offered`."""
        # The last place takes the signs of items that no list may hold.
        first = np.full(len(numbers) + 1, np.inf)
        if data.timeline:
            baskets = data.baskets
            # A time that is unknown says nothing, and one that lies far off counts as the nearest that is trusted.
            trusted = baskets.seconds.clip(data.timeline.clock - data.timeline.span, data.timeline.clock)
            seconds = np.where(np.isfinite(baskets.seconds), trusted, np.inf)
            np.minimum.at(first, data.matrix.indices[baskets.entries], seconds.repeat(np.diff(baskets.starts)))
        if data.signs is not None:
            np.minimum.at(first, data.offered.positions(data.signs.items)[data.signs.item], data.signs.seconds)
        dated = np.flatnonzero(np.isfinite(first[:-1]))
        return cls(numbers[dated], first[dated])

    def write(self, transaction: Transaction, version: int) -> None:
        """Bring the dates up to date, for a version that has passed the gate."""
        transaction.run("note_first_events", numbers=self.numbers.tolist(), seconds=self.seconds.tolist())
        note_offered(transaction, version)
        transaction.run("date_arrivals", most_unsold=MOST_UNSOLD)
