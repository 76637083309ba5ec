"""`ease forget` erases users.

Postgres goes first, so that from its commit on no reader gets them and no run takes them in.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ease_pipeline.core.errors import DiskFullError, StorageError, UsageError
from ease_pipeline.core.redaction import without_ids
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.id_types import typed_ids
from ease_pipeline.gate.records import read_profiles
from ease_pipeline.jobs.forget_files import erase_files
from ease_pipeline.jobs.job import Job
from ease_pipeline.jobs.prepare import with_comparisons
from ease_pipeline.jobs.runner import Cost, Runner
from ease_pipeline.jobs.tidy import even_on_a_full_disk
from ease_pipeline.publishing.switch import expire
from ease_pipeline.publishing.tables import TABLES
from ease_pipeline.registry.erasures import erasures_by_schema


@dataclass(frozen=True)
class Erasure:
    """This says how far an erasure got."""

    had_lists: int
    digests: frozenset[str]  # of all users that the schema has erased
    left: list[str]  # what could not be erased, and how to finish
    other_schemas: list[str]  # those of the same source that have not erased these users


def _stored_spellings(job: Job, users: Ids) -> Ids:
    """Add the spellings under which artifacts hold these users, since an artifact also knows users who have no list."""
    comparison = job.comparisons.user
    for version in job.registry.kept if comparison.template else ():
        with suppress(StorageError):
            users = users.including(comparison.equal_to(users, job.artifacts.open(version).read_ids("data")["users"]))
    return users


def _erase_rows(job: Job, typed: Ids, cost: Cost) -> tuple[Ids, int]:
    """Delete the users' rows, and return every spelling of their ids and how many of them had a list.

    This writes little, so that it works on a nearly full disk.
    """
    registry, comparison = job.registry, job.comparisons.user
    users, comparable = _stored_spellings(job, typed), comparison.comparable(typed)
    with job.lock.transaction() as transaction:
        ids = {"users": users.texts(), "comparable": comparable.texts()}
        transaction.run("delete_lists", versions=[registry.next_number])  # what a dead run left
        deleted = transaction.run("delete_users", versions=[version.version for version in registry.kept], **ids)
        listed = Ids.of(registry.user_type, list(deleted.scalars()))
        users, had_lists = users.including(listed), len(set(comparison.groups(listed).tolist()))
        digests = frozenset({*users.digests(), *comparable.digests()})
        transaction.run("record_erasures", digests=sorted(digests))
        if digests - registry.erased:
            transaction.run("mark_erasure")
        for run in transaction.rows("failed_runs"):
            if (detail := without_ids(run["detail"], digests)) != run["detail"]:
                transaction.run("rewrite_run", run=run["run"], detail=detail)
        job.record(transaction, "done", None, f"Erased {len(typed)} user(s).", cost)
    return users, had_lists


def _erase_from_profile(job: Job, number: int, users: Ids, had_lists: int) -> None:
    """Take the users out of the gate's profile of a version, which holds hashes of some users' ids."""
    with job.lock.transaction() as transaction:
        for profile in read_profiles(transaction, [number]).values():
            profile.forget(users.keys, had_lists)
            transaction.run("rewrite_profile", version=number, profile=profile.model_dump(mode="json"))


def erase_users(job: Job, runner: Runner, texts: list[str]) -> Erasure:
    """Erase users from the tables, then from the files, and then from the gate's records."""
    if not job.registry.is_installed:
        raise UsageError(
            f"The schema {job.registry.schema} holds nothing yet.\nRun `ease run --dry-run` first, to create it."
        )
    job = with_comparisons(job)
    with job.database.transaction() as transaction:
        typed = typed_ids(transaction, texts, job.registry.user_type, "user")
        elsewhere = erasures_by_schema(transaction, job.settings.source)
    users, had_lists = even_on_a_full_disk(job, partial(_erase_rows, job, typed, runner.cost))
    job = job.reloaded()
    left = erase_files(job)
    try:
        for version in job.registry.versions:
            even_on_a_full_disk(job, partial(_erase_from_profile, job, version.version, users, had_lists))
    except DiskFullError as error:
        left.append(f"The gate's records still hold hashes of their ids. {error}")
    job.database.vacuum(*TABLES, "version_records", "run_records")
    others = [
        name for name, erased in elsewhere.items() if name != job.registry.schema and not typed.erased(erased).all()
    ]
    return Erasure(had_lists, job.registry.erased, left, others)


def expire_older_versions(job: Job) -> list[int]:
    """Expire every version whose weights predate an erasure, except the live one, and return their numbers."""
    live = job.registry.live_number
    stale = [version.version for version in job.registry.kept if version.predates_erasure and version.version != live]
    with job.lock.transaction() as transaction:
        expire(transaction, stale)
    job = job.reloaded()
    with job.lock.transaction() as transaction:
        unused = job.artifacts.unused(transaction)
    for artifact in unused:
        artifact.remove()
    job.database.vacuum(*TABLES)
    return stale
