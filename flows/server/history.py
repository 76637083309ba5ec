"""This module takes erased users out of what our own Prefect server has recorded.

Only warnings and errors can quote an id.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from ease_pipeline.core.redaction import without_ids
from ease_pipeline.flows.server.environment import DATABASE_FILE, LOG_FILE

WAIT_SECONDS = 60
# For each of Prefect's tables that has messages, this selects the rows that could quote an id. Level 30 is a warning.
MESSAGES = {
    "log": "level >= 30 OR message LIKE '%fail%'",
    "flow_run_state": "type <> 'COMPLETED' AND name <> 'Rejected'",
    "task_run_state": "type <> 'COMPLETED' AND name <> 'Rejected'",
}


def _redact(database: sqlite3.Connection, erased: frozenset[str]) -> None:
    database.create_function("redacted", 1, lambda text: text and without_ids(text, erased), deterministic=True)
    # A failed run is named after the start of its error, which may end in the middle of an id.
    database.execute(
        "UPDATE flow_run SET name = 'Failed' WHERE state_name = 'Failed' "
        "AND state_id IN (SELECT id FROM flow_run_state WHERE name = 'Failed' AND message <> redacted(message))"
    )
    for table, condition in MESSAGES.items():
        database.execute(
            f"UPDATE {table} SET message = redacted(message) WHERE ({condition}) AND message <> redacted(message)"
        )
    if database.total_changes:  # Events repeat the states, and serve only the UI's feed.
        database.execute("DELETE FROM event_resources")
        database.execute("DELETE FROM events")


def erase_from_history(home: Path, erased: frozenset[str]) -> list[str]:
    """Erase the ids, whether or not the server is running. Return a message on what is left, with how to finish."""
    folder = home / "prefect"
    try:
        if not (folder / DATABASE_FILE).exists():
            return []
        (folder / LOG_FILE).write_bytes(b"")
        with closing(sqlite3.connect(folder / DATABASE_FILE, timeout=WAIT_SECONDS)) as database:
            with database:
                _redact(database, erased)
            database.execute("VACUUM")  # The old text is still in free pages, and then in the write-ahead log.
            is_blocked, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if is_blocked:
                raise sqlite3.OperationalError("it is in use")
    except (OSError, sqlite3.Error) as error:
        return [f"Prefect's history in {folder} was not cleared: {error}.\nStop `ease serve`, or delete that folder."]
    return []
