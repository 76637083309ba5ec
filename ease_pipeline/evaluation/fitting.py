"""This module turns the settings and the choices into the options of a fit, since models know of neither."""

from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.settings import ModelSettings
from ease_pipeline.models.kinds import FitOptions
from ease_pipeline.scoring.choices import Choices


def fit_options(settings: ModelSettings, choices: Choices, workers: Workers = this_machine) -> FitOptions:
    return FitOptions(
        regularization=choices.regularization,
        neighbors=settings.neighbors,
        shrinkage=settings.shrinkage,
        solver=settings.solver,
        memory_limit=settings.memory_limit_bytes,
        workers=workers,
        time_limit=parse_duration(settings.time_limit),
        ridge_growth=choices.ridge_growth,
        popularity_power=choices.popularity_power,
    )
