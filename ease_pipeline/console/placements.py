"""This page shows each placement with its rules and campaigns, and what a new visitor sees there."""

from dataclasses import dataclass
from typing import Any

from ease_pipeline.client import ItemId, PlacedEntry, Placement
from ease_pipeline.console.look import Look, Page, items_of_entries, items_of_rows
from ease_pipeline.core.durations import format_duration
from ease_pipeline.impact.summary import Earnings

MOST_CAMPAIGNS = 30


@dataclass(frozen=True, kw_only=True)
class Section:
    """A section of the page describes one placement.

    Attributes:
        page: The items that the placement's page is taken to be about.
        entries: What a new visitor sees there, or None if the placement needs more than a visit.
        campaigns: The rows of the query `campaigns_of`.
        rest: How long an item rests, in words. It is blank if items never do.
    """

    placement: Placement
    page: list[ItemId]
    entries: list[PlacedEntry] | None
    campaigns: list[dict[str, Any]]
    rest: str


def _section(look: Look, placement: Placement, best_seller: list[ItemId]) -> Section:
    page = best_seller if placement.is_about_items else []
    can_be_shown = placement.is_for_strangers and not placement.needs_among
    return Section(
        placement=placement,
        page=page,
        entries=look.lists.recommend_at(placement.name, None, items=page) if can_be_shown else None,
        campaigns=look.transaction.rows("campaigns_of", placement=placement.name, k=MOST_CAMPAIGNS),
        rest=format_duration(placement.rest_for) if placement.rest_for else "",
    )


def placements(look: Look) -> Page:
    transaction = look.transaction
    best_seller = list(transaction.run("popular_ids", k=1).scalars())
    sections = [_section(look, placement, best_seller) for placement in look.lists.placements()]
    warnings = transaction.rows("standing_warnings")
    values = {
        "sections": sections,
        "troubles": [warning["detail"] for warning in warnings if warning["name"].startswith("placements.")],
        "earnings": Earnings.read(transaction, look.site.settings),
    }
    items = list(best_seller)
    for section in sections:
        items += items_of_entries(section.entries or [])
        items += items_of_rows(section.campaigns)
    return Page("placements", values, items)
