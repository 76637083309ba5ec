"""This page shows what one customer or visitor has done, what they get, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

from ease_pipeline.client import Entry, ItemId, Lists, Placement, UserId
from ease_pipeline.console.events import MOST_EVENTS, Trail, customer_trails, visitor_trails
from ease_pipeline.console.look import MOST_ITEMS, Found, Look, NotFoundError, Page, items_of_entries, items_of_rows
from ease_pipeline.console.own_rules import OwnRules, attributes_of, read_own_rules
from ease_pipeline.console.pasted import trimmed
from ease_pipeline.console.rules import Rules
from ease_pipeline.console.why_not import Answer, unknown_product
from ease_pipeline.core.errors import StorageError
from ease_pipeline.report.accounts import origin_in_words, part_in_figures

MOST_HISTORY = 60
MOST_MATCHES = 8
MOST_SEGMENTS = 300
LIST_LENGTH = 12


@dataclass(frozen=True, kw_only=True)
class Visit:
    """A visit is what the address of the page makes up.

    Attributes:
        user: The customer, or None for a visitor who has not logged in.
        visitor: The browser of somebody who has not logged in. None if it is a new one, or there is a customer.
        segment: The segment that they are taken to be in. None means their own.
        clicks: The items that they have just clicked on, the latest first.
        asked: The item of which the page says where it stands and why, if any.
        unknown: What was asked about in its place, if that is no known item's id.
    """

    user: UserId | None
    visitor: str | None
    segment: str | None
    clicks: list[ItemId]
    asked: ItemId | None
    unknown: str


@dataclass(frozen=True, kw_only=True)
class Shown:
    """This is one list on the page.

    Attributes:
        placement: None stands for the list of `recommend_now`.
        page: The items that the list was given.
        answer: Where the item that was asked about stands in this list and why, if one was.
    """

    placement: str | None
    page: list[ItemId]
    is_about_items: bool
    entries: Sequence[Entry]
    answer: Answer | None


def _answer(lists: Lists, visit: Visit, placement: str | None, page: list[ItemId]) -> Answer | None:
    if not visit.asked:
        return None
    transaction = lists.transaction
    account = lists.account(
        visit.user,
        visit.asked,
        visitor=visit.visitor,
        placement=placement,
        items=page,
        segment=visit.segment,
        k=LIST_LENGTH,
    )
    rules = OwnRules()
    if placement:
        shown = transaction.value("placement_in_arm", placement=placement, arm=account.standing.arm)
        rules = read_own_rules(transaction)[shown]
    has_values = rules.where or rules.boost or rules.max_per
    return Answer(
        item=visit.asked,
        account=account,
        length=account.standing.k or LIST_LENGTH,
        rules=rules,
        page=page,
        attributes={item: attributes_of(transaction, item) for item in [visit.asked, *page]} if has_values else {},
    )


def _own_list(lists: Lists, visit: Visit) -> Shown:
    return Shown(
        placement=None,
        page=visit.clicks,
        is_about_items=False,
        entries=lists.recommend_now(visit.user, recent=visit.clicks, k=LIST_LENGTH),
        answer=_answer(lists, visit, None, visit.clicks),
    )


def _placed_list(lists: Lists, visit: Visit, placement: Placement, page: list[ItemId]) -> Shown:
    placed = lists.page([placement.name], visit.user, visitor=visit.visitor, items=page, segment=visit.segment)
    return Shown(
        placement=placement.name,
        page=page,
        is_about_items=placement.is_about_items,
        entries=placed[placement.name],
        answer=_answer(lists, visit, placement.name, page),
    )


def _all_lists(lists: Lists, visit: Visit, at_hand: list[ItemId]) -> list[Shown]:
    """Give the list of each placement that can be shown. A customer gets at least one that is about them.

    Args:
        at_hand: The items that a product page or a basket is taken to be about.
    """
    found = []
    for placement in lists.placements():
        if placement.needs_among:
            continue
        if not placement.is_about_items:
            found.append(_placed_list(lists, visit, placement, visit.clicks))
        elif at_hand:
            page = at_hand if placement.takes_whole_basket else at_hand[:1]
            found.append(_placed_list(lists, visit, placement, page))
    # Only a placement takes a visitor.
    if not visit.visitor and all(shown.is_about_items for shown in found):
        found.insert(0, _own_list(lists, visit))
    return found


def _visit(look: Look) -> Visit:
    text = look.query.get("id", "")
    user = look.user(text)
    if trimmed(text) and not user:
        raise NotFoundError(f"The customers' ids are of type {look.lists.published.user_type}, and this one is not.")
    browser = "" if user else look.query.get("visitor", "")
    visitor = look.visitor(browser)
    if trimmed(browser) and not visitor:
        raise NotFoundError("No visitor can have that id.")
    question = look.query.get("why", "")
    item = look.item(question)
    asked = item if item and look.knows_item(item) else None
    return Visit(
        user=user,
        visitor=visitor,
        segment=look.query.get("segment") or None,
        clicks=look.items("add"),
        asked=asked,
        unknown="" if asked else trimmed(question),
    )


def _trails(look: Look, visit: Visit) -> list[Trail]:
    if visit.user:
        return customer_trails(look, visit.user)
    return visitor_trails(look, visit.visitor) if visit.visitor else []


def customer(look: Look) -> Page:
    transaction = look.transaction
    visit = _visit(look)
    [facts] = transaction.rows("user_facts", user=visit.user, visitor=visit.visitor)
    history = transaction.rows("history_of", user=visit.user, k=MOST_HISTORY)
    news = transaction.rows("events_since_night", user=visit.user, visitor=visit.visitor, k=MOST_EVENTS + 1)
    try:
        trails = _trails(look, visit)
        trouble = ""
    except StorageError as error:  # The lists need no files, so they are still shown.
        trails = []
        trouble = str(error)
    events = [event for trail in trails for event in trail.events]
    # A product page needs a product. Without a click, it is that of their latest event since the night, or else of the
    # item which counts most for them. Somebody who has had nothing stands on the page of their latest earlier event.
    latest = sorted(events, key=lambda event: event.time)[-1:]
    at_hand = visit.clicks or [row["item_id"] for row in [*news, *history][:1]] or [event.item_id for event in latest]
    lists = _all_lists(look.lists, visit, at_hand)
    wanted = look.query.get("find", "")
    found = look.find_items(wanted) if trimmed(wanted) else Found([])
    matches = found.items[:MOST_MATCHES]
    segments = list(transaction.run("segments_with_lists", k=MOST_SEGMENTS + 1).scalars())
    values = {
        "user": visit.user,
        "visitor": visit.visitor,
        "news": news[:MOST_EVENTS],
        "has_more_news": len(news) > MOST_EVENTS,
        "trails": trails,
        "trouble": trouble,
        "facts": facts,
        "segment": visit.segment or "",
        "segments": segments[:MOST_SEGMENTS],
        "has_more_segments": len(segments) > MOST_SEGMENTS,
        "history": history,
        "lists": lists,
        "added": visit.clicks,
        "asked": visit.asked,
        "unknown": visit.unknown and unknown_product(visit.unknown, has_names=look.site.names.has_names),
        "wanted": trimmed(wanted),
        "matches": matches,
        "has_more_matches": len(found.items) > MOST_MATCHES,
        "search_trouble": found.trouble,
        "rules": Rules.read(look),
        "has_more_clicks": len(look.query.getlist("add")) > MOST_ITEMS,
        "origin_in_words": origin_in_words,
        "part_in_figures": part_in_figures,
    }
    items = [*visit.clicks, visit.asked, *matches, *items_of_rows(history), *(event.item_id for event in events)]
    items += items_of_rows(news)
    for shown in lists:
        items += items_of_entries(shown.entries)
        if shown.answer:
            items.append(shown.answer.account.standing.other)
            items += [part.item_id for part in shown.answer.account.parts]
    return Page("customer", values, items)
