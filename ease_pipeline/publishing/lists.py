"""Every list of a version, worked out a block at a time, so that memory does not grow with users × k."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.models.adjustments import recent_users
from ease_pipeline.models.baselines import ItemCounts, UserNeighbors, fit_item_knn
from ease_pipeline.models.matrices import Array, Matrix, as_ones, empty, from_entries, from_lists, move_columns
from ease_pipeline.models.ranking import ENTRIES_IN_BLOCK, Lists, Model, Ranking
from ease_pipeline.publishing.rules import Audience, Rules
from ease_pipeline.validation.fitting import Scorer

REASONS = 10
BASKET_WEIGHTS = 100


class Block(NamedTuple):
    of_users: bool
    start: int
    stop: int


class UserBlock(NamedTuple):
    lists: Lists
    reasons: Array
    blocked_popular: Matrix  # users by places in the popular list


@dataclass(frozen=True)
class ListMaker:
    """All that a worker needs for any block."""

    scorer: Scorer
    item_model: Model
    audience: Audience
    ranking: Ranking
    popular: Lists

    @classmethod
    def of(cls, scorer: Scorer, rules: Rules, erased: frozenset[str]) -> Self:
        data, model = scorer.data, scorer.model
        ranking, nobody = rules.ranking(data.items), empty(1, len(data.items))
        counts = ItemCounts(recent_users(data.matrix, data.ages, scorer.choices.trend_half_life).astype(np.float32))
        if isinstance(model, UserNeighbors):  # it has no weights between items
            model = fit_item_knn(data.training, model.neighbors, model.shrinkage)
        return cls(scorer, model, rules.audience(data, erased), ranking, counts.rank(nobody, nobody, ranking))

    @property
    def weights_kept(self) -> int:
        return min(max(self.ranking.k, BASKET_WEIGHTS), self.item_model.item_count)

    def blocks(self, at_least: int) -> list[Block]:
        blocks = []
        sizes = (
            (True, len(self.audience.users), self.ranking.k),
            (False, self.item_model.item_count, self.weights_kept),
        )
        for of_users, count, k in sizes:
            step = max(1, min(ENTRIES_IN_BLOCK // k, -(-count // at_least)))
            blocks += [Block(of_users, start, min(start + step, count)) for start in range(0, count, step)]
        return blocks

    def make(self, block: Block) -> UserBlock | Lists:
        if block.of_users:
            return self._for_users(block.start, block.stop)
        # A cap on categories would defeat a list of similar items.
        ranking = replace(self.ranking, k=self.weights_kept, category_cap=0)
        return self.item_model.strongest_weights(block.start, block.stop, ranking)

    def _for_users(self, start: int, stop: int) -> UserBlock:
        scorer, served = self.scorer, np.flatnonzero(self.audience.is_served[start:stop])
        history, ranking = scorer.history(start + served), replace(self.ranking, scale=scorer.scale, bias=scorer.bias)
        lists = scorer.model.rank(history, self.audience.blocked[start + served], ranking)
        reasons = scorer.model.reasons(history, lists.items[:, :REASONS])

        def spread(rows: Array) -> Array:
            if len(served) == stop - start:
                return rows
            everyone = np.full((stop - start, rows.shape[1]), -1, rows.dtype)
            everyone[served] = rows
            return everyone

        lists = Lists(spread(lists.items), spread(lists.scores))
        return UserBlock(lists, spread(reasons), self._blocked_popular(self.audience.blocked[start:stop], lists))

    def _blocked_popular(self, blocked: Matrix, lists: Lists) -> Matrix:
        popular = self.popular.items[self.popular.items >= 0]
        place = np.full(blocked.shape[1], -1, np.int32)
        place[popular] = np.arange(len(popular))
        result = move_columns(as_ones(blocked), place, len(popular))
        if self.ranking.category_cap:
            # Filling up must not break the cap, so it avoids the categories that the personal list has.
            categories = np.append(self.ranking.categories, np.int32(-1))
            width, places = int(categories.max()) + 2, np.flatnonzero(categories[popular] >= 0)
            listed = from_lists(categories[lists.items], np.ones(lists.items.shape, np.float32), width)
            result += listed @ from_entries(categories[popular][places], places, None, (width, len(popular)))
        return result
