"""This module makes a time zone's name mean the same to Python and to Postgres."""

from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

# Postgres takes these names for fixed offsets, with no summer time. The IANA database links each to a city.
CITIES = {"CET": "Europe/Brussels", "MET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon"}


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


def when(moment: datetime, zone: str) -> str:
    """Write a moment for people, as the clocks of that zone show it: "3 January 2027, 09:30 CET"."""
    local = moment.astimezone(ZoneInfo(zone))
    name = local.tzname() or zone
    if not name.isalpha():  # Many zones have no abbreviation, and give only their offset.
        name = f"UTC{name}"
    return f"{local.day} {local:%B %Y, %H:%M} {name}"
