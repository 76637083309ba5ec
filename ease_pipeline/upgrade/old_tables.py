"""This module drops the tables of releases before 0.3.0, once readers have turned to the new ones."""

import psycopg

from ease_pipeline.core.errors import SchemaError
from ease_pipeline.postgres.lock import RunLock
from ease_pipeline.postgres.migrations import drop_old_tables
from ease_pipeline.postgres.queries import identifier
from ease_pipeline.registry.installation import Installation

LOCK_WAIT_MILLISECONDS = 10_000  # Only a reader from before the upgrade can hold them, so nobody queues meanwhile.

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


def clear_old_tables(installation: Installation) -> bool:
    """Drop the old tables, or say whose object stands in the way."""
    registry = installation.registry
    with installation.lock.transaction() as transaction:
        transaction.run("limit_lock_waits", milliseconds=str(LOCK_WAIT_MILLISECONDS))
        try:
            drop_old_tables(transaction, registry.user_type, registry.item_type)
        except psycopg.errors.DependentObjectsStillExist as error:
            raise SchemaError(
                f"Somebody's object uses an internal table that this release has replaced: {error.diag.message_detail}."
                "\nDrop it, or have it read our views. Readers are not affected."
            ) from None
    return True
