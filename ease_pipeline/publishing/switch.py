"""Switching versions updates one row. Nothing that readers use is ever locked or replaced."""

from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import CHOOSING, RunLock, take_turn
from ease_pipeline.postgres.objects import LARGE_TABLES
from ease_pipeline.registry.versions import Registry, Version


def choosing(transaction: Transaction, database: Database) -> Registry:
    """Read the registry, and keep anybody else from switching, expiring or erasing until this transaction ends."""
    take_turn(transaction, database.schema, CHOOSING)
    return Registry.read(transaction, database)


def switch(transaction: Transaction, version: int, hold: bool, promoted: bool = False) -> None:
    transaction.run("switch_live", version=version, hold=hold)
    transaction.run("mark_live", version=version, promoted=promoted)


def rollback_target(registry: Registry, number: int | None) -> Version:
    """Find the version to go back to: the one named, or else the latest published one before the live one."""
    live = registry.require_live()
    if number is not None:
        target = registry.require_kept(number)
        if target.status != "published":
            raise UsageError(f"Version {number} was {target.status}, never live.\nUse `ease promote {number}`.")
        return target
    for version in reversed(registry.kept):
        if version.status == "published" and version.version < live.version and not version.was_rolled_back:
            return version
    raise UsageError(
        f"No earlier published version is kept: version {live.version} stays live.\n"
        "`ease versions` lists them all, and store.keep sets how many are kept."
    )


def delete_rows(transaction: Transaction, versions: list[int]) -> None:
    transaction.run("delete_own_histories", versions=versions)
    transaction.run("delete_lists", versions=versions)


def expire(transaction: Transaction, versions: list[int]) -> None:
    if versions:
        delete_rows(transaction, versions)
        transaction.run("expire_versions", versions=versions)


def give_back_room(lock: RunLock, registry: Registry) -> None:
    """After a run has filled the disk, return what it copied to the file system, since other programs need it too."""
    with lock.transaction() as transaction:
        delete_rows(transaction, [registry.next_number])
    lock.database.vacuum(*LARGE_TABLES, truncate=True)
