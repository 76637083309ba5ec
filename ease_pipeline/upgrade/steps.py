"""This module puts an upgrade in order. What every command needs is converted with the tables.

The other steps are slow, or need the store or the source. They are recorded as pending, and each is taken until it has
succeeded.
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ease_pipeline.core.errors import EaseError, OldSchemaError, UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import RunLock
from ease_pipeline.postgres.migrations import migrate
from ease_pipeline.postgres.privileges import revoke_default_grants
from ease_pipeline.postgres.revisions import is_installed
from ease_pipeline.publishing.grants import grant_reader
from ease_pipeline.registry.installation import Installation
from ease_pipeline.upgrade.erasures import erase_late_showings, erase_other_spellings, mark_source
from ease_pipeline.upgrade.files import convert_files
from ease_pipeline.upgrade.lists import add_request_tables, convert_rule_digests
from ease_pipeline.upgrade.old_tables import OLD_TABLES, clear_old_requests, clear_old_tables
from ease_pipeline.upgrade.records import convert_goals, convert_home, convert_records, convert_settings
from ease_pipeline.upgrade.results import convert_results
from ease_pipeline.upgrade.switches import convert_switches

log = logging.getLogger(__name__)

Upgraded = TypeVar("Upgraded", bound=Installation)

THIRD_RELEASE = "0006"  # This is the revision of the schema in release 0.3.0.
ONE_PATH = "0009"  # From this revision on, all requests take the same steps, and the gate has no `max_` keys.

FILES = "files"
# A schema records the names of the steps that are pending, so they must not change. Each returns whether it is done.
STEPS: dict[str, Callable[[Installation], bool]] = {
    OLD_TABLES: clear_old_tables,
    "old requests": clear_old_requests,
    "erasures": erase_other_spellings,
    "showings": erase_late_showings,
    "marks": mark_source,
    FILES: convert_files,
    "rules": convert_rule_digests,
    "requests": add_request_tables,
}


def _convert(database: Database, settings: Settings, transaction: Transaction, revision: str) -> None:
    """Convert the rows of a schema that had that revision, and note which steps it needs after that."""
    if revision <= THIRD_RELEASE:
        convert_goals(transaction)
    if revision < THIRD_RELEASE:
        convert_home(transaction, database)
        convert_records(transaction, database, settings)
        revoke_default_grants(transaction, database.schema, is_new_here=True)
        transaction.run("record_pending_upgrades", steps=list(STEPS))
    if revision <= THIRD_RELEASE:
        convert_results(transaction, settings)
        convert_switches(transaction)
    if revision < ONE_PATH:
        convert_settings(transaction, database, settings)
        pending = {*transaction.run("pending_upgrades").scalars(), "old requests", "showings", "marks"}
        transaction.run("record_pending_upgrades", steps=[name for name in STEPS if name in pending])
    if transaction.value("has_role", name=settings.publish.reader_role):  # It needs the new views and functions.
        grant_reader(transaction, database.schema, settings.publish.reader_role)


def upgrade_schema(lock: RunLock, settings: Settings) -> None:
    """Convert an earlier release's tables. A schema that is up to date, or does not exist, is left as it is."""
    if settings.fault:  # An upgrade goes by all of the settings, so it waits until they are sound.
        try:
            with lock.transaction() as transaction:
                is_installed(transaction, lock.database.schema)
        except OldSchemaError:
            raise UsageError(settings.fault) from None
    migrate(lock, settings, partial(_convert, lock.database, settings))


def finish_upgrade(installation: Upgraded) -> Upgraded:
    """Take the pending steps. One that fails does not stop the command, and the next command takes it again."""
    if installation.settings.fault:  # The steps go by all of the settings, so they wait until those are sound.
        return installation
    with installation.lock.transaction() as transaction:
        pending = list(transaction.run("pending_upgrades").scalars())
    for name in list(pending):
        try:
            if STEPS[name](installation):
                pending.remove(name)
        except EaseError as error:
            log.warning("The upgrade is not finished, and the next run tries again. %s", error)
        with installation.lock.transaction() as transaction:
            transaction.run("record_pending_upgrades", steps=pending)
        installation = installation.reloaded()
    return installation
