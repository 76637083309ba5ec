"""Trials measure many choices on one fold, with the scorer that would be published."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np

from ease_pipeline.compute.matrices import Matrix
from ease_pipeline.compute.topk.lists import Lists, Ranking, best_columns
from ease_pipeline.core.arrays import ScoreTable, UserValues
from ease_pipeline.core.checksums import checksum
from ease_pipeline.core.settings import ModelSettings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.evaluation.metrics import ndcg
from ease_pipeline.evaluation.splits import Fold
from ease_pipeline.models.ease.normalized import Normalized
from ease_pipeline.models.kinds import KINDS
from ease_pipeline.models.model import Model
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.weighting import fitted_rows

# There is a table for each of two weightings of the history, both for the fold's users and for a signal's sample.
SCORE_TABLES_KEPT = 4

Key = TypeVar("Key")
Value = TypeVar("Value")


class _Recent(Generic[Key, Value]):
    """This keeps the values that were asked for last.

    Unlike lru_cache on a method, it is freed at once with its owner.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: dict[Key, Value] = {}  # The value that was used longest ago stands first.

    def get(self, key: Key, compute: Callable[[], Value]) -> Value:
        value = self._values.pop(key) if key in self._values else compute()
        self._values[key] = value
        if len(self._values) > self._size:
            oldest = next(iter(self._values))
            del self._values[oldest]
        return value


@dataclass(frozen=True)
class _FromTables:
    """This stands in for a model and keeps its scores, since most trials change only what is done with them."""

    model: Model
    name: str
    tables: _Recent[tuple[str, str, str], ScoreTable]

    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        entries = checksum(history.indptr.data) + checksum(history.indices.data)
        key = (self.name, entries, checksum(history.data.data))
        scores = self.tables.get(key, lambda: self.model.scores(history))
        return best_columns(scores, blocked, ranking)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)


class Judged(NamedTuple):
    """This is how some choices did on held-out rows.

    Attributes:
        ndcg: Each user's NDCG.
        shown: How many distinct items the lists hold. Several folds add theirs up.
    """

    ndcg: UserValues
    shown: int

    @classmethod
    def of(cls, fold: Fold, scorer: Scorer) -> Self:
        items = fold.top_tens(scorer)
        return cls(ndcg(items, fold.truth), len(np.unique(items)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.ndcg for part in parts]), sum(part.shown for part in parts))


def fit_model(data: Dataset, settings: ModelSettings, choices: Choices) -> Model:
    return KINDS[settings.kind].fit(fitted_rows(data, choices), fit_options(settings, choices)).model


class Trials:
    """These judge choices on one fold, and remember what they have worked out.

    Args:
        fold: The past to fit to, and the users to judge.
        settings: These name the kind of model and its limits.
        models_kept: How many fitted models stay in memory.
    """

    def __init__(self, fold: Fold, settings: ModelSettings, models_kept: int = 1) -> None:
        self.fold = fold
        self._settings = settings
        self._models = _Recent[str, Model](models_kept)
        self._tables = _Recent[tuple[str, str, str], ScoreTable](SCORE_TABLES_KEPT)
        self._judged: dict[Choices, Judged] = {}

    def forget_scores(self) -> None:
        self._tables = _Recent(SCORE_TABLES_KEPT)

    def model(self, choices: Choices) -> Model:
        # The popularity power is applied after the fit, so all powers share one fitted model.
        name = str(choices.changed({"popularity_power": 0.0}).of_model)
        model = self._models.get(name, partial(fit_model, self.fold.past, self._settings, choices))
        if isinstance(model, Normalized):
            model = model.with_power(choices.popularity_power)
        return cast(Model, _FromTables(model, str(choices.of_model), self._tables))

    def scorer(self, choices: Choices) -> Scorer:
        return Scorer.fit(self.model(choices), self.fold.past, choices)

    def judged(self, choices: Choices) -> Judged:
        if choices not in self._judged:
            self._judged[choices] = Judged.of(self.fold, self.scorer(choices))
        return self._judged[choices]

    def ndcg(self, choices: Choices) -> UserValues:
        return self.judged(choices).ndcg
