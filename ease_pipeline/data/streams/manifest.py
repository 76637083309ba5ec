"""A stream's manifest names its files, and holds what the next night needs to go on from them."""

from typing import Self

from pydantic import BaseModel, Field

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.rows.folder import Listing
from ease_pipeline.data.streams.figures import Figures

FORMAT = 1


class Day(BaseModel):
    """This is one day of a stream. With its defaults, it stands for a day on which the table has no rows.

    Attributes:
        file: The file of its rows. None if it has none.
        rows: The number of rows in that file.
        visitor_rows: How many of them have a visitor.
        newest: The time of the latest, in seconds since 1970.
        login_file: The file of its logins, which link a visitor to a user and are no events. None if it has none.
        usable: The number of events in the table. Those of erased people count too.
        logins: The number of logins there, in the same way.
        hash: The sum of the hashes of both.
        figures: What the gate judges it by.
    """

    file: str | None = None
    rows: int = 0
    visitor_rows: int = 0
    newest: float | None = None
    login_file: str | None = None
    usable: int = 0
    logins: int = 0
    hash: str = "0"
    figures: Figures = Figures()

    @property
    def fingerprint(self) -> tuple[int, int, str]:
        return self.figures.total, self.usable, self.hash

    @property
    def mark(self) -> str:
        """Digest the rows. Their order and the ids' positions do not count, so a rebuild gives the same mark."""
        return digest(self.hash, self.rows, self.visitor_rows)


class Record(BaseModel):
    """This is what the gate remembers of a stream. Days count from 1970.

    Attributes:
        history: The figures of the latest accepted days, also of those that have expired.
        lags: How many seconds the newest event was behind the clock, on the latest nights that brought any.
        losses: The share of the accepted rows that had gone from the table, on the latest nights that changed it.
        refused_on: For each day that is refused, the clock's day when it first was.
        has_warned: Whether the last run told of a fault in the rows.
    """

    history: dict[int, Figures] = {}
    lags: list[float] = []
    losses: list[float] = []
    refused_on: dict[int, int] = {}
    has_warned: bool = False


class StreamManifest(Listing):
    """The manifest names the files that make up a stream. Days count from 1970.

    Attributes:
        kind: The name of the kind that its rows belong to.
        origin: Where they come from, as `Stream.origin` says it.
        ids_in_use: How many ids the id maps held together, when they last held none that had expired.
        days: The accepted days.
        waiting: The days that the table has otherwise than they were accepted, as it has them.
        first_day: The table has been compared from this day on. None in a new stream.
        clock: The newest time that could be trusted when it was accepted, in seconds since 1970.
        vagueness: How many seconds after its time a row may have happened.
        erased: A digest of the users and the visitors that have been taken out of the files.
        record: What the gate remembers.
    """

    format: int = FORMAT
    kind: str
    origin: str
    ids_in_use: int = 0
    days: dict[int, Day] = Field(default_factory=dict)
    waiting: dict[int, Day] = Field(default_factory=dict)
    first_day: int | None = None
    clock: float = 0.0
    vagueness: float = 0.0
    erased: str = ""
    record: Record = Record()

    @property
    def day_files(self) -> set[str]:
        days = (*self.days.values(), *self.waiting.values())
        return {file for day in days for file in (day.file, day.login_file) if file}

    @property
    def files(self) -> set[str]:
        return {*self.id_files.values(), *self.day_files}

    @property
    def newest(self) -> float | None:
        """Give the time of the latest accepted row, from which a large stream looks back."""
        return max((day.newest for day in self.days.values() if day.newest is not None), default=None)

    def as_of(self, clock: float, keep: float) -> Self:
        """Let the days expire that lie wholly more than `keep` seconds before the clock."""
        first_day = int((clock - keep) // DAY)
        days = {number: day for number, day in self.days.items() if number >= first_day}
        waiting = {number: day for number, day in self.waiting.items() if number >= first_day}
        compared_from = None if self.first_day is None else max(self.first_day, first_day)
        return self.model_copy(update={"days": days, "waiting": waiting, "first_day": compared_from, "clock": clock})
