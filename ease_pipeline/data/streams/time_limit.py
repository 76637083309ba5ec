"""A tracker's query that hangs must not hold the night up, so the reading of each stream has a time limit."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ease_pipeline.core.durations import format_duration
from ease_pipeline.core.errors import DatabaseError, DataError

READING_SECONDS = 1800.0


class TimeLimit:
    """This adds up the time that one stream's queries take.

    Args:
        seconds: How long they may take together.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._left = seconds
        self._deadline = math.inf

    @contextmanager
    def running(self, section: str) -> Iterator[None]:
        """Count the block's time. If Postgres ends a query for that, blame this section of the settings."""
        self._deadline = time.monotonic() + self._left
        try:
            yield
        except DatabaseError:
            if time.monotonic() < self._deadline:
                raise
            raise DataError(
                f"Reading [{section}] took more than {format_duration(self._seconds)}.\n"
                "Make its query faster, as by an index on its time. `ease run --force` waits as long as it takes."
            ) from None
        finally:
            self._left = self._deadline - time.monotonic()

    def statement(self) -> str:
        """Write the SQL that gives the transaction's next query the time that is left. A shorter limit stays."""
        milliseconds = max(math.ceil(1000 * (self._deadline - time.monotonic())), 1)
        return f"""
            SELECT set_config('statement_timeout', least(nullif(setting::integer, 0), {milliseconds})::text, true)
            FROM pg_catalog.pg_settings
            WHERE name = 'statement_timeout'
        """
