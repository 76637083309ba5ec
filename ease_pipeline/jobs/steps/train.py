"""The step `train` updates an earlier inverse where that is cheaper, and else fits tonight's model from nothing."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from ease_pipeline.compute.matrices import Matrix, scaled_columns
from ease_pipeline.compute.workers import Workers
from ease_pipeline.core.errors import PrecisionError, StorageError
from ease_pipeline.core.placement_settings import SCORING_KEYS
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.evaluation.holdout import draw_sample
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.models.ease.checked_fit import checked
from ease_pipeline.models.ease.normalized import Normalization, Normalized
from ease_pipeline.models.ease.update import Change, update_inverse, update_is_cheaper
from ease_pipeline.models.kinds import KINDS, Fit
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.versions import Training, Version
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.weighting import fitted_rows

log = logging.getLogger(__name__)

OF_CHOICES = {*SCORING_KEYS, "plain", "regularization"}  # These keys reach W only through the choices and the data.


@dataclass(frozen=True)
class Trained:
    """This is tonight's model, with the rows that it was fitted to."""

    fit: Fit
    choices: Choices
    how: Training
    rows: Matrix


def require_room(job: Job, data: Dataset, choices: Choices) -> None:
    """Refuse a catalogue that is too big, before tuning spends any time on it."""
    KINDS[job.settings.model.kind].plan(data.training, fit_options(job.settings.model, choices))


def _bases(job: Job, choices: Choices) -> list[Version]:
    """List the versions whose inverse could be updated.

    An artifact holds the very R and λ that its inverse came from, so even a rejected one is sound.
    """
    candidates = {version.trained_as: version for version in (job.registry.last_attempt, job.registry.live) if version}
    return [
        version
        for version in candidates.values()
        if version.is_kept and version.has_lists and not version.predates_erasure
        if (version.training.solver, version.training.precision) == ("dense", "float32")
        if version.choices.of_model == choices.of_model
    ]


def _change_since(
    artifact: Artifact, data: Dataset, rows: Matrix, choices: Choices, now: Normalization | None
) -> Change:
    """Find the rows that were added and removed since an artifact was fitted."""
    old = artifact.read_data()
    both, old_rows = old.items.including(data.items), fitted_rows(old, choices)
    column = np.argsort(both.order)
    change = Change.between(old_rows, column[: len(old.items)], rows, column[both.positions(data.items)])
    if now:
        return change.normalized(artifact.read_column_factors(), now.column_factors, choices.regularization)
    return change


def _update(job: Job, data: Dataset, rows: Matrix, choices: Choices, limit: int) -> Trained | None:
    """Update the nearest earlier inverse, or return None if there is none or a refit costs less."""
    regularization, normalization = choices.regularization, fit_options(job.settings.model, choices).normalization(rows)
    bases = [(version, job.artifacts.open(version)) for version in _bases(job, choices)]
    ways = [
        (_change_since(artifact, data, rows, choices, normalization), version, artifact) for version, artifact in bases
    ]
    if not ways:
        return None
    change, base, artifact = min(ways, key=lambda way: way[0].rows)
    if not update_is_cheaper(change, limit):
        log.info("%s rows of R were added or removed: a refit costs less than an update.", f"{change.rows:,}")
        return None
    solved = update_inverse(*artifact.stream_dense_weights(), change, regularization)
    checked(solved, scaled_columns(rows, normalization.column_factors) if normalization else rows, regularization)
    model = Normalized.around(solved, normalization)
    log.info("Updated the inverse of version %d for %s added or removed rows.", base.version, f"{change.rows:,}")
    how = base.training.model_copy(
        update={"method": "update", "base_version": base.version, "changed_rows": change.rows}
    )
    return Trained(Fit(model, how.solver, how.precision), choices, how, rows)


def _shared(job: Job, data: Dataset, rows: Matrix, choices: Choices) -> Trained | None:
    """Give a variant the live version's model, if its own fit would be the same."""
    if not (main := job.main) or (main.digests.data, main.choices.of_model) != (data.fingerprint, choices.of_model):
        return None
    own, other = (settings.model.model_dump(exclude=OF_CHOICES) for settings in (job.settings, job.written_settings))
    if own != other:
        return None
    how = main.training.model_copy(update={"method": "shared", "base_version": main.version, "changed_rows": None})
    return Trained(Fit(job.artifacts.read_scorer(main).model, how.solver, how.precision), choices, how, rows)


def train(job: Job, data: Dataset, choices: Choices, refit: bool, workers: Workers) -> Trained:
    name, options = job.settings.model.kind, fit_options(job.settings.model, choices, workers)
    rows = fitted_rows(data, choices)
    if shared := _shared(job, data, rows, choices):
        return shared
    plan = KINDS[name].plan(rows, options)
    if plan and plan.can_update and not refit:
        try:
            if updated := _update(job, data, rows, choices, plan.limit):
                return updated
        except (PrecisionError, StorageError) as error:
            log.warning("The update was given up, and a refit follows. %s", error)
    if plan:
        log.info("Fitting EASE with λ = %g: %s.", choices.regularization, plan)
    fit = KINDS[name].fit(rows, replace(options, plan=plan, hidden=draw_sample(data).hidden_in(data)))
    return Trained(fit, choices, Training(kind=name, solver=fit.solver, precision=fit.precision), rows)
