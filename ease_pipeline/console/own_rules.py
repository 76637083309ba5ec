"""This module reads a placement's rules by attribute as they are in force, which the settings may have left behind."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from ease_pipeline.client import ItemId
from ease_pipeline.core.durations import format_duration
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.attributes.kinds import MOMENTS, Kind
from ease_pipeline.publishing.attributes.literals import EPOCH
from ease_pipeline.publishing.attributes.records import read_attribute_types


@dataclass(frozen=True, kw_only=True)
class OwnRules:
    """These are the last good `where`, `boost` and `max_per` of one placement.

    Attributes:
        where_reads_page: Whether the condition compares an item with those of the page.
        has_picks: Whether any product has picks there.
    """

    where: str | None = None
    where_reads_page: bool = False
    boost: str | None = None
    max_per: dict[str, int] = field(default_factory=dict)
    has_picks: bool = False

    @property
    def limits(self) -> str:
        """Put `max_per` into words, as in "at most 2 with the same brand"."""
        limits = [f"at most {most:,} with the same {attribute}" for attribute, most in self.max_per.items()]
        return ", and ".join(limits)


def read_own_rules(transaction: Transaction) -> dict[str, OwnRules]:
    """Give each placement's rules, by its name."""
    return {row.pop("name"): OwnRules(**row) for row in transaction.rows("own_rules")}


def value_in_words(value: Any, kind: Kind) -> str:
    """Write a copied value for people. Dates, times and intervals are kept as seconds on the shop's clock."""
    if isinstance(value, list):
        return ", ".join(value_in_words(member, kind) for member in value)
    if kind == Kind.BOOLEAN:
        return "yes" if value else "no"
    if kind == Kind.INTERVAL:
        return f"{'minus ' if value < 0 else ''}{format_duration(abs(value))}"
    if kind not in (*MOMENTS, Kind.TIME):
        return str(value)
    try:
        moment = EPOCH + timedelta(seconds=value)
    except OverflowError:
        return "in the far future" if value > 0 else "in the far past"
    day = f"{moment.day} {moment:%B %Y}"
    return {Kind.DATE: day, Kind.TIME: f"{moment:%H:%M}"}.get(kind, f"{day}, {moment:%H:%M}")


def attributes_of(transaction: Transaction, item: ItemId) -> dict[str, str]:
    """Give the values that rules see for an item, in words. An attribute that is NULL is missing."""
    types = read_attribute_types(transaction).by_name
    values: dict[str, Any] = next(iter(transaction.run("attributes_of", item=item).scalars()), {})
    return {name: value_in_words(values[name], types[name].kind) for name in types if name in values}


def named_attributes(rule: str, side: str) -> set[str]:
    """Find the attributes that a rule reads, in lower case.

    Args:
        side: Either `item` or `page`.
    """
    found = re.findall(rf'\b{side}\s*\.\s*(?:"([^"]+)"|(\w+))', rule, re.IGNORECASE)
    return {(quoted or bare).lower() for quoted, bare in found}
