"""The step `tidy` clears away what is no longer needed."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from ease_pipeline.core.errors import DiskFullError, EaseError
from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.records import remembered
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import RULING, RunLock, take_turn
from ease_pipeline.postgres.objects import LARGE_TABLES
from ease_pipeline.publishing.switch import choosing, delete_rows, expire
from ease_pipeline.publishing.today_state import drop_terms
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry

log = logging.getLogger(__name__)

Result = TypeVar("Result")

BLOCKERS_NAMED = 3
OFTEN_UPDATED_TABLES = (
    "live_version",
    "version_records",
    "installation",
    "rule_records",
    "item_filter",
    "today_state",
    "item_attributes",
    "item_labels",
)


@dataclass(frozen=True)
class Retention:
    """This says which versions are kept.

    Attributes:
        keep: How many published versions of the main settings are kept.
        variants: The names of the variants that the settings have.
        is_dry_run: The settings are on trial, so they must cost no version but those of dry runs.
    """

    keep: int
    variants: frozenset[str]
    is_dry_run: bool

    @classmethod
    def of(cls, settings: Settings, *, is_dry_run: bool) -> Self:
        """Read it from the main settings. It covers every variant, whichever one is being worked on."""
        return cls(keep=settings.store.keep, variants=frozenset(settings.variants), is_dry_run=is_dry_run)

    def surplus(self, transaction: Transaction, registry: Registry) -> list[int]:
        """List the versions to expire.

        A variant keeps as many as the main settings, so that any rollback takes it back too. Once it is out of use, it
        keeps none.
        """
        if self.is_dry_run:
            trials = {kept.version for kept in registry.kept if kept.is_dry_run and kept.status != "published"}
            return [number for number in registry.surplus(self.keep) if number in trials]
        in_use = self.variants.union(transaction.run("variants_shown").scalars())
        surplus = []
        for line in registry.lines:
            if not line.variant or line.variant in in_use:
                surplus += line.surplus(self.keep)
            else:
                surplus += [version.version for version in line.kept]
        return surplus


def _warn_of_blocked_vacuum(lock: RunLock) -> None:
    """Name whatever keeps deleted rows from being vacuumed.

    A reader that came during this run is left out, since the next vacuum takes what it kept.
    """
    with lock.database.transaction() as transaction:
        blockers = transaction.rows("vacuum_blockers", since=lock.since)
    for blocker in blockers[:BLOCKERS_NAMED]:
        log.warning(
            "Old versions cannot be vacuumed because of %(holder)s, so the tables grow with every run. %(remedy)s",
            blocker,
        )


def has_room_to_free(database: Database, registry: Registry, retention: Retention) -> bool:
    """Say whether there are rows to remove before a run writes more, as after a full disk or a lower store.keep."""
    if not registry.is_installed:
        return False
    with database.transaction() as transaction:
        has_leftovers = transaction.value("has_leftovers", version=registry.next_number)
        return bool(has_leftovers or retention.surplus(transaction, registry))


def _expire_surplus(installation: Installation, retention: Retention) -> tuple[Registry, list[int]]:
    """Delete the rows of old versions and of a dead run. Return the registry as it then is, and what has expired."""
    with installation.lock.transaction() as transaction:
        delete_rows(transaction, [installation.registry.next_number])
        surplus = retention.surplus(transaction, choosing(transaction, installation.database))
        expire(transaction, surplus)
        registry = Registry.read(transaction, installation.database)
        still_needed = [version.version for line in registry.lines for version in remembered(line)]
        transaction.run("drop_profiles", remembered=still_needed)
    return registry.of_variant(installation.registry.variant), surplus


def tidy(installation: Installation, retention: Retention, *, vacuum: bool) -> Registry:
    """Retire old versions, clear away what dead runs left, and return the registry as it then is.

    A failure here costs no night, since the next run tidies. Without `vacuum`, the tables are vacuumed only if a
    version has expired.
    """
    lock = installation.lock
    try:
        registry, expired = _expire_surplus(installation, retention)
        installation = replace(installation, registry=registry)
        installation.artifacts.remove_unused(lock)
        installation.saved_sql.update()
        if expired:
            with lock.transaction() as transaction:
                take_turn(transaction, registry.schema, RULING)
                if transaction.run("delete_unused_numbers").rowcount:
                    drop_terms(transaction)  # They may name an item that first appeared today.
        if vacuum or expired:
            installation.database.vacuum(*LARGE_TABLES, *OFTEN_UPDATED_TABLES)
        if expired:
            _warn_of_blocked_vacuum(lock)
    except EaseError as error:
        log.warning("Old versions were not cleared away. %s", error)
    return installation.registry


def _keep_spare_room(lock: RunLock) -> None:
    """Set the reserve aside again, but only if as much remains free after that."""
    with lock.database.transaction() as transaction:
        if transaction.value("has_spare_room"):
            return
    with lock.transaction() as transaction:
        # Filling it twice shows that there is room for two. If that fails, the transaction leaves it empty.
        transaction.run("empty_spare_room")
        transaction.run("fill_spare_room")
        transaction.run("fill_spare_room")
        transaction.run("empty_spare_room")
        transaction.run("fill_spare_room")


def make_room(installation: Installation, retention: Retention) -> Registry:
    """Give up the reserve and then tidy, since even deleting rows takes some room on a full disk."""
    with installation.lock.transaction() as transaction:
        transaction.run("empty_spare_room")
    return tidy(installation, retention, vacuum=True)


def clear_up(installation: Installation, retention: Retention) -> Registry:
    """Tidy after a new version, and set the reserve aside again."""
    registry = tidy(installation, retention, vacuum=True)
    with suppress(EaseError):
        _keep_spare_room(installation.lock)
    return registry


def even_on_a_full_disk(installation: Installation, work: Callable[[], Result]) -> Result:
    """Do the work. If the disk is full, make room and try once more."""
    try:
        return work()
    except DiskFullError:
        if not installation.lock.is_held:
            raise
        make_room(installation, Retention.of(installation.settings, is_dry_run=False))
        return work()
