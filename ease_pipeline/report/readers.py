"""This module says what readers get now, since when and why, and what else they could get."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
from typing import Self

from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version

WHY = {"rollback": "somebody rolled back to it", "promote": "somebody promoted it"}


def when(moment: datetime) -> str:
    moment = moment.astimezone(UTC)
    return f"{moment.day} {moment:%B %Y, %H:%M} UTC"


@dataclass(frozen=True)
class Readers:
    registry: Registry
    since: datetime | None = None
    why: str = ""

    @classmethod
    def read(cls, transaction: Transaction, registry: Registry) -> Self:
        if (live := registry.live) is None:
            return cls(registry)
        *_, switch = [None, *takewhile(lambda switch: switch["version"] == live.version, transaction.rows("switches"))]
        passed = "it passed the checks" if live.trained_as == live.version else "it has the latest business rules"
        return cls(
            registry,
            switch["finished_at"] if switch else live.created_at,
            WHY.get(switch["command"] if switch else "", passed),
        )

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

        def way(version: Version) -> str:
            return "rollback" if version.version in self.registry.earlier_live else "promote"

        usable = [
            record for record in reversed(self.registry.kept) if record.has_lists and record is not self.registry.live
        ]
        return [(record, way(record)) for record in usable]
