"""This module splits one score into parts that add up to it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ease_pipeline.compute.matrices import (
    Matrix,
    empty,
)
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.compute.topk.product_ranking import Addition
from ease_pipeline.compute.topk.shortlist import shortlist
from ease_pipeline.core.arrays import Positions
from ease_pipeline.models.model import FEWEST_RIVALS
from ease_pipeline.scoring.links import Links
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer

MODEL_PART = "popularity"  # This names what a model gives an item whatever the history.
HISTORY_PART = "history"
INTEREST_PART = "interest"


class Part(NamedTuple):
    """A part is one term of a score.

    Attributes:
        source: HISTORY_PART for what an item adds through the model, or INTEREST_PART if the user has only viewed or
            saved it. Otherwise it is the name of a link, or the name of a part that no item accounts for.
        item: The item of the user's history that adds this part, or None.
        value: What it adds to the score.
    """

    source: str
    item: int | None
    value: float


@dataclass(frozen=True, eq=False)
class Explanation:
    """An explanation is one score, split into parts that add up to it.

    Attributes:
        parts: Those of history items come first, with the largest first.
        scale: The signals' factor on the model's score. Each history part already includes it.
    """

    parts: list[Part]
    scale: float

    @property
    def score(self) -> float:
        return sum(part.value for part in self.parts)


def _link_parts(
    scorer: Scorer, links: Links, users: Positions, starts: Matrix, item: int, rules: ListRules
) -> Iterator[Part]:
    """Yield what each item of one user adds to the item's score through each link."""
    sources = np.unique(links.sources(starts))
    rows = np.zeros_like(sources)
    targets = np.full_like(sources, item)
    parts = links.parts(starts, rows, sources, targets).astype(float)
    if item >= scorer.model.item_count and parts.any():
        # A new item is discounted by its rank among the user's new items, and so its parts are discounted too.
        ranking = replace(Ranking.plain(len(scorer.data.offered), 1), bias=scorer.bias, eligible=rules.eligible)
        plus = Addition(
            left=starts,
            right=links.matrix,
            boost=ranking.scale,
            others=rules.places_for_new_items(scorer.model.item_count),
        )
        nothing_listed = np.empty((1, 0), np.int32)
        found = shortlist(plus, nothing_listed, rules.blocked[users], ranking, FEWEST_RIVALS)
        parts *= found.scores[found.items == item].sum() / parts.sum()
    for link, entry in zip(*np.nonzero(parts), strict=True):
        yield Part(links.names[link], int(sources[entry]), float(parts[link, entry]))


def _parts_without_history(scorer: Scorer, item: int, scale: float) -> list[Part]:
    """List what a known item scores whatever the history. Parts that have the same name are added up."""
    nobody = empty(1, scorer.model.item_count)
    by_name = {MODEL_PART: float(scorer.model.scores(nobody)[0, item]) * scale}
    for signal in scorer.signals:
        if signal.bias is not None:
            by_name[signal.part_name] = by_name.get(signal.part_name, 0.0) + float(signal.bias[item])
    return [Part(name, None, value) for name, value in by_name.items() if value]


def explain_score(scorer: Scorer, user: int, item: int, rules: ListRules | None = None) -> Explanation:
    """Split one score into parts that add up to it.

    Args:
        scorer: What made the score.
        user: A row of R.
        item: A position in `data.offered`, so the item may be new.
        rules: These decide which new items compete with each other. With None, all of them do.
    """
    rules = rules or ListRules.unseen(scorer.data, 1)
    users = np.array([user])
    history, starts = scorer.origins(users)
    parts: list[Part] = []
    if scorer.links and starts is not None:
        parts += _link_parts(scorer, scorer.links, users, starts, item, rules)

    scale = 1.0
    without_history: list[Part] = []
    if item < scorer.model.item_count:
        scale = float(scorer.scale[item])
        values = scorer.model.parts(history, item).astype(float) * scale
        had = set(scorer.data.matrix[users].indices.tolist())
        for source, value in zip(history.indices.tolist(), values.tolist(), strict=True):
            parts.append(Part(HISTORY_PART if source in had else INTEREST_PART, source, value))
        without_history = _parts_without_history(scorer, item, scale)
    parts.sort(key=lambda part: -part.value)
    return Explanation(parts + without_history, scale)
