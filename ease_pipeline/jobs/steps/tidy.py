"""The step `tidy` clears away what is no longer needed."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ease_pipeline.core.errors import DiskFullError, EaseError
from ease_pipeline.gate.records import remembered
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.postgres.objects import LARGE_TABLES
from ease_pipeline.publishing.switch import choosing, delete_rows, expire
from ease_pipeline.registry.versions import Registry

log = logging.getLogger(__name__)

Result = TypeVar("Result")

BLOCKERS_NAMED = 3
VARIANT_VERSIONS = 2


def _warn_of_blocked_vacuum(job: Job) -> None:
    """Name whatever keeps deleted rows from being vacuumed.

    A reader that came during this run is left out, since the next vacuum takes what it kept.
    """
    with job.database.transaction() as transaction:
        blockers = transaction.rows("vacuum_blockers", since=job.lock.since)
    for blocker in blockers[:BLOCKERS_NAMED]:
        log.warning(
            "Old versions cannot be vacuumed because of %(holder)s, so the tables grow with every run. %(remedy)s",
            blocker,
        )


def _surplus(registry: Registry, job: Job) -> list[int]:
    """List the versions to expire. A variant keeps enough for one rollback, or nothing once it is out of use."""
    settings = job.written_settings
    if job.command == "dry-run":  # Its settings are on trial, so they must cost no version but those of dry runs.
        trials = {version.version for version in registry.kept if version.is_dry_run and version.status != "published"}
        return [number for number in registry.surplus(settings.store.keep) if number in trials]
    with job.database.transaction() as transaction:
        wanted = {*settings.variants, *transaction.run("variants_shown").scalars()}
    surplus = []
    for line in registry.lines:
        if line.variant and line.variant not in wanted:
            surplus += [version.version for version in line.kept]
        else:
            surplus += line.surplus(min(settings.store.keep, VARIANT_VERSIONS) if line.variant else settings.store.keep)
    return surplus


def has_room_to_free(job: Job) -> bool:
    """Say whether there are rows to remove before a run writes more, as after a full disk or a lower store.keep."""
    if not job.registry.is_installed:
        return False
    with job.database.transaction() as transaction:
        has_leftovers = transaction.value("has_leftovers", version=job.registry.next_number)
    return bool(has_leftovers or _surplus(job.registry, job))


def tidy(job: Job, vacuum: bool) -> Job:
    """Retire old versions, and clear away what dead runs left. A failure here costs no night: the next run tidies."""
    try:
        with job.lock.transaction() as transaction:
            delete_rows(transaction, [job.registry.next_number])
            surplus = _surplus(choosing(transaction, job.database), job)
            expire(transaction, surplus)
            tidied = job.reloaded_in(transaction)
            lines = Registry.read(transaction, job.database).lines
            transaction.run("drop_profiles", remembered=[kept.version for line in lines for kept in remembered(line)])
        job = tidied
        job.artifacts.remove_unused(job.lock)
        job.saved_sql.update()
        if surplus:
            with job.lock.transaction() as transaction:
                take_turn(transaction, job.database.schema, RULING)
                transaction.run("delete_unused_numbers")
        if vacuum or surplus:
            job.database.vacuum(
                *LARGE_TABLES, "live_version", "version_records", "installation", "rule_records", "item_filter"
            )
        if surplus:
            _warn_of_blocked_vacuum(job)
    except EaseError as error:
        log.warning("Old versions were not cleared away. %s", error)
    return job


def _keep_spare_room(job: Job) -> None:
    """Set the reserve aside again, but only if as much remains free after that."""
    with job.database.transaction() as transaction:
        if transaction.value("has_spare_room"):
            return
    with job.lock.transaction() as transaction:
        for step in ("empty", "fill", "fill", "empty", "fill"):  # A failure leaves it empty.
            transaction.run(f"{step}_spare_room")


def make_room(job: Job) -> Job:
    """Give up the reserve and then tidy, since even deleting rows takes some room on a full disk."""
    with job.lock.transaction() as transaction:
        transaction.run("empty_spare_room")
    return tidy(job, vacuum=True)


def clear_up(job: Job) -> Job:
    """Tidy after a new version, and set the reserve aside again."""
    job = tidy(job, vacuum=True)
    with suppress(EaseError):
        _keep_spare_room(job)
    return job


def even_on_a_full_disk(job: Job, work: Callable[[], Result]) -> Result:
    """Do the work. If the disk is full, make room and try once more."""
    try:
        return work()
    except DiskFullError:
        if not job.lock.is_held:
            raise
        make_room(job)
        return work()
