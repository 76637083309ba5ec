"""The step `assess` checks that W is the solution, measures it on hidden items, and fits the signals around it."""

from dataclasses import dataclass

from ease_pipeline.compute.workers import Workers
from ease_pipeline.core.settings import ModelSettings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.evaluation.holdout import measure_holdout
from ease_pipeline.evaluation.metrics import Measured
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.weights import check_solution
from ease_pipeline.jobs.steps.train import Trained
from ease_pipeline.scoring.scorer import Scorer


@dataclass(frozen=True)
class Assessment:
    """This is tonight's scorer, with what was found of its model.

    Attributes:
        solution: The checks of W. If one of them failed, the scorer has no signals and nothing was measured.
        measured: The metrics on hidden items, for each kind of model.
    """

    solution: list[Check]
    scorer: Scorer
    measured: dict[str, Measured]


def assess(settings: ModelSettings, data: Dataset, trained: Trained, workers: Workers) -> Assessment:
    model = trained.fit.model
    choices = trained.choices
    solution = check_solution(model, trained.rows, choices.regularization)
    if failures(solution):
        return Assessment(solution=solution, scorer=Scorer(model, data, choices.plain()), measured={})
    measured = {}
    if trained.how.method != "shared":  # A shared model was measured with the version that it comes from.
        options = fit_options(settings, choices, workers)
        measured = measure_holdout(settings.kind, trained.fit, trained.rows, data, options)
    return Assessment(solution=solution, scorer=Scorer.fit(model, data, choices), measured=measured)
