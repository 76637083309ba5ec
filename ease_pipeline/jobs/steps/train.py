"""The step `train` updates an earlier inverse where that is cheaper, and else fits tonight's model from nothing."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ease_pipeline.compute.matrices import Matrix, scaled_columns
from ease_pipeline.compute.workers import Workers
from ease_pipeline.core.errors import PrecisionError, StorageError
from ease_pipeline.core.settings import ModelSettings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.evaluation.holdout import draw_sample
from ease_pipeline.jobs.session.variant import Variant
from ease_pipeline.models.ease.checked_fit import checked
from ease_pipeline.models.ease.normalized import Normalization, Normalized
from ease_pipeline.models.ease.update import Change, update_inverse, update_is_cheaper
from ease_pipeline.models.kinds import KINDS, Fit
from ease_pipeline.registry.artifact_store import ArtifactStore
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.versions import Registry, Training, Version
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.weighting import fitted_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """This is tonight's model, with the rows that it was fitted to."""

    fit: Fit
    choices: Choices
    how: Training
    rows: Matrix


class _Way(NamedTuple):
    """This is an earlier version whose inverse could be updated, with the rows that have changed since."""

    base: Version
    artifact: Artifact
    change: Change


def require_room(settings: ModelSettings, data: Dataset, choices: Choices) -> None:
    """Refuse a catalogue that is too big, before tuning spends any time on it."""
    KINDS[settings.kind].plan(data.training, fit_options(settings, choices))


def _can_be_updated(version: Version, choices: Choices) -> bool:
    is_usable = version.is_kept and version.has_lists and not version.predates_erasure
    has_inverse = version.training.solver == "dense" and version.training.precision == "float32"
    return is_usable and has_inverse and version.choices.of_model == choices.of_model


def _bases(registry: Registry, choices: Choices) -> list[Version]:
    """List the versions whose inverse could be updated.

    An artifact holds the very R and λ that its inverse came from, so even a rejected one is sound.
    """
    candidates = {version.trained_as: version for version in (registry.last_attempt, registry.live) if version}
    return [version for version in candidates.values() if _can_be_updated(version, choices)]


def _change_since(
    artifact: Artifact, data: Dataset, rows: Matrix, choices: Choices, now: Normalization | None
) -> Change:
    """Find the rows that were added and removed since an artifact was fitted."""
    old = artifact.read_data()
    both = old.items.including(data.items)
    column = np.argsort(both.order)  # each item's column in a matrix that has the items of both, in id order
    old_columns = column[: len(old.items)]
    new_columns = column[both.positions(data.items)]
    change = Change.between(fitted_rows(old, choices), old_columns, rows, new_columns)
    if now:
        return change.normalized(artifact.read_column_factors(), now.column_factors, choices.regularization)
    return change


def _update(
    settings: ModelSettings,
    registry: Registry,
    artifacts: ArtifactStore,
    data: Dataset,
    rows: Matrix,
    choices: Choices,
    limit: int,
) -> Trained | None:
    """Update the nearest earlier inverse, or return None if there is none or a refit costs less."""
    normalization = fit_options(settings, choices).normalization(rows)
    ways = []
    for version in _bases(registry, choices):
        artifact = artifacts.open(version)
        ways.append(_Way(version, artifact, _change_since(artifact, data, rows, choices, normalization)))
    if not ways:
        return None
    base, artifact, change = min(ways, key=lambda way: way.change.rows)
    if not update_is_cheaper(change, limit):
        log.info("%s rows of R were added or removed: a refit costs less than an update.", f"{change.rows:,}")
        return None
    solved = update_inverse(*artifact.stream_dense_weights(), change, choices.regularization)
    if normalization:
        checked(solved, scaled_columns(rows, normalization.column_factors), choices.regularization)
    else:
        checked(solved, rows, choices.regularization)
    model = Normalized.around(solved, normalization)
    log.info("Updated the inverse of version %d for %s added or removed rows.", base.version, f"{change.rows:,}")
    how = base.training.model_copy(
        update={"method": "update", "base_version": base.version, "changed_rows": change.rows}
    )
    return Trained(fit=Fit(model, how.solver, how.precision), choices=choices, how=how, rows=rows)


def _would_fit_the_same(variant: Variant, settings: ModelSettings, data: Dataset, choices: Choices) -> bool:
    """Say whether a variant's own fit would only give the live version's model again."""
    live = variant.follows
    return (
        live.digests.data == data.fingerprint
        and live.choices.of_model == choices.of_model
        and settings.fitting_meaning() == variant.main_settings.model.fitting_meaning()
    )


def _shared(artifacts: ArtifactStore, live: Version, rows: Matrix, choices: Choices) -> Trained:
    how = live.training.model_copy(update={"method": "shared", "base_version": live.version, "changed_rows": None})
    model = artifacts.read_scorer(live).model
    return Trained(fit=Fit(model, how.solver, how.precision), choices=choices, how=how, rows=rows)


def train(
    settings: ModelSettings,
    registry: Registry,
    artifacts: ArtifactStore,
    data: Dataset,
    choices: Choices,
    workers: Workers,
    *,
    variant: Variant | None,
    refit: bool,
) -> Trained:
    """Get tonight's model in the cheapest way: from the live version, by an update, or by a fit from nothing.

    Args:
        variant: The variant that the model is for. Only a variant may share the live version's model.
        refit: Update no earlier inverse, even if that would cost less.
    """
    rows = fitted_rows(data, choices)
    if variant and _would_fit_the_same(variant, settings, data, choices):
        return _shared(artifacts, variant.follows, rows, choices)
    kind = KINDS[settings.kind]
    options = fit_options(settings, choices, workers)
    plan = kind.plan(rows, options)
    if plan and plan.can_update and not refit:
        try:
            if updated := _update(settings, registry, artifacts, data, rows, choices, plan.limit):
                return updated
        except (PrecisionError, StorageError) as error:
            log.warning("The update was given up, and a refit follows. %s", error)
    if plan:
        log.info("Fitting EASE with λ = %g: %s.", choices.regularization, plan)
    fit = kind.fit(rows, replace(options, plan=plan, hidden=draw_sample(data).hidden_in(data)))
    how = Training(kind=settings.kind, solver=fit.solver, precision=fit.precision)
    return Trained(fit=fit, choices=choices, how=how, rows=rows)
