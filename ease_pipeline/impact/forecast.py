"""This module says what lift an experiment could show, and how long it needs, by the shop's own earlier weeks."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.impact.statistics import FEWEST_TAKERS, PLAIN_SHARE, adjusted, capped
from ease_pipeline.impact.takings import NO_ID, Takings
from ease_pipeline.impact.trial import EARLIER, FOUR_WEEKS, Trial, earlier_totals, predictors, usual_users

POWER = 0.8
LARGEST_LIFT = 10.0
SPANS = (0.125, 0.25, 0.5, 0.75, 1.0)  # The pace is measured over these shares of the longest span.
SHORTEST_SPAN = 4 * DAY
LONGEST_WAIT = 182  # days


@cache
def _draws() -> Array:
    """Give fixed pairs of standard normal values, so that a forecast is the same each time."""
    return np.random.default_rng(0).standard_normal((2, 20_000))


@dataclass(frozen=True)
class Noise:
    """This is how much one metric differs between the users of a trial.

    Attributes:
        takers: The totals that are not 0.
        cap: The largest total after capping.
        means: Two means: of the capped and adjusted totals, and of the plain ones.
        covariance: The 2 × 2 covariance of those two kinds of totals.
        foretold: The variance that the adjustment takes out.
        users: The number of users in all arms.
        control: The number that the control's share stands for.
        arm: The number that the smallest other arm's share stands for.
        width: An interval's half width, in standard errors.
    """

    takers: Array
    cap: float
    means: Array
    covariance: Array
    foretold: float
    users: int
    control: float
    arm: float
    width: float

    @classmethod
    def of(cls, trial: Trial, metric: str) -> Self | None:
        """Measure a metric's noise, or return None if too few users have taken anything."""
        totals = trial.totals[metric]
        if np.count_nonzero(totals) < FEWEST_TAKERS:
            return None
        bounded = capped(totals)
        values = adjusted(bounded, trial.known, trial.arm, len(trial.shares)).values
        if not values.var():
            return None
        sizes = len(totals) * trial.shares
        both = np.array([values, totals])
        return cls(
            takers=totals[totals > 0],
            cap=bounded.max(),
            means=both.mean(axis=1),
            covariance=np.cov(both),
            foretold=max(bounded.var() - values.var(), 0),
            users=len(totals),
            control=sizes[0],
            arm=sizes[1:].min(),
            width=trial.width,
        )

    def _effect(self, lift: float) -> tuple[float, float]:
        """Return what the cap leaves of a lift, and the factor by which the arm's variance grows.

        Half of the lift is taken to come from more purchases, and half from larger ones.
        """
        half = math.sqrt(1 + lift)
        # The cap rises too, but by less, since it is that of all arms.
        cap = self.cap * (1 + lift * self.arm / self.users)
        before = np.minimum(self.takers, cap)
        after = np.minimum(self.takers * half, cap)
        return half * after.sum() / before.sum() - 1, half * (after @ after) / (before @ before)

    def power(self, lift: float, scale: float) -> float:
        """Give the chance of the verdict "better" for a true lift, if the variance were `scale` times what it is."""
        capped_lift, growth = self._effect(lift)
        # The arms share one slope, which then fits neither. So some of what the past foretells is left as noise.
        misfit = self.foretold / self.covariance[0, 0] * (capped_lift / (self.control + self.arm)) ** 2
        own = growth + misfit * self.control**2
        base = 1 + misfit * self.arm**2
        pooled = (self.control * base + self.arm * own) / (self.control + self.arm)
        margin = self.width * math.sqrt(scale * self.covariance[0, 0] * (pooled / self.control + own / self.arm))
        strengths, directions = np.linalg.eigh(scale * self.covariance * (base / self.control + own / self.arm))
        errors = directions * np.sqrt(strengths.clip(0)) @ _draws()
        found, plain = (self.means * [capped_lift, lift])[:, None] + errors
        return float(np.mean((found > margin) & (plain >= np.minimum(found - margin, PLAIN_SHARE * found))))

    def detectable_lift(self, scale: float = 1.0) -> float | None:
        """Give the lift that the smallest arm would show in four of five experiments."""
        from scipy.optimize import brentq  # It is slow to import, and most nights have no experiment.

        if self.power(LARGEST_LIFT, scale) < POWER:
            return None
        return float(brentq(lambda lift: self.power(lift, scale) - POWER, 0, LARGEST_LIFT, rtol=1e-4))


