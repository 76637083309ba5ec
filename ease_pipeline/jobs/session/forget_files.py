"""This module takes erased people out of the store's files, and reports the files that are out of reach."""

import logging
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ease_pipeline.compute.hashing import scrambled
from ease_pipeline.core.arrays import Positions
from ease_pipeline.core.errors import DamagedFileError, EaseError, StorageError
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.rows.visitors import of_visitors
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.streams.store import Erased, Streams
from ease_pipeline.jobs.session.alerts import send_warnings
from ease_pipeline.jobs.session.forget_visitors import guest_keys, users_to_rebuild, withdraw_lists
from ease_pipeline.postgres.lock import COUNTING, take_turn
from ease_pipeline.postgres.objects import LARGE_TABLES
from ease_pipeline.publishing.switch import choosing, delete_rows
from ease_pipeline.publishing.visitor_rows import VISITOR_TABLES
from ease_pipeline.registry.artifacts import Artifact, data_component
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


def _guests_in(data: Dataset, visitors: frozenset[int]) -> Positions:
    """Find the rows of R that those visitors have as guests."""
    is_theirs = np.isin(data.row_keys[len(data.users) :], scrambled(guest_keys(visitors)))
    return len(data.users) + np.flatnonzero(is_theirs)


def _erase_artifact(installation: Installation, artifact: Artifact, joined: Ids) -> None:
    """Take out the erased users, the erased visitors, and the users whom those had `joined`."""
    registry = installation.registry
    try:
        if registry.erased_visitors:
            data = artifact.read_data()
            spellings = installation.comparisons.user.equal_to(joined, data.users)
            rows = np.append(data.users.positions(spellings), _guests_in(data, registry.erased_visitors))
            if len(rows):
                artifact.rewrite("data", data_component(data.without_users(rows)))
            del data
        artifact.erase(registry.erased)  # This also fits a model that holds the rows of R again.
    except DamagedFileError as damage:
        log.warning("%s It cannot be rewritten, so its files are removed.", damage)
        artifact.give_up()


def _may_hold(artifact: Artifact, erased: Erased, joined: Ids) -> bool:
    """Say whether an artifact holds anything of an erased person. One that cannot be read is assumed to."""
    try:
        if erased.visitors and len(_guests_in(artifact.read_data(), erased.visitors)):
            return True
        return artifact.holds_any(erased.users.union(joined.digests()))
    except StorageError:
        return not set(artifact.folder.names()) <= {LOST}


def _cache_may_hold(cache: InteractionStore, erased: Erased) -> bool:
    """Say whether an interaction store or its streams hold an erased person. What cannot be read is assumed to."""
    if Streams(cache.folder.place).may_hold(erased):
        return True
    try:
        manifest = cache.read_manifest()
        if cache.read_ids(manifest)["user_id"].erased(erased.users).any():
            return True
        files = [segment.file for segment in manifest.segments] if erased.visitors else []
        return any(of_visitors(cache.folder.read_table(file), erased.visitors).any() for file in files)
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


def _erase(installation: Installation, joined: Ids, *, only_visitors: bool) -> Iterator[str]:
    """Erase what this database may change, and yield a message for each kind of file that is left."""
    erase_from_unconverted(installation)
    store = installation.store
    missing = [] if store.folder.is_here() else [store.folder.place]
    if only_visitors:
        store.erase_visitors(installation.registry.erased_visitors)
    else:
        store.clear()  # The next run reads the source again, without the erased users.
    erased = installation.erased
    installation.streams.erase(erased)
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
            _erase_artifact(installation, artifact, joined)
    yield from erase_old_versions_of_files(installation)
    if missing:
        yield f"These were not found: {', '.join(missing)}.\n{ELSEWHERE}"

    foreign_caches = earlier_caches(installation, registry.inherited)
    holding = [artifact.folder.place for artifact in foreign.values() if _may_hold(artifact, erased, joined)]
    holding += [cache.folder.place for cache in foreign_caches if _cache_may_hold(cache, erased)]
    if holding:
        yield f"These still hold them, and may be another database's: {', '.join(holding)}.\n{NOT_OURS}"


def erase_files(installation: Installation) -> list[str]:
    """Erase people from the store, and return a message on each thing that is left, with how to finish."""
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, COUNTING)
        only_visitors = transaction.value("erases_only_visitors")
        joined = users_to_rebuild(transaction, installation.registry)
        withdraw_lists(transaction, installation.registry, joined)  # A run may have given them lists again.
    try:
        left = list(_erase(installation, joined, only_visitors=only_visitors))
    except StorageError as error:
        return [str(error)]
    if not left:
        with installation.lock.transaction() as transaction:
            transaction.run("drop_users_to_rebuild", comparable=joined.texts())
    return left


def finish_erasure(installation: Installation) -> list[str]:
    """Do the part of an erasure that needs the run lock, and return a message on each thing that is left.

    Somebody may erase further people meanwhile, so it goes on until it has caught up.
    """
    left: list[str] = []
    installation = installation.reloaded()
    while installation.registry.has_unfinished_erasure:
        with installation.lock.transaction() as transaction:
            # A run that failed may have left lists under the next number.
            delete_rows(transaction, [installation.registry.next_number])
        left = erase_files(installation)
        with installation.lock.transaction() as transaction:
            now = choosing(transaction, installation.database)
            before = installation.registry
            if now.erased == before.erased and now.erased_visitors == before.erased_visitors:
                transaction.run("mark_unfinished_erasure", is_unfinished=False)
        installation.database.vacuum(*LARGE_TABLES, *VISITOR_TABLES, "version_records", "run_records")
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
