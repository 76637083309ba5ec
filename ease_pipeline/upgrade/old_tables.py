"""This module drops the tables of releases before 0.3.0, once readers have turned to the new ones."""

import psycopg

from ease_pipeline.core.errors import SchemaError
from ease_pipeline.postgres.migrations import drop_old_tables
from ease_pipeline.registry.installation import Installation

LOCK_WAIT_MILLISECONDS = 10_000  # Only a reader from before the upgrade can hold them, so nobody queues meanwhile.


def clear_old_tables(installation: Installation) -> bool:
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