def replay(takings: Takings, users: Positions, starts: Array, stop: float, shares: Array) -> Trial:
    """Make a trial of some users in a past span. All are in its control, since they were treated alike."""
    start = float(starts.min(initial=stop))
    totals = takings.totals(users, starts, stop)
    if not takings.has_revenue:
        del totals["revenue"]
    return Trial(
        shares=shares,
        arm=np.zeros(len(users), np.int32),
        starts=starts,
        earlier=earlier_totals(takings, users, start),
        totals=totals,
        usual_users=usual_users(takings, start),
    )


def customers_before(takings: Takings, time: float) -> Positions:
    users = np.unique(takings.user[takings.seconds < time])
    return np.asarray(users[users != NO_ID])


class Pace(NamedTuple):
    """Over a span, the variance of users' totals beside their squared mean is chance / span + lasting.

    The lasting part comes from customers who really differ, in ways that their past did not foretell. Waiting does not
    lessen it.
    """

    chance: float = 1.0
    lasting: float = 0.0

    def scale(self, elapsed: float, more: float) -> float:
        """Give the share of today's variance that is left after waiting."""
        return (self.chance / (elapsed + more) + self.lasting) / (self.chance / elapsed + self.lasting)


def paces(takings: Takings, clock: float) -> dict[str, Pace]:
    """Measure each metric's pace on the weeks up to `clock`. Those before them adjust the totals, as in a trial."""
    from scipy.optimize import nnls  # It is slow to import, and most nights have no experiment.

    found = {"revenue": Pace(), "rows": Pace()}
    longest = min((clock - takings.seconds.min(initial=clock)) / 2, max(EARLIER))
    start = clock - longest
    users = customers_before(takings, start)
    if longest < SHORTEST_SPAN or len(users) < FEWEST_TAKERS:
        return found
    known = predictors(earlier_totals(takings, users, start), np.zeros(len(users)))
    arms = np.zeros(len(users), np.int32)
    spans = np.unique(np.ceil(longest * np.array(SPANS) / DAY)) * DAY
    by_span = {span: takings.totals(users, start, start + span) for span in spans}
    # A span is measured by its rows, so that a holiday or a gap in the data does not bend the curve.
    rows_a_day = max(by_span[spans[-1]]["rows"].sum(), 1) / (spans[-1] / DAY)
    for metric in found:
        equations = []
        for metrics in by_span.values():
            totals = capped(metrics[metric])
            if np.count_nonzero(totals) < FEWEST_TAKERS:
                continue
            variance = adjusted(totals, known, arms, arm_count=1).values.var()
            if variance:
                per_day = rows_a_day / max(metrics["rows"].sum(), 1)
                # Each equation is divided by its right side, so that the short spans' large values do not decide.
                equations.append(np.array([per_day, 1]) * totals.mean() ** 2 / variance)
        if len(equations) > 1:
            chance, lasting = nnls(np.array(equations), np.ones(len(equations)))[0]
            found[metric] = Pace(float(chance) * DAY, float(lasting))
    return found


class Wait(NamedTuple):
    """After so many more days, a lift of this size would be found in four of five experiments."""

    days: int
    lift: float | None
    is_enough: bool  # for the lift that was asked about


def wait_for_lift(noise: Noise, pace: Pace, elapsed: float, lift: float) -> Wait:
    """Find the days that a trial needs to show a lift. If half a year would not do, say what four weeks would show."""
    days = range(1, LONGEST_WAIT + 1)
    place = bisect_left(days, POWER, key=lambda more: noise.power(lift, pace.scale(elapsed, more * DAY)))
    if place < len(days):
        return Wait(days[place], lift, is_enough=True)
    in_four_weeks = noise.detectable_lift(pace.scale(elapsed, FOUR_WEEKS))
    return Wait(round(FOUR_WEEKS / DAY), in_four_weeks, is_enough=False)
