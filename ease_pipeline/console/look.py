"""A look is one request to the console, with a transaction that can only read."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from starlette.datastructures import QueryParams

from ease_pipeline.client import Entry, ItemId, Lists, UserId, WrongIdError
from ease_pipeline.console.pasted import readings_of, trimmed
from ease_pipeline.console.site import Site
from ease_pipeline.core.errors import EaseError, UsageError
from ease_pipeline.core.redaction import without_passwords
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.names import Naming
from ease_pipeline.registry.versions import Registry

MOST_ITEMS = 20  # An address can give a visitor this many clicks.
MOST_DIGITS = 9  # A longer number may not fit Postgres's integer.

Id = TypeVar("Id", bound=str)


class NotFoundError(UsageError):
    """The address names a customer, a product or a version that does not exist."""


class Page(NamedTuple):
    """A page is ready to be rendered.

    Attributes:
        template: The name of its template, without the endings.
        values: What the template can use, besides what all pages share.
        items: The items whose names and pictures it shows. Repeats and None do no harm.
    """

    template: str
    values: dict[str, Any]
    items: Iterable[str | None] = ()


class Found(NamedTuple):
    """These are the items that a search has found, and why it could not look at their names, if so."""

    items: list[str]
    trouble: str = ""


def items_of_entries(entries: Iterable[Entry]) -> list[str | None]:
    """List the entries' items, and those that are their reasons."""
    items: list[str | None] = []
    for entry in entries:
        items += [entry.item_id, entry.because_item_id]
    return items


def items_of_rows(rows: Iterable[dict[str, Any]]) -> list[str | None]:
    return [row["item_id"] for row in rows]


def _meant(text: str, spell: Callable[[str], Id], is_known: Callable[[Id], bool]) -> Id | None:
    """Give the id that a pasted text stands for, or None if it is blank or can be no id.

    An id may really have spaces, so the text as it stands is tried first. If nothing is known, the tidiest is taken.
    """
    ids: list[Id] = []
    for reading in readings_of(text):
        with suppress(WrongIdError):
            ids.append(spell(reading))
    if len(set(ids)) > 1 or not trimmed(text):
        for candidate in ids:
            if is_known(candidate):
                return candidate
    return ids[-1] if ids and trimmed(text) else None


@dataclass(frozen=True)
class Look:
    """A look is all that a page is made from.

    Attributes:
        query: The fields of the page's address, as anybody may have typed them.
    """

    site: Site
    lists: Lists
    query: QueryParams

    @property
    def transaction(self) -> Transaction:
        return self.lists.transaction

    @property
    def naming(self) -> Naming:
        return Naming(self.site.names, self.lists.published)

    @cached_property
    def registry(self) -> Registry:
        """Read the registry, for a page that shows versions."""
        return Registry.read_without_erased(self.transaction)

    def knows_user(self, user: UserId) -> bool:
        return bool(self.transaction.value("knows_user", user=user))

    def knows_visitor(self, visitor: str) -> bool:
        return bool(self.transaction.value("knows_visitor", visitor=visitor))

    def knows_item(self, item: ItemId) -> bool:
        """Say whether a version, a rule or the catalogue's names have an item."""
        return bool(self.transaction.rows("item_facts", item=item) or self.naming.labels([item])[item].name)

    def user(self, text: str) -> UserId | None:
        """Spell a pasted user's id as Postgres does, or return None if the text is blank or no such id."""
        return _meant(text, self.lists.user_id, self.knows_user)

    def visitor(self, text: str) -> str | None:
        """Give a pasted visitor's id, or None if the text is blank or can be no such id."""
        return _meant(text, self.lists.visitor_id, self.knows_visitor)

    def item(self, text: str) -> ItemId | None:
        """Spell a pasted item's id as Postgres does, or return None if the text is blank or no such id."""
        return _meant(text, self.lists.item_id, self.knows_item)

    def items(self, key: str) -> list[ItemId]:
        """Give each item once that the address names under a key, and leave out what is no id."""
        given = [self.item(text) for text in self.query.getlist(key)[:MOST_ITEMS]]
        return list(dict.fromkeys(item for item in given if item))

    def number(self, key: str) -> int | None:
        """Give the whole number that the address has under a key, or None if it has none."""
        text = self.query.get(key, "")
        is_number = text.isascii() and text.isdigit() and len(text) <= MOST_DIGITS
        return int(text) if is_number else None

    def find_items(self, text: str) -> Found:
        """Find items by their id, and then by their names."""
        item = self.item(text)
        by_id = []
        if item and self.knows_item(item):
            by_id = [row["item_id"] for row in self.transaction.rows("item_facts", item=item)] or [item]
        try:
            by_name = self.naming.search(text)
        except EaseError as error:  # Ids are still found.
            return Found(by_id, without_passwords(f"The names cannot be searched. {error}"))
        return Found(list(dict.fromkeys([*by_id, *by_name])))
