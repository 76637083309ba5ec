"""Any kind of model from the settings, and the scorer that adds recency, trend and blend to it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.models import planner
from ease_pipeline.models.adjustments import Choices, blend_bias, recency_weighted, recent_users, trend_factors
from ease_pipeline.models.baselines import ItemCounts, UserNeighbors, fit_item_knn
from ease_pipeline.models.machine import free_bytes
from ease_pipeline.models.matrices import Array, Matrix, row_sizes, with_values
from ease_pipeline.models.ranking import Model, Ranking
from ease_pipeline.models.workers import Workers, this_machine
from ease_pipeline.settings import ModelSettings
from ease_pipeline.units import parse_size
from ease_pipeline.validation.splits import lowest_keys

KINDS = ("ease", "item-knn", "user-knn", "popularity")
TYPICAL_USERS = 500


def memory_limit(settings: ModelSettings) -> int:
    """A limit above what is free would only postpone the failure."""
    return min(parse_size(settings.memory_limit), free_bytes()) if settings.memory_limit else free_bytes()


def fit_kind(
    kind: str, matrix: Matrix, regularization: float, settings: ModelSettings, workers: Workers = this_machine
) -> Model:
    if kind == "item-knn":
        return fit_item_knn(matrix, settings.neighbors, settings.shrinkage)
    if kind == "user-knn":
        return UserNeighbors(matrix, settings.neighbors, settings.shrinkage)
    if kind == "popularity":
        return ItemCounts.fit(matrix)
    return planner.fit(matrix, regularization, planner.plan(matrix, memory_limit(settings), settings.solver), workers)[
        0
    ]


@dataclass(frozen=True, eq=False)
class Scorer:
    """Everything that goes into a published score."""

    model: Model
    data: Interactions
    choices: Choices
    scale: Array
    bias: Array

    @classmethod
    def of(cls, model: Model, data: Interactions, choices: Choices) -> Self:
        recent = recent_users(data.matrix, data.ages, choices.trend_half_life)
        scale = trend_factors(recent, data.item_users, choices.trend)
        scorer = cls(model, data, choices, scale, np.zeros(len(scale), np.float32))
        if not choices.blend:
            return scorer
        users = lowest_keys(data.row_keys, row_sizes(data.matrix) > 0, TYPICAL_USERS)
        best = model.rank(scorer.history(users), data.seen[users], scorer.ranking(1)).scores
        return replace(scorer, bias=blend_bias(recent, best, choices.blend))

    def history(self, users: Array) -> Matrix:
        return weighted_history(self.data, users, self.choices.recency_half_life)

    def ranking(self, k: int) -> Ranking:
        return replace(Ranking.plain(len(self.scale), k), scale=self.scale, bias=self.bias)


def weighted_history(data: Interactions, users: Array, half_life: float | None) -> Matrix:
    ages = None if data.ages is None or half_life is None else with_values(data.matrix, data.ages)[users].data
    return recency_weighted(data.matrix[users], ages, half_life)
