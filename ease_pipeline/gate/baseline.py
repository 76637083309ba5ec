"""The live version as the gate sees it, and how much may have changed in the time since."""

import math
from dataclasses import dataclass

from ease_pipeline.core.durations import DAY
from ease_pipeline.gate.profile import DataProfile, Profile


@dataclass(frozen=True)
class Baseline:
    version: int
    profile: Profile
    age: float  # seconds since it was trained

    def seconds_until(self, data: DataProfile) -> float:
        """By the wall or by the data's clock, whichever has gone further: a backfill can bring a month in an hour."""
        live = self.profile.data
        return max(self.age, data.clock - live.clock if data.clock and live.clock else 0.0)

    def leeway(self, data: DataProfile) -> float:
        """1 for a night. Unrelated changes add up as the square root of their number."""
        return math.sqrt(max(1.0, self.seconds_until(data) / DAY))

    def turnover(self, data: DataProfile) -> float:
        """The time since, as a share of the time that the live data covers."""
        return self.seconds_until(data) / max(self.profile.data.span or math.inf, DAY)

    def expected_loss(self, data: DataProfile) -> float:
        """The share of the live data that erasures, or a start that moves with time, account for."""
        live = self.profile.data
        expired = 0.0
        if data.clock and data.span and live.clock and live.span:
            start_moved = (data.clock - data.span) - (live.clock - live.span)
            expired = 2 * min(max(start_moved, 0.0) / max(live.span, DAY), self.turnover(data))
        return expired + self.profile.erased_users / max(live.counts["users"], 1)


def why_not_comparable(baseline: Baseline | None, data: DataProfile, min_users: int) -> str | None:
    if baseline is None:
        return "No version is live to compare with."
    live = baseline.profile.data
    if live.settings != data.settings:
        return f"The settings that define the data changed after version {baseline.version}, so it is no yardstick."
    if live.counts["users"] < min_users:
        return f"Too little data to judge: the live version has {live.counts['users']} users, under {min_users}."
    return None
