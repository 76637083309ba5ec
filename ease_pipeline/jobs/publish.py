"""The step `publish` records a version with its verdict, and gives it to readers if it passed."""

from datetime import UTC, datetime

from ease_pipeline.gate.records import gate_digest, record_version
from ease_pipeline.gate.verdict import Verdict
from ease_pipeline.jobs.job import Job
from ease_pipeline.jobs.tune import record_tuning
from ease_pipeline.publishing.grants import grant_reader
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.switch import switch
from ease_pipeline.publishing.upload import FinalRows
from ease_pipeline.registry.versions import Version
from ease_pipeline.tuning.search import Tuning


def refreshed_version(job: Job, rules: Rules, verdict: Verdict, dry_run: bool) -> Version:
    """Describe the live version again, under a new number and today's rules."""
    live, sections = job.registry.require_live(), ("publish", "catalog")
    sql = {name: digest for name, digest in live.digests.sql.items() if not name.startswith(sections)}
    sql |= {name: digest for name, digest in job.settings.sql_digests().items() if name.startswith(sections)}
    changes = {
        "version": job.registry.next_number,
        "status": "rejected" if not verdict.passed else "withheld" if dry_run else "published",
        "created_at": datetime.now(UTC),
        "settings": live.settings | {name: job.settings.without_sql()[name] for name in sections},
        "digests": live.digests.model_copy(update={"rules": rules.digest, "gate": gate_digest(job), "sql": sql}),
    }
    return live.model_copy(update=changes)


def publish(
    job: Job, version: Version, verdict: Verdict, final_rows: FinalRows | None, tuning: Tuning | None = None
) -> Job:
    """Write the version, its verdict, its tuned values and the switch in one transaction, so that readers get all or
    nothing.
    """
    with job.lock.transaction() as transaction:
        if transaction.value("artifact_of", version=version.version) != version.artifact:
            record_version(transaction, version, verdict)
            if final_rows:
                final_rows.write(transaction)
            else:  # A dead run may have left lists under this number.
                transaction.run("delete_lists", versions=[version.version])
            if version.status == "published":
                switch(transaction, job.registry, version.version, job.registry.is_held)
            if tuning:
                record_tuning(transaction, job, tuning)
            grant_reader(transaction, job.database.schema, job.settings.publish.reader_role)
    return job.reloaded()
