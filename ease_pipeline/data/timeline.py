"""The timeline is the span of time that the data covers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.core.arrays import EventValues
from ease_pipeline.core.durations import DAY

STRAY_SHARE = 0.001  # At each end, this share of the times may be lone dates.
# One of the newest times is a lone date if it is later than the rest by this gap, and by this part of the span.
STRAY_GAP = 30 * DAY
STRAY_GAPS_IN_SPAN = 20
BUSY_QUANTILES = (0.4, 0.9)
MOST_PACES_IN_SPAN = 50  # A burst of rows, such as an import, must not make the pace tiny.


@dataclass(frozen=True)
class Timeline:
    """This is the data's own clock. Recency counts back from it, so the same data always gives the same lists.

    Attributes:
        clock: The newest time that can be trusted, in seconds since 1970.
        span: The seconds from the oldest such time to the clock. It is at least 1.
        busy_span: The seconds that half of the rows took, leaving out the oldest and the newest. None if unknown.
    """

    clock: float
    span: float
    busy_span: float | None = None

    @property
    def pace(self) -> float:
        """Give the data's time scale, in days.

        Half-lives are shares of it, so that they suit a news site as well as a film archive.
        """
        if self.busy_span is None:
            return self.span / 2 / DAY
        return max(self.busy_span, self.span / MOST_PACES_IN_SPAN) / DAY

    @classmethod
    def of(cls, seconds: EventValues, now: float) -> Self | None:
        """Find the timeline of some times. Neither the future nor a few lone dates far from the rest move it.

        Args:
            seconds: Times since 1970. Those that are not finite are unknown, and if all are, the result is None.
            now: The present, in the same unit.
        """
        known = seconds[np.isfinite(seconds)]
        if not len(known):
            return None
        past = known <= now + DAY
        if past.any() and not past.all():
            known = known[past]
        strays = min(int(len(known) * STRAY_SHARE) + 1, (len(known) - 1) // 2)
        known.partition([strays, len(known) - 1 - strays])
        start = known[strays]
        newest = known[len(known) - 1 - strays :]
        largest_gap = max(STRAY_GAP, (newest[0] - start) / STRAY_GAPS_IN_SPAN)
        clock = newest[newest <= newest[0] + largest_gap].max()
        early, late = np.quantile(known, BUSY_QUANTILES, method="lower", overwrite_input=True)
        return cls(clock=float(clock), span=float(max(clock - start, 1.0)), busy_span=float(late - early))
