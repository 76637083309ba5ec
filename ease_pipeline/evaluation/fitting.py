"""This module turns the settings into the options of a fit, since models know nothing of settings."""

from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.core.settings import ModelSettings
from ease_pipeline.models.kinds import FitOptions


def fit_options(settings: ModelSettings, regularization: float, workers: Workers = this_machine) -> FitOptions:
    limit = settings.memory_limit_bytes
    return FitOptions(regularization, settings.neighbors, settings.shrinkage, settings.solver, limit, workers)
