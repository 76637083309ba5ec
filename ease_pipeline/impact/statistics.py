"""This module estimates each arm's lift over the control. docs/experiments.md describes the method.

Users' totals are capped, and adjusted by regression on what was known before (CUPED). The interval is Fieller's for a
ratio, with the width of an asymptotic confidence sequence (Waudby-Smith and others, 2024), so it may be read every day.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ease_pipeline.core.arrays import Array, Positions

Verdict: TypeAlias = Literal["better", "worse", "undecided"]

ERROR_RATE = 0.05  # It is shared out among all of an experiment's comparisons.
CAP_QUANTILE = 0.99
FEWEST_USERS = 30  # in each arm
FEWEST_TAKERS = 30  # in all arms together
NO_CHANCE = 0.0005  # Arms that differ in a way as unlikely as this were treated differently. It is tested every day.
ROUNDING = 1e-9  # A spread that is this small beside its values is no spread.
PLAIN_SHARE = 0.5  # The plain difference bears a verdict out if it is at least this share of the capped one.


@dataclass(frozen=True)
class Estimate:
    """This is one arm's result in one metric. A figure is None where there are too few users to give it.

    Attributes:
        mean: The mean of the users' totals, capped and adjusted.
        plain_mean: Their mean as they are.
        lift: By what share `mean` exceeds the control's.
        low: The lower end of the lift's interval.
        high: Its upper end.
        verdict: It is None for the control.
        cap_disagrees: Whether the cap changes the picture. The figures are then those without it.
        far_plain_lift: The lift of the plain means, if it bears the verdict out but lies outside the interval.
        is_unbounded: Whether the lift has no interval because the control's mean cannot be told from 0 yet.
    """

    users: int
    mean: float | None = None
    plain_mean: float | None = None
    lift: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = "undecided"
    cap_disagrees: bool = False
    far_plain_lift: float | None = None
    is_unbounded: bool = False


class Adjusted(NamedTuple):
    values: Array
    inflation: Array  # For each arm, the fit's own error multiplies the variance of its difference by this.


class Difference(NamedTuple):
    """This sets an arm's mean beside the control's, which is the base. A mean's noise is the square of its margin."""

    mean: float
    base: float
    noise: float
    base_noise: float

    @property
    def size(self) -> float:
        return self.mean - self.base

    @property
    def margin(self) -> float:
        return math.sqrt(self.noise + self.base_noise)

    @property
    def verdict(self) -> Verdict:
        if abs(self.size) <= self.margin:
            return "undecided"
        return "better" if self.size > 0 else "worse"

    def fill(self, estimate: Estimate) -> Estimate:
        """Give an estimate this mean, its lift, the lift's interval and the verdict."""
        lift = self.mean / self.base - 1 if self.base > 0 else None
        estimate = replace(estimate, mean=self.mean, lift=lift, verdict=self.verdict)
        if self.base <= math.sqrt(self.base_noise):  # The control's mean may be 0, so the ratio has no bounds.
            return replace(estimate, is_unbounded=True)
        lead = self.base**2 - self.base_noise
        middle = self.mean * self.base / lead - 1
        half = math.sqrt(self.mean**2 * self.base_noise + self.noise * lead) / lead
        return replace(estimate, low=middle - half, high=middle + half)


def errors_wide(users: int, tightest_at: float, comparisons: int) -> float:
    """Give the interval's half width in standard errors. `tightest_at` must be chosen before any result is seen."""
    rate = ERROR_RATE / comparisons
    scaled = max(users, 1) / tightest_at * (-2 * math.log(rate) + math.log(1 - 2 * math.log(rate)))
    return math.sqrt(2 * (scaled + 1) / scaled * math.log(math.sqrt(scaled + 1) / rate))


def capped(totals: Array) -> Array:
    """Bound the totals by one cap for all arms, so that a few very large customers do not decide."""
    cap = np.quantile(totals[totals > 0], CAP_QUANTILE) if (totals > 0).any() else 0.0
    return np.asarray(np.minimum(totals, cap))


def _arm_means(values: Array, arms: Positions, sizes: Array) -> Array:
    return np.array([values[arms == arm].sum(axis=0) / max(size, 1) for arm, size in enumerate(sizes)])


