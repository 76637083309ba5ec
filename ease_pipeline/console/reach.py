"""This module measures how many customers get a product now, by making their requests as an application would.

So whatever shapes a list counts, such as a campaign, the stock, a ban or an experiment.
"""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

from ease_pipeline.client import ItemId, Lists, Placement

MOST_CUSTOMERS = 2000
GROWTH = 4  # A batch is this many times smaller than all before it, so a slow one ends soon after the deadline.
SECONDS = 0.4  # No further batch of customers is asked after this, so that the page stays quick in any shop.
SAMPLED_BLOCKS = 2000  # Customers are drawn from about this many of the table's blocks.


@dataclass
class Spot:
    """A spot is one list in which customers may get the product.

    Attributes:
        placement: None stands for the top ten of `recommend`.
        asked: How many of the drawn customers have been asked here, from the first on.
        seconds: How long that took.
        sources: The source of the product's entry, for each of them who gets it.
    """

    placement: Placement | None
    asked: int = 0
    seconds: float = 0
    sources: dict[str, str] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return len(self.sources)

    @property
    def by_source(self) -> list[tuple[str, int]]:
        return Counter(self.sources.values()).most_common()


@dataclass(frozen=True, kw_only=True)
class Reach:
    """This says how many of a sample of customers get a product.

    Attributes:
        asked: The size of the sample. It has those who were asked in every spot that gave the product to anybody.
        count: How many of them get it in at least one of the spots.
    """

    asked: int
    count: int
    spots: list[Spot]

    @classmethod
    def over(cls, spots: list[Spot], users: list[str]) -> Self:
        """Sum the spots up. `users` are the drawn customers, in the order in which they were asked."""
        asked = min((spot.asked for spot in spots if spot.count), default=max(spot.asked for spot in spots))
        count = sum(any(user in spot.sources for spot in spots) for user in users[:asked])
        return cls(asked=asked, count=count, spots=spots)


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
    while waiting := [spot for spot in spots if spot.asked < len(customers)]:
        # The spots share the time, so one with slow rules leaves the others' samples large.
        spot = min(waiting, key=lambda spot: spot.seconds)
        if spot.asked and sum(other.seconds for other in spots) > SECONDS:
            break
        batch = customers[spot.asked : spot.asked + 1 + spot.asked // GROWTH]
        started = time.perf_counter()
        spot.sources |= {row["user_id"]: row["source"] for row in _holding(lists, spot, batch, item)}
        spot.seconds += time.perf_counter() - started
        spot.asked += len(batch)
    return Reach.over(spots, [customer["user_id"] for customer in customers])
