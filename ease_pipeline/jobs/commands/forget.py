"""`ease forget` erases users and visitors.

Postgres goes first, so that from its commit on no reader gets them and no run takes them in. That part works during a
run too. The files are erased by whoever holds the run lock.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ease_pipeline.client.lists import spelled_ids
from ease_pipeline.core.arrays import Keys
from ease_pipeline.core.errors import BusyError, DiskFullError, StorageError, UsageError
from ease_pipeline.core.redaction import text_digest, without_ids
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.gate.records import read_profiles
from ease_pipeline.impact.erasure import unname_late_rows, visitors_in_log
from ease_pipeline.impact.log import new_showings
from ease_pipeline.jobs.session.comparisons import with_comparisons
from ease_pipeline.jobs.session.forget_files import erase_old_versions_of_files, finish_erasure, require_nothing_left
from ease_pipeline.jobs.session.forget_visitors import erase_visitors, guest_keys, own_visitors, withdraw_lists
from ease_pipeline.jobs.session.job import job_beside_runs, open_job
from ease_pipeline.jobs.session.run_history import RunLine
from ease_pipeline.jobs.steps.tidy import even_on_a_full_disk
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import CHOOSING, COUNTING, RULING, RunLock, take_turn
from ease_pipeline.postgres.objects import LARGE_TABLES
from ease_pipeline.publishing.rule_records import PURGE
from ease_pipeline.publishing.switch import choosing, expire
from ease_pipeline.publishing.today_state import changing_today
from ease_pipeline.registry.installation import Installation
from ease_pipeline.upgrade.other_schemas import erased_visitors_of, erasures_by_schema

log = logging.getLogger(__name__)

PURGE_WAITS = "has not expired the older versions. Run it again once a newer version is live."

# A run looks for erasures just before it ends. If it had looked already, its lock is free within this many seconds.
LAST_MOMENTS = 2


@dataclass(frozen=True)
class Erasure:
    """This says how far an erasure got.

    Attributes:
        had_lists: How many of the users had a list.
        visitors: How many visitors were erased, with those of the users.
        known_visitors: How many of the named visitors had events or showings in our tables.
        joined_users: How many other users have no list until the next run, since those visitors had joined them.
        digests: The digests of all users that the schema has erased, now or earlier, and of the visitors named now.
        left: A message on each thing that could not be erased, with how to finish.
        other_schemas: The schemas of the same source that have not erased these people.
        waits_for_run: A run is under way, and will erase them from the store before it ends.
    """

    had_lists: int
    visitors: int
    known_visitors: int
    joined_users: int
    digests: frozenset[str]
    left: list[str]
    other_schemas: list[str]
    waits_for_run: bool = True


class _Named(NamedTuple):
    """These are the people to erase.

    Attributes:
        users: The users' ids, as Postgres spells them.
        visitors: The visitors' keys.
        visitor_digests: The digests of the visitors' ids, by which they are found in errors. They are not recorded.
    """

    users: Ids
    visitors: list[int]
    visitor_digests: frozenset[str]


class _Deleted(NamedTuple):
    """This is what an erasure found in our tables.

    Attributes:
        users: Every spelling of the users' ids.
        had_lists: How many of them had a list.
        visitors: The keys of the named visitors, and of the users' own.
        joined_users: How many other users the named visitors had joined.
    """

    users: Ids
    had_lists: int
    visitors: set[int]
    joined_users: int


def _stored_spellings(installation: Installation, users: Ids) -> Ids:
    """Add the spellings under which artifacts hold these users, since an artifact also knows users who have no list."""
    comparison = installation.comparisons.user
    if not comparison.template:  # Each id has only one spelling.
        return users
    for version in installation.registry.every_kept:
        with suppress(StorageError):
            stored = installation.artifacts.open(version).read_ids("data")["users"]
            users = users.including(comparison.equal_to(users, stored))
    return users


def _redact_errors(transaction: Transaction, digests: frozenset[str]) -> None:
    for run in transaction.rows("failed_runs"):
        detail = without_ids(run["detail"], digests)
        if detail != run["detail"]:
            transaction.run("rewrite_run", run=run["run"], detail=detail)
    for rule in transaction.rows("rule_records"):
        if rule["trouble"]:
            transaction.run("record_rule_failure", name=rule["name"], trouble=without_ids(rule["trouble"], digests))
    for trouble in transaction.rows("today_troubles"):
        detail = without_ids(trouble["detail"], digests)
        transaction.run("reword_today_trouble", name=trouble["name"], detail=detail)


def counted(users: int, visitors: int) -> str:
    """Word how many people were erased."""
    counts = {"user(s)": users, "visitor(s)": visitors}
    return " and ".join(f"{count} {name}" for name, count in counts.items() if count)


def _erase_rows(installation: Installation, named: _Named, line: RunLine) -> _Deleted:
    """Delete the people's rows. This writes little, so that it works on a nearly full disk."""
    typed = named.users
    database = installation.database
    comparison = installation.comparisons.user
    users = _stored_spellings(installation, typed)
    comparable = comparison.comparable(typed)
    with installation.lock.transaction() as transaction:
        take_turn(transaction, database.schema, COUNTING)
        take_turn(transaction, database.schema, RULING)
        registry = choosing(transaction, database)
        ids = {"users": users.texts(), "comparable": comparable.texts()}
        linked = set(transaction.run("visitors_of_users", comparable=ids["comparable"]).scalars())
        linked.update(visitors_in_log(transaction, **ids))
        with changing_today(transaction):
            linked.update(transaction.run("visitors_of_today", comparable=ids["comparable"]).scalars())
            visitors = own_visitors(transaction, linked).union(named.visitors)
            transaction.run(
                "delete_today_of_users", comparable=ids["comparable"], guests=ids["users"] + ids["comparable"]
            )
        transaction.run("delete_links_of_users", comparable=ids["comparable"])
        transaction.run("drop_users_to_rebuild", comparable=ids["comparable"])
        joined = Ids.of(registry.user_type, list(transaction.run("users_joined_by", visitors=named.visitors).scalars()))
        withdraw_lists(transaction, registry, joined)
        erase_visitors(transaction, visitors)
        transaction.run("delete_rules_of", **ids)
        transaction.run("delete_log_of", **ids)
        deleted = transaction.run("delete_users", versions=[version.version for version in registry.every_kept], **ids)
        listed = Ids.of(registry.user_type, list(deleted.scalars()))
        had_lists = len(set(comparison.groups(listed).tolist()))  # Several spellings count as one user.
        users = users.including(listed)
        digests = frozenset({*users.digests(), *comparable.digests()})
        transaction.run("record_erasures", digests=sorted(digests))
        transaction.run("begin_erasure", only_visitors=not len(typed))
        if digests - registry.erased:
            transaction.run("mark_erasure")
        _redact_errors(transaction, digests | named.visitor_digests)
        line.record(transaction, status="done", detail=f"Erased {counted(len(typed), len(visitors))}.")
    return _Deleted(users=users, had_lists=had_lists, visitors=visitors, joined_users=len(joined))


