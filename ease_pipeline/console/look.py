"""A look is one request to the console, with a transaction that can only read."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from starlette.datastructures import QueryParams

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.source.id_types import typed_ids
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.names import Naming
from ease_pipeline.registry.versions import Registry

MOST_ITEMS = 20  # that a visitor can be given


class NotFoundError(UsageError):
    pass


class Page(NamedTuple):
    template: str
    values: dict[str, Any]
    items: Iterable[str | None] = ()  # those whose labels it shows


def items_of(*lists: list[dict[str, Any]]) -> list[str | None]:
    return [row.get(key) for rows in lists for row in rows for key in ("item_id", "because_item_id")]


@dataclass(frozen=True)
class Look:
    settings: Settings
    source: Address
    transaction: Transaction
    registry: Registry
    query: QueryParams

    @property
    def naming(self) -> Naming:
        return Naming(self.source, self.settings, self.registry)

    def _typed(self, text: str, type_name: str) -> str | None:
        with suppress(UsageError), self.transaction.driver.transaction():
            return typed_ids(self.transaction, [text], type_name, "given").texts()[0] if text else None
        return None

    def user(self, text: str) -> str | None:
        """Spell a user's id as Postgres does, or return None if no id of its type looks like that."""
        return self._typed(text, self.registry.user_type)

    def item(self, text: str) -> str | None:
        return self._typed(text, self.registry.item_type)

    def items(self, key: str) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self.item, self.query.getlist(key)[:MOST_ITEMS]))))

    def number(self, key: str) -> int | None:
        text = self.query.get(key, "")
        return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None

    def find_items(self, text: str) -> list[str]:
        """Find items by their id, and then by their names."""
        item = self.item(text)
        by_id = [row["item_id"] for row in self.transaction.rows("item_facts", item=item)] if item else []
        return list(dict.fromkeys([*by_id, *self.naming.search(text)]))

    def placed(
        self, placement: str, user: str | None, items: list[str], segment: str | None = None
    ) -> list[dict[str, Any]]:
        return self.transaction.rows(
            "recommend_at", placement=placement, user=user, items=items, among=None, segment=segment
        )
