"""This module asks the source for a placement's rules and for the users' segments, and writes what has changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.zones import for_postgres
from ease_pipeline.data.ids import BIGINT, TEXT, Ids
from ease_pipeline.data.source.lookups import Lookup
from ease_pipeline.data.source.schema import Column, enclosed, source_schema
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import literal, query
from ease_pipeline.publishing.answers import one_segment_each, segments_lookup
from ease_pipeline.publishing.numbering import Numbering
from ease_pipeline.publishing.segment_column import SegmentColumn
from ease_pipeline.registry.installation import Installation

SEGMENTS = "publish.segments"
TABLES = {
    "eligible_items": "placement_items",
    "campaigns": "campaign_items",
    "never_together": "apart_pairs",
    "picks": "picked_items",
}
COLUMNS = {
    "eligible_items": ["the item", "perhaps its segment"],
    "campaigns": ["the item", "its slot", "from", "until"],
    "never_together": ["an item", "the item to keep it from"],
    "picks": ["the page's item", "the item to show"],
}
OF_TWO_ITEMS = ("never_together", "picks")
LARGEST_SLOT = 2**31 - 1
MOST_COLUMNS = max(map(len, COLUMNS.values()))
# After a time of day, this finds an offset or a zone's name. It is in Postgres's syntax.
TIME_WITH_ZONE = r":\d\d(\.\d+)?\s*([ap]m\s*)?([+-]\d|(?![ap]m\y)[a-z])"


def _instant(value: str, type_name: str, zone: str, *, is_end: bool) -> str:
    """Write the SQL for a campaign's time. One without a zone is the shop's, and an end date includes that day."""
    in_zone = f"AT TIME ZONE {literal(for_postgres(zone))}"
    if type_name == "date":
        return f"CAST(CAST({value} AS date) + {int(is_end)} AS timestamp) {in_zone}"
    if type_name == "timestamp without time zone":
        return f"CAST({value} AS timestamp) {in_zone}"
    if type_name == "timestamp with time zone":
        return f"CAST({value} AS timestamptz)"
    # Text may be any of the three, and differ from row to row.
    text = f"""nullif(trim(CAST({value} AS text) COLLATE "C"), '')"""
    instant = _instant(text, "timestamp with time zone", zone, is_end=is_end)
    local = _instant(text, "timestamp without time zone", zone, is_end=is_end)
    day = _instant(text, "date", zone, is_end=is_end)
    return f"CASE WHEN {text} ~* {literal(TIME_WITH_ZONE)} THEN {instant} WHEN {text} ~ ':' THEN {local} ELSE {day} END"


def _moment(name: str, column: Column, zone: str, *, is_end: bool) -> str:
    """Write the SQL for a campaign's time as text. NULL leaves that side open."""
    instant = _instant(name, column.type_name, zone, is_end=is_end)
    return f"coalesce(CAST({instant} AS text), '{'infinity' if is_end else '-infinity'}')"


