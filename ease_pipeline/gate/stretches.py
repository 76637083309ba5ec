"""This module sets a stretch of days beside those before it, and says how far chance alone could have moved it."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from ease_pipeline.core.arrays import Array
from ease_pipeline.gate.days import Reading
from ease_pipeline.gate.judge import ERRORS, LEAST_ROOM, REVERSED

DAYS_COMPARED = 28
FEWEST_COMPARED = 3
USUAL_DAYS_JUDGED = 4  # A night judges its new day, and those that may still get late rows.
RECORD_ERRORS = 2
DRIFT = 0.5  # A shop's usual figure can move by this share of itself, and only many days show that it does not.
MEDIAN_TO_DEVIATION = 1.48  # A normal variable's deviation is this many times the median of its absolute values.


class Stretch(NamedTuple):
    """This is a figure over a few days in a row.

    Attributes:
        error: The value's standard error.
        earlier: The values of the stretches before it.
        users: The number of independent observations behind the value.
        earlier_errors: The standard errors of `earlier`.
    """

    value: float
    error: float
    earlier: list[float]
    users: float
    earlier_errors: list[float]

    @property
    def certain_earlier(self) -> list[float]:
        """Give the earlier values less what chance explains, so that a Sunday with three users sets no standard."""
        return [value - RECORD_ERRORS * error for value, error in zip(self.earlier, self.earlier_errors, strict=True)]


def _columns(readings: list[Reading]) -> Array:
    """Give three rows: the means, the numbers of users and the deviations."""
    return np.array([(reading.mean, reading.users, reading.deviation) for reading in readings]).T


def _running_sums(values: Array, span: int) -> Array:
    return np.convolve(values, np.ones(span))[: len(values)]


def stretch(readings: list[Reading], last: int, span: int, *, falls: bool) -> Stretch | None:
    """Measure some days in a row, or return None if there is too little to compare them with.

    Args:
        readings: One for each day, in order.
        last: The position of the stretch's last day.
        span: Its number of days.
        falls: Whether a fault lowers the figure. The value is then the share of the usual one that is lost.
    """
    means, daily_users, deviations = _columns(readings[: last + 1])
    sums = _running_sums(means * daily_users, span)
    squares = _running_sums(deviations**2 * daily_users, span)
    users = _running_sums(daily_users, span)
    ends = [*np.flatnonzero(users[:-span])[-DAYS_COMPARED:], last]
    if len(ends) <= FEWEST_COMPARED or not users[last]:
        return None
    values = sums[ends] / users[ends]
    errors = np.sqrt(squares[ends]) / users[ends]
    if falls:
        usual = np.median(values[:-1])
        if usual <= 0:
            return None
        # The usual figure may be next to nothing, and a share of it must not become a later night's limit.
        values = (1 - values / usual).clip(-REVERSED, REVERSED)
        errors = errors / usual
    return Stretch(
        value=values[-1],
        error=errors[-1],
        earlier=values[:-1].tolist(),
        users=users[last],
        earlier_errors=errors[:-1].tolist(),
    )


def error_of_taste(found: Stretch, days_judged: int) -> float:
    """Widen the error of a figure that follows what customers choose, which moves with more than their number.

    The result is such that chance passes the gate's number of errors as seldom as it would on one ordinary night.
    """
    # A day's customers share its offers and its headlines. The earlier days show how much that adds.
    surprises = np.abs(found.earlier) / np.maximum(found.earlier_errors, 1e-9)
    error = found.error * max(MEDIAN_TO_DEVIATION * np.median(surprises), 1)
    # The error is estimated from few users, and each further day is one more chance of a false alarm.
    chance = ndtr(-ERRORS) * min(USUAL_DAYS_JUDGED / days_judged, 1)
    error *= -stdtrit(max(found.users - 1, 1), chance) / ERRORS
    return float(max(error, DRIFT / np.sqrt(len(found.earlier))))


def beyond_record(readings: list[Reading], lag: int = 1) -> list[Reading]:
    """Give how far each day's share is past the highest up to `lag` days before, as a share of the room that was left.

    What comes once a month, such as a day of renewals, is then no surprise.
    """
    means, users, deviations = _columns(readings)
    certain = means - RECORD_ERRORS * deviations / np.sqrt(users.clip(1))
    records = np.maximum.accumulate(np.append(np.zeros(lag), certain))[: len(readings)]
    rooms = (1 - records).clip(LEAST_ROOM)
    return [Reading(*day) for day in zip((means - records) / rooms, users, deviations / rooms, strict=True)]
