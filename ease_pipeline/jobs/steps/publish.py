"""The step `publish` records a version with its verdict, and gives it to readers if it passed."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from ease_pipeline.core.settings import Settings
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.evaluation.metrics import AgainstTrending
from ease_pipeline.gate.records import Verdict, record_version
from ease_pipeline.jobs.session.variant import Variant
from ease_pipeline.jobs.steps.prepare import Inputs
from ease_pipeline.jobs.steps.tune import record_tuning
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing.grants import grant_reader
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.switch import choosing, delete_rows, switch
from ease_pipeline.publishing.today_state import NightRows, follow_night
from ease_pipeline.publishing.upload import FinalRows
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.tuning.search import Tuning

REFRESHED_SECTIONS = ("publish", "catalog")  # A refresh applies these settings, and keeps the others as they were.


@dataclass(frozen=True)
class Candidate:
    """This is a version that has been judged, with all that is recorded together with it.

    Attributes:
        users: Everybody whom its data knows.
        final_rows: The rows that complete its lists, or None if it has no lists because its weights failed.
        rows: What its night has read, or None if it comes from `ease refresh`, which reads nothing.
        tuning: The tuning that was made for it, if any.
    """

    version: Version
    verdict: Verdict
    users: Ids
    final_rows: FinalRows | None
    rows: NightRows | None
    tuning: Tuning | None = None


def night_rows(inputs: Inputs) -> NightRows:
    return NightRows(
        inputs=inputs.digests.inputs,
        newest=inputs.data.newest,
        refused_days_until=inputs.extraction.refused_days_until,
    )


def refreshed_version(settings: Settings, registry: Registry, rules: Rules, gate: str) -> Version:
    """Describe the live version again, under a new number and today's rules. `gate` is today's digest of the gate."""
    live = registry.require_live()
    sql = {name: digest for name, digest in live.digests.sql.items() if not name.startswith(REFRESHED_SECTIONS)}
    sql |= {name: digest for name, digest in settings.sql_digests().items() if name.startswith(REFRESHED_SECTIONS)}
    digests = {"rules": rules.digest, "offer": rules.offer_digest, "gate": gate, "sql": sql}
    today = settings.without_sql()
    changes = {
        "version": registry.next_number,
        "created_at": datetime.now(UTC),
        "settings": live.settings | {name: today[name] for name in REFRESHED_SECTIONS},
        "was_promoted": False,
        "digests": live.digests.model_copy(update=digests),
    }
    return live.model_copy(update=changes)


def with_quality(version: Version, quality: AgainstTrending | None, rows: FinalRows | None) -> Version:
    """Record the held-out score, beside the coverage of the lists that were really written."""
    whole = quality.model_copy(update={"coverage": rows.coverage}) if quality and rows else None
    return version.model_copy(update={"quality": whole})


def judged(version: Version, verdict: Verdict, *, is_dry_run: bool, is_held: bool) -> Version:
    """Give a version the status that follows from its verdict. A dry run or a hold withholds one that passed."""
    if not verdict.passed:
        status = "rejected"
    elif is_dry_run or is_held:
        status = "withheld"
    else:
        status = "published"
    return version.model_copy(update={"status": status, "has_lists": verdict.has_lists, "is_dry_run": is_dry_run})


def _erase(transaction: Transaction, candidate: Candidate, comparison: Comparison, erased: frozenset[str]) -> None:
    """Take out the users who were erased while the version was being made. Its artifact follows when the run ends."""
    gone = candidate.users.take(np.flatnonzero(comparison.erased(candidate.users, erased)))
    transaction.run("delete_users", versions=[candidate.version.version], users=gone.texts(), comparable=[])
    candidate.verdict.profile.forget(gone.keys, len(gone))


def _write(
    transaction: Transaction, installation: Installation, candidate: Candidate, variant: Variant | None, now: Registry
) -> None:
    """Write the version. `now` is the registry as it is in this transaction, whatever it was when the run began."""
    version = candidate.version
    if variant:
        version = version.model_copy(update={"variant": variant.name, "follows": variant.follows.version})
    elif version.status == "published" and now.choice != installation.registry.choice:
        version = version.model_copy(update={"status": "withheld"})
    if now.has_unfinished_erasure:
        _erase(transaction, candidate, installation.comparisons.user, now.erased)
        version = version.model_copy(update={"predates_erasure": True})
    record_version(transaction, version, candidate.verdict)
    rows = candidate.rows
    if rows and rows.refused_days_until:
        transaction.run("record_refused_days", version=version.version, until=rows.refused_days_until)
    if candidate.final_rows and version.has_lists:
        candidate.final_rows.write(transaction)
    else:  # A dead run may have left lists under this number.
        delete_rows(transaction, [version.version])
    if version.status == "published" and not variant:
        switch(transaction, now.history.forward_to(version.version), hold=now.is_held)
        if version.trained_as == version.version:
            transaction.run("end_rollback")
    if rows and not variant and not version.is_dry_run:
        registry = Registry.read_without_erased(transaction)
        follow_night(transaction, registry, rows, is_rejected=version.status == "rejected")
    if candidate.tuning:
        record_tuning(transaction, installation.settings, candidate.tuning, variant=variant, version=version.version)
    grant_reader(transaction, installation.database.schema, installation.settings.publish.reader_role)


def publish(installation: Installation, candidate: Candidate, variant: Variant | None) -> Registry:
    """Write the version, its verdict, its tuned values and the switch, and return the registry as it then is.

    That is one transaction, so that readers get all or nothing. If somebody has rolled back or promoted since the
    version was judged, their choice stands, and it is withheld. A variant's version needs no switch, since its readers
    get the newest that follows the live one. The dates of arrival belong to no version, and are written beforehand.
    """
    version = candidate.version
    if candidate.final_rows and candidate.verdict.passed and not version.is_dry_run and not variant:
        with installation.lock.transaction() as transaction:
            take_turn(transaction, installation.database.schema, RULING)
            candidate.final_rows.first_events.write(transaction, version.version)
    with installation.lock.transaction() as transaction:
        now = choosing(transaction, installation.database)
        # An earlier attempt at this step may have committed just before its connection broke.
        is_recorded = transaction.value("artifact_of", version=version.version) == version.artifact
        if not is_recorded:
            _write(transaction, installation, candidate, variant, now)
    return installation.reloaded().registry


def record_without_version(installation: Installation, rows: NightRows, *, is_rejected: bool) -> None:
    """Keep the day's tables true after a night that found nothing new, or that repeats a rejection."""
    with installation.lock.transaction() as transaction:
        follow_night(transaction, choosing(transaction, installation.database), rows, is_rejected=is_rejected)
