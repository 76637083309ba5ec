"""The trend counts the people behind each item, each of whom fades with the age of their event.

People begin their visits with other items than they go on to, such as those of an advertisement. So somebody who is
just arriving gets a trend of their own.
"""

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.scoring.today.screening import Counted

ROUNDING = 0.01  # Weights that add up to a whole number of people may fall short of it by this much.
MOST_HALVINGS = 30  # An older event counts for nothing.
# Within a half-life too, strangers count only up to this multiple of what is usual for the trusted people.
TIMES_USUAL = 10
LATER_IN_VISIT = 0.1  # For somebody who is arriving, an event that began no visit counts this much.


class Trend:
    """This follows the trend through time, at several half-lives at once.

    Args:
        counted: The events.
        half_lives: Each is in seconds.
        fewest_people: An item without a row of the goal needs so many, since its id may be no product or give one
            person away.
    """

    def __init__(self, counted: Counted, half_lives: Array, fewest_people: int) -> None:
        self._counted = counted
        self._half_lives = half_lives
        self._is_trusted = counted.is_trusted
        self._fewest_people = fewest_people
        self._clock = -np.inf
        self._backers = np.zeros(counted.width)
        # The axes are the half-life, whether the events are trusted, whether they began a visit, and the item.
        self._sums = np.zeros((len(half_lives), 2, 2, counted.width))

    def _events_after(self, time: float, clock: float) -> slice:
        return slice(*np.searchsorted(self._counted.seconds, [time, clock], side="right"))

    def move_to(self, clock: float) -> None:
        """Take in the events up to that time, which must be no earlier than the last one given."""
        counted = self._counted
        new = self._events_after(self._clock, clock)
        backers = np.where(counted.is_goal[new], self._fewest_people, 1)  # A row of the goal is enough by itself.
        self._backers += np.bincount(counted.item[new], backers * counted.credence.weight[new], counted.width)

        fresh = self._events_after(max(self._clock, clock - MOST_HALVINGS * self._half_lives.max()), clock)
        cells = (2 * self._is_trusted[fresh] + counted.is_arrival[fresh]) * counted.width + counted.item[fresh]
        for sums, half_life in zip(self._sums, self._half_lives, strict=True):
            sums *= np.exp2((self._clock - clock) / half_life)
            fading = np.exp2((counted.seconds[fresh] - clock) / half_life)
            np.add.at(sums.reshape(-1), cells, fading * counted.credence.weight[fresh])
        self._clock = clock

    def people(self, *, is_arriving: bool) -> Array:
        """Give each item's people, in a row for each half-life. `is_arriving` says that the asker is in no visit."""
        of_strangers, of_trusted = self._sums.swapaxes(0, 1)
        allowed = TIMES_USUAL * self._counted.strangers * of_trusted.sum(axis=1)
        people = of_trusted.sum(axis=1) + np.minimum(of_strangers.sum(axis=1), allowed)
        if is_arriving:
            arrivals = of_trusted[:, 1] + np.minimum(of_strangers[:, 1], allowed)
            people = LATER_IN_VISIT * people + (1 - LATER_IN_VISIT) * arrivals
        return np.asarray(people * (self._backers > self._fewest_people - ROUNDING))
