"""This module says how far behind the reading is. It only reads, so any process may ask."""

from dataclasses import dataclass

from ease_pipeline.core.settings import Settings


@dataclass(frozen=True)
class Lag:
    """This says how far behind the reading of one origin is.

    Attributes:
        was_read: Whether any reader has ever read the origin.
        oldest_unread: The time of its oldest unread row, in seconds since 1970. None if it has none.
        waited: The seconds from that time until now, or 0 if it has no such row.
        interval: The seconds between its readings.
        doubt: Why the lag could not be found out. It is blank if it could.
    """

    was_read: bool
    oldest_unread: float | None
    waited: float
    interval: float
    doubt: str = ""


def reading_lags(settings: Settings) -> dict[str, Lag]:
    """Give the lag of each origin that has rows to read, under its name. `settings` are as they stand in the file."""
    return {}
