"""Switching versions updates one row. Nothing that readers use is ever locked or replaced."""

from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import CHOOSING, RunLock, take_turn
from ease_pipeline.postgres.objects import LARGE_TABLES
from ease_pipeline.publishing.today_state import following_switch
from ease_pipeline.registry.history import History
from ease_pipeline.registry.versions import Registry, Version


def choosing(transaction: Transaction, database: Database) -> Registry:
    """Read the registry, and keep anybody else from switching, expiring or erasing until this transaction ends."""
    take_turn(transaction, database.schema, CHOOSING)
    return Registry.read(transaction, database)


def switch(transaction: Transaction, history: History, *, hold: bool, promoted: bool = False) -> None:
    """Give readers the history's live version, and keep the day's tables true to it.

    Args:
        history: The history as it should be after the switch.
        hold: Whether later nights must leave that version live.
        promoted: Whether a person chose it over the gate's verdict.
    """
    with following_switch(transaction):
        transaction.run(
            "switch_live", version=history.live, hold=hold, earlier=list(history.earlier), undone=list(history.undone)
        )
    transaction.run("mark_live", version=history.live, promoted=promoted)
    transaction.run("mark_rolled_back", versions=list(history.undone))


def rollback_target(registry: Registry, number: int | None, before: int | None = None) -> Version:
    """Find the version to go back to: the one named, or else the kept one that readers had last.

    With `before`, it is the one that they had before that version.
    """
    live = registry.require_live()
    if number is not None:
        target = registry.require_kept(number)
        if target.status != "published":
            raise UsageError(f"Version {number} was {target.status}, never live.\nUse `ease promote {number}`.")
        return target
    once_live = registry.once_live
    start = next((place for place, version in enumerate(once_live) if version.version == before), 0)
    for version in once_live[start + 1 :]:
        if version.is_kept:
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
        transaction.run("delete_unused_version_links")


def give_back_room(lock: RunLock, registry: Registry) -> None:
    """After a run has filled the disk, return what it copied to the file system, since other programs need it too."""
    with lock.transaction() as transaction:
        delete_rows(transaction, [registry.next_number])
    lock.database.vacuum(*LARGE_TABLES, truncate=True)
