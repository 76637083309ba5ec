"""This module divides the log into the shop's days, and counts each day's showings, clicks and credit.

A day keeps the bounds that it first got. So an edit of schedule.timezone moves no figure, and holds for later days.
"""

import logging
from bisect import bisect_right
from collections import Counter
from datetime import date, datetime, timedelta
from typing import NamedTuple

from ease_pipeline.core.zones import local_day, midnight
from ease_pipeline.impact.log import NewShowings
from ease_pipeline.postgres.database import Transaction

log = logging.getLogger(__name__)

ONE_DAY = timedelta(days=1)
QUARTER_HOUR = timedelta(minutes=15)


class Day(NamedTuple):
    start: datetime
    stop: datetime
    date: date


class Calendar:
    """The calendar holds the days that have had a showing, in order."""

    def __init__(self, transaction: Transaction) -> None:
        rows = transaction.rows("counted_days")
        self._days = sorted({Day(row["starts_at"], row["ends_at"], row["day"]) for row in rows})
        self.is_final = {(row["day"], row["placement"]): row["is_final"] for row in rows}

    def _place(self, moment: datetime) -> int:
        return bisect_right(self._days, moment, key=lambda day: day.start)

    def find(self, moment: datetime) -> Day | None:
        place = self._place(moment)
        return self._days[place - 1] if place and moment < self._days[place - 1].stop else None

    def add(self, moment: datetime, zone: str) -> Day:
        """Make the day of a moment that has none. It gives way to neighbours that were cut in another zone."""
        place = self._place(moment)
        earlier = self._days[place - 1] if place else None
        later = self._days[place] if place < len(self._days) else None
        day = local_day(moment, zone)
        if earlier:
            day = max(day, earlier.date + ONE_DAY)
        if later:
            day = min(day, later.date - ONE_DAY)
        start = min(midnight(day, zone), moment)
        stop = max(midnight(day + ONE_DAY, zone), moment + QUARTER_HOUR)
        if earlier and (earlier.date + ONE_DAY == day or earlier.stop > start):
            start = earlier.stop
        if later and (later.date - ONE_DAY == day or later.start < stop):
            stop = later.start
        self._days.insert(place, Day(start, stop, day))
        return self._days[place]


def note_new_showings(transaction: Transaction, zone: str, new: NewShowings) -> list[datetime]:
    """Have the days of new showings and clicks counted again, and return the quarter hours of the showings that count.

    Args:
        zone: The shop's time zone, in which new days are cut.
        new: The rows of the log that have not been counted yet.
    """
    calendar = Calendar(transaction)
    added: dict[tuple[date, str], Day] = {}
    moments = set[datetime]()
    shown = set[datetime]()
    too_late = Counter[str]()
    for quarter in transaction.rows("new_quarters", **new.ranges):
        day = calendar.find(quarter["moment"]) or calendar.add(quarter["moment"], zone)
        key = (day.date, quarter["placement"])
        if key not in calendar.is_final:
            added[key] = day
        if calendar.is_final.get(key):
            too_late += Counter(showings=quarter["showings"], clicks=quarter["clicks"])
            continue
        moments.add(quarter["moment"])
        if quarter["showings"]:
            shown.add(quarter["moment"])
    transaction.run(
        "add_counted_days",
        days=[day for day, _ in added],
        placements=[placement for _, placement in added],
        starts=[day.start for day in added.values()],
        ends=[day.stop for day in added.values()],
    )
    transaction.run("note_days_to_count", moments=list(moments))
    transaction.run("count_clicks", counted_event=new.counted_event, last_event=new.last_event)
    for what, count in too_late.items():
        log.warning("%s new %s are of days whose figures are final, so those days leave them out.", f"{count:,}", what)
    return sorted(shown)


def count_days(transaction: Transaction, last: int) -> None:
    """Count again every day whose showings, clicks or credit have changed."""
    calendar = Calendar(transaction)
    days = {calendar.find(moment) for moment in transaction.run("take_days_to_count").scalars()}
    for day in sorted(filter(None, days)):
        transaction.run("drop_day", day=day.date)
        transaction.run("count_day", day=day.date, start=day.start, stop=day.stop, last=last)
