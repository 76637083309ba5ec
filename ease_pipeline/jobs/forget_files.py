"""This module takes erased users out of the store's files, and reports the files that are out of reach."""

import logging
from collections.abc import Iterator

from ease_pipeline.core.errors import DamagedFileError, StorageError
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.jobs.job import Job
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.components import LOST

log = logging.getLogger(__name__)

ELSEWHERE = "Run this command on the machine that has them. If they are gone for good, run `ease adopt`."
NOT_OURS = (
    "If this is the same database under another name, or that one is gone, run `ease adopt`. "
    "If this is a copy, erase the users in the original first."
)


def earlier_caches(job: Job, identities: list[str]) -> list[InteractionStore]:
    """List the interaction stores of the databases that this one was copied from.

    One that has not been upgraded has no identity in its name.
    """
    places = [job.settings.cache_place(identity) for identity in identities]
    return [InteractionStore(place) for place in (*places, *{place.rpartition("-")[0] for place in places})]


def _erase_artifact(artifact: Artifact, erased: frozenset[str]) -> None:
    try:
        artifact.erase(erased)
    except DamagedFileError as damage:
        log.warning("%s It cannot be rewritten, so its files are removed.", damage)
        artifact.give_up()


def _may_hold(artifact: Artifact, erased: frozenset[str]) -> bool:
    """Say whether an artifact holds an erased user. One that cannot be read is assumed to."""
    try:
        return artifact.holds_any(erased)
    except StorageError:
        return not set(artifact.folder.names()) <= {LOST}


def _cache_may_hold(cache: InteractionStore, erased: frozenset[str]) -> bool:
    try:
        return bool(cache.read_ids(cache.read_manifest())["user_id"].erased(erased).any())
    except DamagedFileError:
        return bool(cache.folder.names())


def _erase(job: Job) -> Iterator[str]:
    """Erase what this database may change, and yield a message for each kind of file that is left."""
    erased, artifacts = job.registry.erased, job.artifacts
    missing = [] if job.store.folder.is_here() else [job.store.folder.place]
    job.store.clear()  # The next run reads the source again, without them.
    job.saved_sql.update()
    with job.lock.transaction() as transaction:
        unused = artifacts.unused(transaction)
    for artifact in unused:
        artifact.remove()
    foreign = {artifact.name: artifact for artifact in artifacts.inherited()}
    for artifact in {version.artifact: artifacts.open(version) for version in job.registry.kept}.values():
        if not (files := artifact.folder.names()):
            missing.append(artifact.folder.place)
        elif not artifacts.owns(artifact):
            foreign[artifact.name] = artifact
        elif files != [LOST]:
            _erase_artifact(artifact, erased)
    if missing:
        yield f"These were not found: {', '.join(missing)}.\n{ELSEWHERE}"
    holding = [artifact.folder.place for artifact in foreign.values() if _may_hold(artifact, erased)]
    holding += [
        cache.folder.place for cache in earlier_caches(job, job.registry.inherited) if _cache_may_hold(cache, erased)
    ]
    if holding:
        yield f"These still hold them, and may be another database's: {', '.join(holding)}.\n{NOT_OURS}"


def erase_files(job: Job) -> list[str]:
    """Erase the users from the store, and return a message on each thing that is left, with how to finish."""
    try:
        return list(_erase(job))
    except StorageError as error:
        return [str(error)]


def require_nothing_left(left: list[str]) -> None:
    if left:
        lines = ["The users are out of every list, but not yet out of everything else.", *left, "Then run this again."]
        raise StorageError("\n".join(lines))
