"""These pages find a product or a customer, and show what is offered beside a product."""

from ease_pipeline.console.look import Look, NotFoundError, Page, items_of
from ease_pipeline.report.examples import top_ten_shares

MOST_FOUND, LIST_LENGTH = 48, 12
ITEM_LISTS = ("similar", "together", "basket")


def search(look: Look) -> Page:
    """Without a text, the popular items are there to start from."""
    text, transaction = look.query.get("q", "").strip(), look.transaction
    user = look.user(text)
    customer = user if user and transaction.value("knows_user", user=user) else None
    found = look.find_items(text) if text else list(transaction.run("popular_ids", k=MOST_FOUND // 2).scalars())
    values = {
        "text": text,
        "user": user,
        "customer": customer,
        "found": found[:MOST_FOUND],
        "has_more": bool(found[MOST_FOUND:]),
    }
    return Page("search", values | {"has_names": look.naming.has_names}, found[:MOST_FOUND])


def product(look: Look) -> Page:
    transaction, item = look.transaction, look.item(look.query.get("id", ""))
    facts = transaction.rows("item_facts", item=item) if item else []
    if not item or not (facts or look.naming.labels([item])[item].name):
        raise NotFoundError("No version, rule or name has a product with that id.")
    item = facts[0]["item_id"] if facts else item
    placed = {
        row["name"]: look.placed(row["name"], None, [item])
        for row in transaction.rows("placements")
        if row["list"] in ITEM_LISTS
    }
    similar, together = (transaction.rows(name, item=item, k=LIST_LENGTH) for name in ("similar_to", "bought_with"))
    live = look.registry.live_number
    values = {
        "item": item,
        "facts": facts[0] if facts else None,
        "part": top_ten_shares(transaction, live).get(item, 0) if live else None,
        "placed": placed,
        "similar": similar,
        "together": together,
    }
    return Page("product", values, [item, *items_of(similar, together, *placed.values())])
