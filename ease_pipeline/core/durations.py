"""This module reads and writes durations and moments as people do."""

import re
from datetime import UTC, datetime

from ease_pipeline.core.zones import written

DAY = 86_400
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_STORED_TIME = re.compile(r"(?P<time>\d{4}-\d\d-\d\d \d\d:\d\d(?P<seconds>:\d\d)?) UTC(?![+-])")


def parse_duration(text: str) -> float:
    """Read a text such as "36h" as seconds."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([smhdw])\s*", text.lower())
    if not match:
        raise ValueError('write a number and a unit, such as "36h" or "180d" (units: s, m, h, d, w)')
    return float(match[1]) * _SECONDS[match[2]]


def format_duration(seconds: float) -> str:
    for unit, size in (("days", DAY), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 0):.0f} seconds"


def format_moment(seconds: float) -> str:
    """Write a time that is given in seconds since 1970."""
    return written(datetime.fromtimestamp(seconds, UTC), "{:%Y-%m-%d %H:%M:%S}")


def with_shown_times(text: str) -> str:
    """Move the times in a stored sentence of ours, which are in UTC, to the zone that is shown."""

    def moved(match: re.Match[str]) -> str:
        style = "{:%Y-%m-%d %H:%M:%S}" if match["seconds"] else "{:%Y-%m-%d %H:%M}"
        try:
            return written(datetime.fromisoformat(match["time"]).replace(tzinfo=UTC), style)
        except ValueError:  # The sentence quotes something that only looks like a time.
            return match[0]

    return _STORED_TIME.sub(moved, text)


def iso_moment(seconds: float | None) -> str | None:
    """Write such a time for JSON."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