def adjusted(totals: Array, known: Array, arms: Positions, arm_count: int) -> Adjusted:
    """Take out the part of each total that the columns of `known` predict. No arm can have influenced those.

    This is least squares with a term for each arm, so the slopes come from differences within the arms. A column that
    is constant there, or that repeats others, has no effect.
    """
    sizes = np.bincount(arms, minlength=arm_count)
    centres = _arm_means(known, arms, sizes)
    within = known - centres[arms]
    spreads = within.std(axis=0)
    varies = spreads > ROUNDING * np.abs(known).max(axis=0)
    scales = np.where(varies, 1 / np.where(varies, spreads, 1), 0)
    within *= scales

    strengths, directions = np.linalg.eigh(within.T @ within)
    is_real = strengths > ROUNDING * len(totals)
    inverse = directions[:, is_real] / strengths[is_real] @ directions[:, is_real].T
    slopes = inverse @ (within.T @ (totals - _arm_means(totals, arms, sizes)[arms]))
    values = totals - ((known - known.mean(axis=0)) * scales) @ slopes

    gaps = (centres - centres[0]) * scales
    imbalance = np.einsum("ai,ij,aj->a", gaps, inverse, gaps) / (1 / sizes.clip(1) + 1 / max(sizes[0], 1))
    free = len(totals) - np.count_nonzero(sizes)
    return Adjusted(values, (1 + imbalance) * free / max(free - np.count_nonzero(is_real), 1))


def difference(fit: Adjusted, arms: Positions, arm: int, width: float) -> Difference:
    own = fit.values[arms == arm]
    control = fit.values[arms == 0]
    pooled = (own.var() * len(own) + control.var() * len(control)) / (len(own) + len(control) - 2)

    def noise(values: Array) -> float:
        # A small arm that has had no large customer yet would look surer than it is, so it takes the pooled variance.
        # Totals that are all equal are no surer than if one user had taken nothing.
        variance = max(values.var(ddof=1), pooled, values.mean() ** 2 / len(values))
        return float(width**2 * fit.inflation[arm] * variance / len(values))

    return Difference(mean=float(own.mean()), base=float(control.mean()), noise=noise(own), base_noise=noise(control))


def _bears_out(plain: float, found: Difference) -> bool:
    return found.verdict != "undecided" and plain / found.size >= PLAIN_SHARE


def estimates(totals: Array, known: Array, arms: Positions, arm_count: int, width: float) -> list[Estimate]:
    """Give an estimate for each arm. Arm 0 is the control.

    Args:
        totals: Each user's total in the metric.
        known: A row for each user, with what was known of them before.
        arms: Each user's arm.
        arm_count: The number of arms, also of those without users.
        width: An interval's half width, in standard errors.
    """
    sizes = np.bincount(arms, minlength=arm_count)
    plain = _arm_means(totals, arms, sizes).tolist()
    found = [
        Estimate(users=size, mean=mean, plain_mean=mean) if size else Estimate(users=0)
        for size, mean in zip(sizes.tolist(), plain, strict=True)
    ]
    found[0] = replace(found[0], verdict=None)
    compared = [arm for arm in range(1, arm_count) if min(sizes[arm], sizes[0]) >= FEWEST_USERS]
    if not compared or np.count_nonzero(totals) < FEWEST_TAKERS:
        return found

    bounded = capped(totals)
    fit = adjusted(bounded, known, arms, arm_count)
    with_cap = {arm: difference(fit, arms, arm, width) for arm in compared}
    is_outside = {arm: abs(plain[arm] - plain[0] - own.size) > own.margin for arm, own in with_cap.items()}
    disagreeing = [
        arm
        for arm, own in with_cap.items()
        if is_outside[arm] and not _bears_out(plain[arm] - plain[0], own) and (bounded < totals).any()
    ]
    whole = adjusted(totals, known, arms, arm_count) if disagreeing else fit
    for arm, own in with_cap.items():
        if arm in disagreeing:
            estimate = difference(whole, arms, arm, width).fill(found[arm])
            is_agreed = estimate.verdict == own.verdict and (plain[arm] - plain[0]) * own.size > 0
            found[arm] = replace(estimate, verdict=own.verdict if is_agreed else "undecided", cap_disagrees=True)
        else:
            far_lift = plain[arm] / plain[0] - 1 if is_outside[arm] and plain[0] > 0 else None
            found[arm] = replace(own.fill(found[arm]), far_plain_lift=far_lift)
    shown = whole if disagreeing == compared else fit
    found[0] = replace(found[0], mean=float(shown.values[arms == 0].mean()))
    return found


def sizes_fit(sizes: Array, shares: Array) -> bool:
    """Say whether chance explains how far the arms' numbers of users are from their shares."""
    from scipy.stats import chisquare  # It is slow to import, and most nights have no experiment.

    return not sizes.any() or bool(chisquare(sizes, sizes.sum() * shares / shares.sum()).pvalue >= NO_CHANCE)
