"""What somebody has viewed or saved leads to other items as their history does, and speaks for itself."""

from dataclasses import dataclass, field
from functools import reduce
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    empty,
    from_lists,
    identity_rows,
    resized,
    row_minimums,
    row_sizes,
    scaled_columns,
)
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.compute.topk.sparse_product import heaviest_entries
from ease_pipeline.core.arrays import Array, EntryValues, Mask, Positions
from ease_pipeline.core.score_constants import STRONGEST_INTERESTS
from ease_pipeline.data.interests import Interests
from ease_pipeline.scoring.choices import InterestValues, KindValues
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.signal import VIEWED, VIEWED_TOGETHER, Further, Scores, Signal, Values, typical

TYPICAL_USERS = 500  # The units are taken from this many users.

# Tuning starts from these values, and they serve where it has too little to learn from.
UNTUNED_KIND = KindValues(weight=0.5, reminder=8.0, half_life=2.0, together=1.0, trend=0.1, is_guess=True)
WORTHLESS_KIND = KindValues(weight=0, reminder=0, half_life=UNTUNED_KIND.half_life, together=0, trend=0)


def untuned_values(interests: Interests, weights: dict[str, float]) -> InterestValues:
    """Give the values that tuning starts from. `weights` has those that the settings fix, by the name of their kind."""
    kinds = {}
    for name in interests.kinds:
        if name not in weights:
            kinds[name] = UNTUNED_KIND
        elif weights[name]:
            kinds[name] = UNTUNED_KIND.model_copy(update={"weight": weights[name], "is_guess": False})
        else:
            kinds[name] = WORTHLESS_KIND
    # The goal's trends move everybody's lists, so they count only once they have been learned.
    return InterestValues(kinds=kinds, trend=0, lasting_trend=0).or_nothing()


class Units(NamedTuple):
    """The tuned values are multiples of these, so that they mean the same for any model and any night.

    Attributes:
        score: A typical user's best score.
        weight: The weight of a typical user's heaviest item.
    """

    score: float
    weight: float

    @classmethod
    def of(cls, scorer: Scores) -> Self:
        """The scores are those of unseen items under no other rule, so that new rules leave the units alone."""
        users = scorer.data.sample(TYPICAL_USERS)
        history = scorer.history(users)
        return cls(
            score=typical(scorer.lists(users, ListRules.unseen(scorer.data, 1)).scores),
            weight=typical(-row_minimums(history, -history.data)),
        )


def _counting(scorer: Scores) -> list[str]:
    """Name the kinds that are worth something. The others must have no part in any score."""
    values = scorer.choices.interest
    if values is None or scorer.data.interests is None:
        return []
    return [name for name in scorer.data.interests.kinds if values.kinds.get(name, UNTUNED_KIND).weight]


def goal_trends(scorer: Scores) -> Array:
    """Give each known item's recent users as a share of the top item's, in a row for each trend of InterestValues."""
    interests = scorer.data.interests
    assert interests is not None
    half_life = min((interests.kinds[name].trend_half_life for name in _counting(scorer)), default=None)
    recent = np.array([scorer.recent_users, scorer.data.recent_users(half_life)])
    return np.asarray(recent / recent.max(axis=1, keepdims=True), np.float32)


def _total(matrices: list[Matrix]) -> Matrix:
    return reduce(Matrix.__add__, matrices)


def _no_values() -> Array:
    return np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class Interest(Signal):
    """Each array but the last has one value for each kind of `Dataset.interests`.

    Attributes:
        weights: The weight in a history of an item that has one fresh event.
        own_scores: What such an event adds to the score of its own item, before that is multiplied by its appeal.
        half_lives: The age, in days, at which an event counts half.
        appeal: The factor on each item's own score.
    """

    name = "interest"
    part_name = "popularity"
    off: ClassVar[Values] = {"interest": None}
    needs_history = True

    weights: Array = field(default_factory=_no_values)
    own_scores: Array = field(default_factory=_no_values)
    half_lives: Array = field(default_factory=_no_values)
    appeal: Array = field(default_factory=_no_values)

    @classmethod
    def fit(cls, scorer: Scores) -> Self | None:
        data = scorer.data
        values = scorer.choices.interest
        if values is None or data.interests is None:
            return None
        units = Units.of(scorer)
        known = len(data.items)
        width = len(data.offered)
        of_kinds = [values.kinds.get(name, UNTUNED_KIND) for name in data.interests.kinds]

        recent, lasting = goal_trends(scorer)
        trend = values.trend * recent + values.lasting_trend * lasting
        together = empty(data.interests.width, data.interests.width)
        for kind, own in zip(data.interests.kinds.values(), of_kinds, strict=True):
            trend += own.trend * kind.trend[:known]
            together += kind.together.cosines(known) * np.float32(own.together * units.score / units.weight)
        return cls(
            bias=trend * np.float32(units.score),
            links={VIEWED_TOGETHER: resized(together, width, width), VIEWED: identity_rows(0, width, width)},
            weights=np.array([own.weight * units.weight for own in of_kinds], np.float32),
            own_scores=np.array([own.weight * own.reminder * units.score for own in of_kinds], np.float32),
            half_lives=np.array([own.half_life for own in of_kinds], np.float32),
            appeal=data.interests.appeal(_counting(scorer)),
        )

    def strongest(self, interests: Interests, users: Positions) -> tuple[Matrix, Matrix]:
        """Give the weights and the own scores of those users' strongest interests. Both have the same entries."""
        kinds = interests.kinds.values()
        strengths = [kind.strengths(users, half_life) for kind, half_life in zip(kinds, self.half_lives, strict=True)]
        own_scores = _total([found * gain for found, gain in zip(strengths, self.own_scores, strict=True)])
        weights = _total([found * gain for found, gain in zip(strengths, self.weights, strict=True)])
        best = heaviest_entries(own_scores, Ranking.plain(interests.width, STRONGEST_INTERESTS))
        own_scores = scaled_columns(from_lists(*best, interests.width), self.appeal)
        return weights.multiply(as_ones(own_scores)), own_scores

    def counts_for(self, interests: Interests) -> Mask:
        """Mark the rows of R that have an interest which is worth something."""
        sizes = np.array([row_sizes(kind.times) for kind in interests.kinds.values()])
        return np.asarray(sizes[self.weights > 0].any(axis=0))

    def further(self, scorer: Scores, users: Positions) -> Further:
        assert scorer.data.interests is not None
        width = len(scorer.data.offered)
        weights, own_scores = self.strongest(scorer.data.interests, users)
        weights = resized(weights, columns=width)
        return Further(weights, {VIEWED_TOGETHER: weights, VIEWED: resized(own_scores, columns=width)})

    def link_weights(self, scorer: Scores, users: Positions, history: Matrix) -> list[EntryValues]:
        """What a user has had leads to what is viewed with it, but is no reminder."""
        return [history.data if name == VIEWED_TOGETHER else np.zeros_like(history.data) for name in self.links]

    def request_links(self) -> dict[str, Matrix]:
        """Own scores are left out, because they are published with each user's interests."""
        return {VIEWED_TOGETHER: self.links[VIEWED_TOGETHER]}
