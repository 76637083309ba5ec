"""A trial is an experiment's users as far as it has run: from when each counts, and what was known of them before."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.impact.logins import Logins
from ease_pipeline.impact.statistics import FEWEST_USERS, NO_CHANCE, Estimate, capped, errors_wide, estimates
from ease_pipeline.impact.takings import Takings

FOUR_WEEKS = 28 * DAY
EARLIER = (FOUR_WEEKS, 4 * FOUR_WEEKS)  # A user's behaviour in these spans before the start adjusts their total.
FEWEST_USUAL = 100


def earlier_totals(takings: Takings, users: Positions, start: float) -> Array:
    """Give each user's revenue and rows in the spans before the start, as four columns."""
    if takings.are_dates:  # The date on which it starts may hold rows that came after a showing.
        start -= DAY - 1
    spans = [takings.totals(users, start - span, start) for span in EARLIER]
    return np.column_stack([totals for metrics in spans for totals in metrics.values()])


def usual_users(takings: Takings, start: float) -> float:
    """Give about a week's users, as the four weeks before the start foretell them."""
    before = takings.totals(np.arange(len(takings.users)), start - FOUR_WEEKS, start)
    return max(np.count_nonzero(before["rows"]) / 4, FEWEST_USUAL)


def counted_from(first_shown: Array, arms: Positions) -> Array:
    """Give the time from which each user's rows count. As a rule, that is their first showing.

    An arm that was mailed later has had less time, and no regression can tell that from the arm's own effect. So if the
    arms came at different times, each user counts from when as large a share of the earliest arm had come.
    """
    from scipy.stats import ks_2samp  # It is slow to import, and most nights have no experiment.

    groups = [np.flatnonzero(arms == arm) for arm in np.unique(arms)]
    groups = [group[np.argsort(first_shown[group], kind="stable")] for group in groups if len(group) >= FEWEST_USERS]
    times = [first_shown[group] for group in groups]
    if all(ks_2samp(times[0], other, method="asymp").pvalue >= NO_CHANCE for other in times[1:]):
        return first_shown
    aligned = first_shown.copy()
    for group in groups:
        shares = (np.arange(len(group)) + 0.5) / len(group)
        aligned[group] = np.min([other[(shares * len(other)).astype(int)] for other in times], axis=0)
    return aligned


def predictors(earlier: Array, starts: Array) -> Array:
    """Give what adjusts the totals. Coming early adds to a total, and the more so the more the user usually takes."""
    usual = np.column_stack([capped(column) for column in earlier.T])
    lateness = (starts - starts[:1])[:, None]
    return np.hstack([usual, lateness, usual * lateness])


@dataclass(frozen=True, eq=False)
class Trial:
    """These are an experiment's users. Apart from `shares`, each array has a row for every user.

    Attributes:
        shares: Each arm's share of the users, with the control first.
        arm: Each user's arm.
        starts: From when each counts, in seconds, as `counted_from` gives it.
        earlier: Their totals before the start, as `earlier_totals` gives them.
        totals: Their totals since, by metric.
        usual_users: About a week's users. The interval is tightest at that number.
        logins: If the users are visitors, who of them has logged in since.
    """

    shares: Array
    arm: Positions
    starts: Array
    earlier: Array
    totals: dict[str, Array]
    usual_users: float
    logins: Logins | None = None

    @property
    def sizes(self) -> Array:
        return np.bincount(self.arm, minlength=len(self.shares))

    @property
    def width(self) -> float:
        """Give an interval's half width in standard errors, which allows for every comparison that is made."""
        comparisons = len(self.totals) * (len(self.shares) - 1)
        return errors_wide(len(self.arm), self.usual_users, comparisons)

    @cached_property
    def known(self) -> Array:
        return predictors(self.earlier, self.starts)

    def may_rest_on_logins(self, arm: int, verdict: str) -> bool:
        """Say whether an arm's verdict may only come from more logins in the arm that it favours."""
        if self.logins is None or verdict == "undecided":
            return False
        ahead = arm if verdict == "better" else 0
        behind = 0 if verdict == "better" else arm
        return self.logins.may_explain(self.totals["rows"], is_ahead=self.arm == ahead, is_behind=self.arm == behind)

    def estimates(self, metric: str) -> list[Estimate]:
        return estimates(self.totals[metric], self.known, self.arm, len(self.shares), self.width)
