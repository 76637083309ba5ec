"""This module measures how many customers get a product now, by making their requests as an application would.

So whatever shapes a list counts, such as a campaign, the stock, a ban or an experiment.
"""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ease_pipeline.client import ItemId, Lists, Placement

MOST_CUSTOMERS = 2000
GROWTH = 4  # A batch is this many times smaller than all before it, so a slow one ends soon after the deadline.
SECONDS = 0.4  # No further batch of customers is asked after this, so that the page stays quick in any shop.
SAMPLED_BLOCKS = 2000  # Customers are drawn from about this many of the table's blocks.


@dataclass(frozen=True)
class Spot:
    """A spot is one list in which customers may get the product.

    Attributes:
        placement: None stands for the top ten of `recommend`.
        sources: How many of the customers get it here, by the source of its entry.
    """

    placement: Placement | None
    sources: Counter[str] = field(default_factory=Counter)

    @property
    def count(self) -> int:
        return self.sources.total()


@dataclass(frozen=True, kw_only=True)
class Reach:
    """This says how many of a sample of customers get a product.

    Attributes:
        asked: The size of the sample.
        count: How many of them get it in at least one of the spots.
    """

    asked: int
    count: int
    spots: list[Spot]


def _drawn_customers(lists: Lists) -> list[dict[str, Any]]:
    blocks = lists.transaction.value("list_blocks") or 1
    percent = 100 * min(SAMPLED_BLOCKS / blocks, 1)
    return lists.transaction.rows("drawn_customers", percent=percent, k=MOST_CUSTOMERS)


def _holding(lists: Lists, spot: Spot, customers: list[dict[str, Any]], item: ItemId) -> list[dict[str, Any]]:
    """Give a row for each of the customers who gets the item in a spot."""
    question = {"users": [customer["user_id"] for customer in customers], "item": item, "nothing": []}
    if not spot.placement:
        return lists.transaction.rows("top_tens_holding", **question)
    pages = [customer["item_id"] for customer in customers] if spot.placement.is_about_items else []
    return lists.transaction.rows("placed_lists_holding", placement=spot.placement.name, pages=pages, **question)


def reach_of(lists: Lists, item: ItemId) -> Reach:
    """Ask each placement that needs no search hits. If none is about the customer, the top ten is asked too."""
    placements = [placement for placement in lists.placements() if not placement.needs_among]
    spots = [Spot(placement) for placement in placements]
    if all(placement.is_about_items for placement in placements):
        spots.insert(0, Spot(None))
    customers = _drawn_customers(lists)
    deadline = time.monotonic() + SECONDS
    reached: set[str] = set()
    asked = 0
    while asked < len(customers) and (not asked or time.monotonic() < deadline):
        batch = customers[asked : asked + 1 + asked // GROWTH]
        for spot in spots:
            rows = _holding(lists, spot, batch, item)
            spot.sources.update(row["source"] for row in rows)
            reached.update(row["user_id"] for row in rows)
        asked += len(batch)
    return Reach(asked=asked, count=len(reached), spots=spots)
