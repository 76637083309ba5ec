"""A version's rows are worked out a block at a time, so that memory does not grow with users × k."""

import math
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.core.arrays import Keys, Positions
from ease_pipeline.publishing.interest_rows import InterestRows
from ease_pipeline.publishing.item_rows import ItemRows
from ease_pipeline.publishing.rules import Recipients
from ease_pipeline.publishing.tables import ItemNumbers, TableRows
from ease_pipeline.publishing.user_rows import UserRows
from ease_pipeline.scoring.cart import cart_gains
from ease_pipeline.scoring.live import TARGETS_KEPT, LiveScorer
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.similar import ItemScorer
from ease_pipeline.scoring.today.values import today_scoring
from ease_pipeline.scoring.visits import typical_sizes, visit_gains

PLACES_IN_BLOCK = 2_400_000  # Each block of users' lists costs a pass over W, and each thread holds one.
PLACES_FOR_ITEM = 4  # Each block also costs passes over all items, so a very large catalogue gets larger blocks.
WEIGHT_COST = 4  # Finding one of an item's weights costs about as much as this many places of a list.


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

    @property
    def _interest_rows(self) -> InterestRows | None:
        interests = self.items.live.scorer.data.interests
        return InterestRows(self.items.live, interests, self.items.numbers) if interests else None

    def scoring(self) -> dict[str, object]:
        """Make the version's row of version_scoring."""
        live = self.items.live
        rules = live.rules
        data = live.scorer.data
        row: dict[str, object] = {
            "eligible": int(rules.eligible.sum()),
            "ranked": len(rules.eligible),
            "excludes_seen": self.users.recipients.excludes_seen,
            "has_histories": True,
            "first_visit_weight": live.first_visit_weight,
            "night_clock": data.newest,
        }
        row |= today_scoring(live)
        sizes = typical_sizes(live)
        for term, gain in visit_gains(live, sizes).items():
            row[f"{term}_gain"] = gain
        for term, gain in cart_gains(sizes).items():
            row[f"cart_{term}_gain"] = gain
        if rules.caps:
            of_categories, of_families = np.split(rules.caps.limits, [rules.caps.first_family])
            row["category_cap"] = int(of_categories[0]) if len(of_categories) else None
            row["family_cap"] = int(of_families[0]) if len(of_families) else None
            row["longest_list"] = rules.caps.longest_list(rules.eligible)
        if data.new_items:
            row["new_item_cap"] = rules.places_for_new_items(len(data.items))
        if of_interests := self._interest_rows:
            row |= of_interests.scoring()
        return row

    def blocks(self, at_least: int) -> list[Block]:
        """Cut each table into blocks of about equal cost, and into at least that many."""
        live = self.items.live
        data = live.scorer.data
        user_cost = max(live.rules.k, data.seen.nnz // data.seen.shape[0])
        weights_cost = WEIGHT_COST * TARGETS_KEPT + self.items.weights_kept
        with_signs = data.interests.width if data.interests else len(data.items)
        # Each whole table stands beside the cost of one of its rows, in places of a list.
        costs = [
            (Block("personal_lists", 0, len(data.users)), user_cost),
            (Block("weight_lists", 0, len(data.items)), weights_cost),
            (Block("weight_lists", len(data.items), len(data.offered)), weights_cost),
            (Block("together_lists", 0, len(data.items)), self.items.weights_kept),
            # Only an item with signs of interest is viewed with others. Those come first among the new ones.
            (Block("together_lists", len(data.items), with_signs), self.items.weights_kept),
            (Block("item_terms", 0, len(data.offered)), 1),
        ]
        places = max(PLACES_IN_BLOCK, PLACES_FOR_ITEM * len(data.offered))
        by_progress = []
        for whole, cost in costs:
            rows = whole.stop - whole.start
            count = min(max(at_least, math.ceil(rows * cost / places)), rows)
            edges = np.linspace(whole.start, whole.stop, count + 1).astype(int).tolist()
            for number, (start, stop) in enumerate(pairwise(edges), 1):
                by_progress.append((number / count, Block(whole.table, start, stop)))
        # Tables take turns, so that there is always something to copy while the slow blocks are worked out.
        return [block for _, block in sorted(by_progress, key=itemgetter(0))]

    def make(self, block: Block) -> list[TableRows]:
        if block.table == "personal_lists":
            rows = self.users.make(block.start, block.stop)
            if of_interests := self._interest_rows:
                users = block.start + np.flatnonzero(of_interests.interests.has_any[block.start : block.stop])
                rows.append(TableRows("interest_lists", of_interests.interest_lists(users)))
            return rows
        if block.table == "weight_lists":
            return self.items.similar_and_weights(block.start, block.stop)
        return [TableRows(block.table, getattr(self.items, block.table)(block.start, block.stop))]
