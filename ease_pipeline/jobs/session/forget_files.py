"""This module takes erased users out of the store's files, and reports the files that are out of reach."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from ease_pipeline.core.errors import DamagedFileError, EaseError, StorageError
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.jobs.session.alerts import send_warnings
from ease_pipeline.postgres.objects import LARGE_TABLES
from ease_pipeline.publishing.switch import choosing, delete_rows
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.components import LOST
from ease_pipeline.registry.installation import Installation
from ease_pipeline.upgrade.leftovers import erase_from_unconverted, unconverted_stores

log = logging.getLogger(__name__)

ELSEWHERE = "Run this command on the machine that has them. If they are gone for good, run `ease adopt`."
NOT_OURS = (
    "If this is the same database under another name, or that one is gone, run `ease adopt`. "
    "If this is a copy, erase the users in the original first."
)


def earlier_caches(installation: Installation, identities: list[str]) -> list[InteractionStore]:
    """List the interaction stores of the databases that this one was copied from, which have those identities."""
    settings = installation.settings
    stores = [InteractionStore(settings.cache_place(identity)) for identity in identities]
    return [*stores, *unconverted_stores(settings, identities)]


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
    """Say whether an interaction store holds an erased user. One that cannot be read is assumed to."""
    try:
        users = cache.read_ids(cache.read_manifest())["user_id"]
        return bool(users.erased(erased).any())
    except DamagedFileError:
        return bool(cache.folder.names())


def erase_old_versions_of_files(installation: Installation) -> list[str]:
    """Remove what a bucket with versioning keeps of our earlier files. Return a message on each that fails."""
    caches = [installation.store, *earlier_caches(installation, installation.registry.adopted)]
    folders = [cache.folder for cache in caches] + installation.artifacts.own_folders
    left = []
    for folder in folders:
        try:
            folder.remove_old_versions()
        except StorageError as error:
            left.append(str(error))
    return left


def _erase(installation: Installation) -> Iterator[str]:
    """Erase what this database may change, and yield a message for each kind of file that is left."""
    erase_from_unconverted(installation)
    store = installation.store
    missing = [] if store.folder.is_here() else [store.folder.place]
    store.clear()  # The next run reads the source again, without the erased users.
    installation.saved_sql.update()

    registry = installation.registry
    artifacts = installation.artifacts
    artifacts.remove_unused(installation.lock)
    foreign = {artifact.name: artifact for artifact in artifacts.inherited()}
    # A refresh shares the artifact of the version that it was made from.
    kept = {version.artifact: artifacts.open(version) for version in registry.every_kept}
    for artifact in kept.values():
        files = artifact.folder.names()
        if not files:
            missing.append(artifact.folder.place)
        elif not artifacts.owns(artifact):
            foreign[artifact.name] = artifact
        elif files != [LOST]:
            _erase_artifact(artifact, registry.erased)
    yield from erase_old_versions_of_files(installation)
    if missing:
        yield f"These were not found: {', '.join(missing)}.\n{ELSEWHERE}"

    foreign_caches = earlier_caches(installation, registry.inherited)
    holding = [artifact.folder.place for artifact in foreign.values() if _may_hold(artifact, registry.erased)]
    holding += [cache.folder.place for cache in foreign_caches if _cache_may_hold(cache, registry.erased)]
    if holding:
        yield f"These still hold them, and may be another database's: {', '.join(holding)}.\n{NOT_OURS}"


def erase_files(installation: Installation) -> list[str]:
    """Erase the users from the store, and return a message on each thing that is left, with how to finish."""
    try:
        return list(_erase(installation))
    except StorageError as error:
        return [str(error)]


def finish_erasure(installation: Installation) -> list[str]:
    """Do the part of an erasure that needs the run lock, and return a message on each thing that is left.

    Somebody may erase further users meanwhile, so it goes on until it has caught up.
    """
    left: list[str] = []
    installation = installation.reloaded()
    while installation.registry.has_unfinished_erasure:
        with installation.lock.transaction() as transaction:
            # A run that failed may have left lists under the next number.
            delete_rows(transaction, [installation.registry.next_number])
        left = erase_files(installation)
        with installation.lock.transaction() as transaction:
            if choosing(transaction, installation.database).erased == installation.registry.erased:
                transaction.run("mark_unfinished_erasure", is_unfinished=False)
        installation.database.vacuum(*LARGE_TABLES, "version_records", "run_records")
        installation = installation.reloaded()
    return left


def finish_erasure_for_another(installation: Installation) -> None:
    """Finish an erasure that met a run. Its command has ended, so whatever is left must be told in another way."""
    with suppress(EaseError):  # It stays unfinished, and the next command tries again.
        if left := finish_erasure(installation):
            lines = [
                "Users who were erased during a run are not yet out of everything.",
                *left,
                "Then erase them again.",
            ]
            log.warning("%s", "\n".join(lines))
            send_warnings("forget", None, lines)


def require_nothing_left(left: list[str]) -> None:
    """Fail with the messages on what an erasure could not reach, if there are any."""
    if left:
        lines = ["The users are out of every list, but not yet out of everything else.", *left, "Then run this again."]
        raise StorageError("\n".join(lines))
