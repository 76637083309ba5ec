"""A version's rows are worked out a block at a time, so that memory does not grow with users × k."""

from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.core.arrays import Keys, Positions
from ease_pipeline.publishing.item_rows import ItemRows
from ease_pipeline.publishing.rules import Recipients
from ease_pipeline.publishing.tables import ItemNumbers, TableRows
from ease_pipeline.publishing.user_rows import UserRows
from ease_pipeline.scoring.live import TARGETS_KEPT, LiveScorer
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.similar import ItemScorer
from ease_pipeline.scoring.visits import visit_gains

PLACES_IN_BLOCK = 2_400_000  # Each block of users' lists costs a pass over W, and each thread holds one.
PLACES_FOR_ITEM = 4  # Each block also costs passes over all items, so a very large catalogue gets larger blocks.
WEIGHT_COST = 4


class Block(NamedTuple):
    table: str
    start: int
    stop: int


@dataclass(frozen=True)
class RowMaker:
    """This holds all that a worker needs to make any block."""

    users: UserRows
    items: ItemRows

    @classmethod
    def of(
        cls, scorer: Scorer, recipients: Recipients, min_shared_users: int, numbers: Positions, stored_histories: Keys
    ) -> Self:
        lasting = ItemNumbers(numbers)
        scorer = scorer.under(recipients.rules).detached()  # A worker cannot reach the store.
        live = LiveScorer(scorer, ItemScorer.of(scorer, min_shared_users), recipients.rules)
        return cls(UserRows(live, recipients, lasting, stored_histories), ItemRows(live, lasting))

    def scoring(self) -> dict[str, object]:
        """Make the version's row of version_scoring."""
        live, rules, data = self.items.live, self.items.live.rules, self.items.live.scorer.data
        limits = np.split(rules.caps.limits, [rules.caps.first_family]) if rules.caps else [np.empty(0)] * 2
        category_cap, family_cap = (int(limit[0]) if len(limit) else None for limit in limits)
        return {
            "eligible": int(rules.eligible.sum()),
            "ranked": len(rules.eligible),
            "excludes_seen": self.users.recipients.excludes_seen,
            "category_cap": category_cap,
            "family_cap": family_cap,
            "first_visit_weight": live.first_visit_weight,
            "visit_gains": visit_gains(live),
            "longest_list": rules.caps.longest_list(rules.eligible) if rules.caps else None,
            "new_item_cap": rules.places_for_new_items(len(data.items)) if data.new_items else None,
        }

    def blocks(self, at_least: int) -> list[Block]:
        """Cut each table into blocks of about equal cost, and into at least that many."""
        live, data = self.items.live, self.items.live.scorer.data
        known, new = (0, len(data.items)), (len(data.items), len(data.offered))
        costs = [
            ("personal_lists", (0, len(data.users)), max(live.rules.k, data.seen.nnz // data.seen.shape[0])),
            *(("weight_lists", span, WEIGHT_COST * TARGETS_KEPT + self.items.weights_kept) for span in (known, new)),
            ("together_lists", known, self.items.weights_kept),
            ("item_terms", (0, len(data.offered)), 1),
        ]
        placed, places = [], max(PLACES_IN_BLOCK, PLACES_FOR_ITEM * len(data.offered))
        for table, (first, last), cost in costs:
            count = min(max(at_least, -(-(last - first) * cost // places)), last - first)
            edges = np.linspace(first, last, count + 1).astype(int).tolist()
            placed += [(at / count, Block(table, *span)) for at, span in enumerate(pairwise(edges), 1)]
        # Tables take turns, so that there is always something to copy while the slow blocks are worked out.
        return [block for _, block in sorted(placed, key=itemgetter(0))]

    def make(self, block: Block) -> list[TableRows]:
        if block.table == "personal_lists":
            return self.users.make(block.start, block.stop)
        if block.table == "weight_lists":
            return self.items.similar_and_weights(block.start, block.stop)
        return [TableRows(block.table, getattr(self.items, block.table)(block.start, block.stop))]
