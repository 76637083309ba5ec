"""A period is the days for which a page adds up what the lists earned."""

from datetime import date, timedelta
from typing import NamedTuple

from ease_pipeline.core.errors import UsageError

USUAL_DAYS = 28
LENGTHS = (7, USUAL_DAYS, 90, 365)


class Period(NamedTuple):
    """Both days belong to it. They are days of schedule.timezone."""

    first: date
    last: date

    @classmethod
    def ending(cls, last: date, days: int) -> "Period":
        days = min(days, last.toordinal())  # The calendar has no earlier day.
        return cls(last - timedelta(days=days - 1), last)


def usual_periods(counted: Period) -> dict[str, Period]:
    """Name the periods that are one click away. They end with the last day that has figures, or with a month."""
    periods = {f"{days} days": Period.ending(counted.last, days) for days in LENGTHS}
    this_month = Period(counted.last.replace(day=1), counted.last)
    end_before = this_month.first - timedelta(days=1)
    for month in (this_month, Period(end_before.replace(day=1), end_before)):
        if month.last >= counted.first:
            periods[f"{month.first:%B %Y}"] = month
    return periods | {"All": counted}


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text.strip()) if text.strip() else None
    except ValueError:
        raise UsageError(f"“{text}” is no day. Write the year, the month and the day, as in 2027-01-31.") from None


def chosen_period(first: str, last: str, counted: Period) -> Period:
    """Read the two days that somebody gave. Without a first one, the period has the usual length."""
    first_day = _day(first)
    last_day = _day(last)
    if first_day is None:
        return Period.ending(last_day or counted.last, USUAL_DAYS)
    if last_day and last_day < first_day:
        raise UsageError(f"The period would end on {last_day}, before it begins on {first_day}. Swap the two days.")
    return Period(first_day, last_day or max(counted.last, first_day))
