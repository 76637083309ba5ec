"""The one place where a score is put together.

    score(u, j) = scale_j · (the model's score of j for u's weighted history) + bias_j

The weights and `scale` are products over the signals, and `bias` is their sum.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, empty, with_values
from ease_pipeline.compute.topk.lists import Lists, Ranking
from ease_pipeline.core.arrays import EntryValues, ItemTotals, ItemValues, ListItems, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.models.model import Model
from ease_pipeline.models.popularity import ItemCounts
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.signal import Signal
from ease_pipeline.scoring.signals import SIGNALS

MODEL_PART = "popularity"  # what a model gives an item whatever the history


@dataclass(frozen=True, eq=False)
class Explanation:
    """The parts add up to the score."""

    history_items: Positions  # largest part first
    history_parts: EntryValues
    other_parts: dict[str, float]
    scale: float  # each history part includes it

    @property
    def score(self) -> float:
        return float(self.history_parts.sum() + sum(self.other_parts.values()))


@dataclass(frozen=True, eq=False)
class Scorer:
    """A model and its signals. Publishing, tuning, evaluation, the gate and `explain` all ask this."""

    model: Model
    data: Dataset
    choices: Choices
    signals: tuple[Signal, ...] = ()

    @classmethod
    def fit(cls, model: Model, data: Dataset, choices: Choices) -> Self:
        scorer = cls(model, data, choices)
        for kind in SIGNALS:
            if signal := kind.fit(scorer):
                scorer = replace(scorer, signals=(*scorer.signals, signal))
        return scorer

    @classmethod
    def trending(cls, data: Dataset, choices: Choices) -> Self:
        """Scores every item by its recent users alone."""
        return cls(ItemCounts(data.recent_users(choices.trend_half_life).astype(np.float32)), data, choices)

    @property
    def recent_users(self) -> ItemTotals:
        return self.data.recent_users(self.choices.trend_half_life)

    @cached_property
    def scale(self) -> ItemValues:
        factors = (signal.scale for signal in self.signals if signal.scale is not None)
        return reduce(np.multiply, factors, np.ones(self.model.item_count, np.float32))

    @cached_property
    def bias(self) -> ItemValues:
        terms = (signal.bias for signal in self.signals if signal.bias is not None)
        return reduce(np.add, terms, np.zeros(self.model.item_count, np.float32))

    def history(self, users: Positions) -> Matrix:
        history = self.data.matrix[users]
        for signal in self.signals:
            if (weights := signal.history_weights(self, users)) is not None:
                history = with_values(history, history.data * weights)
        return history

    def _ranking(self, rules: ListRules) -> Ranking:
        return Ranking(rules.k, rules.eligible, self.scale, self.bias, rules.categories, rules.category_cap)

    def lists(self, users: Positions, rules: ListRules) -> Lists:
        return self.model.rank(self.history(users), rules.blocked[users], self._ranking(rules))

    def lists_with_reasons(self, users: Positions, rules: ListRules, reasons: int) -> tuple[Lists, ListItems]:
        """For each of a list's first few entries, its reason is the history item that adds most to the score, or -1."""
        history = self.history(users)
        lists = self.model.rank(history, rules.blocked[users], self._ranking(rules))
        return lists, self.model.reasons(history, lists.items[:, :reasons])

    def explain(self, user: int, item: int) -> Explanation:
        history, scale = self.history(np.array([user])), float(self.scale[item])
        parts = self.model.parts(history, item).astype(float) * scale
        others = {MODEL_PART: float(self.model.scores(empty(1, self.model.item_count))[0, item]) * scale}
        for signal in self.signals:
            if signal.bias is not None:
                others[signal.part_name] = others.get(signal.part_name, 0.0) + float(signal.bias[item])
        order = np.argsort(-parts, kind="stable")
        return Explanation(
            history.indices[order], parts[order], {name: part for name, part in others.items() if part}, scale
        )

    def popular(self, rules: ListRules) -> Lists:
        """The one list for users who have none of their own."""
        trending, nobody = self.trending(self.data, self.choices), empty(1, self.model.item_count)
        return trending.model.rank(nobody, nobody, trending._ranking(rules))

    def between_items(self) -> "Scorer":
        """The scorer of similar items, which have no signals."""
        return Scorer(self.model.between_items(self.data.training), self.data, self.choices)

    def similar(self, start: int, stop: int, rules: ListRules) -> Lists:
        """For a range of items, the strongest weights from each. A cap on categories would defeat such a list."""
        return self.model.strongest_weights(start, stop, self._ranking(replace(rules, category_cap=0)))
