"""This is the table of the kinds of list. The settings, the console and the SQL functions all go by it.

SQL gets each row from the function list_kind_of, as a value of the type list_kind.
"""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ListKind:
    """A kind says where a list's candidates come from, and which rules hold for them.

    Attributes:
        sources: The sources of candidates, by the names that sql/functions/request/candidates.sql gives them. Each
            adds its own once those before it have run out.
        items_are: What the request's items mean. A `visit` adds to the scores. A `page` is what the list is about, so
            its items use up room in their families, and categories have no cap. `excluded` items are only left out.
        last_resort: What fills a list up from `among`: the items that nobody has had, or all that are on offer.
        fills_only_among: Without `among`, the list has only its first source, since it should rather be short than
            show something unrelated.
        keeps_seen: What the user has had stays in, whatever publish.exclude_seen says.
        has_caps: The caps on categories, families and new items hold.
        has_reminders: What the asker has viewed and not had gets the source `reminder`, up to publish.reminders.
        surplus: Under caps or a placement's rules, this many candidates are fetched at first for each place.
        has_shortcut: The user's stored list is tried before anything is scored.
        mixes_segment: Somebody who has had little gets their segment's list before what is merely popular.
        needs_among: A request without `among` is an error.
        given_order: The default of a placement's given_order.
        takes_basket: Its page is about several items, and not about one product.
        runs_out: Without `among`, its sources end long before the catalogue does, so they are read to their end.
            Any other list takes at most some thousands of candidates.
        is_from_history: It holds only what the asker has had or viewed, so a stranger's is empty.
    """

    sources: tuple[str, ...]
    items_are: Literal["visit", "page", "excluded"] = "excluded"
    last_resort: Literal["unscored items", "given items"] | None = None
    fills_only_among: bool = False
    keeps_seen: bool = False
    has_caps: bool = True
    has_reminders: bool = False
    surplus: int = 3
    has_shortcut: bool = False
    mixes_segment: bool = False
    needs_among: bool = False
    given_order: float = 0.0
    takes_basket: bool = False
    runs_out: bool = False
    is_from_history: bool = False


# A placement's `list` names one of these.
PLACEMENT_KINDS = {
    "personal": ListKind(
        sources=("scores",),
        items_are="visit",
        last_resort="unscored items",
        has_reminders=True,
        has_shortcut=True,
        mixes_segment=True,
    ),
    "similar": ListKind(
        sources=("similar", "popular items"),
        items_are="page",
        last_resort="unscored items",
        fills_only_among=True,
        runs_out=True,
    ),
    "together": ListKind(
        sources=("together", "popular items"),
        items_are="page",
        last_resort="unscored items",
        fills_only_among=True,
        runs_out=True,
    ),
    "basket": ListKind(
        sources=("cart", "popular items"),
        items_are="page",
        last_resort="unscored items",
        takes_basket=True,
    ),
    "again": ListKind(
        sources=("history",),
        keeps_seen=True,
        is_from_history=True,
        runs_out=True,
        surplus=1000,  # The whole history is read in any case.
    ),
    "viewed": ListKind(
        sources=("viewed",),
        has_caps=False,
        is_from_history=True,
        runs_out=True,
    ),
    "popular": ListKind(
        sources=("popular items",),
        last_resort="unscored items",
    ),
    "new": ListKind(sources=("newest",)),
    "search": ListKind(
        sources=("scores",),
        items_are="visit",
        last_resort="given items",
        keeps_seen=True,
        has_caps=False,
        needs_among=True,
        given_order=0.7,
    ),
}

# Each of these is the list of the SQL function of its name. recommend_again has the kind `again`.
FUNCTION_KINDS = {
    # The function reads the user's own list by itself, so this is only what fills that up.
    "recommend": ListKind(sources=("popular list",), has_reminders=True, runs_out=True),
    "recommend_now": replace(PLACEMENT_KINDS["personal"], surplus=2, mixes_segment=False),
    "recommend_for_items": ListKind(sources=("similar", "popular list"), items_are="page", runs_out=True),
    "rank_items": ListKind(sources=("scores",), items_are="visit", keeps_seen=True),
}
