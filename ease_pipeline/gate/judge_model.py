"""The step `validate` judges tonight's model: its weights, its plain scores, and the lists that readers would get."""

from ease_pipeline.compute.workers import Workers
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.evaluation.holdout import Holdout, measure_holdout
from ease_pipeline.evaluation.metrics import CUTOFF, Measured, values_and_intervals
from ease_pipeline.gate.baseline import why_not_comparable
from ease_pipeline.gate.candidate import Candidate, Trained
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.checks.quality import QUALITY_CHECKS, STAND_IN, Likeness, check_quality, model_effect
from ease_pipeline.gate.checks.served import SERVED_CHECKS
from ease_pipeline.gate.checks.weights import check_weights
from ease_pipeline.gate.judge_lists import describe_rules, judge_lists, judge_products
from ease_pipeline.gate.profiles.profile import LISTED_USERS, ModelProfile, Profile, Quality, top_tens
from ease_pipeline.gate.records import ndcg_with_errors
from ease_pipeline.gate.screening import Screening, settle
from ease_pipeline.gate.verdict import Verdict, figures_of
from ease_pipeline.registry.installation import Installation
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer


def _profile(plain: Scorer, kind: str, holdout: Holdout) -> ModelProfile:
    data, measured = plain.data, holdout.measured
    users = data.sample(LISTED_USERS)
    return ModelProfile(
        quality=Quality.of(measured[kind], measured["popularity"]) if kind in measured else None,
        lists=top_tens(data, users, plain.lists(users, ListRules.unseen(data, CUTOFF)).items),
        neighbor_lists=top_tens(data, holdout.users, holdout.lists[STAND_IN]) if STAND_IN in holdout.lists else {},
    )


def validate(
    installation: Installation, candidate: Candidate, trained: Trained, screening: Screening, workers: Workers
) -> tuple[Verdict, Scorer, dict[str, Measured]]:
    """Return the verdict, the scorer that was judged and each kind's measures.

    If the weights are unsound, the scorer has no signals.
    """
    settings, data, choices, baseline = installation.settings, candidate.data, trained.choices, screening.baseline
    plain = Scorer(trained.fit.model, data, choices.plain())
    checks = check_weights(plain.model, trained.rows, choices.regularization)
    if failures(checks):
        unmeasured = [
            Check.skipped(name, "The weights failed their checks.") for name in (*QUALITY_CHECKS, *SERVED_CHECKS)
        ]
        return Verdict(checks + screening.checks + unmeasured, Profile(data=screening.profile, model=None)), plain, {}

    holdout = measure_holdout(
        settings.model.kind,
        trained.fit,
        trained.rows,
        data,
        fit_options(settings.model, choices.regularization, workers),
    )
    profile, look = _profile(plain, settings.model.kind, holdout), candidate.extraction.probe.top(None)
    likeness = (
        Likeness.of(settings, choices, baseline.accepted)
        if baseline and not screening.at_old_settings
        else Likeness.OTHER_VALUES
    )
    reason = why_not_comparable(screening.history, settings.gate) or ""
    ndcg = ndcg_with_errors(*values_and_intervals(holdout.measured))
    quality = check_quality(profile, ndcg, baseline, likeness, settings.gate, look, reason)
    checks += screening.checks + settle(quality, screening.history, settings.gate)

    scorer = Scorer.fit(plain.model, data, choices)
    if baseline:
        then = baseline.accepted.profile.model
        effect = model_effect(profile, then) if then and likeness is Likeness.OTHER_MODEL else (0.0, 0.0)
        checks += judge_lists(installation, scorer, candidate.rules, baseline, likeness, effect, look)
    else:
        checks += [Check.skipped(name, reason) for name in SERVED_CHECKS]
    checks += judge_products(installation, scorer, candidate.rules)
    is_unbroken = baseline and screening.passed and not screening.at_old_settings
    whole = Profile(
        data=screening.profile,
        model=profile,
        rules=describe_rules(candidate.rules, data),
        figures=figures_of(checks),
        follows=baseline.accepted.trained_as if baseline and is_unbroken else None,
    )
    return Verdict(checks, whole), scorer, holdout.measured