def _erase_from_profile(lock: RunLock, number: int, keys: Keys, had_lists: int) -> None:
    """Take people out of the gate's profile of a version, which holds hashes of some users' and guests' ids."""
    with lock.transaction() as transaction:
        take_turn(transaction, lock.database.schema, CHOOSING)
        for profile in read_profiles(transaction, [number]).values():
            profile.forget(keys, had_lists)
            transaction.run("rewrite_profile", version=number, profile=profile.model_dump(mode="json"))


def _erase_late_showings(lock: RunLock) -> None:
    """Reach the showings that were being written, and so could not be deleted. A slow writer's wait for a run."""
    is_still_writing = new_showings(lock.database).must_wait
    with lock.transaction() as transaction:
        unname_late_rows(transaction)
    if is_still_writing:
        log.warning(
            "A transaction that writes to the log is still open. The next run erases what it adds of these people."
        )


def _named(transaction: Transaction, user_type: str, users: Sequence[str], visitors: Sequence[str]) -> _Named:
    spellings = spelled_ids(transaction, users, user_type, role="user")
    keys = list(
        transaction.run("keys_of_visitors", ids=spelled_ids(transaction, visitors, TEXT, role="visitor")).scalars()
    )
    if None in keys:
        raise UsageError("A visitor's id cannot be blank.\nGive it as your table or your application has it.")
    return _Named(
        users=Ids.of(user_type, list(dict.fromkeys(spellings))),
        visitors=keys,
        visitor_digests=frozenset(map(text_digest, visitors)),
    )