@dataclass(frozen=True, eq=False)
class SideRule:
    """This is one query whose answer fills some rows of one table.

    Attributes:
        key: The setting that holds the query, such as "campaigns".
        sql: The query. With None, the rows are emptied.
        placement: The placement that the key belongs to. It is None for publish.segments.
    """

    installation: Installation
    key: str
    sql: str | None
    placement: str | None = None

    @property
    def name(self) -> str:
        return f"placements.{self.placement}.{self.key}" if self.placement else SEGMENTS

    def _selected(self, found: list[Column]) -> dict[str, str]:
        """Give the SQL of each column, with its type. NULLs that mean something become values."""
        wanted = COLUMNS[self.key]
        lacks_only_segment = self.key == "eligible_items" and len(found) == 1
        if len(found) != len(wanted) and not lacks_only_segment:
            raise UsageError(
                f"{self.name} must select: {', '.join(wanted)}. "
                f"It selects {len(found)} column(s): {', '.join(column.name for column in found)}."
            )
        item = self.installation.registry.item_type
        if self.key == "eligible_items":
            segment = "''" if lacks_only_segment else "coalesce(CAST(c1 AS text), '')"
            return {"c0": item, segment: TEXT}
        if self.key == "campaigns":
            zone = self.installation.settings.schedule.timezone
            start = _moment("c2", found[2], zone, is_end=False)
            end = _moment("c3", found[3], zone, is_end=True)
            return {"c0": item, "coalesce(CAST(c1 AS bigint), 0)": BIGINT, start: TEXT, end: TEXT}
        if self.key == "picks":
            # The order is part of the answer, so that an edit of it alone changes the fingerprint too.
            return {"c0": item, "c1": item, "row_number() OVER ()": BIGINT}
        return {"c0": item, "c1": item}

    @cached_property
    def _columns(self) -> list[Column]:
        """Describe what a placement's query selects."""
        allow_row_security = self.installation.settings.publish.allow_row_security
        with source_schema(self.installation.addresses.source, allow_row_security) as described:
            return described.columns(f"{enclosed(self.sql or '')} AS given", self.name)

    @cached_property
    def _segment_column(self) -> SegmentColumn | None:
        if self.key != "eligible_items" or not self.sql or len(self._columns) != len(COLUMNS[self.key]):
            return None
        return SegmentColumn(self.installation, self.name, self.sql, *self._columns)

    @cached_property
    def _lookup(self) -> Lookup | None:
        if not self.sql:
            return None
        source = self.installation.addresses.source
        settings = self.installation.settings
        if not self.placement:
            return segments_lookup(source, settings, self.installation.registry)
        selected = self._selected(self._columns)
        names = ", ".join(f"c{at}" for at in range(len(self._columns)))
        sql = f"SELECT {', '.join(selected)} FROM {enclosed(self.sql)} AS given ({names})"
        return Lookup(source, sql, self.name, selected, settings.publish.allow_row_security)

    def _combined(self, fingerprint: int | None) -> str:
        # The name of a column of segments has a say in whether the answer is accepted.
        names = [self._segment_column.second.name] if self._segment_column else []
        return digest(fingerprint, self.installation.registry.comparisons, *names)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Add advice to Postgres's complaint that a segment is no item's id."""
        try:
            yield
        except UsageError as error:
            if self._segment_column and self._segment_column.has_swapped_types:
                raise UsageError(f"{error}\n{self._segment_column.swap_advice}") from error
            raise

    def fingerprint(self) -> str:
        with self._asking():
            return self._combined(self._lookup.fingerprint() if self._lookup else None)

    def ask(self) -> tuple[str, list[Ids], str | None]:
        """Return the answer's fingerprint, its columns, and the rest of a sentence on what is amiss with it."""
        if not self._lookup:
            return self._combined(None), [], None
        with self._asking():
            columns, total = self._lookup.read_with_fingerprint()
        is_usable = ~np.any([column.too_long() for column in columns], axis=0)
        trouble = self._segment_column.check(*columns) if self._segment_column else None
        if self.key == "campaigns" and len(columns[1]):
            slots = columns[1].values.to_numpy()
            wrong = np.flatnonzero((slots < 1) | (slots > LARGEST_SLOT))
            if len(wrong):
                [item] = columns[0].take(wrong[:1]).texts()
                trouble = f"gives the item {item!r} no usable slot, so only its other rows apply. Slots count from 1."
                is_usable[wrong] = False
        return self._combined(total), [column.take(np.flatnonzero(is_usable)) for column in columns], trouble

    def write(self, transaction: Transaction, columns: list[Ids]) -> None:
        """Write the difference between that answer and what readers get. The caller has taken the turn of RULING."""
        installation = self.installation.reloaded_in(transaction)
        registry = installation.registry
        comparisons = installation.comparisons
        if columns and self.placement:
            items = columns[0].including(columns[1]) if self.key in OF_TWO_ITEMS else columns[0]
            Numbering.read(transaction, registry.item_type, comparisons.item).including(transaction, items)
        elif columns:
            columns = one_segment_each(columns, comparisons, registry.erased)
        table = TABLES[self.key] if self.placement else "user_segments"
        types = {"item": registry.item_type.replace("%", "%%"), "user": registry.user_type.replace("%", "%%")}
        condition = "placement = %(placement)s" if self.placement else "true"
        statement = query("write_difference").format(
            table=transaction.named(table),
            condition=condition,
            rows=transaction.query(f"rows_of_{table}").format(**types),
        )
        values = {str(at): columns[at].texts() if at < len(columns) else [] for at in range(MOST_COLUMNS)}
        transaction.driver.execute(statement, {"placement": self.placement, **values})
