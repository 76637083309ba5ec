"""The step `store` writes tonight's model as an artifact."""

from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version as release

from ease_pipeline.core.errors import StorageError
from ease_pipeline.evaluation.metrics import Measured, values_and_intervals
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.versions import Digests, Training, Version
from ease_pipeline.scoring.scorer import Scorer


def store(job: Job, scorer: Scorer, how: Training, measured: dict[str, Measured], digests: Digests) -> Version:
    """Write the artifact, and return the version that is to be judged. It stays withheld until then."""
    number, data = job.registry.next_number, scorer.data
    metrics, intervals = values_and_intervals(measured)
    with job.lock.transaction() as transaction:
        place = job.artifacts.begin(transaction, number)
    version = Version(
        version=number,
        status="withheld",
        created_at=datetime.now(UTC),
        trained_at=job.registry.now,
        trained_as=number,
        has_lists=False,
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
        with suppress(StorageError):  # A full disk needs its space back now.
            Artifact(place).remove()
        raise
    return version
