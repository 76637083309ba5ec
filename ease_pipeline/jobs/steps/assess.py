"""The step `assess` checks that W is the solution, measures it on hidden items, and fits the signals around it."""

from dataclasses import dataclass

from ease_pipeline.compute.workers import Workers
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.evaluation.holdout import measure_holdout
from ease_pipeline.evaluation.metrics import Measured
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.weights import check_solution
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.steps.train import Trained
from ease_pipeline.scoring.scorer import Scorer


@dataclass(frozen=True)
class Assessment:
    solution: list[Check]  # If one of these failed, the scorer has no signals and nothing was measured.
    scorer: Scorer
    measured: dict[str, Measured]  # for each kind of model


def assess(job: Job, data: Dataset, trained: Trained, workers: Workers) -> Assessment:
    model, choices, settings = trained.fit.model, trained.choices, job.settings.model
    solution = check_solution(model, trained.rows, choices.regularization)
    if failures(solution):
        return Assessment(solution, Scorer(model, data, choices.plain()), {})
    options, is_measured = fit_options(settings, choices, workers), trained.how.method == "shared"
    measured = {} if is_measured else measure_holdout(settings.kind, trained.fit, trained.rows, data, options)
    return Assessment(solution, Scorer.fit(model, data, choices), measured)
