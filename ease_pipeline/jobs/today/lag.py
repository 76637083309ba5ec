"""This module says how far behind the reading is. It only reads, so any process may ask."""

import math
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from ease_pipeline.core.arrays import EventValues
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.streams.troubles import cause_of
from ease_pipeline.data.today.advice import index_advice
from ease_pipeline.data.today.marks import start_of_news, unmatched
from ease_pipeline.data.today.origins import Origin
from ease_pipeline.data.today.schedule import PAUSE_OF_SCANS
from ease_pipeline.data.today.sessions import Sessions
from ease_pipeline.jobs.today.basis import Basis, NothingToRead
from ease_pipeline.jobs.today.cursors import Cursor, read_cursors
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.queries import query
from ease_pipeline.postgres.revisions import is_installed

LIMIT_QUERIES = "SELECT set_config('statement_timeout', '5s', true)"  # Whoever asks has other things to do.


@dataclass(frozen=True)
class Lag:
    """This says how far behind the reading of one origin is.

    Attributes:
        was_read: Whether any reader has ever read the origin.
        oldest_unread: The time of its oldest unread row, in seconds since 1970. None if it has none.
        waited: For how many seconds that row has waited, or 0. It cannot have come before the last rows that were read,
            whatever its time. One that has only a date counts from the end of its day.
        interval: The seconds between its readings.
        doubt: Why the lag could not be found out. It is blank if it could.
    """

    was_read: bool
    oldest_unread: float | None
    waited: float
    interval: float
    doubt: str = ""


@dataclass(frozen=True, eq=False)
class _Progress:
    """This is what our tables say of one origin.

    Attributes:
        cursor: How far it has been read, if it ever was.
        start: The rows after this time may be unread.
        read: How many of them have been read. That includes those which were left out, such as an erased user's.
        stored: The times of those that today_events has.
    """

    cursor: Cursor | None
    start: float
    read: int
    stored: EventValues


def _progress(transaction: Transaction, basis: Basis, origin: Origin, cursor: Cursor | None) -> _Progress:
    start = max(basis.night_clock, basis.refused_until)
    read = 0
    if cursor:
        of_cursor = start_of_news(cursor.newest, cursor.vagueness)
        start = max(basis.night_clock - cursor.vagueness, basis.refused_until, cursor.oldest, of_cursor)
        read = cursor.newest_rows if start == of_cursor else 0
    stored = transaction.value("stored_times", origin=origin.name, start=start)
    return _Progress(cursor=cursor, start=start, read=read, stored=np.array(stored, float))


def _lag(sessions: Sessions, basis: Basis, origin: Origin, progress: _Progress) -> Lag:
    cursor = progress.cursor
    interval = max(basis.interval, cursor.pause if cursor else 0)
    lag = Lag(was_read=cursor is not None, oldest_unread=None, waited=0.0, interval=interval)
    read = progress.read
    try:
        with sessions.schema(origin) as schema:
            schema.run(LIMIT_QUERIES)
            [(now, _)] = schema.run(query("open_transactions"))
            rows = basis.rows_of(origin, schema)
            if advice := index_advice(schema, rows, origin.section, now):
                return replace(lag, interval=max(interval, PAUSE_OF_SCANS), doubt=advice)
            times = rows.oldest_times(schema, progress.start, now, limit=max(read, len(progress.stored)) + 1)
    except EaseError as error:
        return replace(lag, doubt=cause_of(error, basis.registry.erased))
    unread = times[unmatched(times, progress.stored)]
    if len(times) <= read or not len(unread):
        return lag
    oldest = float(unread[max(read - len(progress.stored), 0) :][0])
    waited = min(now - oldest - rows.vagueness, cursor.age if cursor else math.inf)
    return replace(lag, oldest_unread=oldest, waited=max(waited, 0.0))


def reading_lags(settings: Settings) -> dict[str, Lag]:
    """Give the lag of each origin under its name, or nothing if no reader has ever read.

    Args:
        settings: The settings as they stand in the file.
    """
    addresses = Addresses.from_environment(settings.home)
    database = Database(addresses.ours, settings.publish.schema_name)
    with database.transaction() as transaction:
        cursors = read_cursors(transaction) if is_installed(transaction, database.schema) else {}
        if not cursors:
            return {}
        try:
            basis = Basis.read(transaction, database, settings, addresses)
        except NothingToRead:
            return {}
        progress = {origin: _progress(transaction, basis, origin, cursors.get(origin.name)) for origin in basis.origins}
    with closing(Sessions(basis.origins, allow_row_security=basis.settings.source.allow_row_security)) as sessions:
        return {origin.name: _lag(sessions, basis, origin, progress[origin]) for origin in basis.origins}
