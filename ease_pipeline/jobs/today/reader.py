"""The reader keeps today_events in step with the user's tables, and has everybody's terms written from it."""

from typing import Self

from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.today.reading import Reading


class Reader:
    """A reader keeps its connections and the latest events between readings. It needs no run lock.

    Args:
        settings: The settings as they stand in the file. Under a hold, it goes by the held version's.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the queries that are still running, and close the connections."""

    def read(self, *, thorough: bool) -> Reading:
        """Read what is new. A fault of an origin is reported in the result, and one of our own database is raised.

        Args:
            thorough: Compare every row since the live version, and wait for every origin however slow it is.
        """
        return Reading()
