"""The trend counts the people behind each item, each of whom fades with the age of their event."""

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.scoring.today.screening import Counted

MOST_HALVINGS = 30  # An older event counts for nothing.
# Strangers count for an item up to this multiple of what is usual for its trusted people.
TIMES_USUAL = 2


class Trend:
    """This follows the trend through time, at several half-lives at once.

    Args:
        counted: The events.
        half_lives: Each is in seconds.
        strangers: How many strangers an item usually has for each known person.
        fewest_people: An item without a row of the goal needs so many, since its id may be no product or give one
            person away.
    """

    def __init__(self, counted: Counted, half_lives: Array, strangers: float, fewest_people: int) -> None:
        self._counted = counted
        self._half_lives = half_lives
        self._strangers = strangers
        self._fewest_people = fewest_people
        self._clock = -np.inf
        self._backers = np.zeros(counted.width)
        self._of_trusted = np.zeros((len(half_lives), counted.width))
        self._of_strangers = np.zeros((len(half_lives), counted.width))

    def move_to(self, clock: float) -> None:
        """Take in the events up to that time, which must be no earlier than the last one given."""
        counted = self._counted
        unseen = slice(*np.searchsorted(counted.seconds, [self._clock, clock], side="right"))
        backers = np.where(counted.is_goal[unseen], self._fewest_people, 1)  # A row of the goal is enough by itself.
        self._backers += np.bincount(counted.item[unseen], backers, counted.width)

        oldest = max(self._clock, clock - MOST_HALVINGS * self._half_lives.max())
        new = slice(*np.searchsorted(counted.seconds, [oldest, clock], side="right"))
        items = counted.item[new]
        is_trusted = counted.is_trusted[new]
        for row, half_life in enumerate(self._half_lives):
            weights = np.exp2((counted.seconds[new] - clock) / half_life)
            for sums, is_own in ((self._of_trusted[row], is_trusted), (self._of_strangers[row], ~is_trusted)):
                sums *= np.exp2((self._clock - clock) / half_life)
                np.add.at(sums, items[is_own], weights[is_own])
        self._clock = clock

    @property
    def people(self) -> Array:
        """Give each item's people, in a row for each half-life."""
        allowed = TIMES_USUAL * self._strangers * self._of_trusted
        people = self._of_trusted + np.minimum(self._of_strangers, allowed)
        return np.asarray(people * (self._backers >= self._fewest_people))
