"""Training tonight's model: by updating an earlier inverse where that is cheaper, else from nothing."""

import logging
from dataclasses import dataclass

import numpy as np

from ease_pipeline.errors import PrecisionError, StorageError
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.models import planner, woodbury
from ease_pipeline.models.adjustments import Choices
from ease_pipeline.models.exact import checked
from ease_pipeline.models.ranking import Model
from ease_pipeline.models.workers import Workers
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.versions import Training, Version
from ease_pipeline.stages.job import Job
from ease_pipeline.validation.fitting import fit_kind, memory_limit

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    model: Model
    choices: Choices
    how: Training


def require_room(job: Job, data: Interactions) -> None:
    """Refuses a catalogue that is too big before tuning spends any time on it."""
    if job.settings.model.kind == "ease":
        planner.plan(data.training, memory_limit(job.settings.model), job.settings.model.solver)


def _bases(job: Job, regularization: float) -> list[Version]:
    """An artifact holds an inverse with the very R and λ that it came from, so even a rejected one is a sound base."""
    candidates = {version.trained_as: version for version in (job.registry.last_attempt, job.registry.live) if version}
    return [
        version
        for version in candidates.values()
        if version.is_kept and version.has_lists and not version.predates_erasure
        if (version.training.solver, version.training.precision) == ("dense", "float32")
        if version.choices.regularization == regularization
    ]


def _change_since(artifact: Artifact, data: Interactions) -> woodbury.Change:
    old = artifact.read_data()
    both = old.items.including(data.items)
    column = np.argsort(both.order())
    return woodbury.Change.between(
        old.training, column[: len(old.items)], data.training, column[both.positions(data.items)]
    )


def _update(job: Job, data: Interactions, choices: Choices, limit: int) -> Trained | None:
    regularization = choices.regularization
    bases = [(version, job.shelf.open(version)) for version in _bases(job, regularization)]
    options = [(_change_since(artifact, data), version, artifact) for version, artifact in bases]
    if not options:
        return None
    change, base, artifact = min(options, key=lambda option: option[0].rows)
    if not planner.update_is_cheaper(change, limit):
        log.info("%s rows of R were added or removed: a refit costs less than an update.", f"{change.rows:,}")
        return None
    model = woodbury.update(*artifact.stream_dense_weights(), change, regularization)
    checked(model, data.training, regularization)
    log.info("Updated the inverse of version %d for %s added or removed rows.", base.version, f"{change.rows:,}")
    how = Training(
        kind="ease",
        solver="dense",
        precision="float32",
        method="update",
        base_version=base.version,
        changed_rows=change.rows,
    )
    return Trained(model, choices, how)


def train(job: Job, data: Interactions, choices: Choices, refit: bool, workers: Workers) -> Trained:
    settings = job.settings.model
    if settings.kind != "ease":
        return Trained(
            fit_kind(settings.kind, data.training, choices.regularization, settings),
            choices,
            Training(kind=settings.kind),
        )
    plan = planner.plan(data.training, memory_limit(settings), settings.solver)
    if plan.method == "dense" and not refit:
        try:
            if updated := _update(job, data, choices, plan.limit):
                return updated
        except (PrecisionError, StorageError) as error:
            log.warning("The update was given up, and a refit follows. %s", error)
    log.info("Fitting EASE with λ = %g: %s.", choices.regularization, plan)
    model, precision = planner.fit(data.training, choices.regularization, plan, workers)
    return Trained(model, choices, Training(kind="ease", solver=model.layout, precision=precision))
