"""This module has one method for each SQL function, and checks the ids that people give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import psycopg

from ease_pipeline.client.records import (
    Account,
    Entry,
    ItemId,
    PlacedEntry,
    Placement,
    Published,
    ScorePart,
    Standing,
    UserId,
)
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.request_limits import LONGEST_VISITOR
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import query

ROUNDING = 1e-6  # A part that is no larger a share of a score than this comes from rounding.


class WrongIdError(UsageError):
    """A text is no value of the type that the schema's ids have."""


def spelled_ids(transaction: Transaction, texts: Sequence[str], type_name: str, *, role: str) -> list[str]:
    """Turn ids as a person typed them into Postgres's own spelling. Their order and their repeats are kept.

    Args:
        type_name: The Postgres type of the ids.
        role: A word for the ids in the error message, such as "user".

    Raises:
        WrongIdError: One of them is no value of that type. The transaction can go on.
    """
    if not texts:
        return []
    # The name of a type may hold a percent sign, which the driver would take for a placeholder.
    statement = query("spell_ids").format(id_type=type_name.replace("%", "%%"))
    driver = transaction.driver
    try:
        with driver.transaction():  # This savepoint keeps the transaction usable after a wrong id.
            return [spelling for (spelling,) in driver.execute(statement, [list(texts)])]
    except (psycopg.DataError, UnicodeError):
        raise WrongIdError(
            f"The {role} ids here are of type {type_name}, and one given is not.\nCheck its spelling."
        ) from None


def _list_or_none(items: Sequence[ItemId] | None) -> list[ItemId] | None:
    """Give a list, which is the only sequence that the driver sends as an array."""
    return None if items is None else list(items)


def _question(
    user: UserId | None, item: ItemId, *, items: Sequence[ItemId], among: Sequence[ItemId] | None, **others: object
) -> dict[str, object]:
    """Give the arguments of a query about one item in one list."""
    return {"user": user, "item": item, "items": list(items), "among": _list_or_none(among), **others}


def _without_rounding(parts: list[ScorePart]) -> list[ScorePart]:
    """Drop the parts that are as good as nothing. The night's and unknown ones stay, for a caller to work out."""
    least = ROUNDING * sum(abs(part.part or 0) for part in parts)
    kept = [part for part in parts if part.source == "night" or part.part is None or abs(part.part) > least]
    return kept or parts[-1:]


