"""A look is one request to the console, with a transaction that can only read."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from starlette.datastructures import QueryParams

from ease_pipeline.client import Entry, ItemId, Lists, UserId, WrongIdError
from ease_pipeline.console.site import Site
from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.names import Naming
from ease_pipeline.registry.versions import Registry

MOST_ITEMS = 20  # An address can give a visitor this many clicks.
MOST_DIGITS = 9  # A longer number may not fit Postgres's integer.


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


def items_of_entries(entries: Iterable[Entry]) -> list[str | None]:
    """List the entries' items, and those that are their reasons."""
    items: list[str | None] = []
    for entry in entries:
        items += [entry.item_id, entry.because_item_id]
    return items


def items_of_rows(rows: Iterable[dict[str, Any]]) -> list[str | None]:
    return [row["item_id"] for row in rows]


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

    def user(self, text: str) -> UserId | None:
        """Spell a user's id as Postgres does, or return None if the text is blank or no such id."""
        try:
            return self.lists.user_id(text) if text else None
        except WrongIdError:
            return None

    def visitor(self, text: str) -> str | None:
        """Give a visitor's id, or None if the text is blank or can be no such id."""
        try:
            return self.lists.visitor_id(text)
        except WrongIdError:
            return None

    def item(self, text: str) -> ItemId | None:
        """Spell an item's id as Postgres does, or return None if the text is blank or no such id."""
        try:
            return self.lists.item_id(text) if text else None
        except WrongIdError:
            return None

    def items(self, key: str) -> list[ItemId]:
        """Give each item once that the address names under a key, and leave out what is no id."""
        given = [self.item(text) for text in self.query.getlist(key)[:MOST_ITEMS]]
        return list(dict.fromkeys(item for item in given if item))

    def number(self, key: str) -> int | None:
        """Give the whole number that the address has under a key, or None if it has none."""
        text = self.query.get(key, "")
        is_number = text.isascii() and text.isdigit() and len(text) <= MOST_DIGITS
        return int(text) if is_number else None

    def find_items(self, text: str) -> list[str]:
        """Find items by their id, and then by their names."""
        item = self.item(text)
        by_id = [row["item_id"] for row in self.transaction.rows("item_facts", item=item)] if item else []
        return list(dict.fromkeys([*by_id, *self.naming.search(text)]))
