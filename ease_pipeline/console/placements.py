"""This page shows each placement with its rules and campaigns, and what a new visitor sees there."""

from dataclasses import dataclass

from ease_pipeline.client import ItemId, PlacedEntry, Placement
from ease_pipeline.console.campaigns import PERIODS, Stretch, stretches_of
from ease_pipeline.console.look import Look, NotFoundError, Page, items_of_entries
from ease_pipeline.console.own_rules import OwnRules, read_own_rules
from ease_pipeline.console.rules import Rules
from ease_pipeline.core.durations import format_duration

FIRST_CAMPAIGNS = 10  # of each period, beside the other placements
MOST_CAMPAIGNS = 100  # on a page of their own


@dataclass(frozen=True, kw_only=True)
class Section:
    """A section of the page describes one placement.

    Attributes:
        page: The items that the placement's page is taken to be about.
        entries: What a new visitor sees there, or None if the placement needs more than a visit.
        stretches: Its first campaigns of each period.
        rest: How long an item rests, in words. It is blank if items never do.
    """

    placement: Placement
    own_rules: OwnRules
    page: list[ItemId]
    entries: list[PlacedEntry] | None
    stretches: list[Stretch]
    rest: str


def _section(look: Look, placement: Placement, own_rules: OwnRules, best_seller: list[ItemId]) -> Section:
    page = best_seller if placement.is_about_items else []
    can_be_shown = placement.is_for_strangers and not placement.needs_among
    return Section(
        placement=placement,
        own_rules=own_rules,
        page=page,
        entries=look.lists.recommend_at(placement.name, None, items=page) if can_be_shown else None,
        stretches=stretches_of(look, placement, own_rules, periods=list(PERIODS), most=FIRST_CAMPAIGNS),
        rest=format_duration(placement.rest_for) if placement.rest_for else "",
    )


def _items_of_stretches(stretches: list[Stretch]) -> list[str | None]:
    return [item for stretch in stretches for campaign in stretch.campaigns for item in campaign.items]


def _all_campaigns(look: Look, period: str) -> Page:
    """Show one placement's campaigns of one period, a page at a time."""
    name = look.query.get("name")
    placement = next((placement for placement in look.lists.placements() if placement.name == name), None)
    if not placement or period not in PERIODS:
        raise NotFoundError("No placement has such campaigns.")
    skipped = look.number("after") or 0
    own_rules = read_own_rules(look.transaction)[placement.name]
    stretches = stretches_of(look, placement, own_rules, periods=[period], most=MOST_CAMPAIGNS, skipped=skipped)
    values = {"spot": placement, "title": PERIODS[period], "stretches": stretches, "rules": Rules.read(look)}
    return Page("campaigns", values, _items_of_stretches(stretches))


def placements(look: Look) -> Page:
    if period := look.query.get("campaigns"):
        return _all_campaigns(look, period)
    best_seller = list(look.transaction.run("popular_ids", k=1).scalars())
    own_rules = read_own_rules(look.transaction)
    sections = [_section(look, spot, own_rules[spot.name], best_seller) for spot in look.lists.placements()]
    items = list(best_seller)
    for section in sections:
        items += items_of_entries(section.entries or [])
        items += _items_of_stretches(section.stretches)
    return Page("placements", {"sections": sections, "rules": Rules.read(look)}, items)
