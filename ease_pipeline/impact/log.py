"""This module finds the showings and the events that are new since the log was last worked through."""

import time
from typing import NamedTuple

from ease_pipeline.postgres.database import Database

PATIENCE_SECONDS = 5.0
PAUSE_SECONDS = 0.05


class NewShowings(NamedTuple):
    """These are the showings with a number above `counted`, up to `last`, and the events in the same way."""

    counted: int
    last: int
    counted_event: int
    last_event: int
    must_wait: bool = False  # A transaction that writes to the log is still open, so the ranges are empty.

    @property
    def ranges(self) -> dict[str, int]:
        """Give the four numbers as the parameters of a query."""
        return {name: getattr(self, name) for name in ("counted", "last", "counted_event", "last_event")}


def new_showings(database: Database) -> NewShowings:
    """Give ranges in which no further row can appear. That is so once everybody who was writing has finished."""
    with database.transaction() as transaction:
        [state] = transaction.rows("log_state")
        writers = set(transaction.run("log_writers").scalars())
        deadline = time.monotonic() + PATIENCE_SECONDS
        while writers and time.monotonic() < deadline:
            time.sleep(PAUSE_SECONDS)
            writers &= set(transaction.run("log_writers").scalars())
    counted = state["counted"]
    counted_event = state["counted_event"]
    return NewShowings(
        counted=counted,
        last=counted if writers else max(state["last"], counted),
        counted_event=counted_event,
        last_event=counted_event if writers else max(state["last_event"], counted_event),
        must_wait=bool(writers),
    )
