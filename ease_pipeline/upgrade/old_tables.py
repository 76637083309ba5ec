"""This module drops what only earlier releases used, once readers have turned to today's views and functions."""

import psycopg

from ease_pipeline.core.errors import SchemaError
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.definitions import IdTypes
from ease_pipeline.postgres.lock import RunLock
from ease_pipeline.postgres.migrations import between_readers, run_file
from ease_pipeline.postgres.queries import identifier
from ease_pipeline.postgres.revisions import MIGRATIONS
from ease_pipeline.registry.installation import Installation

LOCK_WAIT_MILLISECONDS = 10_000  # Only a reader from before the upgrade can hold them, so nobody queues meanwhile.

OLD_TABLES = "old tables"  # This is the name of the step that drops them.
TABLES_OF_USERS = ("user_lists", "user_histories")


def erase_from_old_tables(lock: RunLock) -> None:
    """Delete the erased users' rows from the old tables, which stay for as long as somebody's object uses one."""
    schema = lock.database.schema
    with lock.transaction() as transaction:
        tables = [name for name in TABLES_OF_USERS if transaction.value("has_relation", name=identifier(schema, name))]
        for table in tables:
            statement = transaction.query("delete_erased_from_old_table").replace("{table}", transaction.named(table))
            transaction.driver.execute(statement)
    lock.database.vacuum(*tables)


def _drop(transaction: Transaction, file: str) -> None:
    """Run a migration's file of DROP statements, or say whose object stands in the way."""
    types = IdTypes(**transaction.rows("id_types")[0])
    try:
        run_file(transaction, MIGRATIONS / file, types)
    except psycopg.errors.DependentObjectsStillExist as error:
        raise SchemaError(
            f"Somebody's object uses something internal that this release has replaced: {error.diag.message_detail}."
            "\nDrop it, or have it read our views. Readers are not affected."
        ) from None


def clear_old_tables(installation: Installation) -> bool:
    """Drop the tables of the releases before 0.3.0."""
    with installation.lock.transaction() as transaction:
        transaction.run("limit_lock_waits", milliseconds=str(LOCK_WAIT_MILLISECONDS))
        _drop(transaction, "0006_old_tables.sql")
    return True


def clear_old_requests(installation: Installation) -> bool:
    """Drop the functions and types with which release 0.3.0 answered a request, and logged its list."""
    between_readers(installation.lock, lambda transaction: _drop(transaction, "0007_old_log_shown.sql"))
    with installation.lock.transaction() as transaction:
        if OLD_TABLES in transaction.run("pending_upgrades").scalars().all():
            return False  # Still older functions use those types, and go only with their tables.
    between_readers(installation.lock, lambda transaction: _drop(transaction, "0009_old_requests.sql"))
    return True
