"""Only one run at a time works on a schema.

The lock lives in Postgres, so it ends with its holder, however that dies. Commands that must work during a run do
without it. They and the run take turns, one short transaction at a time.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count

import psycopg
import xxhash

from ease_pipeline.core.durations import format_duration
from ease_pipeline.core.errors import BusyError, LockLostError
from ease_pipeline.postgres.database import Database, Transaction, connect
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import query

log = logging.getLogger(__name__)

# The classes of our advisory locks. Releases that overlap must agree on them.
RUNNING = 0x45415345  # "EASE"
WRITING, MIGRATING = RUNNING + 1, RUNNING + 2
RULING = RUNNING + 3  # for the stock, the bans and the items' numbers
CHOOSING = RUNNING + 4  # for which versions are live and kept, and who is erased. Whoever needs both takes it second.
COUNTING = RUNNING + 5  # for the ledger and the results. Whoever needs RULING too takes this first.


def lock_key(schema: str) -> int:
    return xxhash.xxh32_intdigest(schema.encode()) >> 1


def is_locked(transaction: Transaction, schema: str) -> bool:
    return transaction.value("lock_holder", class_id=RUNNING, key=lock_key(schema)) is not None


def take_turn(transaction: Transaction, schema: str, class_id: int) -> None:
    """Wait until no other transaction has this class of work in hand, and keep the others out until this one ends."""
    transaction.run("wait_for_lock", class_id=class_id, key=lock_key(schema))


@dataclass(frozen=True)
class RunLock:
    database: Database
    backend: int | None = None  # the server process that holds the lock, or None for a command that works beside a run
    since: str = ""  # the number of the server's first transaction after it was taken

    @property
    def is_held(self) -> bool:
        return self.backend is not None

    def confirm(self, transaction: Transaction) -> None:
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


@contextmanager
def run_lock(database: Database, patience: float = 0) -> Iterator[RunLock]:
    """Hold the schema's lock, waiting up to `patience` seconds for another run.

    An open transaction holds it, which a pooler keeps on one server connection. That transaction holds no snapshot.
    """
    key, deadline = lock_key(database.schema), time.monotonic() + patience
    busy = f"Another run is working on the schema {database.schema}"
    with closing(connect(database.address)) as connection:
        for attempt in count():
            with database_errors(database.address):
                connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                connection.execute(query("stay_while_idle"))
                [(taken, backend, since)] = connection.execute(query("take_lock").format(RUNNING, key)).fetchall()
                if taken:
                    break
                connection.rollback()
            if time.monotonic() >= deadline:
                waited = f", and did not end within {format_duration(patience)}" if patience else ""
                raise BusyError(f"{busy}{waited}.\nWait for it to end, then try again.")
            if not attempt:
                log.info("%s. Waiting for up to %s.", busy, format_duration(patience))
            time.sleep(1)
        try:
            yield RunLock(database, backend, since)
        finally:
            with suppress(psycopg.Error):
                connection.rollback()  # Merely closing would free the lock a moment later.
