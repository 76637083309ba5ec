"""On this page a person tries a rule on a product or a customer, and sees the list before and after."""

from dataclasses import dataclass
from typing import Any

from ease_pipeline.client import ItemId, Placement, UserId
from ease_pipeline.console.look import MOST_ITEMS, Found, Look, NotFoundError, Page, items_of_entries
from ease_pipeline.console.own_rules import attributes_of, named_attributes
from ease_pipeline.console.pasted import trimmed
from ease_pipeline.console.rule_form import RuleForm, toml_lines
from ease_pipeline.publishing.attributes.expressions import RuleError
from ease_pipeline.publishing.attributes.preview import TriedRules, rules_in_force
from ease_pipeline.publishing.attributes.preview import preview as lists_under
from ease_pipeline.publishing.attributes.records import read_attribute_types

MOST_MATCHES = 12
MOST_SHOWN = 50  # A longer list is cut here, and the page says so.


@dataclass(frozen=True, kw_only=True)
class Sample:
    """A sample is the request on which a rule is tried.

    Attributes:
        user: The customer, or None for a new visitor.
        items: The page's products. For a placement that only orders products, they are those that it is given.
        are_best_sellers: Whether the placement needs products, and best sellers stand in because none was chosen.
        matches: The products that a search found, if there are several to choose from.
        remarks: Why a customer or a product that was asked for is not used as it was meant.
    """

    user: UserId | None
    items: list[ItemId]
    are_best_sellers: bool
    matches: list[ItemId]
    remarks: list[str]


def _placement(look: Look, placements: list[Placement]) -> Placement:
    """Give the placement that the address names, or else the first that suits what it does name."""
    name = look.query.get("placement")
    if not name:
        is_about_items = "item" in look.query
        return next((spot for spot in placements if spot.is_about_items == is_about_items), placements[0])
    for placement in placements:
        if placement.name == name:
            return placement
    raise NotFoundError("No placement of that name is in force. Add it to ease.toml, and run “ease rules”.")


def _customer(look: Look, remarks: list[str]) -> UserId | None:
    text = look.query.get("customer", "")
    user = look.user(text)
    if trimmed(text) and not user:
        remarks.append(f"No customer can have the id “{trimmed(text)}”, so these are a new visitor's lists.")
    elif user and not look.knows_user(user):
        remarks.append(f"Nothing is known of the customer {user}, who gets what a new visitor gets.")
    return user


def _search(look: Look, remarks: list[str]) -> list[ItemId]:
    text = trimmed(look.query.get("find", ""))
    found = look.find_items(text) if text else Found([])
    if found.trouble:
        remarks.append(found.trouble)
    elif text and not found.items:
        remarks.append(f"No product has the id or the name “{text}”.")
    elif len(found.items) > MOST_MATCHES:
        remarks.append(f"More products match than the {MOST_MATCHES} that are offered below. Type more of the name.")
    return [ItemId(item) for item in found.items[:MOST_MATCHES]]


def _sample(look: Look, placement: Placement) -> Sample:
    remarks: list[str] = []
    user = _customer(look, remarks)
    items = look.items("item")
    remarks += [f"No product has the id {item}." for item in items if not look.knows_item(item)]
    matches = _search(look, remarks)
    if len(matches) == 1:
        items = list(dict.fromkeys([matches.pop(), *items]))
    if placement.is_about_items and not placement.takes_whole_basket:
        items = items[:1]
    are_best_sellers = not items and (placement.is_about_items or placement.needs_among)
    if are_best_sellers:
        count = MOST_ITEMS if placement.needs_among else 1
        items = list(look.transaction.run("popular_ids", k=count).scalars())
    return Sample(user=user, items=items, are_best_sellers=are_best_sellers, matches=matches, remarks=remarks)


def _named_in(tried: TriedRules, in_force: TriedRules) -> set[str]:
    """Give the attributes, in lower case, whose values explain either list."""
    names = set()
    for rules in (tried, in_force):
        names |= named_attributes(f"{rules.where or ''} {rules.boost or ''}", "item")
        names |= {name.lower() for name in rules.max_per}
    return names


def _keys_to_remove(look: Look, placement: Placement, tried: TriedRules) -> list[str]:
    """List the rules that ease.toml has and the trial lacks. One that was refused stands there too."""
    written = look.site.settings.placements.get(placement.name)
    return [key for key in RuleForm._fields if written and getattr(written, key) and not getattr(tried, key)]


def _outcome(look: Look, placement: Placement, sample: Sample, form: RuleForm, in_force: TriedRules) -> dict[str, Any]:
    """Give the two lists with the lines for ease.toml. After a mistake there is only its cause, and today's list."""
    among = sample.items if placement.needs_among else None
    items = [] if placement.needs_among else sample.items
    attributes = look.site.settings.catalog.attributes
    try:
        tried = form.rules()
        lists = lists_under(
            look.lists, placement.name, tried, attributes=attributes, user=sample.user, items=items, among=among
        )
    except RuleError as error:
        before = look.lists.page([placement.name], sample.user, items=items, among=among)[placement.name]
        return {"mistake": str(error), "before": before, "after": None, "named": _named_in(in_force, in_force)}
    return {
        "mistake": "",
        "before": lists.before,
        "after": None if RuleForm.of(tried) == RuleForm.of(in_force) else lists.after,
        "named": _named_in(tried, in_force),
        "doubts": lists.doubts,
        "lines": toml_lines(tried),
        "removed": _keys_to_remove(look, placement, tried),
    }


def preview(look: Look) -> Page:
    transaction = look.transaction
    placements = look.lists.placements()
    if not placements:
        advice = "A rule belongs to a placement. Add one to ease.toml as [placements.NAME], and run “ease rules”."
        return Page("message", {"title": "There is no placement yet", "text": advice})
    placement = _placement(look, placements)
    sample = _sample(look, placement)
    in_force = rules_in_force(look.lists, placement.name)
    form = RuleForm.sent(look.query) or RuleForm.of(in_force)
    outcome = _outcome(look, placement, sample, form, in_force)
    entries = [*outcome["before"][:MOST_SHOWN], *(outcome["after"] or [])[:MOST_SHOWN]]
    described = {*sample.items[:1], *(entry.item_id for entry in entries)}
    arm = next((entry.arm for entry in entries), None)
    values = {
        "placements": placements,
        "placement": placement,
        "sample": sample,
        "form": form,
        "types": read_attribute_types(transaction).by_name,
        "attributes": {item: attributes_of(transaction, item) for item in described},
        "arm": arm,
        "shown_placement": transaction.value("placement_in_arm", placement=placement.name, arm=arm),
        "most_shown": MOST_SHOWN,
    }
    return Page("preview", values | outcome, [*sample.items, *sample.matches, *items_of_entries(entries)])
