"""This module finds the showings that are new since the log was last worked through."""

import time
from typing import NamedTuple

from ease_pipeline.postgres.database import Database

PATIENCE_SECONDS = 5.0
PAUSE_SECONDS = 0.05


class NewShowings(NamedTuple):
    """These are the showings with a number above `counted`, up to `last`."""

    counted: int
    last: int
    must_wait: bool = False  # A transaction that writes to the log is still open, so the range is empty.


def new_showings(database: Database) -> NewShowings:
    """Give a range in which no further row can appear. That is so once everybody who was writing has finished."""
    with database.transaction() as transaction:
        [state] = transaction.rows("log_state")
        writers = set(transaction.run("log_writers").scalars())
        deadline = time.monotonic() + PATIENCE_SECONDS
        while writers and time.monotonic() < deadline:
            time.sleep(PAUSE_SECONDS)
            writers &= set(transaction.run("log_writers").scalars())
    counted = state["counted"]
    if writers:
        return NewShowings(counted, last=counted, must_wait=True)
    return NewShowings(counted, last=max(state["last"], counted))
