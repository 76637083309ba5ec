"""This module says what a kind of event is, by the words in its name or in the name of its table."""

from collections.abc import Iterable

from ease_pipeline.onboarding.init.tables import Table
from ease_pipeline.onboarding.init.values import AGAINST, UNSEEN, matching

WISH_LIST_KEEP = "365d"  # A wish lasts far longer than a look.
BOUGHT = r"purchas\w*|buy|bought|order\w*|transactions?|paid|sales?|book(ed|ings?)|invoices?"
# These lead from the name of each sign of interest to its words. A name that fits several is the first of them.
SIGNS = {
    "view": r"(?!review|interview)\w*view(s|ed|ings?|item|content|product)?|visit\w*|open\w*|pv|detail",
    "click": r"click\w*|select\w*",
    "wishlist": r"wish\w*|fav\w*|starred|sav(e|es|ed)|bookmark\w*|watchlists?",
    "cart": r"\w*(cart|basket)s?(items?|lines?)?|product added|quote item",
}
# The goal is the first of these that the rows have.
GOALS = (
    BOUGHT,
    "checkout",
    r"play\w*|watch\w*|listen\w*|read|lik\w*|love\w*|star|up ?vot\w*|shar\w*|follow\w*|comment\w*|review\w*",
)


def sign_of(name: str) -> str | None:
    """Say which sign of interest a kind of event is named after, if any."""
    return next((sign for sign, pattern in SIGNS.items() if matching(pattern, [name])), None)


def sign_of_table(table: Table) -> str | None:
    """Say which sign of interest a table is named after, if any. The likes of orders_view and item_details are none."""
    return None if matching(f"{BOUGHT}|details?", [table.name]) else sign_of(table.name)


def without_interest(values: Iterable[str]) -> list[str]:
    """Pick the kinds that say nothing: a mere showing, or taking something out of a cart or off a list."""
    values = list(values)
    undone = [value for value in matching(AGAINST, values) if sign_of(value) in ("cart", "wishlist")]
    return [*matching(UNSEEN, values), *undone]


def steps_of(values: Iterable[str]) -> list[list[str]]:
    """Group the kinds that have a known word by how near they are to a purchase, the nearest first."""
    signs = {value: sign_of(value) for value in values}
    steps = []
    left = [value for value, sign in signs.items() if sign is None]
    for pattern in GOALS:
        steps.append(matching(pattern, left))
        left = [value for value in left if value not in steps[-1]]
    for names in (("cart", "wishlist"), ("view", "click")):
        steps.append([value for value, sign in signs.items() if sign in names])
    return [step for step in steps if step]