@dataclass(frozen=True)
class Lists:
    """These are a schema's lists, for the length of one transaction that can only read.

    The methods take ids that came from the schema, or that `user_id`, `item_id` or `item_ids` has checked. A user of
    None is somebody who has not logged in. docs/sql.md says what each function gives.

    Attributes:
        transaction: The caller may run further queries in it.
        published: What the schema published when the transaction began.
    """

    transaction: Transaction
    published: Published

    def user_id(self, text: str) -> UserId:
        """Spell a user's id as Postgres does, so that `007` becomes `7`. The user need not be known.

        Raises:
            WrongIdError: No id of the schema's type looks like that. The transaction can go on.
        """
        [spelling] = spelled_ids(self.transaction, [text], self.published.user_type, role="user")
        return UserId(spelling)

    def item_id(self, text: str) -> ItemId:
        """Do for an item's id what `user_id` does for a user's."""
        [item] = self.item_ids([text])
        return item

    def item_ids(self, texts: Sequence[str]) -> list[ItemId]:
        """Check many items' ids in one statement. Their order and their repeats are kept."""
        spellings = spelled_ids(self.transaction, texts, self.published.item_type, role="item")
        return [ItemId(spelling) for spelling in spellings]

    def visitor_id(self, text: str) -> str:
        """Check a visitor's id as a person typed it. The visitor need not be known.

        Raises:
            WrongIdError: No visitor can have that id. The transaction can go on.
        """
        [spelling] = spelled_ids(self.transaction, [text], "text", role="visitor")
        if not 0 < len(spelling.encode()) <= LONGEST_VISITOR:
            raise WrongIdError(f"A visitor's id has from 1 to {LONGEST_VISITOR} bytes.\nCheck its spelling.")
        return spelling

    def recommend(
        self, user: UserId | None, *, k: int | None = None, exclude: Sequence[ItemId] = (), version: int | None = None
    ) -> list[Entry]:
        """Give the night's list, under today's rules.

        Args:
            k: The most entries to give. None means ten.
            exclude: Items to leave out.
            version: A kept version. None means the live one.
        """
        rows = self.transaction.rows("recommend", user=user, k=k, exclude=list(exclude), version=version)
        return [Entry(**row) for row in rows]

    def recommend_now(
        self,
        user: UserId | None,
        *,
        recent: Sequence[ItemId] = (),
        among: Sequence[ItemId] | None = None,
        k: int | None = None,
        exclude: Sequence[ItemId] = (),
        version: int | None = None,
    ) -> list[Entry]:
        """Give a user's list as of this request.

        Args:
            recent: What the user took or looked at since the night, the latest first.
            among: The only items that may be listed. None allows all.
            k: The most entries to give. None means ten.
            exclude: Items to leave out.
            version: A kept version. None means the live one.
        """
        rows = self.transaction.rows(
            "recommend_now",
            user=user,
            recent=list(recent),
            among=_list_or_none(among),
            k=k,
            exclude=list(exclude),
            version=version,
        )
        return [Entry(**row) for row in rows]

    def recommend_at(
        self,
        placement: str,
        user: UserId | None,
        *,
        items: Sequence[ItemId] = (),
        among: Sequence[ItemId] | None = None,
        segment: str | None = None,
        exclude: Sequence[ItemId] = (),
    ) -> list[PlacedEntry]:
        """Give what a placement shows a user now. No showing is logged.

        Args:
            placement: The name of one of `placements()`. Postgres refuses any other.
            items: What the page is about, or what the user just did.
            among: The only items that may be listed. None allows all.
            segment: The segment that the user is taken to be in. None means their own.
            exclude: Items to leave out.
        """
        rows = self.transaction.rows(
            "recommend_at",
            placement=placement,
            user=user,
            items=list(items),
            among=_list_or_none(among),
            segment=segment,
            exclude=list(exclude),
        )
        return [PlacedEntry(**row) for row in rows]

    def page(
        self,
        placements: Sequence[str],
        user: UserId | None,
        *,
        visitor: str | None = None,
        items: Sequence[ItemId] = (),
        among: Sequence[ItemId] | None = None,
        segment: str | None = None,
        exclude: Sequence[ItemId] = (),
    ) -> dict[str, list[PlacedEntry]]:
        """Give what each placement of a page shows, by its name. No item stands in two, and no showing is logged.

        Args:
            placements: The names of some of `placements()`, each once. An earlier one has the first choice.
            visitor: The browser or the device, as `visitor_id` has checked it.
            items: What the page is about, or what the asker just did.
            among: The only items that may be listed. None allows all.
            segment: The segment that the asker is taken to be in. None means the user's own.
            exclude: Items to leave out.
        """
        rows = self.transaction.rows(
            "recommend_page",
            placements=list(placements),
            user=user,
            visitor=visitor,
            items=list(items),
            among=_list_or_none(among),
            segment=segment,
            exclude=list(exclude),
        )
        entries: dict[str, list[PlacedEntry]] = {name: [] for name in placements}
        for row in rows:
            fields = dict(row)
            placement = fields.pop("placement")
            entries[placement].append(PlacedEntry(**fields))
        return entries

    def why_not(
        self,
        user: UserId | None,
        item: ItemId,
        *,
        placement: str | None = None,
        visitor: str | None = None,
        items: Sequence[ItemId] = (),
        among: Sequence[ItemId] | None = None,
        segment: str | None = None,
        version: int | None = None,
    ) -> Standing:
        """Give an item's rank in a list, or the rule that keeps it out.

        Args:
            placement: The placement whose list is meant. None means the list of `recommend_now`.
            visitor: The browser or the device. Only a placement's list knows of one.
            items: What the page is about, or what the user just did.
            among: The only items that may be listed. None allows all.
            segment: The segment that the user is taken to be in. None means their own.
            version: A kept version, for a list that is no placement's. None means the live one.
        """
        question = _question(
            user, item, placement=placement, visitor=visitor, items=items, among=among, segment=segment, version=version
        )
        return self._standing(question)

    def _standing(self, question: dict[str, object]) -> Standing:
        [row] = self.transaction.rows("why_not", **question)
        return Standing(**row)

    def account(
        self,
        user: UserId | None,
        item: ItemId,
        *,
        placement: str | None = None,
        visitor: str | None = None,
        items: Sequence[ItemId] = (),
        among: Sequence[ItemId] | None = None,
        segment: str | None = None,
        version: int | None = None,
        k: int = 10,
    ) -> Account:
        """Give what `why_not` does, and the parts of the item's score. The other arguments are those of `why_not`.

        Args:
            k: The length of the list of `recommend_now`. A longer one reads more weights, so its scores may differ.
        """
        question = _question(
            user, item, placement=placement, visitor=visitor, items=items, among=among, segment=segment, version=version
        )
        standing = self._standing(question)
        [row] = self.transaction.rows("score_parts", k=k, **question)
        parts = _without_rounding([ScorePart(**part) for part in row["parts"]])
        if row["rank"]:
            standing = replace(standing, rank=row["rank"], source=row["source"], rule=None)
        elif standing.rank and placement is None:
            # The rank is from a longer list, whose order may differ a little.
            standing = replace(standing, rank=max(standing.rank, k + 1))
        elif standing.rule == "unknown" and any(part.source in ("trending", "next") for part in parts):
            # Today's terms score an item that the version does not know, so it is only outranked.
            standing = replace(standing, rule=None)
        return Account(standing=standing, parts=parts, taken_at=row["taken_at"])

    def placements(self) -> list[Placement]:
        """List the placements that are in force, in the order of their names."""
        return [Placement(**row) for row in self.transaction.rows("placements")]
