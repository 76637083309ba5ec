"""Anybody can make up a visitor, but not a past. So strangers count only as far as known people bear them out."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ease_pipeline.core.arrays import Array, EventPositions, EventValues, Mask

# On one day, an item's strangers count up to the sum of three allowances. The first is fixed, the second is a
# multiple of what is usual for its known people, and the third of the strangers that counted for it the day before.
FREE_STRANGERS = 2
TIMES_USUAL = 3
DAILY_GROWTH = 2
# Strangers are in doubt if they exceed an item's allowance, or the whole day's, by so many. They then count only in the
# usual proportion to known people, and for no pair.
DOUBTFUL_EXCESS = 30
TIMES_USUAL_DAY = 2  # A day's allowance is this multiple of what is usual for all its known people.
# An hour's strangers count for nothing if they outnumber this, plus a multiple of what is usual for its known people.
FEWEST_IN_BURST = 150
TIMES_USUAL_HOUR = 2
HOUR = 3600


def _in_burst(seconds: EventValues, is_known: Mask, ratio: float) -> Mask:
    """Mark the strangers' events of those hours that have far more of them than `ratio` for each known person."""
    hours = (seconds // HOUR - seconds[0] // HOUR).astype(np.intp)
    known = np.bincount(hours, is_known)
    is_burst = np.bincount(hours) - known > FEWEST_IN_BURST + TIMES_USUAL_HOUR * ratio * known
    return np.asarray(is_burst[hours] & ~is_known)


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
    def of(cls, items: EventPositions, seconds: EventValues, days: Array, is_known: Mask, usual: float) -> Self:
        """Judge each day's strangers by its known people, and by the day before.

        Args:
            items: Each event's item. No person has two events of one item.
            seconds: Each event's time.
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
            if days[start] > 0:
                ratio = usual
            is_too_early = days[start] <= min(days[0] + 1, 0)  # Hardly anybody can have come back yet.
            in_burst = _in_burst(seconds[day], is_known[day], ratio) & ~is_too_early
            known = np.bincount(items[day][is_known[day]], minlength=len(earlier))
            strangers = np.bincount(items[day][~in_burst], minlength=len(earlier)) - known
            found = strangers.sum() / (known.sum() + 1)
            if is_too_early:
                earlier = strangers.astype(float)
                ratio = max(usual, found)
                continue

            allowed = FREE_STRANGERS + TIMES_USUAL * ratio * known + DAILY_GROWTH * earlier
            in_doubt = strangers > DOUBTFUL_EXCESS + allowed
            in_doubt |= strangers.sum() > DOUBTFUL_EXCESS + TIMES_USUAL_DAY * ratio * known.sum()
            counted = np.minimum(strangers, np.where(in_doubt, ratio * known, allowed))
            weight[day] = np.where(is_known[day], 1, (counted / strangers.clip(1))[items[day]] * ~in_burst)
            is_doubted[day] = in_burst | (in_doubt[items[day]] & ~is_known[day])
            earlier = np.maximum(counted, np.where(in_doubt, earlier, 0))
            # More and more people have come back as the activity goes on, so the day before is the best guide.
            ratio = max(usual, min(found, ratio))
        return cls(weight=weight, is_doubted=is_doubted)
