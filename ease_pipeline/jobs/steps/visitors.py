"""The step `visitors` brings the tables visitor_links and visitor_events up to date, for requests and for credit.

The step `links` comes before it, and notes a new version's links whether or not its rows will be accepted.

Each transaction takes the turn that an erasure takes too, and then reads who is erased. So nobody comes back.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from ease_pipeline.core.arrays import Mask
from ease_pipeline.core.errors import EaseError, describe_failure
from ease_pipeline.core.progress import with_progress
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.data.people.finding import People, VisitorDays
from ease_pipeline.data.people.kinds import rows_at
from ease_pipeline.data.people.links import StoredLinks
from ease_pipeline.data.visitor_keys import is_among
from ease_pipeline.jobs.session.forget_visitors import erase_visitors, own_visitors, withdraw_lists
from ease_pipeline.jobs.steps.acceptance import refusal_of_rows
from ease_pipeline.jobs.steps.people import links_needed_since
from ease_pipeline.jobs.steps.prepare import Inputs
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import COUNTING, take_turn
from ease_pipeline.publishing.rule_records import VISITORS
from ease_pipeline.publishing.switch import choosing
from ease_pipeline.publishing.today_state import drop_terms
from ease_pipeline.publishing.version_links import untold, write_version_links
from ease_pipeline.publishing.visitor_rows import VISITOR_TABLES, DayWriter, read_links, replace_links
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)


def has_visitors(database: Database) -> bool:
    """Say whether earlier settings have left anything of visitors. Without that or a need, a night skips the step."""
    with database.transaction() as transaction:
        return bool(transaction.value("has_visitors"))


@contextmanager
def _between_erasures(installation: Installation) -> Iterator[Transaction]:
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, COUNTING)
        yield transaction


def _erased_visitors(transaction: Transaction) -> frozenset[int]:
    return frozenset(transaction.run("erased_visitors").scalars())


def _of_erased_users(transaction: Transaction, installation: Installation, links: StoredLinks) -> Mask:
    """Mark the links of erased users. Only an erasure that met this run leaves any, and it stays unfinished."""
    registry = installation.reloaded_in(transaction).registry
    if not registry.has_unfinished_erasure:
        return np.zeros(len(links.visitor), bool)
    return links.users.erased(registry.erased)


def _follow_erasures(installation: Installation, links: StoredLinks) -> None:
    """Carry an erasure that met this run along tonight's links, which it could not know."""
    with _between_erasures(installation) as transaction:
        is_theirs = _of_erased_users(transaction, installation, links)
        of_erased_users = is_among(links.visitor, links.visitor[is_theirs])
        has_lost_rows = links.has_joined & is_among(links.visitor, _erased_visitors(transaction)) & ~of_erased_users
        if is_theirs.any() or has_lost_rows.any():
            registry = choosing(transaction, installation.database)
            withdraw_lists(transaction, registry, links.subset(has_lost_rows).users)
            erase_visitors(transaction, own_visitors(transaction, links.visitor[is_theirs].tolist()))


def _without_erased(transaction: Transaction, installation: Installation, links: StoredLinks) -> StoredLinks:
    is_erased = _of_erased_users(transaction, installation, links)
    is_erased |= is_among(links.visitor, _erased_visitors(transaction))
    return links.subset(~is_erased)


def note_links(installation: Installation, version: int, people: People) -> None:
    """Tell requests and erasures of the links that a version rests on, before it is recorded and so can be live."""
    new = untold(people.links, by=people.earlier_links)
    with _between_erasures(installation) as transaction:
        write_version_links(transaction, version, _without_erased(transaction, installation, new))
    _follow_erasures(installation, people.links)


def _write_links(installation: Installation, links: StoredLinks, earlier: StoredLinks) -> bool:
    """Write the links of the visitors for whom they differ, and say whether there were any."""
    visitors = links.differing_visitors(earlier)
    if not len(visitors):
        return False
    links = links.subset(is_among(links.visitor, visitors))
    leaving = untold(earlier.subset(is_among(earlier.visitor, visitors)), by=links)
    with _between_erasures(installation) as transaction:
        transaction.run("retire_links", visitors=leaving.visitor.tolist())
        replace_links(transaction, visitors, _without_erased(transaction, installation, links))
        transaction.run("delete_accepted_version_links")
    return True


def _write_days(installation: Installation, days: VisitorDays | None) -> bool:
    """Delete the days that have gone, write those that have changed, and say whether there were any."""
    with installation.database.transaction() as transaction:
        written = {(row["kind"], row["day"]): row["mark"] for row in transaction.rows("visitor_days")}
    marks = days.marks if days else {}
    gone = written.keys() - marks.keys()
    for kind, day in gone:
        with _between_erasures(installation) as transaction:
            transaction.run("delete_visitor_day", kind=kind, day=day)
    changed = [key for key, mark in marks.items() if written.get(key) != mark]
    if not days or not changed:
        return bool(gone)
    with installation.database.transaction() as transaction:
        writer = DayWriter(transaction, days.items)
    for kind, day in with_progress(changed, len(changed), "writing visitors' events"):
        rows = days.read(kind, day)
        with _between_erasures(installation) as transaction:
            if erased := _erased_visitors(transaction):
                rows = rows_at(rows, ~is_among(rows.visitor, erased))
            writer.write(transaction, kind, day, rows, marks[kind, day])
    return True


def _links_without_rows(installation: Installation) -> tuple[StoredLinks, StoredLinks]:
    """Give the links that the log of showings still needs, and all that are stored."""
    earlier = read_links(installation.database, installation.registry.user_type)
    needed = earlier.visitor[earlier.last_at >= links_needed_since(installation)]
    return earlier.subset(is_among(earlier.visitor, needed)), earlier


def _write(installation: Installation, people: People | None) -> None:
    links, earlier = (people.links, people.earlier_links) if people else _links_without_rows(installation)
    # The links go first, since they keep an account's things from a request that has only its visitor.
    has_changed = _write_links(installation, links, earlier)
    has_changed |= _write_days(installation, people.visitor_days if people else None)
    with installation.lock.transaction() as transaction:
        transaction.run("drop_rule_record", name=VISITORS)
        if has_changed:
            drop_terms(transaction)  # They weigh people by whether the night knows them.
    if has_changed:
        installation.database.vacuum(*VISITOR_TABLES, "version_links")


def write_visitors(installation: Installation, inputs: Inputs, *, is_rejected: bool) -> None:
    """Write what has changed, if the gate has accepted tonight's rows.

    Args:
        installation: The schema to write to.
        inputs: Tonight's rows. If the settings no longer name visitors or kinds, the tables are emptied.
        is_rejected: Whether the gate rejected tonight's version.
    """
    people = inputs.people
    try:
        if not is_rejected and not refusal_of_rows(installation, inputs.extraction, inputs.data):
            _write(installation, people)
    finally:
        if people:
            _follow_erasures(installation, people.links)


def record_failed_visitors(installation: Installation, error: Exception) -> None:
    """Leave a standing warning that the step failed."""
    cause = redacted_message(describe_failure(error), installation.registry.erased)
    trouble = f"failed, so visitors' lists go by older events until a run gets through. {cause}"
    log.warning("%s %s", VISITORS, trouble)
    with suppress(EaseError), installation.lock.transaction() as transaction:
        transaction.run("record_rule_failure", name=VISITORS, trouble=trouble)
