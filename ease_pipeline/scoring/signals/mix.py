"""The learned mix takes over from recency and blend, and adds what follows what, words, and repeats."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, identity_rows, scaled_columns, with_values
from ease_pipeline.core.arrays import EntryValues, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.choices import MixValues
from ease_pipeline.scoring.features import (
    WEIGHTINGS,
    Histories,
    exponential,
    item_features,
    recent_shares,
    with_constant,
)
from ease_pipeline.scoring.signal import AGAIN, Scores, Signal, Values

# These name the links from an item to those that users take next, and to those with like words.
FOLLOWS = "follows"
WORDS = "words"


def available_links(data: Dataset) -> dict[str, Matrix]:
    """Give the links between known items that the data allows, by name."""
    links = {FOLLOWS: data.followers}
    if data.words is not None:
        links[WORDS] = data.word_neighbors
    return links


def _values(scorer: Scores) -> MixValues:
    assert scorer.choices.mix is not None
    return scorer.choices.mix


@dataclass(frozen=True, eq=False)
class Mix(Signal):
    name = "mix"
    part_name = "popularity"
    off: ClassVar[Values] = {"mix": None}
    needs_time = True
    needs_history = True

    @classmethod
    def fit(cls, scorer: Scores) -> Self | None:
        data = scorer.data
        values = scorer.choices.mix
        if values is None or data.timeline is None:
            return None
        features = item_features(data, values.pace)
        scale = exponential(with_constant(features), values.scale)
        bias = recent_shares(data, scorer.choices.trend_half_life) * exponential(with_constant(features), values.bias)
        links = {
            name: scaled_columns(link, scorer.scale * scale)
            for name, link in available_links(data).items()
            if name in values.gains
        }
        if values.again:
            itself = identity_rows(0, len(scale), len(scale))
            links[AGAIN] = with_values(itself, exponential(features, values.again))
        return cls(scale=scale, bias=bias.astype(np.float32), links=links)

    def _weighted(self, scorer: Scores, users: Positions, names: Iterable[str]) -> Iterator[EntryValues]:
        """Yield each entry's weight under each of those weightings or links."""
        values = _values(scorer)
        histories = Histories.of(scorer.data, users, values.pace)
        for name in names:
            if name == AGAIN and values.again:
                yield exponential(with_constant(histories.repeat_features()), values.again)
            else:
                gain = histories.spread(exponential(with_constant(histories.user_features), values.gains[name]))
                weights = gain * histories.weights(name, scorer.choices.recency_half_life)
                # The scorer multiplies a weighting by R's values itself, and a link's start must bring them along.
                yield weights if name in WEIGHTINGS else weights * histories.matrix.data

    def history_weights(self, scorer: Scores, users: Positions) -> EntryValues:
        return reduce(np.add, self._weighted(scorer, users, WEIGHTINGS))

    def link_weights(self, scorer: Scores, users: Positions, history: Matrix) -> list[EntryValues]:
        return list(self._weighted(scorer, users, self.links))

    def request_links(self) -> dict[str, Matrix]:
        """Repeats are left out, because they are published with each user's history."""
        return {name: link for name, link in self.links.items() if name != AGAIN}
