"""The step `store` writes tonight's model as an artifact."""

from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version as release

from ease_pipeline.core.errors import StorageError
from ease_pipeline.evaluation.metrics import Measured, values_and_intervals
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Digests, Training, Version
from ease_pipeline.scoring.scorer import Scorer


def store(
    installation: Installation, scorer: Scorer, how: Training, measured: dict[str, Measured], digests: Digests
) -> Version:
    """Write the artifact, and return the version that is to be judged. It stays withheld until then."""
    number = installation.registry.next_number
    with installation.lock.transaction() as transaction:
        place = installation.artifacts.begin(transaction, number)
    data = scorer.data
    metrics, intervals = values_and_intervals(measured)
    version = Version(
        version=number,
        status="withheld",
        created_at=datetime.now(UTC),
        trained_at=installation.registry.now,
        trained_as=number,
        has_lists=False,
        users=data.user_count,
        items=len(data.items),
        interactions=data.matrix.nnz,
        source_rows=data.source_rows,
        settings=installation.settings.without_sql(),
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