def _schemas_that_keep(transaction: Transaction, installation: Installation, named: _Named) -> list[str]:
    """List the other schemas of the same source that have not erased all of these people."""
    registry = installation.registry
    erasures = erasures_by_schema(transaction, installation.settings.source, registry.source_marks)
    erasures.pop(registry.schema, None)
    return [
        schema
        for schema, erased in erasures.items()
        if not named.users.erased(erased).all() or not erased_visitors_of(transaction, schema) >= {*named.visitors}
    ]


def _erase_from_postgres(
    installation: Installation, line: RunLine, users: Sequence[str], visitors: Sequence[str]
) -> Erasure:
    installation.registry.require_installed()
    if installation.lock.is_held:
        installation = with_comparisons(installation)
    with installation.database.transaction() as transaction:
        named = _named(transaction, installation.registry.user_type, users, visitors)
        others = _schemas_that_keep(transaction, installation, named)
        known_visitors = transaction.value("count_known_visitors", keys=named.visitors) if visitors else 0
    deleted = even_on_a_full_disk(installation, partial(_erase_rows, installation, named, line))
    keys = np.append(deleted.users.keys, guest_keys(deleted.visitors))
    installation = installation.reloaded()
    _erase_late_showings(installation.lock)
    left = []
    try:
        for version in installation.registry.every_version:
            erase = partial(_erase_from_profile, installation.lock, version.version, keys, deleted.had_lists)
            even_on_a_full_disk(installation, erase)
    except DiskFullError as error:
        left.append(f"The gate's records still hold hashes of their ids. {error}")
    return Erasure(
        had_lists=deleted.had_lists,
        visitors=len(deleted.visitors),
        known_visitors=known_visitors,
        joined_users=deleted.joined_users,
        digests=installation.registry.erased | named.visitor_digests,
        left=left,
        other_schemas=others,
    )


def _finished(installation: Installation, erasure: Erasure) -> Erasure:
    return replace(erasure, left=[*finish_erasure(installation), *erasure.left], waits_for_run=False)


def erase_people(settings: Settings, users: Sequence[str], visitors: Sequence[str]) -> Erasure:
    """Erase people from Postgres, and then from the store, unless a run is using that.

    Args:
        settings: The settings as they stand in the file.
        users: The ids of users, as a person typed them. Their visitors are erased too.
        visitors: The ids of further visitors.
    """
    with suppress(BusyError), open_job("forget", settings) as (job, runner):
        return _finished(job, _erase_from_postgres(job, job.run_line(runner), users, visitors))
    # A run has the lock, so only the part in Postgres can be done now.
    job = job_beside_runs("forget", settings)
    erasure = _erase_from_postgres(job, RunLine(job.command), users, visitors)
    with suppress(BusyError), open_job("forget", settings, patience=LAST_MOMENTS) as (job, _):
        return _finished(job, erasure)
    return erasure


def expire_older_versions(installation: Installation) -> list[int]:
    """Expire every version whose weights predate an erasure, and return their numbers.

    Nothing expires while the live one is such a version, since there must be one to go back to until then. Those of a
    rollback that stands stay too, since the gate needs them to make it last.
    """
    with installation.lock.transaction() as transaction:
        registry = choosing(transaction, installation.database)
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
    installation.reloaded().artifacts.remove_unused(installation.lock)
    require_nothing_left(erase_old_versions_of_files(installation))
    installation.database.vacuum(*LARGE_TABLES)
    return stale
