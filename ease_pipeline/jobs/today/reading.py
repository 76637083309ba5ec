"""These records say what one reading has found."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class OriginState:
    """This says how the reading of one table fares.

    Attributes:
        trouble: Why its latest reading failed, and what to do. It is blank if that succeeded.
        advice: What would make its rows count sooner, such as an index. It is blank if nothing would.
        interval: The seconds between its readings.
    """

    trouble: str
    advice: str
    interval: float


@dataclass(frozen=True)
class Reading:
    """This is the outcome of one reading.

    Attributes:
        new_rows: How many rows it has added to today_events.
        newest: The newest trusted time, in seconds since 1970. None if nothing can be read.
        origins: The state of each origin, under a name such as "source" or "events.view".
        note: Why nothing can be read, such as that no version is live. It is blank otherwise.
    """

    new_rows: int = 0
    newest: float | None = None
    origins: dict[str, OriginState] = field(default_factory=dict)
    note: str = ""
