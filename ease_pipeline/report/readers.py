"""This module says what readers get now, since when and why, and what else they could get."""

from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Self

from ease_pipeline.core.zones import written
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version

WHY = {"rollback": "somebody rolled back to it", "promote": "somebody promoted it"}


def when(moment: datetime) -> str:
    """Write a moment for people, as in "3 January 2027, 09:30 CET"."""
    return written(moment, "{0.day} {0:%B %Y, %H:%M}")


@dataclass(frozen=True)
class Readers:
    """This is what readers get now.

    Attributes:
        since: When the live version became live, or None if none is.
        why: A clause that can follow "because".
    """

    registry: Registry
    since: datetime | None = None
    why: str = ""

    @classmethod
    def read(cls, transaction: Transaction, registry: Registry) -> Self:
        live = registry.live
        if live is None:
            return cls(registry)
        passed = "it passed the checks" if live.trained_as == live.version else "it has the latest business rules"
        newest_first = transaction.rows("switches")
        to_live = list(takewhile(lambda switch: switch["version"] == live.version, newest_first))
        if not to_live:
            return cls(registry, since=live.created_at, why=passed)
        first = to_live[-1]  # Any later one found the version live already.
        return cls(registry, since=first["finished_at"], why=WHY.get(first["command"], passed))

    @property
    def title(self) -> str:
        return f"Version {self.registry.live_number} is live" if self.since else "No version is live"

    @property
    def sentence(self) -> str:
        if not self.since:
            return "Readers get no recommendations yet."
        hold = ", and a hold keeps new versions from them" if self.registry.is_held else ""
        return (
            f"Readers have had version {self.registry.live_number} since {when(self.since)}, because {self.why}{hold}."
        )

    @property
    def others(self) -> list[tuple[Version, str]]:
        """List the other kept versions, newest first, each with the command that makes it live."""
        registry = self.registry
        found = []
        for version in reversed(registry.kept):
            if version.has_lists and version.version != registry.live_number:
                command = "rollback" if version.version in registry.earlier_live else "promote"
                found.append((version, command))
        return found
