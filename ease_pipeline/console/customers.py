"""This page shows what one customer gets and why, or what a visitor gets after some clicks."""

from dataclasses import dataclass
from typing import Any

from ease_pipeline.console.look import Look, NotFoundError, Page, items_of
from ease_pipeline.console.products import ITEM_LISTS
from ease_pipeline.report.standing import in_words

MOST_HISTORY, MOST_MATCHES, LIST_LENGTH = 60, 8, 12


@dataclass(frozen=True)
class Shown:
    placement: str | None  # None stands for the list of `recommend_now`.
    page: list[str]  # the items that it was given
    is_about_items: bool
    entries: list[dict[str, Any]]
    standing: dict[str, Any] | None  # a row of why_not


def _shown(look: Look, spot: dict[str, Any] | None, user: str | None, page: list[str], asked: str | None) -> Shown:
    name, segment, transaction = spot["name"] if spot else None, look.query.get("segment") or None, look.transaction
    entries = (
        look.placed(name, user, page, segment)
        if name
        else transaction.rows("recommend_now", user=user, items=page, k=LIST_LENGTH)
    )
    arguments = {"placement": name, "user": user, "items": page, "among": None, "segment": segment, "version": None}
    standing = transaction.rows("why_not", item=asked, **arguments)[0] if asked else None
    return Shown(name, page, bool(spot and spot["list"] in ITEM_LISTS), entries, standing)


def customer(look: Look) -> Page:
    transaction, text = look.transaction, look.query.get("id", "")
    if not (user := look.user(text)) and text:
        raise NotFoundError(f"The customers' ids are of type {look.registry.user_type}, and this one is not.")
    added, asked, wanted = look.items("add"), look.item(look.query.get("why", "")), look.query.get("find", "").strip()
    [facts] = transaction.rows("user_facts", user=user)
    history = transaction.rows("history_of", user=user, k=MOST_HISTORY)
    # A product page needs a product. Without a click, it is that of the item which counts most for the customer.
    at_hand = added or [row["item_id"] for row in history[:1]]
    lists = [
        _shown(
            look,
            spot,
            user,
            (at_hand[:1] if spot["list"] != "basket" else at_hand) if spot["list"] in ITEM_LISTS else added,
            asked,
        )
        for spot in transaction.rows("placements")
        if spot["list"] != "search" and (at_hand or spot["list"] not in ITEM_LISTS)
    ]
    if not any(not shown.is_about_items for shown in lists):
        lists.insert(0, _shown(look, None, user, added, asked))
    matches = look.find_items(wanted)[:MOST_MATCHES] if wanted else []
    others = [shown.standing["other"] for shown in lists if shown.standing]
    values = {
        "user": user,
        "facts": facts,
        "segment": look.query.get("segment", ""),
        "segments": list(transaction.run("segments_with_lists").scalars()),
        "history": history,
        "lists": lists,
        "added": added,
        "asked": asked,
        "wanted": wanted,
        "matches": matches,
        "in_words": in_words,
    }
    return Page(
        "customer", values, [*added, asked, *matches, *others, *items_of(history, *(shown.entries for shown in lists))]
    )
