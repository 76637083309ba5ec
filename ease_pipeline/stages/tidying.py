"""Clearing away what is no longer needed, and what must not be kept."""

import logging
from contextlib import suppress
from dataclasses import replace

from ease_pipeline.core.errors import DamagedFileError, EaseError
from ease_pipeline.core.redaction import HIDDEN, redacted_message, redacted_settings
from ease_pipeline.publishing.switch import expire
from ease_pipeline.publishing.tables import TABLES
from ease_pipeline.registry.artifact_store import remove_artifacts
from ease_pipeline.registry.history import remembered
from ease_pipeline.registry.versions import Registry
from ease_pipeline.runs.job import Job

log = logging.getLogger(__name__)

BLOCKERS_NAMED = 3


def redact_records(job: Job) -> Job:
    """Take erased ids and passwords out of recorded errors and settings, also those that an earlier release wrote."""
    erased = job.registry.erased
    with job.lock.transaction() as transaction:
        for run in transaction.rows("failed_runs"):
            if (detail := redacted_message(run["detail"], erased)) != run["detail"]:
                transaction.run("rewrite_run", run=run["run"], detail=detail)
        for version in job.registry.versions:
            if (settings := redacted_settings(version.settings, erased)) != version.settings:
                transaction.run("rewrite_settings", version=version.version, settings=settings)
        job = replace(job, registry=Registry.read(transaction, job.database.schema))
    for version in job.registry.kept:
        if HIDDEN in str(version.settings) and job.artifacts.owns(version):
            with suppress(DamagedFileError):
                artifact = job.artifacts.open(version)
                artifact.describe_anew({"settings": redacted_settings(artifact.manifest["settings"], erased)})
    return job


def _warn_of_blocked_vacuum(job: Job) -> None:
    """A reader that came during this run is no cause for it: the next vacuum takes what that one kept."""
    with job.database.transaction() as transaction:
        blockers = transaction.rows("vacuum_blockers", since=job.lock.since)
    for blocker in blockers[:BLOCKERS_NAMED]:
        log.warning(
            "Old versions cannot be vacuumed because of %(holder)s, so the tables grow with every run. %(remedy)s",
            blocker,
        )


def tidy(job: Job, vacuum: bool) -> Job:
    """Retire old versions, and clear away what dead runs left. A failure here costs no night: the next run tidies."""
    try:
        with job.lock.transaction() as transaction:
            surplus = job.registry.surplus(job.settings.store.keep)
            expire(transaction, surplus)
            transaction.run("delete_lists", versions=[job.registry.next_number])
            tidied = replace(job, registry=Registry.read(transaction, job.database.schema))
            transaction.run("drop_profiles", remembered=[version.version for version in remembered(tidied.registry)])
            unused = tidied.artifacts.unused()
        job = tidied
        remove_artifacts(unused)
        job = redact_records(job)
        if vacuum or surplus:
            job.database.vacuum(*TABLES, "live_version")
        if surplus:
            _warn_of_blocked_vacuum(job)
    except EaseError as error:
        log.warning("Old versions were not cleared away. %s", error)
    return job
