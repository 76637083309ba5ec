"""This module tells whether the second column of a placement's eligible_items really holds segments.

Any text can name a segment, and a page may pass one that no user is in. So a query that selects something else there
would be accepted, and leave the placement empty for everybody.
"""

import re
from dataclasses import dataclass

from ease_pipeline.core.errors import UsageError
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.lookups import Lookup
from ease_pipeline.data.source.schema import Category, Column, enclosed, from_item, pick_column, source_schema
from ease_pipeline.registry.installation import Installation

# Small numbers can be the ids of items and of stores alike, so a column's name counts where it says which they are.
NAME_OF_SEGMENTS = re.compile(
    r"(.*_)?(segment|store|shop|site|branch|warehouse|region|country|market|channel|tenant|plan|tier)(_?(id|code|no))?",
    re.IGNORECASE,
)
NAME_OF_ITEMS = re.compile(r"(.*_)?(item|product|article|sku)(_?(id|code|no))?", re.IGNORECASE)
# Segments share their items, so there are far fewer of them than of items.
ITEMS_PER_SEGMENT = 4
FEWEST_LABELS = 10  # Fewer values than this can be segments, even if each has only one item.
IF_MEANT = "If the column does hold segments, which pages pass as `segment`, name it so: AS segment."


def _is_most(part: set[str], whole: set[str]) -> bool:
    return 2 * len(part & whole) > len(whole)


def _count_from_one(values: set[str]) -> bool:
    """Say whether the values are small whole numbers, as the ids of stores or regions are."""
    return values <= {str(number) for number in range(2 * len(values) + 1)}


@dataclass(frozen=True)
class SegmentColumn:
    """These are the two columns of a query under eligible_items.

    Attributes:
        setting: The key that holds the query.
        sql: The query.
        first: The column that should hold the items.
        second: The column that should hold their segments.
    """

    installation: Installation
    setting: str
    sql: str
    first: Column
    second: Column

    @property
    def has_swapped_types(self) -> bool:
        """Say whether only the second column has a type that the items' ids could have."""
        return (
            self.installation.registry.item_type != TEXT
            and self.first.category == Category.STRING
            and self.second.category != Category.STRING
        )

    @property
    def swap_advice(self) -> str:
        return f"Select the item first and its segment second: {self.second.name}, {self.first.name}."

    def _is_meant_for_items(self) -> bool:
        """Say whether the second column has a name of items, or comes from the same stored column as the first."""
        settings = self.installation.settings
        if self.second.name == settings.source.item or NAME_OF_ITEMS.fullmatch(self.second.name):
            return True
        with source_schema(self.installation.addresses.source, settings.publish.allow_row_security) as described:
            result = described.run(f"SELECT * FROM {enclosed(self.sql)} AS given LIMIT 0", self.setting).pgresult
            # Postgres gives 0 as the table of a column that is worked out.
            if result is None or not result.ftable(0):
                return False
            return (result.ftable(0), result.ftablecol(0)) == (result.ftable(1), result.ftablecol(1))

    def _items_of_source(self) -> set[str]:
        address = self.installation.addresses.source
        settings = self.installation.settings.source
        with source_schema(address, settings.allow_row_security) as described:
            source = from_item(described, settings)
            item = pick_column(described.columns(source, "[source]"), settings.item, "source.item")
        sql = f"SELECT DISTINCT {item.sql} FROM {source}"
        [items] = Lookup(address, sql, "[source]", {"the item": TEXT}, settings.allow_row_security).read()
        return set(items.texts())

    def _segments_among(self, values: set[str]) -> set[str]:
        with self.installation.database.transaction() as transaction:
            return set(transaction.run("segments_with_users", names=sorted(values)).scalars())

    def _items_among(self, values: set[str]) -> set[str]:
        with self.installation.database.transaction() as transaction:
            items = set(transaction.run("numbered_among", texts=sorted(values)).scalars())
        if not self.installation.registry.kept:  # Only a version gives numbers to the items that have rows.
            items |= values & self._items_of_source()
        return items

    def check(self, items: Ids, segments: Ids) -> str | None:
        """Refuse an answer whose second column holds no segments.

        Where that is only likely, give the rest of a sentence that says so. A blank segment stands for everybody.
        """
        firsts = set(items.distinct().texts())
        seconds = set(segments.distinct().texts())
        serves_everybody = "" in seconds
        seconds.discard("")
        if not seconds or NAME_OF_SEGMENTS.fullmatch(self.second.name):
            return None
        with_users = self._segments_among(firsts | seconds)
        if _is_most(with_users, seconds):
            return None

        known_items = self._items_among(firsts | seconds)
        example = min(seconds - with_users)
        holds = f"Its second column must hold a segment, and {self.second.name} holds"
        may_be_stores = ITEMS_PER_SEGMENT * len(seconds) <= len(firsts) and not self._is_meant_for_items()
        are_items = _is_most(known_items | firsts, seconds) and not (may_be_stores and _count_from_one(seconds))
        if are_items and (_is_most(with_users, firsts) or not firsts & (known_items | seconds)):
            raise UsageError(f"{holds} items, while its first column does not.\n{self.swap_advice}")
        pairs_advice = (
            "To show certain items first on an item's page, move the query to `picks`. To allow only items that suit "
            f"the page's, compare their attributes in `where`.\n{IF_MEANT}"
        )
        # A few whole numbers may be the ids of stores, and those of items only by chance.
        if are_items and not (may_be_stores and example.isdecimal()):
            raise UsageError(f"It selects pairs of items. {holds} items, such as {example!r}.\n{pairs_advice}")

        if serves_everybody or with_users & seconds:
            return None
        if len(seconds) >= FEWEST_LABELS and len(items) < 2 * len(seconds):
            raise UsageError(
                f"{holds} another value for nearly each item, such as {example!r}, and no user's segment.\n"
                f"Select only the item.\n{IF_MEANT}"
            )
        nobody = (
            f"gives items only to segments that no user is in, such as {example!r}, so the placement is empty unless "
            "a page passes one."
        )
        if are_items:
            return f"{nobody} They look like items. {pairs_advice}"
        if self.installation.settings.publish.segments:
            return f"{nobody} Spell them as publish.segments does.\n{IF_MEANT}"
        return None
