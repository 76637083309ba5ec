"""Erasing users. Postgres goes first: from its commit on, no reader gets them and no run takes them in."""

import logging

from ease_pipeline.core.errors import DamagedFileError, StorageError, UsageError
from ease_pipeline.data.source.id_types import typed_ids
from ease_pipeline.publishing.spool import TABLES
from ease_pipeline.publishing.switch import expire
from ease_pipeline.registry.history import read_profiles
from ease_pipeline.runs.job import Job
from ease_pipeline.runs.runner import Runner

log = logging.getLogger(__name__)


def _erase_files(job: Job) -> None:
    job.store.clear()  # the next run reads the source again, without them
    job.artifacts.folder.remove(job.artifacts.unused())
    problems = []
    for version in {version.artifact: version for version in job.registry.kept}.values():
        artifact = job.artifacts.open(version)
        try:
            if artifact.folder.names():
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


def forget(job: Job, runner: Runner, texts: list[str]) -> int:
    """Returns how many of them had a list."""
    registry = job.registry
    if not registry.installation:
        raise UsageError(
            f"The schema {registry.schema} holds nothing yet.\nRun `ease run --dry-run` first, to create it."
        )
    with job.lock.transaction() as transaction:
        users = typed_ids(transaction, texts, registry.user_type, "user")
        versions = [version.version for version in registry.kept]
        known = len(transaction.rows("delete_users", versions=versions, users=users.texts()))
        transaction.run("record_erasures", digests=users.digests())
        if set(users.digests()) - registry.erased:
            for number, profile in read_profiles(transaction, (each.version for each in registry.versions)).items():
                profile.forget(users.keys, known)
                transaction.run("mark_erasure", version=number, profile=profile.model_dump_json())
        job.record(transaction, "done", None, f"Erased {len(users)} user(s).", runner.cost)
    _erase_files(job.reloaded())
    job.database.vacuum(*TABLES, "version_records")
    return known


def purge(job: Job) -> list[int]:
    """Expire every version whose weights predate an erasure, but the live one."""
    stale = [v.version for v in job.registry.kept if v.predates_erasure and v.version != job.registry.live_number]
    with job.lock.transaction() as transaction:
        expire(transaction, stale)
    artifacts = job.reloaded().artifacts
    artifacts.folder.remove(artifacts.unused())
    job.database.vacuum(*TABLES)
    return stale
