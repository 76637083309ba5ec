"""This module makes a time zone's name mean the same to Python and to Postgres, and writes times for people."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

# Postgres takes these names for fixed offsets, with no summer time. The IANA database links each to a city.
CITIES = {"CET": "Europe/Brussels", "MET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon"}

_shown_zone = ContextVar("shown_zone", default="UTC")


def is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


def for_postgres(zone: str) -> str:
    return CITIES.get(zone.upper(), zone)


def midnight(day: date, zone: str) -> datetime:
    """Give the first moment of a day in that zone."""
    return datetime.combine(day, time(), ZoneInfo(zone)).astimezone(UTC)


def local_day(moment: datetime, zone: str) -> date:
    return moment.astimezone(ZoneInfo(zone)).date()


@contextmanager
def times_shown_in(zone: str) -> Iterator[None]:
    """Write all times for people in a zone, in this thread alone. Otherwise they are written in UTC.

    A page has sentences from many modules, which the commands share. This spares each of them an argument.
    """
    token = _shown_zone.set(zone)
    try:
        yield
    finally:
        _shown_zone.reset(token)


def shown_zone() -> str:
    return _shown_zone.get()


def on_shown_clocks(moment: datetime) -> datetime:
    """Give a moment in the zone that is shown. One so far off that it has no date there stays in UTC."""
    try:
        return moment.astimezone(ZoneInfo(shown_zone()))
    except OverflowError:
        return moment.astimezone(UTC)


def written(moment: datetime, style: str) -> str:
    """Write a moment in the zone that is shown, followed by that zone's short name.

    Args:
        style: A format of `str.format`, whose only argument is the moment.
    """
    local = on_shown_clocks(moment)
    name = local.tzname() or ""
    if not name.isalpha():  # Many zones have no abbreviation, and give only their offset.
        name = f"UTC{name}"
    return f"{style.format(local)} {name}"
