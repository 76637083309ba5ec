"""From a judged model to a stored version, and to readers if it passed."""

from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version as release

from ease_pipeline.core.errors import StorageError
from ease_pipeline.evaluation.metrics import Measured, values_and_intervals
from ease_pipeline.gate.verdict import Verdict
from ease_pipeline.publishing.grants import grant_reader
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.switch import switch
from ease_pipeline.publishing.upload import Seal
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.versions import Digests, Training, Version
from ease_pipeline.runs.job import Job
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.stages.preparing import gate_digest
from ease_pipeline.stages.tuning import record_tuning
from ease_pipeline.tuning.search import Tuning


def store(
    job: Job,
    scorer: Scorer,
    how: Training,
    measured: dict[str, Measured],
    verdict: Verdict,
    digests: Digests,
    dry_run: bool,
) -> Version:
    """Writes the artifact, and returns the version that is to be recorded."""
    number, data = job.registry.next_number, scorer.data
    metrics, intervals = values_and_intervals(measured)
    with job.lock.transaction() as transaction:
        place = job.artifacts.begin(transaction, number)
    version = Version(
        version=number,
        status="rejected" if not verdict.passed else "withheld" if dry_run or job.registry.is_held else "published",
        created_at=datetime.now(UTC),
        trained_at=job.registry.now,
        trained_as=number,
        has_lists=verdict.weights_are_sound,
        users=data.user_count,
        items=len(data.items),
        interactions=data.matrix.nnz,
        source_rows=data.source_rows,
        settings=job.settings.without_sql(),
        choices=scorer.choices,
        training=how,
        metrics=metrics,
        intervals=intervals,
        artifact=place,
        digests=digests,
    )
    description = version.model_dump(mode="json", include={"version", "created_at", "settings", "training", "metrics"})
    try:
        Artifact(place).write_scorer(scorer, description | {"written_by": release("ease-pipeline")})
    except BaseException:
        with suppress(StorageError):  # a full disk needs its space back now
            Artifact(place).remove()
        raise
    return version


def refreshed_version(job: Job, rules: Rules, verdict: Verdict, dry_run: bool) -> Version:
    """The live version again, under a new number and today's rules."""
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


def publish(job: Job, version: Version, verdict: Verdict, seal: Seal | None, tuning: Tuning | None = None) -> Job:
    """One transaction holds the seal of the lists, the verdict, the tuned values and the switch."""
    with job.lock.transaction() as transaction:
        if transaction.value("artifact_of", version=version.version) != version.artifact:
            version.record(transaction, verdict.checks, verdict.profile)
            if seal:
                seal.write(transaction)
            else:  # a dead run may have left some under this number
                transaction.run("delete_lists", versions=[version.version])
            if version.status == "published":
                switch(transaction, job.registry, version.version, job.registry.is_held)
            if tuning:
                record_tuning(transaction, job, tuning)
            grant_reader(transaction, job.database.schema, job.settings.publish.reader_role)
    return job.reloaded()
