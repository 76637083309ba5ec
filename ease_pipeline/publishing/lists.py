"""Every list of a version, worked out a block at a time, so that memory does not grow with users × k."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, as_ones, from_entries, from_lists, move_columns
from ease_pipeline.compute.topk.lists import ENTRIES_IN_BLOCK, Lists
from ease_pipeline.core.arrays import Array, ListItems
from ease_pipeline.publishing.rules import Recipients
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer

REASONS = 10
BASKET_WEIGHTS = 100
SHORTLIST_COST = 3  # times the memory of a list alone


class Block(NamedTuple):
    of_users: bool
    start: int
    stop: int


class UserBlock(NamedTuple):
    lists: Lists
    reasons: ListItems
    blocked_popular: Matrix  # users by places in the popular list


@dataclass(frozen=True)
class ListMaker:
    """All that a worker needs for any block."""

    scorer: Scorer
    item_scorer: Scorer
    recipients: Recipients
    popular: Lists

    @classmethod
    def of(cls, scorer: Scorer, recipients: Recipients) -> Self:
        scorer = scorer.detached()  # a worker cannot reach the store
        return cls(scorer, scorer.between_items(), recipients, scorer.popular(recipients.rules))

    @property
    def rules(self) -> ListRules:
        return self.recipients.rules

    @property
    def weights_kept(self) -> int:
        return min(max(self.rules.k, BASKET_WEIGHTS), len(self.scorer.data.offered))

    def blocks(self, at_least: int) -> list[Block]:
        blocks, data = [], self.scorer.data
        has_links = any(signal.links for signal in self.scorer.signals)
        ranges = (
            (True, 0, len(self.recipients.users), self.rules.k * (SHORTLIST_COST if has_links else 1)),
            (False, 0, len(data.items), self.weights_kept),
            (False, len(data.items), len(data.offered), self.weights_kept),
        )
        for of_users, first, last, k in ranges:
            step = max(1, min(ENTRIES_IN_BLOCK // k, -(-(last - first) // at_least)))
            blocks += [Block(of_users, start, min(start + step, last)) for start in range(first, last, step)]
        return blocks

    def make(self, block: Block) -> UserBlock | Lists:
        if block.of_users:
            return self._for_users(block.start, block.stop)
        is_new = block.start >= len(self.scorer.data.items)
        similar = self.item_scorer.similar_to_new if is_new else self.item_scorer.similar
        return similar(block.start, block.stop, replace(self.rules, k=self.weights_kept))

    def _for_users(self, start: int, stop: int) -> UserBlock:
        served = np.flatnonzero(self.recipients.is_served[start:stop])
        lists, reasons = self.scorer.lists_with_reasons(start + served, self.rules, REASONS)

        def spread(rows: Array) -> Array:
            if len(served) == stop - start:
                return rows
            everyone = np.full((stop - start, rows.shape[1]), -1, rows.dtype)
            everyone[served] = rows
            return everyone

        lists = Lists(spread(lists.items), spread(lists.scores))
        return UserBlock(lists, spread(reasons), self._blocked_popular(self.rules.blocked[start:stop], lists))

    def _blocked_popular(self, blocked: Matrix, lists: Lists) -> Matrix:
        popular = self.popular.items[self.popular.items >= 0]
        place = np.full(blocked.shape[1], -1, np.int32)
        place[popular] = np.arange(len(popular))
        result = move_columns(as_ones(blocked), place, len(popular))
        if self.rules.category_cap:
            # Filling up must not break the cap, so it avoids the categories that the personal list has.
            categories = np.append(self.rules.categories, np.int32(-1))
            width, places = int(categories.max()) + 2, np.flatnonzero(categories[popular] >= 0)
            listed = from_lists(categories[lists.items], np.ones(lists.items.shape, np.float32), width)
            result += listed @ from_entries(categories[popular][places], places, None, (width, len(popular)))
        return result
