"""The gate, in two steps: the data is screened before anything learns from it, and the model is judged after."""

from dataclasses import dataclass

from ease_pipeline.files import digest
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.models.workers import Workers
from ease_pipeline.stages.job import Job
from ease_pipeline.stages.training import Trained
from ease_pipeline.validation import quality_checks
from ease_pipeline.validation.checks import Check, failures
from ease_pipeline.validation.data_checks import check_data
from ease_pipeline.validation.holdout import measure_holdout
from ease_pipeline.validation.metrics import Measured
from ease_pipeline.validation.profile import DataProfile, ModelProfile, Profile, Quality, id_keys
from ease_pipeline.validation.weight_checks import check_weights


@dataclass(frozen=True)
class Screening:
    profile: DataProfile
    checks: list[Check]

    @property
    def passed(self) -> bool:
        return not failures(self.checks)


@dataclass(frozen=True)
class Verdict:
    checks: list[Check]
    profile: Profile
    measured: dict[str, Measured]

    @property
    def passed(self) -> bool:
        return not failures(self.checks)

    @property
    def weights_are_sound(self) -> bool:
        return self.profile.model is not None


def screen(job: Job, data: Interactions) -> Screening:
    settings, keys = job.settings, id_keys(data)
    profile = DataProfile.of(data, keys, digest(settings.source.meaning(), settings.model.min_item_users))
    return Screening(profile, check_data(profile, keys, job.registry.baseline, settings.gate, job.extracted.now))


def validate(job: Job, data: Interactions, trained: Trained, screening: Screening, workers: Workers) -> Verdict:
    settings, regularization = job.settings.model, trained.choices.regularization
    checks = check_weights(trained.model, data.training, regularization)
    if failures(checks):
        unmeasured = [Check.skipped(name, "The weights failed their checks.") for name in quality_checks.NAMES]
        return Verdict(checks + screening.checks + unmeasured, Profile(data=screening.profile, model=None), {})
    measured = measure_holdout(trained.model, data, regularization, settings, workers)
    quality = Quality.of(measured[settings.kind], measured["popularity"]) if settings.kind in measured else None
    # Plain scores are judged, so of all that tuning chooses only λ can move them.
    like = digest(settings.meaning(), settings.kind == "ease" and regularization, trained.how.solver == "sparse")
    profile = ModelProfile.of(trained.model, data, quality, like)
    checks += screening.checks
    checks += quality_checks.check_quality(profile, screening.profile, job.registry.baseline, job.settings.gate)
    return Verdict(checks, Profile(data=screening.profile, model=profile), measured)
