"""These pages find a product, a customer or a visitor, and show what is offered beside a product."""

from ease_pipeline.console.look import Look, NotFoundError, Page, items_of_entries, items_of_rows
from ease_pipeline.report.examples import top_ten_shares

MOST_FOUND = 48
MOST_POPULAR = 24
LIST_LENGTH = 12
NO_SUCH_PRODUCT = "No version, rule or name has a product with that id."


def search(look: Look) -> Page:
    """Find products, a customer and a visitor. Without a text, the popular items are there to start from."""
    transaction = look.transaction
    text = look.query.get("q", "").strip()
    user = look.user(text)
    is_customer = user and transaction.value("knows_user", user=user)
    visitor = look.visitor(text)
    is_visitor = visitor and transaction.value("knows_visitor", visitor=visitor)
    found = look.find_items(text) if text else list(transaction.run("popular_ids", k=MOST_POPULAR).scalars())
    shown = found[:MOST_FOUND]
    values = {
        "text": text,
        "user": user,
        "customer": user if is_customer else None,
        "visitor": visitor if is_visitor else None,
        "found": shown,
        "has_more": len(found) > MOST_FOUND,
        "has_names": look.site.names.has_names,
    }
    return Page("search", values, shown)


def product(look: Look) -> Page:
    transaction = look.transaction
    item = look.item(look.query.get("id", ""))
    if not item:
        raise NotFoundError(NO_SUCH_PRODUCT)
    facts = next(iter(transaction.rows("item_facts", item=item)), None)
    if facts:
        item = facts["item_id"]  # The views know only this spelling.
    elif not look.naming.labels([item])[item].name:
        raise NotFoundError(NO_SUCH_PRODUCT)
    placed = {
        placement.name: look.lists.recommend_at(placement.name, None, items=[item])
        for placement in look.lists.placements()
        if placement.is_about_items
    }
    similar = transaction.rows("similar_to", item=item, k=LIST_LENGTH)
    together = transaction.rows("bought_with", item=item, k=LIST_LENGTH)
    gone_on_to = transaction.rows("gone_on_to", item=item, k=LIST_LENGTH)
    live = look.lists.published.live_number
    values = {
        "item": item,
        "facts": facts,
        "part": top_ten_shares(transaction, live).get(item, 0) if live else None,
        "placed": placed,
        "gone_on_to": gone_on_to,
        "has_terms": bool(transaction.rows("trend_times")),
        "similar": similar,
        "together": together,
    }
    items = [item, *items_of_rows(similar), *items_of_rows(together), *items_of_rows(gone_on_to)]
    for entries in placed.values():
        items += items_of_entries(entries)
    return Page("product", values, items)
