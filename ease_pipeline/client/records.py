"""These records are the rows that the SQL functions give."""

from dataclasses import dataclass
from datetime import datetime
from typing import NewType

from ease_pipeline.core.list_kinds import PLACEMENT_KINDS

# Whatever its type in the schema, an id travels as the text that Postgres gives for it.
UserId = NewType("UserId", str)
ItemId = NewType("ItemId", str)


@dataclass(frozen=True, kw_only=True)
class Published:
    """This is what a schema publishes at the moment.

    Attributes:
        user_type: The name of the Postgres type of users' ids, such as `bigint`.
        item_type: The same for items' ids.
        comparisons: The SQL that makes all spellings of an id equal, under `user` and `item`. A role is missing if
            its ids are equal only when spelled alike.
        live_number: The number of the version that readers get, or None if there is none.
        now: The time on the server's clock at which the transaction began.
    """

    user_type: str
    item_type: str
    comparisons: dict[str, str]
    live_number: int | None
    now: datetime


@dataclass(frozen=True, kw_only=True)
class Entry:
    """An entry is one item of a list.

    Attributes:
        rank: Its place, from 1.
        score: It compares only within one list and one source. It is None where the order follows no score, as for
            a campaign, a pick, an item being tried out, or the list `viewed`.
        source: `personal`, `reminder` or `popular`, and at a placement also `new`, `campaign`, `pick` or `explore`.
        because_item_id: The item that raises its score most, or None if there is no single reason.
        version: The version that the list comes from.
    """

    rank: int
    item_id: ItemId
    score: float | None
    source: str
    because_item_id: ItemId | None
    version: int


@dataclass(frozen=True, kw_only=True)
class PlacedEntry(Entry):
    """This is an entry of a placement's list.

    Attributes:
        arm: The asker's arm, or None if they are in no experiment at the placement.
    """

    arm: str | None


@dataclass(frozen=True, kw_only=True)
class Standing:
    """A standing is an item's rank in a list, or the rule that keeps it out.

    Attributes:
        rank: Its place, from 1. A rank beyond `k` is where it stands in line. None means that it has no place.
        k: The placement's number of slots, or None for a list that is no placement's.
        source: As in an `Entry`, or None if the item is not shown.
        rule: The name of the rule that keeps it out, or None if none does.
        until: When its rest ends, if the rule is `rest`.
        other: The item that `never_together` keeps it from, or the page's item for which `where` fails.
        rule_text: The placement's `where` or `boost`, or its part of `max_per`, if that is the rule.
        version: The version that the list comes from.
        arm: The user's arm, or None outside an experiment.
    """

    rank: int | None
    k: int | None
    source: str | None
    rule: str | None
    until: datetime | None
    other: ItemId | None
    version: int
    arm: str | None
    rule_text: str | None = None


@dataclass(frozen=True, kw_only=True)
class ScorePart:
    """This is one term of the score that a request gives.

    Attributes:
        source: `night` is the night's score for this user, and `popularity` stands in for it where there is none.
            `own` is what one of their own or of the passed items has added since, and `own_interest` what their
            events of the item itself have. `fade` is what the night's score has changed by beside those.
            `trending` and `next` are today's terms. `list` is the whole score in a list of another kind.
            `placement_boost` is what the placement's `boost` adds to all the others.
        item_id: The asker's item that the part comes from, or None.
        part: What it adds. It is None for the night's score of an item that the night's list does not hold, and for
            the boost on that.
        factor: What the placement's `boost` multiplies the other parts by. Any other part has None.
        rule_text: That boost, as the settings have it.
    """

    source: str
    item_id: ItemId | None
    part: float | None
    factor: float | None = None
    rule_text: str | None = None


@dataclass(frozen=True, kw_only=True)
class Account:
    """An account says where an item stands in a list now, and what its score adds up from.

    Attributes:
        standing: Its rank, or the rule that keeps it out.
        parts: They add up to its score. For an item that is not listed, they are what it would score. There are none
            if the list gives it no score.
        taken_at: When the asker had, declined or saw the item, if the night does not know of that.
    """

    standing: Standing
    parts: list[ScorePart]
    taken_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Placement:
    """This is a placement as it was last applied, which may differ from the settings file.

    Ask its properties what its kind of list needs, and do not test the kind's name.

    Attributes:
        list: The name of its kind of list.
        k: Its number of slots.
        eligible: How many items its `eligible_items` selects, or None if it has no such rule.
        has_pairs: Whether it has a `never_together` rule.
        has_picks: Whether its `picks` selects any.
        rest_after: The number of showings after which an item rests, or None if items never do.
        rest_for: The length of that rest, in seconds.
        explore: The number of slots in which items are tried out.
        given_order: The weight of the order in which the page gives its items, from 0 to 1.
        timezone: The zone in which its days begin.
        variant: The variant whose lists it shows. None stands for the main settings.
    """

    name: str
    list: str
    k: int
    eligible: int | None
    has_campaigns: bool
    has_pairs: bool
    has_picks: bool
    rest_after: int | None
    rest_for: float | None
    explore: int
    given_order: float
    timezone: str
    variant: str | None

    @property
    def is_about_items(self) -> bool:
        """Say whether the list is made for the items of a page, and not for what the user did."""
        return PLACEMENT_KINDS[self.list].items_are == "page"

    @property
    def takes_whole_basket(self) -> bool:
        """Say whether its page is about several items, and not about one product."""
        return PLACEMENT_KINDS[self.list].takes_basket

    @property
    def needs_among(self) -> bool:
        """Say whether it only orders the items that the page gives as `among`."""
        return PLACEMENT_KINDS[self.list].needs_among

    @property
    def is_for_strangers(self) -> bool:
        """Say whether it has anything for somebody of whom nothing is known."""
        return not PLACEMENT_KINDS[self.list].is_from_history
