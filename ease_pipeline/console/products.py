"""These pages find a product, a customer or a visitor, and show what is offered beside a product."""

from ease_pipeline.client import ItemId, PlacedEntry, Placement
from ease_pipeline.console.look import Found, Look, NotFoundError, Page, items_of_entries, items_of_rows
from ease_pipeline.console.own_rules import attributes_of, read_own_rules
from ease_pipeline.console.pasted import trimmed
from ease_pipeline.console.reach import reach_of
from ease_pipeline.console.rules import Rules

MOST_FOUND = 48
MOST_POPULAR = 24
LIST_LENGTH = 12
NO_SUCH_PRODUCT = "No version, rule or name has a product with that id."


def search(look: Look) -> Page:
    """Find products, a customer and a visitor. Without a text, the popular items are there to start from."""
    pasted = look.query.get("q", "")
    text = trimmed(pasted)
    user = look.user(pasted)
    visitor = look.visitor(pasted)
    if text:
        found = look.find_items(pasted)
    else:
        found = Found(list(look.transaction.run("popular_ids", k=MOST_POPULAR).scalars()))
    shown = found.items[:MOST_FOUND]
    values = {
        "text": text,
        "user": user,
        "customer": user if user and look.knows_user(user) else None,
        "visitor": visitor if visitor and look.knows_visitor(visitor) else None,
        "found": shown,
        "trouble": found.trouble,
        "has_more": len(found.items) > MOST_FOUND,
        "has_names": look.site.names.has_names,
    }
    return Page("search", values, shown)


def _spots(look: Look) -> list[Placement]:
    """List the placements that are about a page's products, in the order of the settings."""
    written = {name: place for place, name in enumerate(look.site.settings.placements)}
    spots = [placement for placement in look.lists.placements() if placement.is_about_items]
    return sorted(spots, key=lambda placement: written.get(placement.name, len(written)))


def _served(look: Look, item: ItemId, spots: list[str], one_page: list[str]) -> dict[str, list[PlacedEntry]]:
    """Give what each placement shows a new visitor. Those of `one_page` are filled together, and come first."""
    served = look.lists.page(one_page, None, items=[item]) if one_page else {}
    for name in spots:
        if name not in served:
            served[name] = look.lists.recommend_at(name, None, items=[item])
    return served


def product(look: Look) -> Page:
    transaction = look.transaction
    item = look.item(look.query.get("id", ""))
    if not item or not look.knows_item(item):
        raise NotFoundError(NO_SUCH_PRODUCT)
    facts = next(iter(transaction.rows("item_facts", item=item)), None)
    if facts:
        item = ItemId(facts["item_id"])  # The views know only this spelling.
    spots = {placement.name: placement for placement in _spots(look)}
    one_page = [name for name in dict.fromkeys(look.query.getlist("spot")) if name in spots]
    served = _served(look, item, list(spots), one_page)
    # One more than is shown tells whether a list goes on.
    neighbors = {
        name: transaction.rows(name, item=item, k=LIST_LENGTH + 1)
        for name in ("gone_on_to", "similar_to", "bought_with")
    }
    is_offered = facts and facts["is_offered"]
    values = {
        "item": item,
        "facts": facts,
        "attributes": attributes_of(transaction, item),
        "reach": reach_of(look.lists, item) if is_offered else None,
        "spots": spots,
        "one_page": one_page,
        "served": served,
        "own_rules": read_own_rules(transaction),
        "rules": Rules.read(look),
        "has_terms": bool(transaction.rows("trend_times")),
        "most": LIST_LENGTH,
        **neighbors,
    }
    items: list[str | None] = [item]
    for rows in neighbors.values():
        items += items_of_rows(rows)
    for entries in served.values():
        items += items_of_entries(entries)
    return Page("product", values, items)
