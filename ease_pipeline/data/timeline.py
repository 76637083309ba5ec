"""The timeline is the span of time that the data covers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.core.arrays import EventValues
from ease_pipeline.core.durations import DAY

STRAY_SHARE = 0.001
STRAY_GAP = 30 * DAY
BUSY_QUANTILES = (0.4, 0.9)


@dataclass(frozen=True)
class Timeline:
    """This is the data's own clock. Recency counts back from it, so the same data always gives the same lists."""

    clock: float
    span: float
    busy_span: float | None = None  # the time that half of the rows took, leaving out the oldest and the newest

    @property
    def pace(self) -> float:
        """Give the data's time scale, in days.

        Half-lives are shares of it, so that they suit a news site as well as a film archive.
        """
        return max(self.busy_span or 0.0, self.span / 50 if self.busy_span is not None else self.span / 2) / DAY

    @classmethod
    def of(cls, seconds: EventValues, now: float) -> Self | None:
        """Find the timeline of some times. Neither the future nor a few lone dates far from the rest move it."""
        known = seconds[np.isfinite(seconds)]
        if not len(known):
            return None
        if (past := known <= now + DAY).any() and not past.all():
            known = known[past]
        strays = min(int(len(known) * STRAY_SHARE) + 1, (len(known) - 1) // 2)
        known.partition([strays, len(known) - 1 - strays])
        start, newest = known[strays], known[len(known) - 1 - strays :]
        clock = newest[newest <= newest[0] + max(STRAY_GAP, (newest[0] - start) / 20)].max()
        early, late = np.quantile(known, BUSY_QUANTILES, method="lower", overwrite_input=True)
        return cls(float(clock), float(max(clock - start, 1.0)), float(late - early))
