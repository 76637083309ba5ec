"""The settings' say in how a model is fitted."""

from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.core.settings import ModelSettings
from ease_pipeline.models.kinds import FitOptions


def fit_options(settings: ModelSettings, regularization: float, workers: Workers = this_machine) -> FitOptions:
    limit = settings.memory_limit_bytes
    return FitOptions(regularization, settings.neighbors, settings.shrinkage, settings.solver, limit, workers)
