"""This module finds the attributes that a broken import has spoilt, before they reach the rules that read them."""

from collections.abc import Mapping
from typing import NamedTuple

from ease_pipeline.data.source.snapshot import Snapshot
from ease_pipeline.postgres.database import Database
from ease_pipeline.postgres.queries import literal, query
from ease_pipeline.publishing.attributes.columns import AttributeColumn
from ease_pipeline.publishing.attributes.kinds import NUMBERS

MOST_EMPTIED = 0.5  # An attribute may become blank for this share of the items at once.
LARGEST_FACTOR = 20  # Its typical size may change by less than this. Cents in place of euros make 100.


class _Profile(NamedTuple):
    """This sums up one attribute.

    Attributes:
        filled: How many items have a value that is not NULL, 0 or empty.
        size: The geometric mean of those values without their signs, or None if they are not numbers.
    """

    items: int
    filled: int
    size: float | None

    @property
    def blank(self) -> int:
        return self.items - self.filled


def _finding(before: _Profile, now: _Profile, *, has_sizes: bool) -> str | None:
    # Items that leave only lower the number of filled ones, and new drafts only raise that of the blank ones.
    lost = min(before.filled - now.filled, now.blank - before.blank)
    if lost > MOST_EMPTIED * before.items:
        return f"would become NULL, 0 or empty for {lost / before.items:.0%} of the items"
    # The size of a value that few items have, such as a discount, may well jump.
    if has_sizes and before.size and now.size and min(before.filled, now.filled) > before.items / 2:
        factor = now.size / before.size
        if factor >= LARGEST_FACTOR:
            return f"would become about {factor:,.0f} times as large for a typical item"
        if factor <= 1 / LARGEST_FACTOR:
            return f"would shrink to about 1/{1 / factor:.0f} for a typical item"
    return None


def find_spoilt(
    source: Snapshot, relation: str, ours: Database, columns: Mapping[str, AttributeColumn], zone: str
) -> dict[str, str]:
    """Compare some columns of the catalogue with their copies, and say what is wrong with each that is spoilt."""
    findings = {}
    for name, column in sorted(columns.items()):
        value = f"to_jsonb({column.copied(column.column.sql, zone)})"
        [now] = source.table(query("profile_attribute").format(value=value, relation=relation)).to_pylist()
        with ours.transaction() as transaction:
            copied = f"attributes -> {literal(name)}"
            statement = query("profile_attribute").format(value=copied, relation=transaction.named("item_attributes"))
            [before] = transaction.driver.execute(statement)
        if finding := _finding(_Profile(*before), _Profile(**now), has_sizes=column.type.kind in NUMBERS):
            findings[name] = finding
    return findings
