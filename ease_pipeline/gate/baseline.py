"""The baseline is the accepted version that tonight is compared with.

The more days of data have come since, the more may differ.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.core.durations import DAY
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.gate.evidence import Evidence
from ease_pipeline.gate.history import Accepted, History
from ease_pipeline.gate.profiles.days import DAYS_BEFORE
from ease_pipeline.gate.profiles.profile import DataProfile

# A new day stands for at most this many usual gaps, since a jump of the clock is no passage of time.
MOST_DAYS_A_DAY = 3
RENEWAL_WEIGHT = 3  # Once a third of the data is new, any list may be.


@dataclass(frozen=True, eq=False)
class Baseline:
    """This is an accepted version, with how far tonight's data has moved on from it."""

    accepted: Accepted
    history: History
    new_days: int = 0  # those with rows. Nights that were only waited through count for nothing.
    advance: float = 0.0  # the seconds that they stand for
    start: float | None = None  # of tonight's data
    pace: float = 0.0  # the share of the trending items that a day could replace, up to then

    @classmethod
    def of(cls, accepted: Accepted, history: History, tonight: Evidence) -> Self:
        then, now = accepted.profile.data, tonight.profile
        if then.clock is None or then.last_day is None or now.clock is None or now.span is None:
            return cls(accepted, history)
        days = tonight.days.records
        again = days[days["day"] <= then.last_day]
        known = then.days
        # A version's own days were described before it was tuned, so with another half-life than its lists have.
        pace = max(float(days["pace"][-DAYS_BEFORE:].max(initial=0)) for days in (known, again))
        gap = float(np.median(np.diff(known["day"]))) if len(known) > 1 else 1.0
        numbers = tonight.rows.by_day[0]
        new_days = int(np.count_nonzero((numbers > then.last_day) & (numbers <= now.clock // DAY)))
        advance = float(np.clip(now.clock - then.clock, 0, MOST_DAYS_A_DAY * max(new_days, 1) * gap * DAY))
        return cls(accepted, history, new_days, advance, now.clock - now.span, pace)

    @property
    def data(self) -> DataProfile:
        return self.accepted.profile.data

    @property
    def name(self) -> str:
        return f"version {self.accepted.version}"

    @property
    def replaced(self) -> float:
        """Estimate the share of the trending items that the new days could replace.

        In a fast shop, each day replaces yet others.
        """
        return float(1 - (1 - self.pace) ** (1 + max(self.new_days - 1, 0) * self.pace))

    @property
    def leeway(self) -> float:
        """Give the factor by which limits grow, which is 1 after one day.

        Unrelated changes add up as the square root of their number.
        """
        return math.sqrt(max(1, self.new_days))

    @property
    def turnover(self) -> float:
        """Give the time since the baseline, as a share of the time that its data covers."""
        return self.advance / max(self.data.span or math.inf, DAY)

    def erased(self, noun: str) -> float:
        """Give the share of the baseline's rows, users, items or pairs that erasures account for."""
        profile = self.accepted.profile
        users = profile.erased_users / max(self.data.counts["users"], 1)
        if noun == "users" or not profile.erased_users:
            return users
        shares = self.history.erased
        return (
            max(shares.get("items", users), users)
            if noun == "items"
            else max(users, profile.erased_rows, shares.get("pairs", 0))
        )

    def expected_loss(self, noun: str) -> float:
        """Give the share that may be gone because users were erased, or because old rows have aged out."""
        expired = 0.0
        if self.start is not None and self.data.clock is not None and self.data.span:
            start_moved = max(self.start - (self.data.clock - self.data.span), 0.0)
            expired = 2 * min(start_moved / max(self.data.span, DAY), self.turnover)
        return expired + self.erased(noun)

    @property
    def renewal(self) -> float:
        """Say how far new days and erasures free the model to differ, from 0 for not at all to 1 for wholly."""
        return min(1.0, RENEWAL_WEIGHT * (self.turnover + self.erased("rows")))

    def widened(self, share: float, *excused: float) -> float:
        """Widen a limit on the share that may change. Each excused share is taken out of what must stay."""
        return 1 - math.prod(1 - min(max(part, 0), 1) for part in (share, self.renewal, *excused)) / self.leeway


def why_not_comparable(history: History, gate: GateSettings) -> str | None:
    """Give the reason that tonight cannot be compared with an earlier version, if there is one."""
    if history.live is None:
        return "No version is live to compare with."
    if (users := history.live.profile.data.counts["users"]) < gate.min_users:
        return f"Too little data to judge: the live version has {users} users, under {gate.min_users}."
    return None
