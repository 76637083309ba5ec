"""Erasing users. Postgres goes first: from its commit on, no reader gets them and no run takes them in."""

import logging
from contextlib import suppress

from ease_pipeline.core.errors import DamagedFileError, StorageError, UsageError
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.id_types import typed_ids
from ease_pipeline.publishing.switch import expire
from ease_pipeline.publishing.tables import TABLES
from ease_pipeline.registry.artifact_store import remove_artifacts
from ease_pipeline.registry.history import read_profiles
from ease_pipeline.runs.job import Job
from ease_pipeline.runs.runner import Runner
from ease_pipeline.stages.preparing import with_comparisons
from ease_pipeline.stages.tidying import redact_records

log = logging.getLogger(__name__)


def erase_files(job: Job) -> None:
    job.store.clear()  # the next run reads the source again, without them
    remove_artifacts(job.artifacts.unused())
    problems = []
    for version in {version.artifact: version for version in job.registry.kept}.values():
        artifact = job.artifacts.open(version)
        try:
            if not job.artifacts.owns(version):
                log.warning(
                    "The artifact of version %d belongs to the database that this one was copied from. "
                    "Run this there too, or `ease adopt` if that one is gone.",
                    version.version,
                )
            elif artifact.folder.names():
                artifact.erase(job.registry.erased)
            else:
                log.warning(
                    "The artifact of version %d is not at %s. If it is on another machine, run this there too.",
                    version.version,
                    version.artifact,
                )
        except DamagedFileError as damage:
            log.warning("%s It cannot be rewritten, so the artifact of version %d is removed.", damage, version.version)
            artifact.folder.remove(artifact.folder.names())
        except StorageError as error:
            problems.append(str(error))
    if problems:
        raise StorageError(
            "\n".join(["The lists are erased, but not every artifact is.", *problems, "Then run this again."])
        )


def _stored_spellings(job: Job, users: Ids) -> Ids:
    """An artifact knows users who have no list, and is cleared by the digests of its own spellings."""
    comparison = job.comparisons.user
    for version in job.registry.kept if comparison.template else ():
        with suppress(StorageError):
            users = users.including(comparison.equal_to(users, job.artifacts.open(version).read_data().users))
    return users


def forget(job: Job, runner: Runner, texts: list[str]) -> int:
    """Returns how many of them had a list."""
    if not job.registry.installation:
        raise UsageError(
            f"The schema {job.registry.schema} holds nothing yet.\nRun `ease run --dry-run` first, to create it."
        )
    job = with_comparisons(job)
    registry = job.registry
    with job.database.transaction() as transaction:
        typed = typed_ids(transaction, texts, registry.user_type, "user")
    users, comparable = _stored_spellings(job, typed), job.comparisons.user.comparable(typed)
    with job.lock.transaction() as transaction:
        ids = {"users": users.texts(), "comparable": comparable.texts()}
        transaction.run("delete_lists", versions=[registry.next_number])  # what a dead run left
        deleted = transaction.run("delete_users", versions=[version.version for version in registry.kept], **ids)
        listed = Ids.of(registry.user_type, list(deleted.scalars()))
        users, known = users.including(listed), len(set(job.comparisons.user.groups(listed).tolist()))
        digests = {*users.digests(), *comparable.digests()}
        transaction.run("record_erasures", digests=sorted(digests))
        if digests - registry.erased:
            for number, profile in read_profiles(transaction, (each.version for each in registry.versions)).items():
                profile.forget(users.keys, known)
                transaction.run("mark_erasure", version=number, profile=profile.model_dump(mode="json"))
        job.record(transaction, "done", None, f"Erased {len(typed)} user(s).", runner.cost)
    erase_files(redact_records(job.reloaded()))
    job.database.vacuum(*TABLES, "version_records", "run_records")
    return known


def purge(job: Job) -> list[int]:
    """Expire every version whose weights predate an erasure, but the live one."""
    stale = [v.version for v in job.registry.kept if v.predates_erasure and v.version != job.registry.live_number]
    with job.lock.transaction() as transaction:
        expire(transaction, stale)
    remove_artifacts(job.reloaded().artifacts.unused())
    job.database.vacuum(*TABLES)
    return stale
