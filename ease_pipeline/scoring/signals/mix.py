"""The learned mix. It takes over from recency and blend, and adds what follows what, words, and repeats."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, identity_rows, with_values
from ease_pipeline.core.arrays import EntryValues, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.choices import MixValues
from ease_pipeline.scoring.features import WEIGHTINGS, Histories, exponential, item_features, recent_shares
from ease_pipeline.scoring.signal import AGAIN, Signal, Values

if TYPE_CHECKING:
    from ease_pipeline.scoring.scorer import Scorer

FOLLOWS, WORDS = "follows", "words"


def available_links(data: Dataset) -> dict[str, Matrix]:
    return {FOLLOWS: data.followers} | ({} if data.words is None else {WORDS: data.word_neighbors})


def _values(scorer: "Scorer") -> MixValues:
    assert scorer.choices.mix is not None
    return scorer.choices.mix


@dataclass(frozen=True, eq=False)
class Mix(Signal):
    name = "mix"
    part_name = "popularity"
    off: ClassVar[Values] = {"mix": None}
    needs_time = needs_history = True

    @classmethod
    def fit(cls, scorer: "Scorer") -> Self | None:
        data, values = scorer.data, scorer.choices.mix
        if values is None or data.timeline is None:
            return None
        features = item_features(data, values.pace)
        scale = exponential(features, values.scale)
        bias = recent_shares(data, scorer.choices.trend_half_life) * exponential(features, values.bias)
        links = {
            name: with_values(link, link.data * (scorer.scale * scale)[link.indices])
            for name, link in available_links(data).items()
            if name in dict(values.gains)
        }
        if values.again:
            itself = identity_rows(0, len(scale), len(scale))
            links[AGAIN] = with_values(itself, exponential(features[:, 1:], values.again[1 - features.shape[1] :]))
        return cls(scale, bias.astype(np.float32), links)

    def _weighted(self, scorer: "Scorer", users: Positions, names: Iterable[str]) -> Iterator[EntryValues]:
        values = _values(scorer)
        histories, gains = Histories.of(scorer.data, users, values.pace), dict(values.gains)
        for name in names:
            if name == AGAIN and values.again:
                features = np.hstack([histories.pair_features(), histories.spread(histories.user_features[:, 1:])])
                yield exponential(features, values.again[: features.shape[1]])
            else:
                gain = histories.spread(exponential(histories.user_features, gains[name]))
                weights = gain * histories.weights(name, scorer.choices.recency_half_life)
                yield weights if name in WEIGHTINGS else weights * histories.matrix.data

    def history_weights(self, scorer: "Scorer", users: Positions) -> EntryValues:
        return reduce(np.add, self._weighted(scorer, users, WEIGHTINGS))

    def link_weights(self, scorer: "Scorer", users: Positions, history: Matrix) -> list[EntryValues]:
        return list(self._weighted(scorer, users, self.links))
