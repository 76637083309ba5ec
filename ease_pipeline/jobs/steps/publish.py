"""The step `publish` records a version with its verdict, and gives it to readers if it passed."""

from datetime import UTC, datetime

import numpy as np

from ease_pipeline.data.ids import Ids
from ease_pipeline.evaluation.metrics import AgainstTrending
from ease_pipeline.gate.records import Verdict, gate_digest, record_version
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.steps.tune import record_tuning
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.grants import grant_reader
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.switch import choosing, delete_rows, switch
from ease_pipeline.publishing.upload import FinalRows
from ease_pipeline.registry.versions import Version
from ease_pipeline.tuning.search import Tuning


def refreshed_version(job: Job, rules: Rules) -> Version:
    """Describe the live version again, under a new number and today's rules."""
    live, sections = job.registry.require_live(), ("publish", "catalog")
    sql = {name: digest for name, digest in live.digests.sql.items() if not name.startswith(sections)}
    sql |= {name: digest for name, digest in job.settings.sql_digests().items() if name.startswith(sections)}
    digests = {"rules": rules.digest, "offer": rules.offer_digest, "gate": gate_digest(job), "sql": sql}
    changes = {
        "version": job.registry.next_number,
        "created_at": datetime.now(UTC),
        "settings": live.settings | {name: job.settings.without_sql()[name] for name in sections},
        "was_promoted": False,
        "digests": live.digests.model_copy(update=digests),
    }
    return live.model_copy(update=changes)


def with_quality(version: Version, quality: AgainstTrending | None, rows: FinalRows | None) -> Version:
    """Record the held-out score, beside the coverage of the lists that were really written."""
    whole = quality.model_copy(update={"coverage": rows.coverage}) if quality and rows else None
    return version.model_copy(update={"quality": whole})


def judged(version: Version, verdict: Verdict, is_withheld: bool) -> Version:
    status = "rejected" if not verdict.passed else "withheld" if is_withheld else "published"
    return version.model_copy(update={"status": status, "has_lists": verdict.has_lists})


def _erase(
    transaction: Transaction, job: Job, version: Version, verdict: Verdict, users: Ids, erased: frozenset[str]
) -> None:
    """Take out the users who were erased while the version was being made. Its artifact follows when the run ends."""
    gone = users.take(np.flatnonzero(job.comparisons.user.erased(users, erased)))
    transaction.run("delete_users", versions=[version.version], users=gone.texts(), comparable=[])
    verdict.profile.forget(gone.keys, len(gone))


def publish(
    job: Job, version: Version, verdict: Verdict, users: Ids, final_rows: FinalRows | None, tuning: Tuning | None = None
) -> Job:
    """Write the version, its verdict, its tuned values and the switch in one transaction, so that readers get all or
    nothing.

    If somebody has rolled back or promoted since the version was judged, their choice stands, and it is withheld. A
    variant's version needs no switch, since its readers get the newest that follows the live one.
    """
    with job.lock.transaction() as transaction:
        now = choosing(transaction, job.database)
        if transaction.value("artifact_of", version=version.version) != version.artifact:
            if job.main:
                version = version.model_copy(update={"variant": job.registry.variant, "follows": job.main.version})
            elif version.status == "published" and now.choice != job.registry.choice:
                version = version.model_copy(update={"status": "withheld"})
            if now.has_unfinished_erasure:
                _erase(transaction, job, version, verdict, users, now.erased)
                version = version.model_copy(update={"predates_erasure": True})
            version = version.model_copy(update={"is_dry_run": job.command == "dry-run"})
            record_version(transaction, version, verdict)
            if final_rows and version.has_lists:
                final_rows.write(transaction)
            else:  # A dead run may have left lists under this number.
                delete_rows(transaction, [version.version])
            if version.status == "published" and not job.main:
                switch(transaction, now.history.forward_to(version.version), hold=now.is_held)
                if version.trained_as == version.version:
                    transaction.run("end_rollback")
            if tuning:
                record_tuning(transaction, job, tuning, version.version)
            grant_reader(transaction, job.database.schema, job.settings.publish.reader_role)
    return job.reloaded()
