"""Only one run at a time works on a schema.

The lock lives in Postgres, so it ends with its holder, however that dies. Commands that must work during a run do
without it. They and the run take turns, one short transaction at a time.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg
import xxhash

from ease_pipeline.core.durations import format_duration
from ease_pipeline.core.errors import BusyError, LockLostError
from ease_pipeline.postgres.connections import connect
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import query

log = logging.getLogger(__name__)

# These are the classes of our advisory locks. Releases that overlap must agree on them.
RUNNING = 0x45415345  # This is the run lock. Its bytes spell "EASE".
WRITING = RUNNING + 1  # A run holds this in each of its transactions.
MIGRATING = RUNNING + 2  # A migration holds this alone, and commands that only look share it.
RULING = RUNNING + 3  # This guards the stock, the bans and the items' numbers.
CHOOSING = RUNNING + 4  # This guards which versions are live and kept, and who is erased. Take it after RULING.
COUNTING = RUNNING + 5  # This guards the ledger and the results. Take it before RULING.
# The row of today_state is locked after all of these.

TRY_AGAIN_SECONDS = 1


def lock_key(schema: str) -> int:
    """Give the key of a schema's locks. It has 31 bits, so that it fits a positive integer of Postgres."""
    return xxhash.xxh32_intdigest(schema.encode()) >> 1


def is_locked(transaction: Transaction, schema: str) -> bool:
    """Say whether any run holds the schema's lock."""
    return transaction.value("lock_holder", class_id=RUNNING, key=lock_key(schema)) is not None


def take_turn(transaction: Transaction, schema: str, class_id: int) -> None:
    """Wait until no other transaction has this class of work in hand, and keep the others out until this one ends."""
    transaction.run("wait_for_lock", class_id=class_id, key=lock_key(schema))


@dataclass(frozen=True)
class RunLock:
    """This is a command's hold on the run lock, or its lack of one.

    Attributes:
        backend: The server process that holds the lock, or None for a command that works beside a run.
        since: The number of the server's first transaction after the lock was taken.
    """

    database: Database
    backend: int | None = None
    since: str = ""

    @property
    def is_held(self) -> bool:
        return self.backend is not None

    def confirm(self, transaction: Transaction) -> None:
        """Raise an error unless the lock is still ours."""
        if transaction.value("lock_holder", class_id=RUNNING, key=lock_key(self.database.schema)) != self.backend:
            raise LockLostError(
                "The connection that held the run lock was lost, so another run may have started. "
                "This one stopped, and left the live version as it was.\nRun it again."
            )

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Open a transaction that commits only if the lock is still ours."""
        with self.database.transaction() as transaction:
            if not self.is_held:
                yield transaction
                return
            # The next run's writes wait for ours to end, so ours cannot land between the last check and theirs.
            take_turn(transaction, self.database.schema, WRITING)
            self.confirm(transaction)
            yield transaction
            self.confirm(transaction)


def _try_to_lock(connection: psycopg.Connection[Any], database: Database) -> RunLock | None:
    """Take the lock in a transaction that stays open, or return None if another run holds it."""
    with database_errors(database.address):
        connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        connection.execute(query("stay_while_idle"))
        statement = query("take_lock").format(RUNNING, lock_key(database.schema))
        [(is_taken, backend, since)] = connection.execute(statement).fetchall()
        if is_taken:
            return RunLock(database, backend=backend, since=since)
        connection.rollback()
        return None


def _wait_for_lock(connection: psycopg.Connection[Any], database: Database, patience: float) -> RunLock:
    deadline = time.monotonic() + patience
    busy = f"Another run is working on the schema {database.schema}"
    has_said_so = False
    while True:
        if lock := _try_to_lock(connection, database):
            return lock
        if time.monotonic() >= deadline:
            waited = f", and did not end within {format_duration(patience)}" if patience else ""
            raise BusyError(f"{busy}{waited}.\nWait for it to end, then try again.")
        if not has_said_so:
            log.info("%s. Waiting for up to %s.", busy, format_duration(patience))
            has_said_so = True
        time.sleep(TRY_AGAIN_SECONDS)


@contextmanager
def run_lock(database: Database, patience: float = 0) -> Iterator[RunLock]:
    """Hold the schema's lock for the length of a block.

    An open transaction holds it, which a pooler keeps on one server connection. That transaction holds no snapshot.

    Args:
        patience: How many seconds to wait for another run to end.
    """
    with closing(connect(database.address)) as connection:
        lock = _wait_for_lock(connection, database, patience)
        try:
            yield lock
        finally:
            with suppress(psycopg.Error):
                connection.rollback()  # Merely closing would free the lock a moment later.
