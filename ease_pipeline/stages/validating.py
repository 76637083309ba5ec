"""The gate, in two steps: the data is screened before anything learns from it, and the model is judged after."""

from dataclasses import dataclass

from ease_pipeline.compute.workers import Workers
from ease_pipeline.core.checksums import digest
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.evaluation.holdout import measure_holdout
from ease_pipeline.evaluation.metrics import Measured
from ease_pipeline.gate import quality_checks
from ease_pipeline.gate.checks import Check, failures
from ease_pipeline.gate.data_checks import check_data
from ease_pipeline.gate.profile import DataProfile, ModelProfile, Profile, Quality, id_keys
from ease_pipeline.gate.weight_checks import check_weights
from ease_pipeline.models.kinds import KINDS
from ease_pipeline.runs.job import Job
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.stages.preparing import Inputs
from ease_pipeline.stages.training import Trained


@dataclass(frozen=True)
class Screening:
    profile: DataProfile
    checks: list[Check]

    @property
    def passed(self) -> bool:
        return not failures(self.checks)


@dataclass(frozen=True)
class Verdict:
    scorer: Scorer  # with no signals, if the weights are unsound
    checks: list[Check]
    profile: Profile
    measured: dict[str, Measured]

    @property
    def passed(self) -> bool:
        return not failures(self.checks)

    @property
    def weights_are_sound(self) -> bool:
        return self.profile.model is not None


def screen(job: Job, inputs: Inputs) -> Screening:
    settings, data, keys = job.settings, inputs.data, id_keys(inputs.data)
    profile = DataProfile.of(data, keys, digest(settings.source.meaning(), settings.model.min_item_users))
    return Screening(profile, check_data(profile, keys, job.registry.baseline, settings.gate, inputs.extraction.now))


def validate(job: Job, data: Dataset, trained: Trained, screening: Screening, workers: Workers) -> Verdict:
    settings, regularization = job.settings.model, trained.choices.regularization
    plain = Scorer(trained.fit.model, data, trained.choices.plain())
    checks = check_weights(plain.model, data.training, regularization)
    if failures(checks):
        unmeasured = [Check.skipped(name, "The weights failed their checks.") for name in quality_checks.NAMES]
        return Verdict(plain, checks + screening.checks + unmeasured, Profile(data=screening.profile, model=None), {})
    measured = measure_holdout(settings.kind, trained.fit, data, fit_options(settings, regularization, workers))
    quality = Quality.of(measured[settings.kind], measured["popularity"]) if settings.kind in measured else None
    # Plain scores are judged, so of all that tuning chooses only λ can move them.
    like = digest(
        settings.meaning(), KINDS[settings.kind].uses_regularization and regularization, trained.how.solver == "sparse"
    )
    profile = ModelProfile.of(plain, quality, like)
    checks += screening.checks
    checks += quality_checks.check_quality(profile, screening.profile, job.registry.baseline, job.settings.gate)
    return Verdict(
        Scorer.fit(plain.model, data, trained.choices), checks, Profile(data=screening.profile, model=profile), measured
    )
