"""The order of an upgrade. What every command needs is converted with the tables, in one transaction.

The other steps are slow or need the store. They are recorded as pending, and each is taken until it has succeeded.
"""

import logging
from collections.abc import Callable
from functools import partial

from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import RunLock
from ease_pipeline.postgres.migrations import migrate
from ease_pipeline.postgres.privileges import revoke_default_grants
from ease_pipeline.registry.versions import Registry
from ease_pipeline.upgrade.files import convert_files
from ease_pipeline.upgrade.records import convert_home, convert_settings

log = logging.getLogger(__name__)

LAST_RELEASED_REVISION = "0003"


def _convert(database: Database, settings: Settings, transaction: Transaction, revision: str) -> None:
    if revision <= LAST_RELEASED_REVISION:
        convert_home(transaction, database)
        convert_settings(transaction, database, settings)
        revoke_default_grants(transaction, database.schema, is_new_here=True)
        transaction.run("record_pending_upgrades", steps=["files", "pairs"])


def upgrade_schema(lock: RunLock, settings: Settings) -> None:
    migrate(lock, settings, partial(_convert, lock.database, settings))


def _drop_unproven_pairs(lock: RunLock, registry: Registry) -> bool:
    """The second release applied publish.min_shared_users to its views, but not to what its functions read."""
    for version in registry.kept:
        if version.settings["publish"].get("min_shared_users", 1) > 1:
            with lock.transaction() as transaction:
                transaction.run("drop_unproven_weights", version=version.version)
                transaction.run("drop_unproven_neighbors", version=version.version)
    return True


def finish_upgrade(lock: RunLock, settings: Settings, addresses: Addresses, registry: Registry) -> None:
    """A step that fails costs no night. It is tried again by the next command."""
    steps: dict[str, Callable[[], bool]] = {
        "files": partial(convert_files, settings, registry),
        "pairs": partial(_drop_unproven_pairs, lock, registry),
    }
    with lock.transaction() as transaction:
        pending = list(transaction.run("pending_upgrades").scalars())
    for name in list(pending):
        try:
            if steps[name]():
                pending.remove(name)
                with lock.transaction() as transaction:
                    transaction.run("record_pending_upgrades", steps=pending)
        except EaseError as error:
            log.warning("The upgrade is not finished, and the next run tries again. %s", error)
