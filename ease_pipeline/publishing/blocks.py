"""A version's rows are worked out a block at a time, so that memory does not grow with users × k."""

from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.postgres.objects import LIST_TABLES
from ease_pipeline.publishing.lists import ListMaker
from ease_pipeline.publishing.requests import RequestMaker
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.tables import Column
from ease_pipeline.scoring.live import TARGETS_KEPT, LiveScorer
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.similar import ItemScorer

PLACES_IN_BLOCK = 3_500_000  # Each block of users' lists costs a pass over W, and each thread holds one.
# An entry of R costs as much as this many places of a list. Its features are quicker while they fit the cache.
HISTORY_COST = 15
WEIGHT_COST = 4


class Block(NamedTuple):
    table: str
    start: int
    stop: int


class TableRows(NamedTuple):
    table: str
    columns: list[Column]


@dataclass(frozen=True)
class RowMaker:
    """This holds all that a worker needs to make any block.

    Each table has a method of its name, in one of the two makers.
    """

    lists: ListMaker
    requests: RequestMaker

    @classmethod
    def of(cls, scorer: Scorer, rules: Rules) -> Self:
        scorer = scorer.detached()  # A worker cannot reach the store.
        recipients, items = rules.recipients(scorer.data), ItemScorer.of(scorer, rules.settings.min_shared_users)
        live = LiveScorer(scorer, items, recipients.rules)
        return cls(ListMaker(scorer, items, recipients), RequestMaker(live, recipients))

    def blocks(self, at_least: int) -> list[Block]:
        """Cut each table into blocks of about equal cost, and into at least that many."""
        lists, data = self.lists, self.lists.scorer.data
        users, known, new = (0, len(lists.recipients.users)), (0, len(data.items)), (len(data.items), len(data.offered))
        costs = [
            ("popular_lists", (0, 1), 1),
            ("user_lists", users, lists.rules.k),
            ("user_histories", users, HISTORY_COST * (data.seen.nnz // data.seen.shape[0] + 1)),
            *(("item_lists", span, lists.weights_kept) for span in (known, new)),
            *(("item_weights", span, WEIGHT_COST * TARGETS_KEPT) for span in (known, new)),
            ("item_pairs", known, lists.weights_kept),
            ("item_factors", (0, len(data.offered)), 1),
        ]
        placed = []
        for table, (first, last), cost in costs:
            count = min(max(at_least, -(-(last - first) * cost // PLACES_IN_BLOCK)), last - first)
            edges = np.linspace(first, last, count + 1).astype(int).tolist()
            placed += [(at / count, Block(table, *span)) for at, span in enumerate(pairwise(edges), 1)]
        # Tables take turns, so that there is always something to copy while the slow blocks are worked out.
        return [block for _, block in sorted(placed, key=itemgetter(0))]

    def make(self, block: Block) -> TableRows:
        maker = self.lists if block.table in LIST_TABLES else self.requests
        return TableRows(block.table, getattr(maker, block.table)(block.start, block.stop))
