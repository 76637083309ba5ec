"""This module reads a column of dates, however they are spelled."""

import logging
import re
from functools import reduce

import pandas as pd

from ease_pipeline.core.errors import UsageError

log = logging.getLogger(__name__)

SERIAL_ORIGIN = "1899-12-30"  # A spreadsheet counts days from this one.
SERIAL_DAYS = (25_569, 55_000)  # These are the years 1970 to 2050.
FIRST_LOOK = 50  # If none of so many values is spelled like a date, the rest are not looked at.
MOST_UNREAD = 0.1  # A column in which a larger share is not spelled like dates is text.
LEAST_FITTING = 0.5  # So is one in which a smaller share are real days, as with codes such as 12-345-6.
NAMES_A_DATE = (
    r"(^|_|order|invoice|purchase|sale|event|ship|created?)(date|datetime|timestamp)(?!_(id|key|no))(_|$)|_at$"
)
SPELLING = re.compile(
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/ ]|\. ?)(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[-/ ]|[.,] ?)(?P<third>\d{4}|\d{1,2})"
    r"(?:(?:t|,? +| at )(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?"
    r"\s?(?P<half>[ap]\.?m\.?)?\s?(?P<zone>z|(?:utc|gmt)?(?:[-+]\d\d(?::?\d\d)?)?))?$"
)
# A four-digit year in front, or a month by name, leaves nothing to choose.
CERTAIN = ("%Y %m %d", "%Y %b %d", "%Y %B %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %d %y", "%B %d %y")
BY_ORDER = {
    "dmy": ("%d %m %Y", "%d %m %y", "%d %b %y", "%d %B %y"),
    "mdy": ("%m %d %Y", "%m %d %y", "%d %b %y", "%d %B %y"),
    "ymd": ("%y %m %d", "%y %b %d", "%y %B %d"),
}


def _days(spelled: pd.Series, order: str) -> pd.Series:
    """Read the dates with day, month and year in that order. A value that does not fit becomes NaN."""
    distinct = pd.Series(spelled.unique(), spelled.unique()).str.replace("sept ", "sep ")
    readings = (
        pd.to_datetime(distinct, format=pattern, errors="coerce").dt.strftime("%Y-%m-%d")
        for pattern in (*CERTAIN, *BY_ORDER[order])
    )
    return spelled.map(reduce(pd.Series.combine_first, readings))


def _resolve(parts: pd.DataFrame, values: pd.Series, name: str, order: str | None) -> pd.Series | None:
    """Give each value's day in ISO form, in the one order of day and month that fits them all."""
    spelled = parts["first"] + " " + parts["second"] + " " + parts["third"]
    orders = [order] if order else ["dmy", "mdy"]
    readings = [_days(spelled, day_order) for day_order in orders]
    fitting = [days for days in readings if days.notna().all()]
    if len(fitting) == 2 and (fitting[0] != fitting[1]).any():
        differ = fitting[0] != fitting[1]
        raise UsageError(
            f"In the column {name}, {values[differ].iloc[0]} could be day first or month first.\n"
            "Pass --date-order dmy or --date-order mdy."
        )
    if fitting:
        return fitting[0]
    best = max(readings, key=lambda days: days.notna().sum())
    if best.notna().mean() < LEAST_FITTING and not order:
        return None
    raise UsageError(
        f"In the column {name}, {values[best.isna()].iloc[0]} is no date in the order of the others.\n"
        f"Correct it, or pass --date-order or --text {name}."
    )


def as_dates(values: pd.Series, name: str, order: str | None) -> tuple[pd.Series, str] | None:
    """Return the values as Postgres reads them and their type, or None if they are no dates.

    Args:
        values: A column's distinct values.
        name: The column's name, for error messages.
        order: "dmy", "mdy" or "ymd". With None, the values must show whether the day or the month comes first.
    """
    if not values.head(FIRST_LOOK).str.lower().str.match(SPELLING.pattern).any():
        return None
    parts = values.str.lower().str.extract(SPELLING).fillna("")
    unread = parts["first"] == ""
    if unread.any():
        if unread.mean() > MOST_UNREAD:
            return None
        raise UsageError(
            f"The column {name} holds dates, but {values[unread].iloc[0]!r} is none.\n"
            f"Correct it, or pass --text {name}."
        )
    text = _resolve(parts, values, name, order)
    if text is None:
        return None
    if (parts["hour"] == "").all():
        return text, "date"
    clock = parts["hour"].replace("", "0").str.cat(parts[["minute", "seconds"]].replace("", "0"), sep=":")
    # Postgres would read GMT+1 the POSIX way, as an hour behind, so only the offset is kept.
    zones = parts["zone"].str.replace(r"^(utc|gmt)(?=[-+])", "", regex=True)
    text = text + " " + clock.str.replace(",", ".") + " " + parts["half"].str.replace(".", "") + " " + zones
    return text, "timestamptz" if (zones != "").any() else "timestamp"


def from_serial_days(numbers: pd.Series, name: str) -> tuple[pd.Series, str] | None:
    """Read a spreadsheet's day numbers, in a column whose name says that it holds dates."""
    if not re.search(NAMES_A_DATE, name):
        return None
    days = numbers.astype(float)
    if not days.between(*SERIAL_DAYS).all():
        return None
    moments = pd.to_datetime(days, unit="D", origin=SERIAL_ORIGIN).dt.round("s").astype(str)
    log.warning(
        "Reading %s as a spreadsheet's dates: %s is %s. --text overrides that.", name, numbers.iloc[0], moments.iloc[0]
    )
    return moments, "timestamp" if (days % 1).any() else "date"
