"""This module finds the source's old end. Rows that leave it there were purged, and others were cancelled."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ease_pipeline.core.arrays import Array
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.timeline import STRAY_SHARE

SURVIVOR_WEIGHT = 4  # A purge may spare a fifth of the old rows, such as orders that are still open.
SPARED_AT_END = 3  # Its last rows may be too few to outweigh the spared ones between them.


def _last_gone(gone: Array, survivors: Array) -> int | None:
    """Find the place up to which over four fifths have gone. Both arguments are running totals."""
    evidence = gone - SURVIVOR_WEIGHT * survivors
    return int(evidence.argmax()) if evidence.max(initial=0) > 0 else None


@dataclass(frozen=True, eq=False)
class OldEnd:
    """This says how far a purge has come. The series have only the days that it has not passed.

    Attributes:
        purged_until: The time up to which the source has dropped its rows, in seconds.
        present: The number of rows that each day has now.
        most: The most rows that each day has ever had.
    """

    purged_until: float
    present: pd.Series
    most: pd.Series

    @classmethod
    def find(cls, purged_until: float, present: dict[int, int], most: dict[int, int]) -> Self:
        """Move the old end over the whole days that have lost their rows since it was last looked for."""
        days = pd.DataFrame({"present": present, "most": most}, dtype=float).fillna(0).astype(int).sort_index()
        days = days[(days.index + 1) * DAY > purged_until + 1]
        days["most"] = days.max(axis=1)
        last = _last_gone((days.most - days.present).to_numpy().cumsum(), days.present.to_numpy().cumsum())
        if last is None:
            return cls(purged_until, days.present, days.most)
        # The last of them may be one that the purge has only begun, so its own rows decide.
        start = max(purged_until, float(days.index[last] * DAY - 1))
        return cls(start, days.present[last:], days.most[last:])

    def after(self, vanished: Array, present: Array) -> float:
        """Give the time up to which rows were purged, from the times of the entries that have gone and of all rows."""
        times, counts = np.unique(vanished[vanished > self.purged_until], return_counts=True)
        if not len(times):
            return self.purged_until
        first_day = int(times[0] // DAY)
        earlier = self.present.index < first_day
        since = max(self.purged_until, first_day * DAY - 1)
        present = np.sort(present[(present > since) & (present <= times[-1])])
        survivors = np.searchsorted(present, times, side="right") + self.present[earlier].sum()
        last = _last_gone(counts.cumsum() + (self.most - self.present)[earlier].sum(), survivors)
        if last is None:
            return self.purged_until
        return float(times[survivors <= survivors[last] + SPARED_AT_END][-1])

    @property
    def start(self) -> float:
        """Give the midnight before the source's first rows. A few stray rows do not move it."""
        totals = self.present.cumsum()
        first = totals.index[totals > STRAY_SHARE * self.present.sum()]
        first_day = first[0] if len(first) else 0
        return float(max(first_day, self.purged_until // DAY) * DAY)
