"""This module says when the stock, the bans and the placements were last read, and what was not applied."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from ease_pipeline.console.look import Look
from ease_pipeline.core.durations import format_duration, parse_duration
from ease_pipeline.publishing.answers import BANS, STOCK
from ease_pipeline.publishing.placement_rules import SEGMENTS
from ease_pipeline.publishing.rule_records import SETTINGS, read_rule_records
from ease_pipeline.report.troubles import standing_warnings

MISSED_READINGS = 2  # A single reading may be slow, so the rules are overdue only after this many intervals.
SHARED_RULES = (STOCK, BANS, SETTINGS, SEGMENTS, "catalog.attributes")


@dataclass(frozen=True, kw_only=True)
class Rules:
    """This is how today's rules stand.

    Attributes:
        read_at: When they were last read, whether or not anything had changed. None means never.
        age: How long ago that was, in words.
        interval: How often `ease serve` reads them, in words. It is blank if it never does.
        troubles: A sentence on each rule that was refused or has failed, by its name.
    """

    read_at: datetime | None
    age: str
    interval: str
    is_overdue: bool
    troubles: dict[str, str]

    @classmethod
    def read(cls, look: Look) -> Self:
        records = read_rule_records(look.transaction)
        read_at = max((record.read_at for record in records.values() if record.read_at), default=None)
        age = (look.lists.published.now - read_at).total_seconds() if read_at else 0
        every = look.site.settings.schedule.rules_every
        interval = None if every == "off" else parse_duration(every)
        warnings = standing_warnings(look.transaction, look.registry, look.site.settings)
        return cls(
            read_at=read_at,
            age=format_duration(age),
            interval=format_duration(interval) if interval else "",
            is_overdue=interval is not None and age > MISSED_READINGS * interval,
            troubles={
                warning["name"]: warning["detail"]
                for warning in warnings
                if warning["name"].startswith(("placements.", *SHARED_RULES))
            },
        )

    def troubles_of(self, placement: str) -> dict[str, str]:
        key = f"placements.{placement}"
        return {name: text for name, text in self.troubles.items() if key in (name, name.rpartition(".")[0])}

    def troubles_beside(self, placements: list[str]) -> dict[str, str]:
        """Give the troubles that belong to none of some placements."""
        theirs = {name for placement in placements for name in self.troubles_of(placement)}
        return {name: text for name, text in self.troubles.items() if name not in theirs}
