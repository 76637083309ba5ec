"""Anybody can make up a visitor, but not a past. So strangers count only as far as known people bear them out."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ease_pipeline.core.arrays import Array, EventPositions, Mask

# On one day, an item's strangers count up to the sum of three allowances. The first is fixed, the second is a
# multiple of what is usual for its known people, and the third of the strangers that counted for it the day before.
FREE_STRANGERS = 2
TIMES_USUAL = 3
DAILY_GROWTH = 2
# Strangers are in doubt if they exceed an item's allowance, or the whole day's, by so many. They then count only in the
# usual proportion to known people, and for no pair.
DOUBTFUL_EXCESS = 30
TIMES_USUAL_DAY = 2  # A day's allowance is this multiple of what is usual for all its known people.


@dataclass(frozen=True, eq=False)
class Credence:
    """This says how far each event is believed.

    Attributes:
        weight: What it counts in the trend, from 0 to 1.
        is_doubted: Whether it is a stranger's, among far more of them than anything explains.
    """

    weight: Array
    is_doubted: Mask

    @classmethod
    def of(cls, items: EventPositions, days: Array, is_known: Mask, usual: float) -> Self:
        """Judge each day's strangers by its known people, and by the day before.

        Args:
            items: Each event's item. No person has two events of one item.
            days: Each event's day, in ascending order. A night has judged those up to 0.
            is_known: Whether its person was known before that day.
            usual: How many strangers there usually are for each known person.
        """
        weight = np.ones(len(items), np.float32)
        is_doubted = np.zeros(len(items), bool)
        earlier = np.zeros(items.max(initial=0) + 1)
        ratio = usual
        for start, stop in pairwise([*np.flatnonzero(np.diff(days, prepend=-np.inf)), len(days)]):
            day = slice(start, stop)
            known = np.bincount(items[day][is_known[day]], minlength=len(earlier))
            strangers = np.bincount(items[day], minlength=len(earlier)) - known
            if days[start] > 0:
                ratio = usual
            found = strangers.sum() / (known.sum() + 1)
            if days[start] <= min(days[0] + 1, 0):  # Hardly anybody can have come back yet.
                earlier = strangers.astype(float)
                ratio = max(usual, found)
                continue

            allowed = FREE_STRANGERS + TIMES_USUAL * ratio * known + DAILY_GROWTH * earlier
            in_doubt = strangers > DOUBTFUL_EXCESS + allowed
            in_doubt |= strangers.sum() > DOUBTFUL_EXCESS + TIMES_USUAL_DAY * ratio * known.sum()
            counted = np.minimum(strangers, np.where(in_doubt, ratio * known, allowed))
            weight[day] = np.where(is_known[day], 1, (counted / strangers.clip(1))[items[day]])
            is_doubted[day] = in_doubt[items[day]] & ~is_known[day]
            earlier = np.maximum(counted, np.where(in_doubt, earlier, 0))
            # More and more people have come back as the activity goes on, so the day before is the best guide.
            ratio = max(usual, min(found, ratio))
        return cls(weight=weight, is_doubted=is_doubted)
