"""This module makes the rows of a version's lists: each user's, each item's, and the popular one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ease_pipeline.compute.matrices import Matrix, as_ones, move_columns, row_sizes
from ease_pipeline.compute.topk.lists import Lists
from ease_pipeline.core.arrays import Array
from ease_pipeline.publishing.rules import Recipients
from ease_pipeline.publishing.tables import Column, has_entries, list_columns
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.similar import ItemScorer

REASONS = 10
BASKET_WEIGHTS = 100


@dataclass(frozen=True)
class ListMaker:
    """Each public method returns the columns of the table of its name, for a range of users or items.

    Empty rows are left out.
    """

    scorer: Scorer
    items: ItemScorer
    recipients: Recipients

    @property
    def rules(self) -> ListRules:
        return self.recipients.rules

    @property
    def weights_kept(self) -> int:
        return min(max(self.rules.k, BASKET_WEIGHTS), len(self.scorer.data.offered))

    @cached_property
    def _popular(self) -> Lists:
        return self.scorer.popular(self.rules)

    def popular_lists(self, start: int, stop: int) -> list[Column]:
        return list_columns(self._popular, np.ones(1, bool))

    def item_lists(self, start: int, stop: int) -> list[Column]:
        lists = self.items.similar(start, stop, replace(self.rules, k=self.weights_kept))
        keep = has_entries(lists)
        shown_column = Column("integer", np.minimum((lists.items[keep] >= 0).sum(axis=1), self.rules.k))
        return [Column("item", start + np.flatnonzero(keep)), *list_columns(lists, keep), shown_column]

    def user_lists(self, start: int, stop: int) -> list[Column]:
        served = np.flatnonzero(self.recipients.is_served[start:stop])
        lists, reasons = self.scorer.lists_with_reasons(start + served, self.rules, REASONS)

        def spread(rows: Array) -> Array:
            if len(served) == stop - start:
                return rows
            everyone = np.full((stop - start, rows.shape[1]), -1, rows.dtype)
            everyone[served] = rows
            return everyone

        lists, reasons = Lists(spread(lists.items), spread(lists.scores)), spread(reasons)
        blocked = self._blocked_popular(self.rules.blocked[start:stop], lists)
        keep = has_entries(lists) | (row_sizes(blocked) > 0)
        blocked = blocked[keep]
        return [
            Column("user", start + np.flatnonzero(keep)),
            *list_columns(lists, keep),
            Column.of_table("item", reasons[keep], lists.items[keep, : reasons.shape[1]] >= 0),
            Column("integer", blocked.indices + 1, blocked.indptr),
        ]

    def _blocked_popular(self, blocked: Matrix, lists: Lists) -> Matrix:
        """Mark the places of the popular list that each user must not be filled up from.

        Filling up must not break a cap, so it also avoids the groups that the user's list has.
        """
        popular = self._popular.items[self._popular.items >= 0]
        place = np.full(blocked.shape[1], -1, np.int32)
        place[popular] = np.arange(len(popular))
        result = move_columns(as_ones(blocked), place, len(popular))
        return result + self.rules.caps.shared(lists.items, popular) if self.rules.caps else result
