"""`ease forget` erases users.

Postgres goes first, so that from its commit on no reader gets them and no run takes them in. That part works during a
run too. The files are erased by whoever holds the run lock.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from ease_pipeline.core.errors import BusyError, DiskFullError, StorageError
from ease_pipeline.core.redaction import without_ids
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.id_types import typed_ids
from ease_pipeline.gate.records import read_profiles
from ease_pipeline.impact.log import new_showings
from ease_pipeline.jobs.session.comparisons import with_comparisons
from ease_pipeline.jobs.session.forget_files import erase_old_versions_of_files, finish_erasure, require_nothing_left
from ease_pipeline.jobs.session.job import Job, job_beside_runs, open_job
from ease_pipeline.jobs.session.runner import Cost
from ease_pipeline.jobs.steps.tidy import even_on_a_full_disk
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import CHOOSING, COUNTING, RULING, take_turn
from ease_pipeline.postgres.objects import LARGE_TABLES
from ease_pipeline.publishing.rule_records import PURGE
from ease_pipeline.publishing.switch import choosing, expire
from ease_pipeline.registry.erasures import erasures_by_schema

log = logging.getLogger(__name__)

PURGE_WAITS = "has not expired the older versions. Run it again once a newer version is live."

# A run looks for erasures just before it ends. If it had looked already, its lock is free within this many seconds.
LAST_MOMENTS = 2


@dataclass(frozen=True)
class Erasure:
    """This says how far an erasure got."""

    had_lists: int
    digests: frozenset[str]  # of all users that the schema has erased
    left: list[str]  # what could not be erased, and how to finish
    other_schemas: list[str]  # those of the same source that have not erased these users
    waits_for_run: bool = True  # A run is under way, and will erase them from the store before it ends.


def _stored_spellings(job: Job, users: Ids) -> Ids:
    """Add the spellings under which artifacts hold these users, since an artifact also knows users who have no list."""
    comparison = job.comparisons.user
    for version in job.registry.every_kept if comparison.template else ():
        with suppress(StorageError):
            users = users.including(comparison.equal_to(users, job.artifacts.open(version).read_ids("data")["users"]))
    return users


def _redact_errors(transaction: Transaction, digests: frozenset[str]) -> None:
    for run in transaction.rows("failed_runs"):
        if (detail := without_ids(run["detail"], digests)) != run["detail"]:
            transaction.run("rewrite_run", run=run["run"], detail=detail)
    for rule in transaction.rows("rule_records"):
        if rule["trouble"]:
            transaction.run("record_rule_failure", name=rule["name"], trouble=without_ids(rule["trouble"], digests))


def _erase_rows(job: Job, typed: Ids, cost: Cost) -> tuple[Ids, int]:
    """Delete the users' rows, and return every spelling of their ids and how many of them had a list.

    This writes little, so that it works on a nearly full disk.
    """
    comparison = job.comparisons.user
    users, comparable = _stored_spellings(job, typed), comparison.comparable(typed)
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, COUNTING)
        take_turn(transaction, job.database.schema, RULING)
        registry, ids = choosing(transaction, job.database), {"users": users.texts(), "comparable": comparable.texts()}
        transaction.run("delete_rules_of", **ids)
        transaction.run("delete_log_of", **ids)
        deleted = transaction.run("delete_users", versions=[version.version for version in registry.every_kept], **ids)
        listed = Ids.of(registry.user_type, list(deleted.scalars()))
        users, had_lists = users.including(listed), len(set(comparison.groups(listed).tolist()))
        digests = frozenset({*users.digests(), *comparable.digests()})
        transaction.run("record_erasures", digests=sorted(digests))
        transaction.run("mark_unfinished_erasure", is_unfinished=True)
        if digests - registry.erased:
            transaction.run("mark_erasure")
        _redact_errors(transaction, digests)
        job.record(transaction, "done", None, f"Erased {len(typed)} user(s).", cost)
    return users, had_lists


def _erase_from_profile(job: Job, number: int, users: Ids, had_lists: int) -> None:
    """Take the users out of the gate's profile of a version, which holds hashes of some users' ids."""
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, CHOOSING)
        for profile in read_profiles(transaction, [number]).values():
            profile.forget(users.keys, had_lists)
            transaction.run("rewrite_profile", version=number, profile=profile.model_dump(mode="json"))


def _erase_from_postgres(job: Job, cost: Cost, texts: list[str]) -> Erasure:
    job.registry.require_installed()
    job = with_comparisons(job) if job.lock.is_held else job
    with job.database.transaction() as transaction:
        typed = typed_ids(transaction, texts, job.registry.user_type, "user")
        elsewhere = erasures_by_schema(transaction, job.settings.source, job.registry.source_marks)
    users, had_lists = even_on_a_full_disk(job, partial(_erase_rows, job, typed, cost))
    job, left = job.reloaded(), []
    # A showing that was being written could not be deleted. If its writer is slow, the next run takes its id away.
    is_still_writing = new_showings(job.database).must_wait
    with job.lock.transaction() as transaction:
        transaction.run("unname_erased_showings", counted=transaction.rows("log_state")[0]["counted"])
    if is_still_writing:
        log.warning(
            "A transaction that writes to the log is still open. The next run erases what it adds of these users."
        )
    try:
        for version in job.registry.every_version:
            even_on_a_full_disk(job, partial(_erase_from_profile, job, version.version, users, had_lists))
    except DiskFullError as error:
        left.append(f"The gate's records still hold hashes of their ids. {error}")
    others = [
        name for name, erased in elsewhere.items() if name != job.registry.schema and not typed.erased(erased).all()
    ]
    return Erasure(had_lists, job.registry.erased, left, others)


def _finished(job: Job, erasure: Erasure) -> Erasure:
    return replace(erasure, left=[*finish_erasure(job), *erasure.left], waits_for_run=False)


def erase_users(settings: Settings, texts: list[str]) -> Erasure:
    """Erase users from Postgres, and then from the store, unless a run is using that."""
    with suppress(BusyError), open_job("forget", settings) as (job, runner):
        return _finished(job, _erase_from_postgres(job, runner.cost, texts))
    erasure = _erase_from_postgres(job_beside_runs("forget", settings), Cost({}, None), texts)
    with suppress(BusyError), open_job("forget", settings, LAST_MOMENTS) as (job, _):
        return _finished(job, erasure)
    return erasure


def expire_older_versions(job: Job) -> list[int]:
    """Expire every version whose weights predate an erasure, and return their numbers.

    Nothing expires while the live one is such a version, since there must be one to go back to until then. Those of a
    rollback that stands stay too, since the gate needs them to make it last.
    """
    with job.lock.transaction() as transaction:
        registry = choosing(transaction, job.database)
        if not registry.live or registry.live.predates_erasure:
            transaction.run("record_rule_failure", name=PURGE, trouble=PURGE_WAITS)
            return []
        transaction.run("drop_rule_record", name=PURGE)
        needed = {registry.live_number, *registry.undone}
        stale = [
            version.version
            for version in registry.every_kept
            if version.predates_erasure and version.version not in needed
        ]
        expire(transaction, stale)
    job.reloaded().artifacts.remove_unused(job.lock)
    require_nothing_left(erase_old_versions_of_files(job))
    job.database.vacuum(*LARGE_TABLES)
    return stale
